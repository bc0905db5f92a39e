"""`tagwarden diff`"""

import typer

app = typer.Typer()
