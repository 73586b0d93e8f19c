"""A delivery of many files. One after another, each would cost a round trip of waiting."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import BinaryIO, TypeVar

from dayload.core.threads import threads
from dayload.formats.contract import Input

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

AT_ONCE = 8
"""Requests in flight, within the ten connections that the client keeps. Fewer files take turns."""

_SMALL = 2**20


def side_by_side(work: Callable[[_Item], _Result], items: Sequence[_Item]) -> list[_Result]:
    """Raises the fault of the first item that has one, once no work is under way."""
    with threads(AT_ONCE) as pool:
        return list(pool.map(work, items) if len(items) >= AT_ONCE else map(work, items))


@contextmanager
def reading_ahead(files: Sequence[Input]) -> Iterator[Sequence[Input]]:
    """The same files. Opening one starts the first request of each of the next few."""
    if len(files) < AT_ONCE:
        yield files
        return
    started: dict[int, Future[BinaryIO]] = {}

    def open_(number: int) -> BinaryIO:
        nonlocal started
        mine = started.get(number)
        ahead = range(number + 1, min(number + 1 + AT_ONCE, len(files)))
        started = {n: started.get(n) or pool.submit(_warmed, files[n]) for n in ahead}
        return mine.result() if mine else files[number].open()

    with threads(AT_ONCE) as pool:
        yield [replace(file, open=partial(open_, n)) for n, file in enumerate(files)]


def _warmed(file: Input) -> BinaryIO:
    """Opened, and holding all of a small file or the footer of a large Parquet one."""
    stream = file.open()
    if file.size <= _SMALL or file.name.lower().endswith(".parquet"):
        stream.seek(0 if file.size <= _SMALL else file.size - 1)
        stream.read(1)
        stream.seek(0)
    return stream
