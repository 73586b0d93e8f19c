"""A generator of the user's own."""

import hashlib
import importlib
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import module_from_spec
from pathlib import Path
from typing import Any

import pyarrow as pa

from dayload.core import process
from dayload.core.errors import ConfigError, DayloadError, DeliveryError, TryAgain, suggestion
from dayload.core.extracts import PythonExtract
from dayload.sources.contract import Job, Piece, Pieces
from dayload.sources.values import fit_for_arrow, to_json
from dayload.sources.workers import Stopped, Workers

_PIECE = 2**20
_BATCH_ROWS = 32_768


def read(spec: PythonExtract, job: Job) -> Pieces:
    for name in spec.secrets:
        job.secrets.get(name)
    process.admit_user_code()
    with Workers[Piece]() as workers:

        def work() -> None:
            try:
                items = _function(spec.callable, job.folder)(job.window)
                workers.put_all(_pieces(items, spec.callable))
            except (DayloadError, Stopped):
                raise
            except BaseException as error:
                raise _sorted(error, spec.callable, job.folder) from None

        workers.start(work)
        while (piece := workers.take(job.deadline)) is not None:
            yield piece


def _function(path: str, folder: Path) -> Callable[..., Any]:
    name, _, attribute = path.partition(":")
    importlib.invalidate_caches()
    found = PathFinder.find_spec(name.partition(".")[0], [str(folder)])
    if not found:
        raise ConfigError(f"There is no {name.partition('.')[0]}.py beside the config, for {path}.")
    # Under a package of its own, the module clashes with no other, and an edit takes effect.
    edited = found.origin and Path(found.origin).stat().st_mtime_ns
    package = "dayload_source_" + hashlib.sha256(f"{folder}{name}{edited}".encode()).hexdigest()[:8]
    parent = ModuleSpec(package, None, is_package=True)
    parent.submodule_search_locations = [str(folder)]
    sys.modules.setdefault(package, module_from_spec(parent))
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
    module = importlib.import_module(f"{package}.{name}")
    function: Callable[..., Any] | None = getattr(module, attribute, None)
    if not callable(function):
        raise ConfigError(
            f"The module {name} has no function {attribute}.{suggestion(attribute, vars(module))}"
        )
    return function


def _pieces(items: Any, path: str) -> Iterator[Piece]:
    lines: list[bytes] = []
    size = 0
    for item in _flattened(items, path):
        # A dict is encoded at once, since a generator may fill the same one again.
        if is_record := isinstance(item, dict):
            lines.append(to_json(item))
            size += len(lines[-1])
        if lines and (size >= _PIECE or not is_record):
            yield b"\n".join(lines)
            lines, size = [], 0
        if not is_record:
            yield item
    if lines:
        yield b"\n".join(lines)


def _flattened(item: Any, path: str) -> Iterator[Any]:
    """Dicts and record batches, from whatever holds them."""
    if isinstance(item, Mapping):
        yield dict(item)
    elif type(item).__module__.startswith("pandas") and hasattr(item, "columns"):
        named = any(name is not None for name in item.index.names)
        table = pa.Table.from_pandas(fit_for_arrow(item), preserve_index=named, nthreads=1)
        yield from _flattened(table, path)
    elif hasattr(item, "__arrow_c_stream__"):
        for batch in pa.RecordBatchReader.from_stream(item):
            for first in range(0, batch.num_rows or 1, _BATCH_ROWS):
                # A copy, since a generator may fill the same array again.
                yield pa.concat_batches([batch.slice(first, _BATCH_ROWS)])
    elif isinstance(item, Iterable) and not isinstance(item, str | bytes):
        for inner in item:
            if type(inner) is dict:
                yield inner
            else:
                yield from _flattened(inner, path)
    else:
        raise DeliveryError(
            f"{path} gave a value of type {type(item).__name__}. Yield dicts, lists of dicts, "
            "Arrow data or DataFrames."
        )


def _sorted(error: BaseException, path: str, folder: Path) -> DayloadError:
    """A broken connection anywhere behind the error is worth another try. Nothing else is."""
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if Path(frame.filename).is_relative_to(folder)
        and not {"site-packages", "dayload"} & set(Path(frame.filename).relative_to(folder).parts)
    ]
    where = f" at {Path(frames[-1].filename).name}:{frames[-1].lineno}" if frames else ""
    message = f"{path} raised {type(error).__name__}{where}: {error}"
    if isinstance(error, ModuleNotFoundError):
        return ConfigError(f"{message}. Install it, and list it in `requirements` or `files`.")
    cause: BaseException | None = error
    for _ in range(20):
        if isinstance(cause, ConnectionError | TimeoutError | TryAgain):
            return TryAgain(message)
        cause = cause and (cause.__cause__ or cause.__context__)
    return DeliveryError(message)
