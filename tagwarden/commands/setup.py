"""`tagwarden setup`"""

import typer

app = typer.Typer()
