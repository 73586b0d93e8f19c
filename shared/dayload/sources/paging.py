"""The six ways in which an API says where the next page is.

A position is text, so that it can be stored: "" for the first page, an address for the styles
that follow links, and otherwise the JSON of the paging parameter's value.
"""

import copy
from dataclasses import replace
from typing import Any
from urllib.parse import parse_qs, urlsplit

import msgspec

from dayload.core import placeholders
from dayload.core.errors import ConfigError
from dayload.core.extracts import RestExtract
from dayload.core.web import (
    CursorPaging,
    LastRecordPaging,
    LinkPaging,
    NextUrlPaging,
    OffsetPaging,
    PagePaging,
    Paging,
    ParamPaging,
)
from dayload.core.windows import Window
from dayload.sources.http import Http, Request, with_params
from dayload.sources.pages import Node, Outline, Page
from dayload.sources.signs import flag, next_link, sign_of_more


class Pager:
    """The requests for one slice of a day."""

    def __init__(self, spec: RestExtract, window: Window, http: Http) -> None:
        self._paging, self._http = spec.paginate, http
        self._records, self._total = spec.records, 0
        self._body = placeholders.fill_json(spec.body, window)
        first = Request.of(spec, window)
        self._first = Request(
            first.url,
            {"Accept": "application/json", **first.headers},
            spec.method or ("GET" if spec.body is None else "POST"),
            None if spec.body is None else msgspec.json.encode(self._body),
        )

    def request(self, position: str) -> Request:
        paging = self._paging
        if isinstance(paging, PagePaging | OffsetPaging):
            position = position or str(self._start(paging))
        if not position:
            return self._first
        if not isinstance(paging, ParamPaging):
            return replace(self._first, url=position)
        if self._in_body(paging):
            body = copy.deepcopy(self._body)
            holder, key = _place(body, paging.param)
            holder[key] = msgspec.Raw(position)
            return replace(self._first, body=msgspec.json.encode(body))
        url = with_params(self._first.url, {paging.param: [_plain(position)]})
        return replace(self._first, url=url)

    def after(self, position: str, page: Page) -> str | None:
        """The next page's position, or None if this page is the last."""
        paging = self._paging
        more = _has_more(paging, page)
        if paging is None:
            if sign := sign_of_more(page, self._records):
                raise page.fault(f"says at {sign} that there are more pages. Set `paginate`.")
            return None
        if isinstance(paging, LastRecordPaging) and page.records:
            _check_opening(paging, position, page)
        if more is False:
            return None
        following = self._following(paging, position, page)
        if following is None and more:
            raise page.fault("says that there is more, but not where. Check `paginate`.")
        is_lone = following is None and not position
        if is_lone and _is_silent(paging, page) and (sign := sign_of_more(page, self._records)):
            raise page.fault(f"says at {sign} that there are more pages. Check `paginate`.")
        return following

    def check_no_content(self, position: str, page: Page) -> None:
        """A 204 is the end, unless an earlier page counted more records."""
        if position and isinstance(self._paging, OffsetPaging) and self._paging.total:
            raise page.fault("is empty, though the page before counted more records.")

    def _following(self, paging: Paging, position: str, page: Page) -> str | None:
        match paging:
            case CursorPaging():
                return _pointer(page, paging.path, first=not position)
            case NextUrlPaging():
                link = _pointer(page, paging.path, first=not position)
                return link and self._http.link(page.url, _plain(link))
            case LinkPaging():
                link = next_link(page)
                return self._http.link(page.url, link) if link else None
            case LastRecordPaging():
                if not page.records:
                    return None
                value = Node(page.records[-1]).at(paging.path)
                if not value or value.is_blank:
                    raise page.fault(f"ends in a record with no {paging.path!r} to go on from.")
                return value.text
            case PagePaging() | OffsetPaging():
                return self._counted(paging, position, page)

    def _counted(self, paging: PagePaging | OffsetPaging, position: str, page: Page) -> str | None:
        start = self._start(paging)
        if isinstance(paging, PagePaging):
            step, path = 1, paging.total_pages
        else:
            step, path = len(page.records), paging.total
        following = int(position or start) + step
        if path is None:
            return str(following) if page.records else None
        total = page.at(path)
        if not total or not _plain(total.text).isdecimal():
            raise page.fault(f"has no count at {path!r}.{page.root.near(path)}")
        before, self._total = self._total, int(_plain(total.text))
        if self._total < before:
            raise page.fault(
                f"counts {self._total} at {path!r}, and the page before {before}. The list shrank "
                "while it was read, so a record may have been passed over. Extract the day again."
            )
        if following - start >= self._total:
            is_guess = isinstance(paging, PagePaging) and paging.start is None and start == 1
            if is_guess and position and not page.records:
                raise page.fault(
                    "is the last page but is empty, so pages may be counted from 0. Set `start` in "
                    "`paginate` to the first page's number."
                )
            return None
        if not step:
            raise page.fault(f"is empty after {following - start} of {total.text} records.")
        return str(following)

    def _start(self, paging: PagePaging | OffsetPaging) -> int:
        if paging.start is not None:
            return paging.start
        if self._in_body(paging):
            holder, key = _place(copy.deepcopy(self._body), paging.param)
            given = str(holder.get(key))
        else:
            given = parse_qs(urlsplit(self._first.url).query).get(paging.param, [""])[0]
        return int(given) if given.isdecimal() else int(isinstance(paging, PagePaging))

    def _in_body(self, paging: ParamPaging) -> bool:
        return self._body is not None and paging.send_in != "query"


def outline_of(spec: RestExtract) -> Outline:
    """The values that are looked up in every answer."""
    keys = ("has_more", "path", "total", "total_pages")
    paths = [getattr(spec.paginate, key, None) for key in keys]
    return Outline(spec.records, ["has_more", "errors", *filter(None, paths)])


def _place(body: dict[str, Any], path: str) -> tuple[dict[str, Any], str]:
    *parents, key = path.split(".")
    for parent in parents:
        body = body.setdefault(parent, {})
        if not isinstance(body, dict):
            raise ConfigError(f"`paginate.param` is {path}, but {parent} in `body` is not a map.")
    return body, key


def _plain(value: str) -> str:
    """A JSON value as a query string spells it."""
    return msgspec.json.decode(value, type=str) if value.startswith('"') else value


def _pointer(page: Page, path: str, first: bool) -> str | None:
    node = page.at(path)
    # Last pages often leave the key out, and so a misspelt path would pass for a one-page day.
    if not node and first and (near := page.root.near(path, likeness=0.85)):
        raise page.fault(f"has nothing at {path!r}, the `path` in `paginate`.{near}")
    return node.text if node and not node.is_blank else None


def _check_opening(paging: LastRecordPaging, position: str, page: Page) -> None:
    if (opening := Node(page.records[0]).at(paging.path)) and opening.text == position:
        raise page.fault(
            f"starts at the {paging.path!r} that it was asked to start after, so a record would "
            "come twice. Check `paginate`."
        )


def _is_silent(paging: Paging, page: Page) -> bool:
    """Whether the answer has nothing of this style, as when the API pages in another."""
    if isinstance(paging, CursorPaging | NextUrlPaging):
        return not page.at(paging.path)
    return isinstance(paging, LinkPaging)


def _has_more(paging: Paging | None, page: Page) -> bool | None:
    path = paging.has_more if paging else None
    more = flag(page.at(path or "has_more"))
    if more is None and path:
        raise page.fault(f"has no true or false at {path!r}.{page.root.near(path)}")
    return more
