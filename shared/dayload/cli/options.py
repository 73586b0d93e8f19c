"""Arguments and options that several commands take."""

import datetime as dt
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from dayload.cli.session import Session
from dayload.core.deadline import LONGEST_JOB, Deadline
from dayload.core.errors import DayloadError

_Command = TypeVar("_Command", bound=Callable[..., Any])


class _Date(click.ParamType[dt.date]):
    name = "YYYY-MM-DD"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return dt.datetime.strptime(str(value), "%Y-%m-%d").date()
        except ValueError:
            self.fail(f"{value!r} is not a real date of the form 2026-03-14.", param, ctx)


DATE = _Date()
FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
OUT = click.Path(dir_okay=False, writable=True, path_type=Path)


def _known_source(ctx: click.Context, _param: click.Parameter, name: str | None) -> str | None:
    if name is not None and not ctx.resilient_parsing:
        session: Session = ctx.obj
        session.config.source(name)
    return name


def _source_names(ctx: click.Context, _param: click.Parameter, typed: str) -> list[str]:
    from dayload.core.config_file import load_config

    try:
        config = load_config(ctx.find_root().params["config"] or "dayload.yaml")
    except DayloadError:
        return []
    return [name for name in config.sources if name.startswith(typed)]


def source(*, required: bool = True) -> Callable[[_Command], _Command]:
    return click.argument(
        "source", required=required, callback=_known_source, shell_complete=_source_names
    )


def day(command: _Command) -> _Command:
    return source()(click.argument("date", type=DATE)(command))


def span(*, required: bool = False) -> Callable[[_Command], _Command]:
    first = click.option("--from", "first", type=DATE, required=required, help="The first day.")
    last = click.option(
        "--to", "last", type=DATE, required=required, help="The last day, included."
    )
    return lambda command: first(last(command))


def check_span(first: dt.date | None, last: dt.date | None) -> None:
    if first and last and first > last:
        raise click.UsageError(f"--from {first} is after --to {last}.")


no_wait = click.option("--no-wait", is_flag=True, help="Do not wait for the outcome.")


def deadline() -> Deadline:
    """How long one command may work."""
    return Deadline.after(LONGEST_JOB)
