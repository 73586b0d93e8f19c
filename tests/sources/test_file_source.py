import gzip
import io

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from dayload.core.errors import ConfigError, DeliveryError, TryAgain
from dayload.sources.contract import NotThereYet
from tests.support.web_server import Answer

CSV = b"id,zip\n1,01234\n2,NA\n"
ROWS = [{"id": 1, "zip": "01234"}, {"id": 2, "zip": "NA"}]
GZIPPED = {"Content-Encoding": "gzip"}


def parquet():
    sink = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(ROWS), sink)
    return sink.getvalue()


def file(server, path="/{date:%Y%m%d}.csv", **keys):
    return {"type": "file", "url": server.url + path, **keys}


@pytest.mark.parametrize(
    ("path", "answer", "keys"),
    [
        ("/a.csv?signature=a.b", CSV, {}),
        ("/a.csv.gz", gzip.compress(CSV), {}),
        ("/a.csv", Answer(gzip.compress(CSV), headers=GZIPPED), {}),
        ("/a.csv.gz", Answer(gzip.compress(CSV), headers=GZIPPED), {}),
        ("/a.jsonl", b'{"id":1,"zip":"01234"}\n{"id":2,"zip":"NA"}\n', {}),
        ("/a.json", ROWS, {}),
        ("/a.parquet", parquet(), {}),
        ("/a.parquet", Answer(gzip.compress(parquet()), headers=GZIPPED), {}),
        ("/export.php", CSV, {"format": "csv"}),
        ("/export", Answer(CSV, headers={"Content-Type": "text/csv; charset=utf-8"}), {}),
        ("/export", Answer(ROWS, headers={"Content-Disposition": 'inline; filename="a.json"'}), {}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_of_any_format_is_read(serve, extract, path, answer, keys):
    assert extract(file(serve(lambda _: answer), path, **keys)).to_pylist() == ROWS


def test_a_file_of_no_known_format_asks_for_one(serve, extract):
    with pytest.raises(ConfigError, match="Set `format`"):
        extract(file(serve(lambda _: CSV), "/export"))


def test_the_day_is_in_the_address_and_a_404_means_not_yet(serve, extract):
    with pytest.raises(NotThereYet, match=r"/20260314\.csv is not there yet"):
        extract(file(serve(lambda _: Answer(status=404))))


def test_a_download_cut_short_is_never_read(serve, extract):
    server = serve(lambda _: Answer(CSV, cut=CSV.index(b"2,NA")))
    with pytest.raises(TryAgain, match="cut short"):
        extract(file(server, retries=0))


def test_a_download_that_breaks_starts_again(serve, extract):
    data = b"id\n" + b"".join(b"%d\n" % n for n in range(400_000))
    cuts = iter([2**21, None])
    table = extract(file(serve(lambda _: Answer(data, cut=next(cuts)))))
    assert table["id"].to_pylist() == list(range(400_000))


def test_compressed_bytes_that_end_early_are_refused(serve, extract):
    with pytest.raises(DeliveryError):
        extract(file(serve(lambda _: Answer(gzip.compress(CSV)[:-8], headers=GZIPPED))))


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (b"\n<!DOCTYPE html>\n<p>Sign in</p>\n", "web page"),
        (b"<h1>Maintenance</h1>\nBack soon\n", "web page"),
        (Answer(gzip.compress(b"<html>\n<p>Sign in</p>\n"), headers=GZIPPED), "web page"),
        (b'{"error": "quota"}', "JSON, not CSV"),
    ],
)
def test_a_web_page_or_an_error_is_not_a_csv_file(serve, extract, answer, message):
    with pytest.raises(DeliveryError, match=message):
        extract(file(serve(lambda _: answer)))
