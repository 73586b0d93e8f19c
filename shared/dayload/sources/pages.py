"""One answer of a JSON API, taken apart without decoding its records."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from difflib import SequenceMatcher
from functools import cached_property
from typing import Any, TypedDict

import msgspec
from msgspec import Raw

from dayload.core.errors import DeliveryError
from dayload.sources.http import shown

_OBJECT = msgspec.json.Decoder(dict[str, Raw])
_ARRAY = msgspec.json.Decoder(list[Raw])
_PIECE = 2**20


class Node:
    """A JSON value that is parsed only as far as it is looked into."""

    def __init__(self, raw: bytes | Raw) -> None:
        self.raw = raw

    @cached_property
    def fields(self) -> Mapping[str, Raw]:
        with suppress(msgspec.ValidationError):
            return _OBJECT.decode(self.raw)
        return {}

    @cached_property
    def items(self) -> list[Raw] | None:
        with suppress(msgspec.ValidationError):
            return _ARRAY.decode(self.raw)
        return None

    @property
    def text(self) -> str:
        """The value as JSON, in which a number keeps every digit."""
        return bytes(self.raw).decode()

    @property
    def is_blank(self) -> bool:
        return len(self.raw) <= 5 and self.text in ("null", '""', "false")

    def at(self, path: str) -> "Node | None":
        """The value at a dotted path. A key may itself hold dots, as @odata.nextLink does."""
        if path in self.fields:
            return Node(self.fields[path])
        step, _, rest = path.partition(".")
        if step in self.fields:
            return Node(self.fields[step]).at(rest)
        if step.isdecimal() and self.items and int(step) < len(self.items):
            item = Node(self.items[int(step)])
            return item.at(rest) if rest else item
        return None

    def near(self, path: str, likeness: float = 0.6) -> str:
        """A sentence that names a value whose path is spelled or nested nearly like this one."""
        wanted = path.lower().split(".")

        def is_near(steps: tuple[str, ...]) -> bool:
            given = [step.lower() for step in steps]
            if len(given) != len(wanted):
                return given[-1] == wanted[-1]
            pairs = zip(given, wanted, strict=True)
            return all(SequenceMatcher(None, a, b).ratio() >= likeness for a, b in pairs)

        near = next(filter(is_near, self._paths(len(wanted) + 1)), None)
        return f" Did you mean {'.'.join(near)!r}?" if near else ""

    def _paths(self, depth: int) -> Iterator[tuple[str, ...]]:
        for key, raw in self.fields.items() if depth else ():
            if not (child := Node(raw)).is_blank:
                yield (key,)
                yield from ((key, *rest) for rest in child._paths(depth - 1))


class Outline:
    """Finds the records and a few other values in one pass. `Node` takes a pass for each step."""

    def __init__(self, records: str | None, others: Iterable[str]) -> None:
        self.records = records
        wanted: dict[str, Any] = {**dict.fromkeys(others, Raw), records or "": list[Raw]}
        self.decoder = msgspec.json.Decoder(self._shape(wanted))

    def _shape(self, wanted: Mapping[str, Any]) -> Any:
        if "" in wanted:
            return wanted[""]
        inner: dict[str, dict[str, Any]] = {}
        for path, kind in wanted.items():
            step, _, rest = path.partition(".")
            inner.setdefault(step, {})[rest] = kind
        define: Any = TypedDict
        return define("Answer", {key: self._shape(k) for key, k in inner.items()}, total=False)


class Page:
    def __init__(self, url: str, body: bytes, link: str, has_content: bool) -> None:
        self.url = url
        self.has_content = has_content
        self.link = link
        """The Link header."""
        self.body = body.removeprefix(b"\xef\xbb\xbf")
        self.root = Node(self.body)
        self.records: list[Raw] = []
        self._outline: Any = None

    def fault(self, text: str) -> DeliveryError:
        return DeliveryError(f"The answer from {shown(self.url)} {text}")

    def find_records(self, outline: Outline, null_is_empty: bool) -> bool:
        """Raises `msgspec.DecodeError` if the answer is not JSON."""
        if self.body.find(b"\n", 0, -2) >= 0:
            self.root = Node(msgspec.json.format(self.body, indent=-1))
        with suppress(msgspec.ValidationError):
            self._outline = outline.decoder.decode(self.root.raw)
        path = outline.records
        records = self._outlined(path) if path else self._outline
        if not isinstance(records, list):
            self._outline = None
            node = self.root.at(path) if path else self.root
            if not node or node.items is None:
                return bool(node and null_is_empty and node.text.strip() == "null")
            records = node.items
        self.records = records
        return True

    def at(self, path: str) -> Node | None:
        """The value at one of the outline's other paths."""
        found = self._outlined(path)
        if isinstance(found, Raw):
            return Node(found)
        is_absent = found is None and self._outline is not None and "." not in path
        return None if is_absent else self.root.at(path)

    def _outlined(self, path: str) -> object:
        found = self._outline
        for step in path.split("."):
            found = found.get(step) if isinstance(found, dict) else None
        return found

    def pieces(self) -> Iterator[bytes]:
        """The records as JSON Lines, about a megabyte at a time."""
        step = max(1, len(self.records) * _PIECE // max(len(self.body), 1))
        for first in range(0, len(self.records), step):
            yield b"\n".join(self.records[first : first + step])
