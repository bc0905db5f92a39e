"""`tagwarden blueprint`"""

import typer

app = typer.Typer(name="blueprint", help="Compile Cloudify blueprints.", no_args_is_help=True)
