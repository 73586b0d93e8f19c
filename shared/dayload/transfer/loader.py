"""`Loader`: the front of every transfer."""

import functools
import inspect
import logging
import time
from argparse import Namespace
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

from google.cloud import bigquery, storage

from dayload.core.deadline import LONGEST_JOB, Deadline
from dayload.transfer import batches
from dayload.transfer.config import LOCATIONS, LoadConfig
from dayload.transfer.downloads import Download
from dayload.transfer.names import DataName
from dayload.transfer.routes import Route
from dayload.transfer.setup import Setup
from dayload.transfer.uploads import Upload

_P = ParamSpec("_P")
_T = TypeVar("_T")


def _with_arguments_of(
    make: Callable[_P, LoadConfig],
) -> Callable[[Callable[[Any, LoadConfig], _T]], Callable[Concatenate[Any, _P], _T]]:
    """Turn a method that takes a config into one that takes the config's own arguments."""

    def decorate(method: Callable[[Any, LoadConfig], _T]) -> Callable[Concatenate[Any, _P], _T]:
        def call(self: Any, /, *args: _P.args, **kwargs: _P.kwargs) -> _T:
            return method(self, make(*args, **kwargs))

        own = inspect.signature(method)
        parameters = [own.parameters["self"], *inspect.signature(make).parameters.values()]
        functools.update_wrapper(call, method)
        vars(call)["__signature__"] = own.replace(parameters=parameters)
        return call

    return decorate


class Loader:
    """Moves data along query, bq, gs, local, dataframe, in either direction.

    The source stays unless its `delete_in_*` is true, copies made on the way are removed unless
    theirs is false, and old data at the destination goes only once the new is complete.
    """

    def __init__(
        self,
        bq_client: bigquery.Client | None = None,
        dataset_ref: bigquery.DatasetReference | str | None = None,
        bucket: storage.Bucket | None = None,
        gs_dir_path_in_bucket: str | None = None,
        local_dir_path: str | Path | None = None,
        generated_data_name_prefix: str | None = None,
        max_concurrent_google_jobs: int = 10,
        use_wildcard: bool = True,
        compress: bool = True,
        separator: str = "|",
        chunk_size: int = 2**28,
        logger: logging.Logger | None = None,
        *,
        file_format: str = "csv",
        max_bytes_billed: int | None = None,
        price_per_tib: float = 6.25,
        timeout: float = LONGEST_JOB,
    ) -> None:
        self._setup = Setup(
            client=bq_client,
            dataset=dataset_ref,
            bucket=bucket,
            bucket_folder=gs_dir_path_in_bucket or "",
            local_folder=None if local_dir_path is None else Path(local_dir_path),
            concurrency=max_concurrent_google_jobs,
            use_wildcard=use_wildcard,
            compress=compress,
            separator=separator,
            chunk_size=chunk_size,
            file_format=file_format,
            max_bytes_billed=max_bytes_billed,
            logger=logger or logging.getLogger("Loader"),
        )
        self._prefix = generated_data_name_prefix
        self._price_per_tib, self._timeout = price_per_tib, timeout

    @_with_arguments_of(LoadConfig)
    def load(self, config: LoadConfig) -> Any:
        """Returns a DataFrame or a query if that is the destination, and otherwise None."""
        return self.mload([config])[0]

    @_with_arguments_of(LoadConfig)
    def xload(self, config: LoadConfig) -> Namespace:
        """`load`, with `load_result`, `data_name`, `duration`, `durations` and `query_cost`."""
        result = self.xmload([config])
        return Namespace(
            load_result=result.load_results[0],
            data_name=result.data_names[0],
            duration=result.duration,
            durations=result.durations,
            query_cost=result.query_cost,
        )

    def mload(self, configs: Iterable[LoadConfig]) -> list[Any]:
        """Several loads, whose BigQuery jobs run side by side. The results are in their order."""
        return list(self.xmload(configs).load_results)

    def xmload(self, configs: Iterable[LoadConfig]) -> Namespace:
        """`mload`, with `load_results`, `data_names`, the durations and the query costs."""
        started, deadline = time.monotonic(), Deadline.after(self._timeout)
        with ExitStack() as cleanup:
            routes = [self._route(config, deadline, cleanup) for config in configs]
            durations = batches.run(routes, self._setup.concurrency, self._setup.logger)
        costs = [
            None if route.bytes_billed is None else route.bytes_billed / 2**40 * self._price_per_tib
            for route in routes
        ]
        known = [cost for cost in costs if cost is not None]
        return Namespace(
            load_results=[route.result for route in routes],
            data_names=[route.name.text for route in routes],
            duration=round(time.monotonic() - started),
            durations=Namespace(**durations),
            query_cost=sum(known) if known else None,
            query_costs=costs,
        )

    def exist_in_bq(self, data_name: str) -> bool:
        return self._setup.tables.get(DataName(data_name).table) is not None

    def exist_in_gs(self, data_name: str) -> bool:
        return bool(self.list_blobs(data_name))

    def exist_in_local(self, data_name: str) -> bool:
        return bool(self.list_local_file_paths(data_name))

    def delete_in_bq(self, data_name: str) -> None:
        self._setup.tables.delete(DataName(data_name).table)

    def delete_in_gs(self, data_name: str) -> None:
        self._setup.gs.delete(self._setup.gs.find(DataName(data_name)).values())

    def delete_in_local(self, data_name: str) -> None:
        self._setup.local.delete(self._setup.local.find(DataName(data_name)))

    def list_blobs(self, data_name: str) -> list[storage.Blob]:
        name = DataName(data_name)
        blobs = self._setup.gs.folder.blobs(name.stem)
        return [blob for file_name, blob in blobs.items() if name.matches(file_name)]

    def list_blob_uris(self, data_name: str) -> list[str]:
        return list(map(self._setup.gs.folder.uri, self._setup.gs.find(DataName(data_name))))

    def list_local_file_paths(self, data_name: str) -> list[str]:
        return list(map(str, self._setup.local.find(DataName(data_name))))

    def _route(self, config: LoadConfig, deadline: Deadline, cleanup: ExitStack) -> Route:
        name = DataName(config.data_name) if config.data_name else DataName.generate(self._prefix)
        down = LOCATIONS.index(config.source) < LOCATIONS.index(config.destination)
        return (Download if down else Upload)(config, name, self._setup, deadline, cleanup)
