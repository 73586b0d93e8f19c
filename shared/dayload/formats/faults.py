"""What goes wrong inside a conversion, before the file's name and the line are put to it."""

from typing import Self

from dayload.formats import limits


class BadFile(Exception):
    """A fault of a file's structure. `place` is such as "line 3", where one is known."""

    def __init__(self, problem: str, place: str = "") -> None:
        super().__init__(problem)
        self.place = place


class BadValue(Exception):
    """A value that does not fit its column. `problem` reads on from the quoted value."""

    def __init__(
        self, index: int, value: object, problem: str, advice: str = "", wider: str = ""
    ) -> None:
        super().__init__(problem)
        self.index = index
        self.value = value
        self.problem = problem
        self.advice = advice
        self.wider = wider
        """A type that would hold the value."""
        self.column = ""

    def at(self, index: int) -> Self:
        """The same fault, counted in the array that this one was taken from."""
        self.index = index
        return self


class Doubt(BadValue):
    """A value with two readings, which the rest of its file may yet settle."""


class _Words(str):
    """Said of a value, in place of the value."""


def described(token: str) -> str:
    """A JSON value for a message, which must never quote a whole record."""
    words = {"{": "an object", "[": "a list"}.get(token[:1])
    return _Words(words) if words else token


def quoted(value: object) -> str:
    """A value as a message shows it: on one line, and cut short."""
    if value is None:
        return "an empty value"
    if isinstance(value, _Words):
        return value
    text = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
    cut = limits.QUOTED_CHARACTERS
    return repr(text if len(text) <= cut else f"{text[:cut]}...")
