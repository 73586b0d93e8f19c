"""Objects in one bucket: listed with their versions, read by generation, written on condition."""

import io
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import lru_cache, partial
from itertools import takewhile
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, cast

import google.cloud.storage as storage
from google.cloud.storage.retry import DEFAULT_RETRY

from dayload.core.deadline import Deadline, OutOfTime
from dayload.core.errors import DayloadError, TryAgain
from dayload.core.threads import threads
from dayload.formats.contract import Input
from dayload.gcp.errors import Conflict, NotFound
from dayload.gcp.streams import CHUNK, Download, Received, Upload, transferring

_PIECE = 2**20
_SMALL = 2**15  # Kept in memory between readings. A delivery may have 10,000 of them.
_SILENCE = 30
# The client's own default retries for longer than a function lives.
BOUNDED: dict[str, Any] = {"retry": DEFAULT_RETRY.with_timeout(45), "timeout": _SILENCE}
# Without `single_shot_download`, the client loops in Python over pieces of 8 KiB.
_RANGED = {"raw_download": True, "checksum": None, "single_shot_download": True, **BOUNDED}
_LISTED = (
    "nextPageToken,prefixes,"
    "items(name,generation,size,crc32c,timeCreated,timeDeleted,metadata,contentEncoding)"
)


class Gone(TryAgain):
    """The generation that was listed has since been deleted."""


class Stored(NamedTuple):
    """One generation of one object."""

    name: str
    generation: int
    size: int
    crc32c: str
    created: datetime
    live: bool = True
    metadata: Mapping[str, str] = {}
    gzipped: bool = False


class Bucket:
    def __init__(self, client: storage.Client, name: str) -> None:
        self.name = name
        self._bucket = client.bucket(name)

    def uri(self, name: str) -> str:
        return f"gs://{self.name}/{name}"

    def list(
        self, prefix: str, *, versions: bool = False, start: str = "", end: str = ""
    ) -> Iterator[Stored]:
        """Objects under `prefix` in name order, from the name `start` to just before `end`."""
        with transferring(f"Listing {self.uri(prefix)}"):
            blobs = self._bucket.list_blobs(
                prefix=prefix,
                versions=versions or None,
                start_offset=start or None,
                end_offset=end or None,
                fields=_LISTED,
                **BOUNDED,
            )
            for page in blobs.pages:
                yield from map(stored_of, page.raw_page.get("items", ()))

    def children(self, prefix: str = "") -> tuple[tuple[Stored, ...], tuple[str, ...]]:
        """The objects directly under `prefix`, and the prefixes of its folders."""
        with transferring(f"Listing {self.uri(prefix)}"):
            blobs = self._bucket.list_blobs(prefix=prefix, delimiter="/", fields=_LISTED, **BOUNDED)
            items = [item for page in blobs.pages for item in page.raw_page.get("items", ())]
            return tuple(map(stored_of, items)), tuple(sorted(blobs.prefixes))

    def stat(self, name: str) -> Stored | None:
        with transferring(f"Reading {self.uri(name)}"):
            blob = self._bucket.get_blob(name, **BOUNDED)
        return stored_of(blob._properties) if blob else None

    def read(self, name: str, generation: int | None = None) -> tuple[bytes, int] | None:
        """A small object's content and generation, in one request."""
        blob = self._bucket.blob(name, generation=generation)
        try:
            with transferring(f"Reading {self.uri(name)}"):
                return blob.download_as_bytes(**BOUNDED), int(blob.generation)
        except NotFound:
            return None

    def input(self, stored: Stored, deadline: Deadline | None = None) -> Input:
        """That exact generation, as stored. Reading it may raise `Gone` or `OutOfTime`."""

        @lru_cache(maxsize=1)
        def fetch_small(start: int, stop: int) -> bytes:
            return fetch(start, stop)

        def fetch(start: int, stop: int) -> bytes:
            if deadline and deadline.passed:
                raise OutOfTime(f"Time ran out while reading {self.uri(stored.name)}.")
            blob = self._bucket.blob(stored.name, generation=stored.generation)
            received = Received()
            try:
                with transferring(f"Reading {self.uri(stored.name)}"):
                    blob.download_to_file(received, start=start, end=stop - 1, **_RANGED)
            except NotFound as error:
                raise Gone(f"{self.uri(stored.name)} was deleted or overwritten.") from error
            if len(received.data) != stop - start:
                raise TryAgain(f"Reading {self.uri(stored.name)} failed: it was cut short")
            return received.data

        def follow(start: int) -> Generator[bytes, None, None]:
            # The client can only push a download into a file, so this uses its session. Whatever
            # goes wrong is left for `fetch` to meet again, and to retry or report.
            client, span = self._bucket.client, f"{start}-{stored.size - 1}"
            blob = self._bucket.blob(stored.name, generation=stored.generation)
            headers = {"range": f"bytes={span}", "accept-encoding": "gzip"}
            with (
                suppress(DayloadError),
                transferring("Reading"),
                client._http.get(
                    blob._get_download_url(client), headers=headers, stream=True, timeout=_SILENCE
                ) as response,
            ):
                if response.headers.get("content-range") == f"bytes {span}/{stored.size}":
                    pieces = response.raw.stream(_PIECE, decode_content=False)
                    yield from takewhile(lambda _: not (deadline and deadline.passed), pieces)

        def open_() -> BinaryIO:
            raw = Download(fetch_small if stored.size <= _SMALL else fetch, follow, stored.size)
            return cast(BinaryIO, io.BufferedReader(raw))

        return Input(stored.name.rpartition("/")[2], stored.size, open_, stored.gzipped)

    def write(
        self,
        name: str,
        data: bytes,
        *,
        replacing: int | None = 0,
        metadata: Mapping[str, str] | None = None,
    ) -> Stored:
        """Write if the live generation is `replacing` (0: none; None: any), or raise `Conflict`."""
        blob = self._blob(name, metadata)
        with transferring(f"Writing {self.uri(name)}"):
            blob.upload_from_string(
                data, _content_type(name), if_generation_match=replacing, **BOUNDED
            )
        return stored_of(blob._properties)

    @contextmanager
    def create(
        self,
        name: str,
        *,
        replacing: int | None = 0,
        metadata: Mapping[str, str] | None = None,
        if_small: Callable[[bytes], object] | None = None,
    ) -> Iterator[BinaryIO]:
        """Stream a `write`. The object exists only if the block ends without an exception.

        Given `if_small`, content of less than a chunk goes there, and no object is made.
        """

        def start(stream: Any) -> Any:
            return self._blob(name, metadata)._initiate_resumable_upload(
                client=None,
                stream=stream,
                content_type=_content_type(name),
                size=None,
                chunk_size=CHUNK,
                if_generation_match=replacing,
                **BOUNDED,
            )

        whole = partial(self.write, name, replacing=replacing, metadata=metadata)
        with threads(1) as sender:
            upload = Upload(self.uri(name), start, _SILENCE, sender)
            try:
                yield cast(BinaryIO, upload)
                upload.finish(if_small or whole)
            except BaseException:
                upload.abandon()
                raise

    def upload(self, name: str, path: Path) -> Stored:
        """Upload a local file to a name that is the caller's own, such as one with a UUID."""
        blob = self._bucket.blob(name, chunk_size=CHUNK if path.stat().st_size > CHUNK else None)
        try:
            with transferring(f"Writing {self.uri(name)}"):
                blob.upload_from_filename(
                    str(path), _content_type(name), if_generation_match=0, **BOUNDED
                )
        except Conflict:  # The reply to our own first attempt was lost.
            if stored := self.stat(name):
                return stored
            raise
        return stored_of(blob._properties)

    def copy(self, stored: Stored, to: "Bucket", name: str, *, replacing: int | None = 0) -> Stored:
        """Copy inside the service, on the terms of `write`. Raises `Gone` or `Conflict`."""
        source = self._bucket.blob(stored.name, generation=stored.generation)
        copy, token = to._bucket.blob(name), None
        try:
            with transferring(f"Copying {self.uri(stored.name)} to {to.uri(name)}"):
                while token := copy.rewrite(
                    source, token, if_generation_match=replacing, **BOUNDED
                )[0]:
                    pass
        except NotFound as error:
            raise Gone(str(error)) from error
        return stored_of(copy._properties)

    def delete(self, stored: Stored) -> None:
        """Delete the live object, if it is still that generation."""
        with suppress(NotFound), transferring(f"Deleting {self.uri(stored.name)}"):
            self._bucket.delete_blob(stored.name, if_generation_match=stored.generation, **BOUNDED)

    def _blob(self, name: str, metadata: Mapping[str, str] | None) -> storage.Blob:
        blob = self._bucket.blob(name)
        if metadata:
            blob.metadata = dict(metadata)
        return blob


def stored_of(item: Mapping[str, Any]) -> Stored:
    return Stored(
        item["name"],
        int(item["generation"]),
        int(item["size"]),
        item.get("crc32c", ""),
        datetime.fromisoformat(item["timeCreated"]),
        not item.get("timeDeleted"),
        item.get("metadata") or {},
        item.get("contentEncoding") == "gzip",
    )


def _content_type(name: str) -> str:
    return "application/json" if name.endswith(".json") else "application/octet-stream"
