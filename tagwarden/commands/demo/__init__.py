"""`tagwarden demo`"""

from typing import Annotated

import typer

from tagwarden.commands.output import Output, OutputOption, print_json, say

app = typer.Typer()


@app.command(epilog="Example: tagwarden demo --keep")
def demo(
    keep: Annotated[bool, typer.Option("--keep", help="Stay up for exploring, until Ctrl-C.")] = False,
    output: OutputOption = Output.TEXT,
) -> None:
    """Run the real pipeline on an example fleet, with a registry of its own."""
    import signal
    import sys
    from contextlib import nullcontext, redirect_stdout, suppress

    from tagwarden.commands.demo.stage import open_stage
    from tagwarden.commands.demo.story import invite, tell
    from tagwarden.pipeline.adapters.programs.install import ensure_programs

    ensure_programs(["cue", "nats-server", "docker-registry"], lambda line: say(line, err=True))
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with open_stage() as stage:
        with redirect_stdout(sys.stderr) if output == Output.JSON else nullcontext():
            tell(stage)
            if keep:
                invite(stage)
        if output == Output.JSON:
            print_json({"items": stage.updates(), "next": None})
        if keep:
            with suppress(KeyboardInterrupt):
                signal.pause()
