"""Commands that need no cloud: `infer`, `check` and `extract`."""

import datetime as dt
import os
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import click

from dayload.cli import options
from dayload.cli.output import printable, progress
from dayload.cli.session import Session
from dayload.core import process
from dayload.core.plurals import counted

if TYPE_CHECKING:
    from dayload.core.schema import Field
    from dayload.formats.contract import Converted


@click.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=options.FILE)
@click.option("--source", "name", help="Read with this source's settings, such as `csv`.")
@click.pass_obj
def infer(session: Session, files: tuple[Path, ...], name: str | None) -> None:
    """Print a schema to paste into the config."""
    import yaml

    from dayload.core.config import Source
    from dayload.formats import convert
    from dayload.formats.contract import Input

    source = session.config.source(name) if name else Source()
    with progress("Reading"):
        schema = convert.infer([Input.from_path(file) for file in files], source)
    declared = {"schema": {field.name: _shorthand(field) for field in schema}}
    click.echo(yaml.safe_dump(declared, sort_keys=False), nl=False)


@click.command()
@options.source()
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=options.FILE)
@click.option("--date", type=options.DATE, required=True, help="The day that the file is for.")
@click.option("--out", type=options.OUT, help="Write the Parquet that would be loaded.")
@click.pass_obj
def check(
    session: Session, source: str, files: tuple[Path, ...], date: dt.date, out: Path | None
) -> None:
    """Would this file load? It runs the loader's own checks, with no cloud.

    A source with no declared schema is judged as on its first day. With --local, it is judged
    against the local stack's table.
    """
    with process.importing():
        from dayload.core.local_files import replacing
        from dayload.core.paths import Day
        from dayload.formats.contract import Input
        from dayload.formats.convert import convert
        from dayload.pipeline import names, targets

    known = None
    if session.local:
        from dayload.pipeline.reconcile import destination_of

        known = destination_of(session.pipeline, Day(source, date)).schema()
    target = targets.target(session.config, source, date, known)
    inputs = [Input.from_path(file) for file in names.droppable(files)]

    def sink() -> AbstractContextManager[BinaryIO]:
        return replacing(out) if out else Path(os.devnull).open("wb")

    with progress("Checking"):
        converted = convert(inputs, target, sink)
    label = ", ".join(file.name for file in inputs)
    if not converted.rows and target.source.on_empty == "hold":
        click.echo(printable(f"{label} has no rows, so it would not be loaded."))
        raise SystemExit(1)
    _show(f"{label} would load", converted)


@click.command()
@options.source()
@click.option("--date", type=options.DATE, required=True, help="The day to extract.")
@click.option("--out", type=options.OUT, required=True, help="The Parquet file to write.")
@click.pass_obj
def extract(session: Session, source: str, date: dt.date, out: Path) -> None:
    """Run the extractor into a local Parquet file, with no cloud."""
    with process.importing():
        from dayload.pipeline.extract_file import extract_to_file

    with progress(f"Extracting {source} {date}") as advance:
        converted = extract_to_file(
            session.config, source, date, out, os.environ, lambda _: advance()
        )
    _show(f"Wrote {out}", converted)


def _show(what: str, converted: "Converted") -> None:
    size = f"{counted(converted.rows, 'row')}, {counted(len(converted.schema), 'column')}"
    for line in (f"{what}: {size}.", *converted.notes):
        click.echo(printable(line))


def _shorthand(field: "Field") -> Any:
    from dayload.core.schema import type_text

    if not field.fields:
        return type_text(field)
    children = {child.name: _shorthand(child) for child in field.fields}
    return [children] if field.mode == "REPEATED" else children
