"""`tagwarden module`"""

import typer

app = typer.Typer(name="module", help="Build, publish and document Timoni modules.", no_args_is_help=True)
