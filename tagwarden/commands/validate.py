"""`tagwarden validate`"""

import typer

app = typer.Typer()
