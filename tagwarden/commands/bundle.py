"""`tagwarden bundle`"""

import typer

app = typer.Typer(name="bundle", help="Build, check and update Timoni bundles.", no_args_is_help=True)
