"""The command's entry point, its global options and its exit status."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click

from dayload import __version__
from dayload.cli import deliver, demo, doctor, files, load, mend, observe, project
from dayload.cli.output import printable
from dayload.cli.session import Session
from dayload.core import process
from dayload.core.errors import ConfigError, DayloadError


class _Dayload(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except DayloadError as error:
            lines = ctx.obj.advice(str(error)).split("\n")
            click.echo("Error: " + "\n".join(map(printable, lines)), err=True)
            ctx.exit(2 if isinstance(error, ConfigError) else 1)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(
    "dayload",
    cls=_Dayload,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    commands=[
        *(demo.demo, project.init, project.validate, project.json_schema),
        *(files.infer, files.check, files.extract, project.up),
        *(deliver.run, deliver.backfill, deliver.drop),
        *(observe.query, observe.status, observe.explain),
        *(mend.accept, mend.restore, mend.unpin, mend.reload, mend.sweep),
        *(load.load, doctor.doctor),
    ],
)
@click.option(
    "--config",
    type=click.Path(dir_okay=False, path_type=Path),
    default="dayload.yaml",
    envvar="DAYLOAD_CONFIG",
    show_default=True,
    help="The config file.",
)
@click.option("--local", is_flag=True, help="Use the stack on this machine, not Google Cloud.")
@click.version_option(__version__, prog_name="dayload", message="%(prog)s %(version)s")
@click.pass_context
def main(ctx: click.Context, config: Path, local: bool) -> None:
    """Land each day of data in BigQuery exactly right.

    Exit status 0: all is well. 1: data was rejected, held, failed or missing. 2: wrong usage or
    config.
    """
    process.tune()
    ctx.obj = Session(config, local, ctx.with_resource(ExitStack()))
