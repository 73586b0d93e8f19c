"""One download a day, kept whole before any of it is read."""

import re
import zlib
from contextlib import suppress
from dataclasses import replace
from email.message import Message
from itertools import chain
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from urllib3 import BaseHTTPResponse

from dayload.core.errors import ConfigError, DeliveryError
from dayload.core.extracts import FileExtract
from dayload.formats.contract import Input, Scratch
from dayload.formats.names import EXTENSIONS, format_of, is_supported
from dayload.sources.contract import Job, NotThereYet
from dayload.sources.http import Http, Refused, Request, chunks, shown
from dayload.sources.workers import Workers

_MARKUP = re.compile(rb"<(?:!doctype html|html|head|body|h1|div|script|meta |\?xml|!--)")
"""Not any tag, since some CSV headers are like `<TICKER>,<DATE>`."""
_OPENING = 64 * 1024
_ENDINGS = {"text/csv": "csv", "application/json": "json", "application/x-ndjson": "jsonl"}


class _Start(NamedTuple):
    """A download begins, perhaps again after a break."""

    name: str
    gzipped: bool


def download(spec: FileExtract, job: Job, scratch: Scratch) -> Input:
    request = Request.of(spec, job.window)
    request = replace(request, headers={"Accept-Encoding": "identity", **request.headers})
    workers = Workers[bytes | _Start]()

    def receive(response: BaseHTTPResponse, url: str) -> None:
        # Compressed bytes are kept as they are: only a reader of gzip notices a missing end.
        body = chunks(response, decode=False)
        first = next(body, b"")
        gzipped = response.headers.get("Content-Encoding", "").lower() == "gzip"
        opening = _opening(first, gzipped)
        if _MARKUP.match(opening.lower()):
            raise DeliveryError(
                f"{shown(url)} gave a web page, not a file: {http.excerpt(opening)}"
            )
        name = _name(spec, request.url, url, response)
        if opening.startswith(b'{"') and format_of(name)[0] == "csv":
            raise DeliveryError(f"{shown(url)} gave JSON, not CSV: {http.excerpt(opening)}")
        workers.put(_Start(name, gzipped))
        workers.put_all(chain([first], body))

    with Http(spec, job, workers.sleep) as http, workers:
        workers.start(lambda: http.send(request, receive))
        try:
            item = workers.take(job.deadline)
            while isinstance(item, _Start):
                start, size = item, 0
                with scratch.create() as sink:
                    while isinstance(item := workers.take(job.deadline), bytes):
                        sink.write(item)
                        size += len(item)
                        job.on_progress(size)
        except Refused as error:
            if error.status == 404:
                raise NotThereYet(f"{shown(request.url)} is not there yet (404).") from None
            raise
    return replace(scratch.input(start.name), gzipped=start.gzipped)


def _opening(first: bytes, gzipped: bool) -> bytes:
    with suppress(zlib.error):  # The reader names that fault.
        first = zlib.decompressobj(31).decompress(first, _OPENING) if gzipped else first
    return first[:_OPENING].lstrip(b"\xef\xbb\xbf \t\r\n")


def _name(spec: FileExtract, asked: str, answered: str, response: BaseHTTPResponse) -> str:
    """A name whose ending gives the format."""
    first, last = (unquote(urlsplit(url).path).rpartition("/")[2] for url in (asked, answered))
    headers = Message()
    for header in ("Content-Type", "Content-Disposition"):
        headers[header] = response.headers.get(header, "")
    stem = first or "download"
    names = [first, headers.get_filename(""), last]
    names.append(f"{stem}.{_ENDINGS.get(headers.get_content_type())}")
    for name in filter(is_supported, [f"{stem}.{spec.format}"] if spec.format else names):
        return name
    endings = ", ".join(ending[1:] for ending in EXTENSIONS if ending.count(".") == 1)
    raise ConfigError(
        f"The format of {shown(asked)} is not known. Set `format` to one of {endings}. "
        "A text format may be followed by .gz or .zst."
    )
