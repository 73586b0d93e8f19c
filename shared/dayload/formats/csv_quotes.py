"""The quotes of a CSV block."""

import re

from dayload.formats import arrays
from dayload.formats.faults import BadFile
from dayload.formats.streams import count_lines


class Quoting:
    """Finds where rows end, and refuses the broken quoting that both parsers would let by."""

    def __init__(self, delimiter: str) -> None:
        edge = rf"\x{ord(delimiter):02x}\r\n"
        quoted = rf'"[^"]*+(?:""[^"]*+)*+" *+(?![^{edge}])'
        # A quote inside an unquoted value, as in `5" nail`, is just a character.
        inside = rf'(?<=[^{edge} ])"|(?<=[^{edge} ] )"|(?<=[^{edge} ]  )"'
        self._strict, self._padded = (
            re.compile(rf'(?:[^"]*+(?:{inside}|{start}{quoted}))*+[^"]*+'.encode())
            for start in (rf"(?<![^{edge}])", "")
        )
        self._open = re.compile(rb'"[^"]*+(?:""[^"]*+)*+\Z')

        def rows(quoted_cell: str) -> str:
            cell = f'(?:{quoted_cell}|[^"{edge}]*)'
            return f"^{cell}(?:[{edge}]{cell})*$"

        self._regular = [rows(f'{pad}"(?:[^"]|"")*"') for pad in ("", " *")]
        """Rows whose every quote is around a value or doubled in it: as they are, and padded."""
        self._one_space = rows(' ?"(?:[^"]*[^" ])?"')
        """Rows in which a space before a quote can only be the one before a value."""

    def scan(self, data: bytes, line: int, final: bool) -> tuple[int, bool]:
        """How many bytes are whole rows, and whether any quote has spaces before it."""
        end = len(data) if final else _last_line_end(data, len(data) - 1)
        if b'"' not in data:
            return end, False
        if data.count(b'"', 0, 4096) > 100:
            # With this many quotes, an automaton is quicker than Python's matcher.
            for padded in (False, True):
                if arrays.occurs(self._regular[padded], memoryview(data)[:end]):
                    return end, padded
        padded = False
        while True:
            stop = _matched(self._padded if padded else self._strict, data, end)
            if stop == end:
                return end, padded
            if not padded and data[stop - 1 : stop] == b" ":
                padded = True
            elif not final and self._open.match(data, stop, end):
                end = _last_line_end(data, stop)
            else:
                raise BadFile(
                    "a quoted value is never closed, or has a quote inside it that is not "
                    "doubled. If the file was cut off, export it again.",
                    f"line {line + count_lines(data[:stop])}",
                )

    def unpadded(self, data: bytes) -> bytes | None:
        """Whole rows without the spaces before opening quotes, if all quotes are in pairs."""
        if arrays.occurs(self._one_space, data):
            return data.replace(b' "', b'"')
        if not arrays.occurs(self._regular[True], data):
            return None
        parts = data.decode("latin-1").split('"')  # So many pieces are slow to join as bytes.
        parts[:-1:2] = [outside.rstrip(" ") for outside in parts[:-1:2]]
        return '"'.join(parts).encode("latin-1")


def _matched(pattern: re.Pattern[bytes], data: bytes, end: int) -> int:
    match = pattern.match(data, 0, end)
    return match.end() if match else 0


def _last_line_end(data: bytes, before: int) -> int:
    end = data.rfind(b"\n", 0, before) + 1
    end = max(end, data.rfind(b"\r", end, before) + 1)
    return end + 1 if end and data.startswith(b"\r\n", end - 1) else end
