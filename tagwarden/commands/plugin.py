"""`tagwarden plugin`"""

import typer

app = typer.Typer(name="plugin", help="Check OpenFief plugins.", no_args_is_help=True)
