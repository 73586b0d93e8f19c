import itertools
import random
import threading
import time
from contextlib import suppress
from decimal import Decimal

import pytest

from dayload.core.deadline import Deadline
from dayload.core.errors import TryAgain
from dayload.pipeline import parts, ticks
from tests.sources.functions import TICK, nearly_over
from tests.support.web_server import Answer

MIDNIGHT = 1773446400
MOMENTS = list(range(MIDNIGHT, MIDNIGHT + 86400, 2400))
SCHEMA = {"id": "INT64"}


class Death(BaseException):
    pass


def orders(asked):
    low, high = int(asked.query.get("cursor", asked.query["from"])), int(asked.query["to"])
    found = [moment for moment in MOMENTS if low <= moment < high]
    return {"data": [{"id": n} for n in found[:4]], "next_cursor": [*found[4:], None][0]}


def rest(server, **keys):
    params = {"from": "{start_epoch}", "to": "{end_epoch}"}
    spec = {"type": "rest", "url": server.url, "params": params, "records": "data", "retries": 0}
    return {**spec, "paginate": {"type": "cursor"}, **keys}


def run_to_the_end(functions, published, deadline=nearly_over):
    published.append(TICK)
    while published:
        functions.tick(published.pop(), deadline=deadline())


def loaded(functions, cloud, columns="id"):
    functions.load()
    return cloud.rows(f"SELECT {columns} FROM orders ORDER BY id")


@pytest.mark.parametrize(("seed", "slices"), [(1, 1), (2, 3)])
def test_duplicates_and_deaths_leave_every_record_exactly_once(
    serve, deploy, cloud, published, monkeypatch, seed, slices
):
    chance, publish = random.Random(seed), ticks.publish
    outages, deaths = random.Random(seed), []
    fates = itertools.cycle(["before", "lives", "after"])

    def die_around_publishing(*arguments):
        fate = next(fates)
        if fate != "before":
            publish(*arguments)
        if fate != "lives":
            deaths.append(fate)
            raise Death

    monkeypatch.setattr(ticks, "publish", die_around_publishing)
    server = serve(lambda asked: Answer(status=503) if outages.random() < 0.2 else orders(asked))
    functions = deploy(rest(server, slices=slices), schema=SCHEMA)
    unacknowledged = [TICK]
    while unacknowledged:
        message = chance.choice(unacknowledged)
        with suppress(Death, TryAgain):
            functions.tick(message, "first", deadline=nearly_over())
            unacknowledged.remove(message)
        unacknowledged += published * 2
        published.clear()
    manifest, *written = functions.files()
    assert manifest.name.endswith(".manifest.json")
    assert len(written) == 9
    assert {file.metadata["as_of"] for file in written} == {manifest.metadata["as_of"]}
    assert set(deaths) == {"before", "after"}
    assert [row["id"] for row in loaded(functions, cloud)] == MOMENTS
    assert not functions.state().previous


def test_a_copy_that_loses_the_write_goes_on_from_the_winners_cursors(
    serve, deploy, cloud, published
):
    """The slow copy reads the whole day as its second part, and finds that part written."""
    waiting, overtaken = threading.Event(), threading.Event()

    def api(asked):
        if slow.is_alive() and not waiting.is_set():
            waiting.set()
            overtaken.wait(30)
        return orders(asked)

    functions = deploy(rest(serve(api)), schema=SCHEMA)
    slow = threading.Thread(target=lambda: functions.tick(published[0]))
    functions.tick(deadline=nearly_over())
    slow.start()
    assert waiting.wait(30)
    functions.tick(published[0], deadline=nearly_over())
    overtaken.set()
    slow.join()
    assert [tick["part"] for tick in published] == [1, 2, 2]
    functions.tick(published[-1])
    assert [row["id"] for row in loaded(functions, cloud)] == MOMENTS


def test_a_part_ends_in_time_though_the_api_asks_for_a_long_pause(serve, deploy, published):
    limited = Answer(status=429, headers={"Retry-After": 500})
    server = serve(lambda asked: limited if "cursor" in asked.query else orders(asked))
    functions = deploy(rest(server, retries=5), schema=SCHEMA)
    functions.tick(deadline=Deadline(time.monotonic() - 779.7, 1000))
    assert [tick["part"] for tick in published] == [1]


def test_parts_with_no_schema_agree_on_one_table(serve, deploy, cloud, published):
    pages = [
        [{"id": 1, "amount": 1, "customer": None, "tags": []}],
        [],
        [{"id": 2, "amount": 1.5, "customer": {"name": "Ann"}, "tags": [7], "late": True}],
        [],
    ]

    def api(asked):
        page = int(asked.query.get("cursor", 0))
        return {"data": pages[page], "next_cursor": page + 1 if page < 3 else None}

    functions = deploy(rest(serve(api)))
    run_to_the_end(functions, published)
    assert loaded(functions, cloud, "* EXCEPT (date)") == [
        {**pages[0][0], "late": None},
        {**pages[2][0], "amount": Decimal("1.5")},
    ]


def test_paging_that_never_ends_is_stopped(serve, deploy, published, monkeypatch):
    monkeypatch.setattr(parts, "MAX_PARTS", 3)
    functions = deploy(rest(serve(orders)), schema=SCHEMA)
    run_to_the_end(functions, published)
    assert "has not ended after 3 invocations" in functions.state().extraction.reason
    functions.load()
    assert not functions.state().loaded


def test_a_change_of_config_does_not_mix_two_requests_in_one_day(serve, deploy, published):
    server = serve(orders)
    deploy(rest(server), schema=SCHEMA).tick(deadline=nearly_over())
    functions = deploy(rest(server, slices=2), schema=SCHEMA)
    functions.tick(published[0])
    assert "changed while the day was half read" in functions.state().extraction.reason


def test_a_deleted_part_fails_the_day(serve, deploy, published):
    functions = deploy(rest(serve(orders)), schema=SCHEMA)
    functions.tick(deadline=nearly_over())
    functions.pipeline.landing.delete(functions.files()[0])
    functions.tick(published[0])
    assert "00000.parquet has been deleted" in functions.state().extraction.reason
    assert not functions.files()


def test_pages_read_before_a_long_wait_are_kept_at_the_pause(serve, deploy, published):
    def limited(asked):
        quota[0] -= 1
        return (
            orders(asked) if quota[0] >= 0 else Answer(status=429, headers={"Retry-After": "500"})
        )

    quota = [5]
    functions = deploy(rest(serve(limited), retries=1), schema=SCHEMA)
    functions.tick(TICK, deadline=Deadline.after(3))
    quota[0] = 4
    functions.tick(published.pop(), deadline=Deadline.after(3))
    assert not published
    assert quota == [0]
