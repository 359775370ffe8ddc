"""The `scaler` command. Each module imports what it needs only when it runs, so that --help is quick."""

from typing import Annotated

import typer

from scaler import __version__
from scaler.cli.adopt import adopt
from scaler.cli.crds import crds
from scaler.cli.run import run

app = typer.Typer(
    no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
)
app.command()(run)
app.command()(crds)
app.command()(adopt)


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"event-scaler {__version__}")
        raise typer.Exit


@app.callback()
def main(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    """An event-driven autoscaler for Kubernetes that reads KEDA's manifests."""
