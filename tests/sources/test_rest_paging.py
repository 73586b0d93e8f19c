import datetime as dt
import json
import random
from decimal import Decimal

import pytest

from dayload.core.errors import DeliveryError
from tests.support.web_server import Answer

RECORDS = [{"id": n} for n in range(1, 24)]
IDS = [record["id"] for record in RECORDS]


def rest(server, **keys):
    return {"type": "rest", "url": f"{server.url}/orders", "records": "data", **keys}


def ids(table):
    return table["id"].to_pylist()


def five_from(first):
    return RECORDS[first : first + 5]


def by_cursor(asked):
    first = int(asked.query.get("cursor", "+0"))
    return {"data": five_from(first), "next_cursor": f"+{first + 5}" if first < 20 else None}


def by_last_record(asked):
    return {"data": five_from(int(asked.query.get("starting_after", 0)))}


def by_page(asked):
    return {"data": five_from(5 * (int(asked.query["page"]) - 1)), "pages": 5}


def by_offset(asked):
    return {"data": five_from(int(asked.query["offset"])), "meta": {"total": "23"}}


def by_link(asked):
    first = int(asked.query.get("p", 0))
    links = ['</orders?p=0&f=a,b>; rel="first"']
    links += [f'<?p={first + 5}&f=a,b>; title="a, b"; rel="next last"'] * (first < 20)
    return Answer({"data": five_from(first)}, headers={"Link": ", ".join(links)})


def by_next_url(asked):
    first = int(asked.query.get("p", 0))
    following = f"http://{asked.headers['host']}/more?p={first + 5}" if first < 20 else None
    return {"data": five_from(first), "next": following, "@odata.nextLink": following}


@pytest.mark.parametrize(
    ("api", "paginate", "requests"),
    [
        (by_cursor, {"type": "cursor"}, 5),
        (by_last_record, {"type": "last_record"}, 6),
        (by_page, {"type": "page"}, 6),
        (by_page, {"type": "page", "total_pages": "pages"}, 5),
        (by_offset, {"type": "offset"}, 6),
        (by_offset, {"type": "offset", "total": "meta.total"}, 5),
        (by_link, {"type": "link"}, 5),
        (by_next_url, {"type": "next_url"}, 5),
        (by_next_url, {"type": "next_url", "path": "@odata.nextLink"}, 5),
    ],
)
def test_every_paging_style_reads_each_record_once(serve, extract, api, paginate, requests):
    server = serve(api)
    assert ids(extract(rest(server, paginate=paginate, params={"limit": 100}))) == IDS
    assert len(server.asked) == requests


def test_pages_start_at_the_number_in_params(serve, extract):
    server = serve(lambda asked: {"data": five_from(5 * int(asked.query["page"]))})
    assert ids(extract(rest(server, params={"page": 0}, paginate={"type": "page"}))) == IDS


def test_an_empty_page_with_a_cursor_is_not_the_end(serve, extract):
    pages = {None: ([], 2**70), str(2**70): (RECORDS, "")}
    server = serve(lambda a: dict(zip(("data", "n"), pages[a.query.get("cursor")], strict=True)))
    assert ids(extract(rest(server, paginate={"type": "cursor", "path": "n"}))) == IDS


def test_has_more_ends_an_api_that_always_gives_a_cursor(serve, extract):
    server = serve(lambda _: {"data": RECORDS, "next_cursor": "tail", "has_more": False})
    assert ids(extract(rest(server, paginate={"type": "cursor"}))) == IDS


def test_a_one_page_day_may_leave_its_cursor_out(serve, extract):
    server = serve(lambda _: {"data": RECORDS, "nextSyncToken": "later"})
    assert ids(extract(rest(server, paginate={"type": "cursor", "path": "nextPageToken"}))) == IDS


def test_a_post_pages_in_its_body(serve, extract):
    def graphql(asked):
        first = asked.json["variables"].get("after", 0)
        info = {"end": first + 5, "more": first < 20}
        return {"data": {"orders": {"nodes": five_from(first), "info": info}}}

    server = serve(graphql)
    query = "query { orders { nodes {{id}} } }"
    paginate = {
        "type": "cursor",
        "param": "variables.after",
        "path": "data.orders.info.end",
        "has_more": "data.orders.info.more",
    }
    body = {"query": query, "variables": {"from": "{start_epoch}", "on": "{date}"}}
    table = extract(rest(server, body=body, records="data.orders.nodes", paginate=paginate))
    assert ids(table) == IDS
    assert {asked.method for asked in server.asked} == {"POST"}
    assert server.asked[1].json == {
        "query": "query { orders { nodes {id} } }",
        "variables": {"from": 1773446400, "on": "2026-03-14", "after": 5},
    }


def test_placeholders_follow_the_zone_on_a_day_when_the_clocks_change(serve, extract):
    server = serve(lambda _: [{"id": 1}])
    names = ["start", "end", "last", "start_utc", "end_epoch", "last_epoch_ms", "date:%m-%d-%Y"]
    spec = {
        "type": "rest",
        "url": server.url + "/{date:%Y/%m}/orders?since={start}",
        "params": {**{name: f"{{{name}}}" for name in names}, "all": True},
    }
    extract(spec, date="2026-03-29", timezone="Europe/Paris")
    assert server.asked[0].path == "/2026/03/orders"
    assert server.asked[0].query == {
        "since": "2026-03-29T00:00:00+01:00",
        "start": "2026-03-29T00:00:00+01:00",
        "end": "2026-03-30T00:00:00+02:00",
        "last": "2026-03-29T23:59:59.999+02:00",
        "start_utc": "2026-03-28T23:00:00Z",
        "end_epoch": "1774821600",
        "last_epoch_ms": "1774821599999",
        "date:%m-%d-%Y": "03-29-2026",
        "all": "true",
    }


@pytest.mark.parametrize("slices", [2, 7, 64])
@pytest.mark.parametrize(("date", "hours"), [("2026-03-08", 23), ("2026-11-01", 25)])
def test_slices_leave_no_gap_and_no_overlap(serve, extract, slices, date, hours):
    start = dt.datetime.fromisoformat(f"{date}T00:00{'-05' if hours == 23 else '-04'}:00")
    first = int(start.timestamp())
    moments = range(first - 900, first + hours * 3600 + 900, 225)

    def api(asked):
        low, high = (dt.datetime.fromisoformat(asked.query[k]).timestamp() for k in ("a", "b"))
        return {"data": [{"id": moment} for moment in moments if low <= moment < high]}

    server = serve(api)
    params = {"a": "{start}", "b": "{end}", "c": "{start:%F %T}", "d": "{end:%F %T}"}
    spec = rest(server, params=params, slices=slices)
    table = extract(spec, date=date, timezone="America/New_York")
    assert sorted(ids(table)) == list(range(first, first + hours * 3600, 225))
    assert all(asked.query["c"] < asked.query["d"] for asked in server.asked)


def test_values_arrive_exactly_from_a_pretty_printed_page(serve, extract):
    page = b"""\xef\xbb\xbf{"data": [
      {"id": 9007199254740993, "amount": 12345678901234567890.123456789,
       "seconds": 1773446400, "millis": 1773446400123, "note": "a\\nb",
       "extra": {
          "n": 1.10
       }},
      {"id": null}
    ]}"""
    schema = {"id": "INT64", "amount": "NUMERIC", "seconds": "TIMESTAMP", "millis": "TIMESTAMP"}
    table = extract(
        rest(serve(lambda _: page)), schema={**schema, "note": "STRING", "extra": "JSON"}
    )
    midnight = dt.datetime(2026, 3, 14, tzinfo=dt.UTC)
    assert table.to_pylist()[0] == {
        "id": 9007199254740993,
        "amount": Decimal("12345678901234567890.123456789"),
        "seconds": midnight,
        "millis": midnight + dt.timedelta(milliseconds=123),
        "note": "a\nb",
        "extra": '{"n":1.10}',
    }
    assert set(table.to_pylist()[1].values()) == {None}


def test_with_no_schema_a_field_on_the_last_page_of_a_large_day_is_kept(serve, extract):
    noise = random.Random(1)

    def api(asked):
        page = int(asked.query["page"])
        late = {"late": {"n": 1.5}} if page == 12 else {}
        rows = [{"id": n, "pad": noise.randbytes(2000).hex(), **late} for n in range(150)]
        return {"data": rows if page <= 12 else []}

    table = extract(rest(serve(api), paginate={"type": "page"}))
    assert table["late"].to_pylist() == [None] * 1650 + [{"n": Decimal("1.5")}] * 150


@pytest.mark.parametrize(
    ("answer", "paginate", "message"),
    [
        ({"data": RECORDS, "next_cursor": "a"}, {"type": "cursor"}, "repeats a cursor"),
        ({"data": RECORDS, "next": "/orders?p=2"}, {"type": "next_url"}, "repeats a cursor"),
        ({"data": RECORDS}, {"type": "last_record"}, "repeats a cursor"),
        ({"data": RECORDS}, {"type": "page"}, "ignores the paging parameter"),
        ({"data": RECORDS}, {"type": "offset"}, "ignores the paging parameter"),
        ({"data": [], "n": 9}, {"type": "offset", "total": "n"}, "empty after 0 of 9"),
        ({"data": [{"key": 1}]}, {"type": "last_record"}, "no 'id' to go on from"),
        ({"data": RECORDS, "nextCursor": "a"}, {"type": "cursor"}, "Did you mean 'nextCursor'"),
        ({"data": RECORDS, "has_more": True}, {"type": "cursor"}, "more, but not where"),
        ({"data": RECORDS}, {"type": "cursor", "has_more": "more"}, "no true or false at 'more'"),
        ({"data": RECORDS, "has_more": True}, None, "Set `paginate`"),
        ({"data": RECORDS, "next_cursor": "a"}, None, "Set `paginate`"),
        ({"data": RECORDS, "next": "/orders?page=2"}, None, "at 'next'.*Set `paginate`"),
        ({"data": RECORDS, "meta": {"hasMore": 1}}, None, "at 'meta.hasMore'"),
        ({"data": RECORDS, "paging": {"next": {"after": "3"}}}, None, "at 'paging.next'"),
        ({"data": RECORDS, "NextToken": "a"}, {"type": "link"}, "Check `paginate`"),
        ({"data": RECORDS, "@odata.nextLink": "/a"}, {"type": "next_url"}, "at '@odata.nextLink'"),
        (Answer({"data": []}, headers={"Link": "<a>; x; rel='next'"}), {"type": "cursor"}, "Link"),
        ({"data": RECORDS, "n": 3}, {"type": "page", "total_pages": "n"}, "same page again"),
        ({"data": RECORDS, "n": 30}, {"type": "offset", "total": "n"}, "same page again"),
        ({"data": [], "errors": [{"message": "timeout"}]}, None, "reports errors.*timeout"),
        ({"data": [], "meta": {"next": "/b"}}, {"type": "next_url"}, "Did you mean 'meta.next'"),
        ({"data": [], "next": "ftp://127.0.0.1/a"}, {"type": "next_url"}, "not an http"),
        ({"datas": RECORDS}, None, "nothing at 'data'.*Did you mean 'datas'"),
        ({"error": "overloaded"}, None, "nothing at 'data'.*overloaded"),
        ({"data": None}, None, "null_is_empty"),
        ({"data": {"id": 1}}, None, "no array at 'data'"),
        ({"data": [{"id": 1}, 2]}, None, "record 2"),
        ({"data": [{"id": 1}, None]}, None, "record 2"),
        (b"<!doctype html>\n<h1>Sign in</h1>", None, "HTML.*Sign in"),
        (b"", None, "is not JSON"),
        (b'{"data": [{"id": 1}', None, "is not JSON"),
        (b'{"data": [{"id": "\xff"}]}', None, "UTF-8|Unicode"),
        (b'{"data": []}\n{"data": [{"id": 1}]}', None, "is not JSON"),
    ],
)
def test_a_doubtful_answer_is_an_error_and_leaves_no_file(
    serve, extract, tmp_path, answer, paginate, message
):
    with pytest.raises(DeliveryError, match=message):
        extract(rest(serve(lambda _: answer), paginate=paginate))
    assert [path.name for path in tmp_path.iterdir()] == ["dayload.yaml"]


@pytest.mark.parametrize(
    "others",
    [
        {"next": "/orders?date=2026-03-15"},
        {"next_page": 0, "links": {"next": None}},
        {"pageInfo": {"hasNextPage": False}, "nextToken": "tail"},
        {"refunds": {"data": [], "has_more": True}},
        {"errors": [{"title": "An author was not found"}]},
    ],
)
def test_what_only_looks_like_more_or_like_a_failure_ends_a_day(serve, extract, others):
    assert ids(extract(rest(serve(lambda _: {"data": RECORDS, **others})))) == IDS


def test_equal_records_with_no_id_may_meet_at_a_pages_edge(serve, extract):
    pages = [[{"n": 1}, {"n": 2}]] * 2 + [[{"n": 2}], []]
    server = serve(lambda asked: {"data": pages[int(asked.query["page"]) - 1]})
    assert extract(rest(server, paginate={"type": "page"}))["n"].to_pylist() == [1, 2, 1, 2, 2]


def changing_to(later):
    def api(asked):
        first = int(asked.query["offset"])
        records = later if first else RECORDS
        return {"data": records[first : first + 5], "n": len(records)}

    return api


def inclusive(asked):
    first = int(asked.query.get("starting_after", 1)) - 1
    return {"data": five_from(first), "has_more": not first}


def cut_short(asked):
    return Answer(status=204) if int(asked.query["offset"]) else {"data": five_from(0), "n": 9}


@pytest.mark.parametrize(
    ("api", "message"),
    [
        (changing_to(RECORDS[1:]), "shrank"),
        (changing_to([{"id": 0}, *RECORDS]), "repeats the record"),
        (cut_short, "counted more records"),
        (inclusive, "would come twice"),
    ],
)
def test_paging_that_would_lose_or_double_a_record_fails(serve, extract, api, message):
    paginate = {"type": "last_record"} if api is inclusive else {"type": "offset", "total": "n"}
    with pytest.raises(DeliveryError, match=message):
        extract(rest(serve(api), paginate=paginate))


def test_a_total_shows_that_pages_are_counted_from_zero(serve, extract):
    server = serve(lambda asked: {"data": five_from(5 * int(asked.query["page"])), "n": 5})
    paginate = {"type": "page", "total_pages": "n"}
    with pytest.raises(DeliveryError, match="counted from 0"):
        extract(rest(server, paginate=paginate))
    assert ids(extract(rest(server, paginate={**paginate, "start": 0}))) == IDS


def test_a_list_may_grow_at_its_end(serve, extract):
    server = serve(changing_to([*RECORDS, {"id": 24}]))
    assert ids(extract(rest(server, paginate={"type": "offset", "total": "n"}))) == [*IDS, 24]


def test_a_partial_graphql_result_fails(serve, extract):
    answer = {"data": {"nodes": [{"id": 1, "total": None}]}, "errors": [{"message": "timeout"}]}
    with pytest.raises(DeliveryError, match="timeout"):
        extract(rest(serve(lambda _: answer), records="data.nodes", body={"query": "q"}))


@pytest.mark.parametrize("answer", [{"data": []}, {"data": None}, Answer(status=204)])
def test_an_empty_day_is_a_file_with_no_rows(serve, extract, answer):
    spec = rest(serve(lambda _: answer), null_is_empty=True, paginate={"type": "page"})
    table = extract(spec, schema={"id": "INT64"})
    assert (table.num_rows, table.column_names) == (0, ["id"])


def test_a_failure_keeps_the_file_that_was_there(serve, extract, tmp_path):
    (tmp_path / "out.parquet").write_text("before")
    server = serve(lambda a: by_page(a) if a.query["page"] < "3" else json.dumps("?").encode())
    with pytest.raises(DeliveryError):
        extract(rest(server, paginate={"type": "page"}))
    assert (tmp_path / "out.parquet").read_text() == "before"
