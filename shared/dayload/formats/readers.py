"""Picks a file's reader by its name. Each format's library is imported on first use."""

from collections.abc import Generator, Iterator, Sequence
from functools import partial
from typing import Any

from dayload.formats import limits, names, streams
from dayload.formats.chunk import Chunk, Request
from dayload.formats.contract import Input
from dayload.formats.conversion import Part
from dayload.formats.faults import BadFile
from dayload.formats.parquet import read_parquet

_TITLES = {
    "csv": "CSV",
    "json": "JSON",
    "parquet": "Parquet",
    "avro": "Avro",
    "orc": "ORC",
    "xlsx": "an xlsx workbook",
}


def file_parts(files: Sequence[Input]) -> list[Part]:
    return [Part(file.name, partial(_read, file)) for file in files]


def _read(file: Input, request: Request) -> Generator[Chunk, None, None]:
    kind, codec = names.format_of(file.name)
    if kind is None:
        raise BadFile(
            "its name gives no known format. End it in .csv, .tsv, .json, .jsonl or .ndjson, "
            "perhaps with .gz or .zst, or in .parquet, .avro, .orc or .xlsx."
        )
    if file.size > limits.FILE_BYTES:
        raise BadFile(f"it is over {limits.size_text(limits.FILE_BYTES)}. Send it in parts.")
    with streams.opened(file, codec or _TITLES[kind]) as stream:
        if kind in ("csv", "json"):
            text = streams.Text.unpacked(stream, file, codec, request.source.csv.encoding)
            yield from _read_text(text, (names.extension(file.name) or "").split(".")[1], request)
        else:
            yield from _read_binary(streams.whole(stream, file), kind, file, request)


def _read_text(text: streams.Text, ending: str, request: Request) -> Iterator[Chunk]:
    if ending in ("csv", "tsv"):
        from dayload.formats.csv_file import read_csv

        return read_csv(text, request, prefer_tabs=ending == "tsv")
    from dayload.formats.json_file import read_json

    return read_json(text, request, is_document=ending == "json")


def _read_binary(stream: Any, kind: str, file: Input, request: Request) -> Iterator[Chunk]:
    if kind == "avro":
        from dayload.formats.avro import read_avro

        return read_avro(stream, file)
    if kind == "xlsx":
        from dayload.formats.workbook import read_workbook

        return read_workbook(stream, request)
    if kind == "orc":
        from dayload.formats.orc import read_orc

        return read_orc(stream)
    return read_parquet(stream, file)
