"""Signs in an API's answers that a day would come out short, doubled or in error."""

import re
from collections.abc import Iterator

from msgspec import Raw

from dayload.core.extracts import RestExtract
from dayload.core.web import OffsetPaging, PagePaging
from dayload.sources.pages import Node, Page

_LINK = re.compile(r'<([^>]*)>((?:\s*;\s*[\w*-]+(?:\s*=\s*(?:"[^"]*"|[^\s;,]*))?)*)')
_NEXT = re.compile(r';\s*rel\s*=\s*(?:\'?next\b|"(?:[^"]*\s)?next(?:\s[^"]*)?")', re.IGNORECASE)
_FLAGS = {"true": True, '"true"': True, "1": True, "false": False, '"false"': False, "0": False}
_MORE = re.compile("has(?:more|next|nextpage)")
_POINTER = re.compile("(?:@odata.)?next(?:cursor|token|link|url|recordsurl|page(?:token|url|uri)?)")
_PAGING_WORD = re.compile(
    r"""(?:[?&]|^\{\s*")[^"=]*(?:page|cursor|offset|after|token|skip)""", re.I
)
"""A bare `next` may as well lead to the next day."""
_REPEATS = 5
"""Two pages of records that are much alike can be equal by chance. This many cannot."""


def flag(node: Node | None) -> bool | None:
    return _FLAGS.get(node.text) if node and len(node.raw) < 8 else None


def next_link(page: Page) -> str | None:
    return next((url for url, rest in _LINK.findall(page.link) if _NEXT.search(rest)), None)


def sign_of_more(page: Page, records: str | None) -> str | None:
    """Where an answer says, in one of the usual ways, that another page follows."""
    if next_link(page):
        return "its Link header"
    flags, pointers = {}, []
    for path, key, node in _members(page.root, "", records or ""):
        name = key.lower().replace("_", "")
        if _MORE.fullmatch(name):
            flags[flag(node)] = repr(path)
        elif _POINTER.fullmatch(name) or (name == "next" and _PAGING_WORD.search(node.text)):
            pointers += [] if node.is_blank or node.text in ("0", '"0"', "-1") else [repr(path)]
    return flags.get(True) or (pointers[0] if pointers and False not in flags else None)


def _members(holder: Node, prefix: str, records: str) -> Iterator[tuple[str, str, Node]]:
    """The values around the records. An object with another list has paging of its own."""
    for key, raw in holder.fields.items():
        path, node = prefix + key, Node(raw)
        if path == records:
            continue
        yield path, key, node
        if records.startswith(f"{path}.") or (
            path.count(".") < records.count(".") + 2
            and all(Node(member).items is None for member in node.fields.values())
        ):
            yield from _members(node, f"{path}.", records)


def reported_errors(spec: RestExtract, page: Page) -> Node | None:
    """GraphQL leaves null what it failed to read. Other APIs list harmless errors beside rows."""
    path = spec.records or ""
    is_graphql = "query" in (spec.body or ()) and path.startswith("data.")
    if (page.records and not is_graphql) or path.partition(".")[0] == "errors":
        return None
    errors = page.at("errors")
    return errors if errors and (errors.items or errors.fields) else None


class Repeats:
    """Compares each page of a slice with the one before."""

    def __init__(self, spec: RestExtract) -> None:
        self._counts_records = isinstance(spec.paginate, PagePaging | OffsetPaging)
        self._pieces: list[bytes] = []
        self._count = 0

    def check(self, page: Page, pieces: list[bytes]) -> None:
        before, self._pieces = self._pieces, pieces
        self._count = self._count + 1 if pieces and pieces == before else 0
        if self._count == _REPEATS or (self._count and _are_distinct(page)):
            raise page.fault(
                "is the same page again, so the API ignores the paging parameter. Check `paginate`."
            )
        if not self._counts_records or not before:
            return
        last = before[-1][before[-1].rfind(b"\n") + 1 :]
        if Raw(last) in page.records and Node(last).at("id") and _are_distinct(page):
            raise page.fault(
                "repeats the record that ended the page before. Either the list changed while it "
                "was read, or `start` in `paginate` is wrong."
            )


def _are_distinct(page: Page) -> bool:
    """Whether no two records of this API are likely to be equal."""
    count = len(set(map(bytes, page.records)))
    return count == len(page.records) and (count > 2 or bool(Node(page.records[0]).at("id")))
