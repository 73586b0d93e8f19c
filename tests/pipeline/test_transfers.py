"""Large objects and many objects: every byte arrives, and a failure leaves nothing behind."""

import gc
import gzip
import io
import random
import threading
from dataclasses import replace

import pyarrow.orc
import pyarrow.parquet
import pytest
import requests

from dayload.core.deadline import Deadline, OutOfTime
from dayload.core.errors import TryAgain
from dayload.formats import json_file, orc
from dayload.formats import parquet as parquet_writer
from dayload.gcp import storage, streams
from dayload.gcp.errors import Refusal
from dayload.gcp.storage import Gone
from dayload.gcp.streams import CHUNK
from dayload.pipeline.dropping import drop
from dayload.pipeline.many_files import AT_ONCE
from tests.faults.samples import SCHEMA, broken_csv, csv, parquet
from tests.faults.wire import Reply, error
from tests.faults.world import DAY, LANDING

SMALL_CHUNK = 2**18
DATA = random.Random(1).randbytes(6 * SMALL_CHUNK + 5)


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(streams, "CHUNK", SMALL_CHUNK)
    monkeypatch.setattr(storage, "CHUNK", SMALL_CHUNK)
    monkeypatch.setattr(storage, "_PIECE", 50_000)


@pytest.fixture
def stored(cloud, small_chunks):
    """Puts an object on the local stack, and gives it as an input."""

    def stored(data, deadline=None, encoding=None):
        blob = cloud.storage.bucket(cloud.bucket).blob("a")
        blob.content_encoding = encoding
        blob.upload_from_string(data)
        bucket = storage.Bucket(cloud.storage, cloud.bucket)
        return bucket.input(bucket.stat("a"), deadline)

    return stored


def in_pieces(stream):
    return b"".join(iter(lambda: stream.read(30_000), b""))


def ranges(world):
    return [call.headers["range"] for call in world.calls if "range" in call.headers]


def opened(world, deadline=None):
    world.storage.put(LANDING, "a", DATA)
    landing = world.pipeline().landing
    return landing.input(landing.stat("a"), deadline).open()


@pytest.mark.parametrize("size", [10, CHUNK + 10], ids=["one request", "resumable"])
def test_a_write_that_fails_leaves_no_object_even_if_cancelling_fails_too(world, size):
    def answer(call, answer=world.answer):
        if call.method == "DELETE":
            raise requests.ConnectionError
        return answer(call)

    world.answer = answer
    with pytest.raises(KeyError), world.pipeline().landing.create("a.parquet") as sink:
        sink.write(bytes(size))
        sink.close()
        raise KeyError
    del sink
    gc.collect()
    assert world.storage.find(LANDING, "a.parquet") is None


@pytest.mark.parametrize("size", [0, SMALL_CHUNK - 1, SMALL_CHUNK, 2 * SMALL_CHUNK, len(DATA)])
@pytest.mark.parametrize("step", [1000, len(DATA)])
def test_an_upload_of_any_length_arrives_whole(cloud, small_chunks, size, step):
    bucket = storage.Bucket(cloud.storage, cloud.bucket)
    with bucket.create("a", metadata={"k": "v"}) as sink:
        for start in range(0, size, step):
            sink.write(DATA[start : min(start + step, size)])
        assert sink.tell() == size
    assert (bucket.read("a")[0], bucket.stat("a").metadata) == (DATA[:size], {"k": "v"})


def test_the_next_chunk_is_written_while_one_is_sent(world, small_chunks):
    written = threading.Event()

    def answer(call, answer=world.answer):
        assert call.method != "PUT" or written.wait(30)
        return answer(call)

    world.answer = answer
    with world.pipeline().landing.create("a") as sink:
        sink.write(DATA[: 2 * SMALL_CHUNK - 1])
        written.set()
    assert world.storage.find(LANDING, "a").data == DATA[: 2 * SMALL_CHUNK - 1]


@pytest.mark.parametrize("number", [0, 3, 5, 6])
@pytest.mark.parametrize("fault", ["refused", "half kept"])
def test_an_upload_fails_whichever_chunk_does(world, small_chunks, number, fault):
    def answer(call, answer=world.answer):
        start = number * SMALL_CHUNK
        if not call.headers.get("content-range", "").startswith(f"bytes {start}-"):
            return answer(call)
        if fault == "refused":
            return error(403, "forbidden", "No.")
        return Reply(308, b"", {"range": f"bytes=0-{start + 1}"})

    world.answer = answer
    failure = Refusal if fault == "refused" else TryAgain
    with pytest.raises(failure), world.pipeline().landing.create("a") as sink:
        sink.write(DATA)
    assert world.storage.find(LANDING, "a") is None


@pytest.mark.parametrize("encoding", [None, "gzip"])
def test_a_download_gives_the_stored_bytes_however_it_is_read(stored, encoding):
    data, rng = gzip.compress(DATA) if encoding else DATA, random.Random(2)
    with stored(data, encoding=encoding).open() as stream:
        assert in_pieces(stream) == data
        for _ in range(60):
            if rng.random() < 0.4 or stream.tell() == len(data):
                stream.seek(rng.randrange(len(data)))
            start, size = stream.tell(), rng.choice([10, 70_000, 300_000])
            assert stream.read(size) == data[start : start + size]


def test_a_file_read_straight_through_takes_two_requests(world, small_chunks):
    assert in_pieces(opened(world)) == DATA
    assert ranges(world) == [f"bytes=0-{SMALL_CHUNK - 1}", f"bytes={SMALL_CHUNK}-{len(DATA) - 1}"]


@pytest.mark.parametrize("fault", ["cut short", "refused", "range ignored", "no connection"])
def test_a_long_request_that_fails_is_made_good_in_chunks(world, small_chunks, fault):
    def answer(call, answer=world.answer):
        reply = answer(call)
        if not isinstance(reply.body, bytes) or len(reply.body) <= SMALL_CHUNK:
            return reply
        if fault == "no connection":
            raise requests.ConnectionError
        if fault == "cut short":
            headers = reply.headers | {"content-length": str(len(reply.body))}
            return replace(reply, body=reply.body[:70_001], headers=headers)
        if fault == "refused":
            return error(503, "backendError", "Try again.")
        return replace(reply, status=200, body=DATA, headers={})

    world.answer = answer
    assert in_pieces(opened(world)) == DATA
    assert len(ranges(world)) > 2


def test_a_file_deleted_during_its_download_is_gone_and_not_short(world, small_chunks):
    stream = opened(world)
    stream.read(100)
    world.answer = lambda _: error(404, "notFound", "No such object")
    with pytest.raises(Gone):
        in_pieces(stream)


def test_a_long_request_stops_at_the_deadline(world, small_chunks, monkeypatch):
    stream = opened(world, Deadline.after(60))
    stream.read(2 * SMALL_CHUNK)
    monkeypatch.setattr(Deadline, "passed", True)
    with pytest.raises(OutOfTime):
        in_pieces(stream)


def drop_shards(world, files):
    for name, data in files.items():
        world.upload(name, data)
    world.events.clear()
    return world.upload("_SUCCESS", "")


@pytest.mark.parametrize(("ending", "make"), [("csv", csv), ("parquet", parquet)])
def test_many_parts_are_fetched_and_copied_side_by_side(world, ending, make):
    tags = [f"t{n:02}" for n in range(3 * AT_ONCE)]
    drop_shards(world, {f"part-{n:05}.{ending}": make(tag) for n, tag in enumerate(tags)})
    threads = set()
    world.answer = lambda call, answer=world.answer: (
        threads.add(threading.get_ident()) or answer(call)
    )
    world.settle()
    assert [row["tag"] for row in world.rows()] == tags
    assert len(ranges(world)) == len(tags)
    assert len(threads) > 2


def test_the_first_bad_part_of_many_is_the_one_named(world):
    files = {f"part-{n:05}.csv": broken_csv("a") if n > 10 else csv("a") for n in range(20)}
    drop_shards(world, files)
    world.settle()
    assert not world.rows()
    assert "part-00011.csv, line 3" in world.view().status.reason


def test_a_part_that_cannot_be_copied_keeps_the_day_from_loading_until_it_can(world):
    event = drop_shards(world, {f"part-{n:05}.parquet": parquet(f"t{n}") for n in range(20)})
    sound = world.answer
    world.answer = lambda call: (
        error(404, "notFound", "Gone") if "00013.parquet/rewriteTo" in call.path else sound(call)
    )
    assert not world.invoke(event).finish().acknowledged
    assert not world.loads
    world.answer = sound
    world.settle()
    assert len(world.rows()) == 20


@pytest.mark.parametrize("late", ["", ', "extra": 1'], ids=["in one pass", "started again"])
def test_a_long_file_is_staged_as_several_that_load_as_one(world, monkeypatch, late):
    monkeypatch.setattr(parquet_writer, "_ROW_GROUP_BYTES", 1)
    monkeypatch.setattr(parquet_writer, "_FOOTER_ENTRIES", 6)
    monkeypatch.setattr(json_file, "BLOCK", 256)
    world.configure(schema=SCHEMA, on_new_column="add")
    records = [f'{{"tag": "a", "n": {n}{late * (n == 299)}}}\n' for n in range(300)]
    world.upload("a.jsonl", "".join(records))
    world.settle()
    (job,) = world.loads
    assert len(job["configuration"]["load"]["sourceUris"]) > 2
    assert [row["n"] for row in world.rows()] == list(range(300))
    assert world.pipeline().states.read(DAY)[0].loaded.rows == 300


def test_many_files_are_dropped_in_their_order(world, tmp_path):
    tags = [f"t{n:02}" for n in range(2 * AT_ONCE)]
    for tag in tags:
        (tmp_path / f"{tag}.csv").write_text(csv(tag))
    drop(world.pipeline(), DAY, sorted(tmp_path.iterdir()))
    world.settle()
    assert [row["tag"] for row in world.rows()] == tags


@pytest.mark.parametrize("stripe_size", [2**16, 2**26], ids=["many stripes", "one"])
def test_an_orc_file_is_downloaded_once(world, small_chunks, monkeypatch, stripe_size):
    monkeypatch.setattr(orc, "_BLOCK", SMALL_CHUNK)
    rng, data = random.Random(3), io.BytesIO()
    columns = {f"c{n}": [rng.getrandbits(60) for _ in range(20_000)] for n in range(12)}
    pyarrow.orc.write_table(pyarrow.table(columns), data, stripe_size=stripe_size)
    world.configure()
    world.upload("a.orc", data.getvalue())
    world.settle()
    assert [row["c11"] for row in world.rows()] == columns["c11"]
    assert len(ranges(world)) <= 2 * (data.tell() // SMALL_CHUNK + 2)


def test_a_row_group_too_large_to_hold_is_downloaded_about_once(world, monkeypatch):
    monkeypatch.setattr(parquet_writer, "_READ_AHEAD_BYTES", 2**19)
    monkeypatch.setattr(streams, "_TAIL", 2**14)
    for module in (streams, storage):
        monkeypatch.setattr(module, "CHUNK", 2**20)
    rng, data = random.Random(4), io.BytesIO()
    columns = {f"c{n}": [rng.random() for _ in range(60_000)] for n in range(8)}
    plain = {"use_dictionary": False, "data_page_size": 2**14}
    pyarrow.parquet.write_table(pyarrow.table(columns), data, **plain)
    world.configure()
    world.upload("a.parquet", data.getvalue())
    world.settle()
    assert [row["c7"] for row in world.rows()] == columns["c7"]
    spans = [map(int, span.removeprefix("bytes=").split("-")) for span in ranges(world)]
    assert len(spans) > len(columns)
    assert sum(end - start for start, end in spans) < 2 * data.tell()
