"""A JSON API, paged in slices of the day that can pause and go on in a later invocation."""

import datetime as dt
from functools import partial
from itertools import pairwise
from typing import NamedTuple
from zoneinfo import ZoneInfo

import msgspec
from urllib3 import BaseHTTPResponse

from dayload.core.deadline import OutOfTime
from dayload.core.errors import TryAgain
from dayload.core.extracts import RestExtract
from dayload.core.windows import Window
from dayload.sources.contract import Cursors, Job, Pieces
from dayload.sources.http import Http, read_body, shown
from dayload.sources.pages import Page
from dayload.sources.paging import Pager, outline_of
from dayload.sources.signs import Repeats, reported_errors
from dayload.sources.workers import Workers


class _Step(NamedTuple):
    slice: int
    pieces: list[bytes]
    following: str | None


class RestReader:
    def __init__(self, spec: RestExtract, job: Job) -> None:
        self._spec, self._job = spec, job
        self._outline = outline_of(spec)
        self._slices = slices(job.window, spec.slices, job.target.source.zone)
        self._positions = dict(job.cursors or dict.fromkeys(range(len(self._slices)), ""))

    def cursors(self) -> Cursors:
        """What is left to read after the pieces that have been taken."""
        return dict(self._positions)

    def pieces(self) -> Pieces:
        spec, job = self._spec, self._job
        workers = Workers[_Step]()
        with Http(spec, job, workers.sleep, spec.requests_per_second) as http, workers:
            for number, position in self._positions.items():
                workers.start(partial(self._walk, http, workers, number, position))
            # A part holds at least one page, or a slow API would be asked for ever.
            until = job.deadline
            while self._positions:
                try:
                    step = workers.take(until)
                except OutOfTime:
                    if until is job.pause:
                        return
                    raise TryAgain(f"Time ran out while waiting for {shown(spec.url)}.") from None
                assert step
                yield from step.pieces
                if step.following is None:
                    del self._positions[step.slice]
                else:
                    self._positions[step.slice] = step.following
                until = job.pause or job.deadline

    def _walk(self, http: Http, workers: Workers[_Step], number: int, start: str) -> None:
        pager = Pager(self._spec, self._slices[number], http)
        position: str | None = http.credentials.unmask(start)
        seen, repeats = {hash(position)}, Repeats(self._spec)
        while position is not None:
            page = http.send(pager.request(position), partial(self._receive, http))
            if not page.has_content:
                pager.check_no_content(position, page)
                workers.put(_Step(number, [], None))
                return
            if errors := reported_errors(self._spec, page):
                raise page.fault(f"reports errors: {http.excerpt(bytes(errors.raw))}")
            position = pager.after(position, page)
            pieces = list(page.pieces())
            if position is not None and hash(position) in seen:
                raise page.fault("repeats a cursor, so paging would never end. Check `paginate`.")
            repeats.check(page, pieces)
            seen.add(hash(position))
            del page
            step = _Step(number, pieces, position and http.credentials.mask(position))
            workers.put(step, sum(map(len, pieces)))

    def _receive(self, http: Http, response: BaseHTTPResponse, url: str) -> Page:
        link = response.headers.get("Link", "")
        page = Page(url, read_body(response, url), link, has_content=response.status != 204)
        if not page.has_content:
            return page
        path = self._spec.records
        try:
            if page.find_records(self._outline, self._spec.null_is_empty):
                return page
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            html = page.body.lstrip().startswith(b"<")
            what = "is an HTML or XML page, not JSON" if html else f"is not JSON ({error})"
            raise page.fault(f"{what}: {http.excerpt(page.body)}") from None
        found = page.root.at(path) if path else None
        if not path:
            advice = "is not an array. Set `records` to the path of the records."
        elif not found:
            advice = f"has nothing at {path!r}, the `records` path.{page.root.near(path)}"
        elif found.text == "null":
            advice = f"has null at {path!r}. If that means no records, set `null_is_empty: true`."
        else:
            advice = f"has no array at {path!r}, the `records` path."
        raise page.fault(f"{advice} It begins: {http.excerpt(page.body)}")


def slices(window: Window, count: int, zone: ZoneInfo) -> list[Window]:
    """Spans that meet on whole seconds and together are the window."""
    seconds = int((window.end - window.start).total_seconds())
    cuts = []
    for number in range(1, count):
        local = (window.start + dt.timedelta(seconds=seconds * number // count)).astimezone(zone)
        # A time that the clocks show twice would be no boundary in a format with no offset.
        if local.replace(fold=0).utcoffset() == local.replace(fold=1).utcoffset():
            cuts.append(local.replace(tzinfo=dt.timezone(local.utcoffset() or dt.timedelta())))
    return [Window(window.date, *ends) for ends in pairwise([window.start, *cuts, window.end])]
