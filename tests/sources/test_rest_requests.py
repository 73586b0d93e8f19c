import base64
import gzip
import itertools
import json
import threading
from urllib.parse import parse_qs

import pytest

from dayload.core.errors import ConfigError, DeliveryError, TryAgain
from dayload.sources import http, workers
from tests.support.web_server import Answer

SECRET = "s3cr/et+planted value"
ROWS = [{"id": 1}]


def rest(server, **keys):
    return {"type": "rest", "url": f"{server.url}/orders", **keys}


def basic(text):
    return "Basic " + base64.b64encode(text.encode()).decode()


def in_turn(*answers):
    rest = itertools.chain(answers, itertools.repeat(answers[-1]))
    return lambda _: next(rest)


@pytest.fixture
def pauses(monkeypatch):
    """The pauses that were asked for. A clock that jumps stands in for the waiting."""
    asked = []

    class Clock:
        now = 0.0

        @classmethod
        def monotonic(cls):
            return cls.now

    def sleep(_self, seconds):
        if seconds > 1e-9:
            asked.append(seconds)
        Clock.now += max(seconds, 0)

    monkeypatch.setattr(http, "time", Clock)
    monkeypatch.setattr(workers.Workers, "sleep", sleep)
    return asked


@pytest.mark.parametrize(
    ("auth", "where", "expected"),
    [
        ({"type": "bearer"}, "authorization", f"Bearer {SECRET}"),
        ({"type": "header"}, "x-api-key", SECRET),
        ({"type": "header", "name": "X-Auth", "prefix": "Token "}, "x-auth", f"Token {SECRET}"),
        ({"type": "query"}, "api_key", SECRET),
        ({"type": "basic", "username": "ann"}, "authorization", basic(f"ann:{SECRET}")),
        ({"type": "basic"}, "authorization", basic(f"{SECRET}:")),
    ],
)
def test_each_auth_type_sends_its_credential(serve, extract, auth, where, expected):
    server = serve(lambda _: ROWS)
    extract(rest(server, auth={**auth, "secret": "key"}), secret=f"{SECRET}\n")
    (asked,) = server.asked
    assert {**asked.headers, **asked.query}[where] == expected


@pytest.mark.parametrize("send_in", ["body", "header"])
def test_an_oauth2_token_is_shared_and_renewed_when_refused(serve, extract, send_in):
    numbers = itertools.count(1)
    tokens = serve(lambda _: {"access_token": f"token-{next(numbers)}", "expires_in": "3600"})

    def api(asked):
        page = int(asked.query["page"])
        if asked.headers["authorization"] != f"Bearer token-{1 if page < 3 else 2}":
            return Answer(status=401)
        return [{"id": page}] * (page < 5)

    auth = {"type": "oauth2", "secret": "key", "token_url": tokens.url, "client_id": 7}
    auth |= {"scope": "read", "send_in": send_in}
    table = extract(rest(serve(api), auth=auth, paginate={"type": "page"}), secret="plain")
    assert table["id"].to_pylist() == [1, 2, 3, 4]
    first, _second = tokens.asked
    form = {"grant_type": ["client_credentials"], "scope": ["read"]}
    if send_in == "body":
        form |= {"client_id": ["7"], "client_secret": ["plain"]}
    else:
        assert first.headers["authorization"] == basic("7:plain")
    assert parse_qs(first.body.decode()) == form


def test_a_client_secret_follows_no_redirect(serve, extract):
    other = serve(lambda _: {"access_token": "token"})
    tokens = serve(lambda _: Answer(status=307, headers={"Location": other.url}))
    auth = {"type": "oauth2", "secret": "key", "token_url": tokens.url, "client_id": "me"}
    with pytest.raises(ConfigError, match=r"Getting a token failed.*307"):
        extract(rest(serve(lambda _: ROWS), auth=auth), secret=SECRET)
    assert not other.asked


@pytest.mark.parametrize("auth", ["bearer", "header", "query", "basic"])
@pytest.mark.parametrize("way", ["redirect", "link", "next_url"])
def test_credentials_stay_on_their_origin(serve, extract, auth, way):
    other = serve(lambda _: {"data": ROWS})

    def api(asked):
        onward = other.url + asked.target
        if way == "redirect":
            return Answer(status=302, headers={"Location": onward})
        return Answer({"data": [], "next": onward}, headers={"Link": f"<{onward}>; rel=next"})

    spec = rest(serve(api), records="data", auth={"type": auth, "secret": "key"})
    spec |= {"params": {"a": "b"}, "headers": {"X-Tenant": "acme"}}
    spec["paginate"] = None if way == "redirect" else {"type": way}
    assert extract(spec, secret=SECRET).to_pylist() == ROWS
    (asked,) = other.asked
    assert asked.query == {"a": "b"}
    assert set(asked.headers) == {"host", "user-agent", "accept-encoding"}


def test_a_link_with_the_credential_in_its_path_is_not_followed_elsewhere(serve, extract):
    other = serve(lambda _: ROWS)
    server = serve(lambda _: Answer(status=302, headers={"Location": f"{other.url}/planted-key"}))
    with pytest.raises(DeliveryError, match=r"credential sent to .*/\*\*\*"):
        extract(rest(server, auth={"type": "bearer", "secret": "key"}), secret="planted-key")
    assert not other.asked


def test_a_redirect_within_the_origin_keeps_the_credential(serve, extract):
    server = serve(in_turn(Answer(b"moved", 301, {"Location": "/v2?a=b"}), ROWS))
    extract(rest(server, auth={"type": "query", "secret": "key"}), secret=SECRET)
    assert server.asked[1].query == {"a": "b", "api_key": SECRET}


def test_endless_redirects_end(serve, extract):
    server = serve(lambda _: Answer(status=302, headers={"Location": "/orders"}))
    with pytest.raises(ConfigError, match="redirects without end"):
        extract(rest(server))


@pytest.mark.parametrize(
    ("secret", "message"), [(None, "DAYLOAD_SECRET_KEY"), ("a\nX-Other: b", "one line of ASCII")]
)
def test_an_unusable_secret_is_named_before_any_request(serve, extract, secret, message):
    server = serve(lambda _: ROWS)
    with pytest.raises(ConfigError, match=message):
        extract(rest(server, auth={"type": "bearer", "secret": "key"}), secret=secret)
    assert not server.asked


def test_gzip_is_asked_for_and_read(serve, extract):
    body = gzip.compress(json.dumps(ROWS).encode())
    server = serve(lambda _: Answer(body, headers={"Content-Encoding": "gzip"}))
    assert extract(rest(server)).to_pylist() == ROWS
    assert server.asked[0].headers["accept-encoding"] == "gzip"


def test_an_answer_past_the_limit_is_refused(serve, extract, monkeypatch):
    monkeypatch.setattr(http, "MAX_BODY", 2**21)
    body = gzip.compress(b"[" + b" " * 2**23 + b"]")
    with pytest.raises(DeliveryError, match="over 2 MiB in one answer"):
        extract(rest(serve(lambda _: Answer(body, headers={"Content-Encoding": "gzip"}))))


def test_passing_faults_are_waited_out(serve, extract, pauses):
    limited = Answer(status=429, headers={"Retry-After": "17"})
    server = serve(in_turn(Answer(status=503), Answer(ROWS, cut=4), limited, ROWS))
    assert extract(rest(server)).to_pylist() == ROWS
    assert pauses[0] < pauses[1] < pauses[2] == 17


@pytest.mark.parametrize(("status", "tries"), [(500, 3), (429, 5)])
def test_a_lasting_fault_is_left_for_a_later_attempt(serve, extract, pauses, status, tries):
    server = serve(lambda _: Answer(b"no\x1b capacity", status))
    with pytest.raises(TryAgain, match=f"{status}: no capacity. Gave up after {tries} tries"):
        extract(rest(server, retries=2))
    assert len(server.asked) == tries


def test_a_pause_until_a_far_date_is_not_sat_out(serve, extract):
    headers = {"Retry-After": "Fri, 31 Dec 2100 23:59:59 GMT"}
    with pytest.raises(TryAgain, match="asks for a pause"):
        extract(rest(serve(lambda _: Answer(status=429, headers=headers))))


def test_a_refusal_is_not_tried_again(serve, extract):
    server = serve(lambda _: Answer({"error": "bad date"}, 400))
    with pytest.raises(ConfigError, match=r"400.*bad date"):
        extract(rest(server))
    assert len(server.asked) == 1


def test_a_silent_server_times_out(serve, extract):
    server = serve(lambda _: server.closing.wait())
    with pytest.raises(TryAgain, match="did not answer within `timeout`"):
        extract(rest(server, timeout=0.05, retries=0))


def test_requests_keep_to_their_pace(serve, extract, pauses):
    server = serve(lambda asked: [{"id": asked.query["page"]}] * (asked.query["page"] < "4"))
    extract(rest(server, paginate={"type": "page"}, requests_per_second=0.5))
    assert pauses == [2, 2, 2]


def test_slices_are_read_side_by_side(serve, extract):
    together = threading.Barrier(8, timeout=20)
    server = serve(lambda _: [{"id": together.wait()}])
    table = extract(rest(server, params={"a": "{start}", "b": "{end}"}, slices=8))
    assert sorted(table["id"].to_pylist()) == list(range(8))


def test_one_failing_slice_fails_the_day_and_stops_the_others(serve, extract):
    def api(asked):
        page = int(asked.query["page"])
        return Answer(status=400) if page == 3 and "T00" in asked.query["a"] else [{"id": page}]

    spec = rest(serve(api), params={"a": "{start}", "b": "{end}"}, paginate={"type": "page"})
    before = set(threading.enumerate())
    with pytest.raises(ConfigError, match="400"):
        extract({**spec, "slices": 4})
    for thread in set(threading.enumerate()) - before:
        if thread.name == "dayload-source":
            thread.join(20)
            assert not thread.is_alive()
