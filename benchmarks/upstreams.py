"""What the extractors read from, on loopback: a paged JSON API, a download, and databases."""

import csv
import datetime as dt
import mmap
import re
import sqlite3
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from http.server import BaseHTTPRequestHandler, SimpleHTTPRequestHandler, ThreadingHTTPServer
from itertools import islice
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import msgspec
import psycopg2

from benchmarks.environments import ROOT
from benchmarks.meter import PATIENCE
from benchmarks.tables import DATE, Table

_MIDNIGHT = int(dt.datetime.combine(DATE, dt.time(), dt.UTC).timestamp())
_PAGE = 100


class _Server(ThreadingHTTPServer):
    request_queue_size = 64


@contextmanager
def api(records: Path, latency: float) -> Iterator[str]:
    """Serves JSON Lines that are spread evenly over the day, between the epochs `from` and `to`.

    Under `/v1`, it takes Stripe's parameters and indents its answers as Stripe does.
    """
    with records.open("rb") as file:
        data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    starts = [0, *(end.end() for end in re.finditer(b"\n", data))]

    def row_at(epoch: str) -> int:
        return -((_MIDNIGHT - int(epoch)) * (len(starts) - 1) // 86400)

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_GET(self) -> None:
            time.sleep(latency)
            query = dict(parse_qsl(urlsplit(self.path).query))
            if is_stripe := "/v1/" in self.path:
                after = str(int(query.get("starting_after", -1)) + 1)
                query = {"after": after, "to": query["created[lt]"]}
            first, end = int(query.get("after") or row_at(query["from"])), row_at(query["to"])
            last = min(first + _PAGE, end)
            page = data[starts[first] : starts[last]].rstrip().replace(b"\n", b",")
            cursor = b'"%d"' % last if last < end else b"null"
            body = b'{"data":[%b],"next_cursor":%b}' % (page, cursor)
            if is_stripe:
                more = b"true" if last < end else b"false"
                body = msgspec.json.format(b'{"data":[%b],"has_more":%b}' % (page, more))
            head = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d"
            self.wfile.write(head % len(body) + b"\r\n\r\n" + body)

    with data, _serving(Handler) as origin:
        yield f"{origin}/orders"


@contextmanager
def download(file: Path) -> Iterator[str]:
    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, format: str, *args: object) -> None:
            pass

    with _serving(partial(Handler, directory=str(file.parent))) as origin:
        yield f"{origin}/{file.name}"


@contextmanager
def _serving(handler: Callable[..., BaseHTTPRequestHandler]) -> Iterator[str]:
    with _Server(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def sqlite(table: Table, rows: Path, path: Path) -> str:
    """A database of the rows in a CSV file, with SQLite's own choice of types."""
    columns = ", ".join(f"{name} {kind}" for name, kind in table.types().items())
    insert = f"INSERT INTO {table.name} VALUES ({', '.join('?' * len(table.columns))})"
    with closing(sqlite3.connect(path)) as connection, connection, rows.open() as lines:
        connection.execute(f"CREATE TABLE {table.name} ({columns})")
        cells = ([cell or None for cell in row] for row in islice(csv.reader(lines), 1, None))
        connection.executemany(insert, cells)
    return f"sqlite:///{path}"


@contextmanager
def postgres(table: Table, rows: Path) -> Iterator[str]:
    """A new server that holds the table. It stops when its shell's input ends."""
    script = 'set -e; source .ci/postgres; echo "$DAYLOAD_TEST_POSTGRES"; read -r || true'
    with subprocess.Popen(
        ["bash", "-c", script], cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as shell:
        assert shell.stdout
        if not (url := shell.stdout.readline().strip()):
            raise RuntimeError("PostgreSQL did not start. Install it, or leave out `postgres`.")
        columns = ", ".join(f"{name} {kind}" for name, kind in table.types().items())
        with closing(psycopg2.connect(url, connect_timeout=PATIENCE)) as connection:
            cursor = connection.cursor()
            cursor.execute(f"CREATE TABLE {table.name} ({columns.replace('DOUBLE', 'FLOAT8')})")
            with rows.open("rb") as file:
                cursor.copy_expert(
                    f"COPY {table.name} FROM STDIN (FORMAT csv, HEADER, FREEZE)", file
                )
            connection.commit()
        yield url
