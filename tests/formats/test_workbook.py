import io
import re
import zipfile
from datetime import date, datetime, time
from decimal import Decimal

import openpyxl
import pytest

from dayload.formats.sheet_xml import inspect
from tests.formats.delivery import load, refusal, says, workbook

HEADER = ["Order ID", "zip", "price", "due", "at", "opens", "paid"]
ROWS = [
    [1, "01234", 1.234, date(2026, 3, 4), datetime(2026, 3, 4, 8, 30), time(9), True],
    [2, "99999", 0.1 + 0.2, date(2026, 3, 5), datetime(2026, 3, 5), time(9, 15), False],
]
AS_CSV = """Order ID,zip,price,due,at,opens,paid
1,01234,1.234,2026-03-04,2026-03-04 08:30:00,09:00:00,TRUE
2,99999,0.3,2026-03-05,2026-03-05 00:00:00,09:15:00,FALSE
"""


def test_a_workbook_and_its_csv_give_the_same_types_and_values():
    sheet, text = load("a.XLSX", workbook([HEADER, *ROWS])), load("a.csv", AS_CSV)
    assert (sheet.types, sheet.rows) == (text.types, text.rows)


def test_titles_margins_and_blank_rows_are_passed_over():
    text = load("a.csv", AS_CSV)
    rows = [[], [None, "Orders"], [], *([None, *row] for row in (HEADER, ROWS[0], [], ROWS[1]))]
    assert load("a.xlsx", workbook(rows), text.converted.schema).rows == text.rows
    assert says(refusal("a.xlsx", workbook(rows)), "row 2", "csv.skip_rows")
    assert load("a.xlsx", workbook(rows), csv={"skip_rows": 3}).rows == text.rows


@pytest.mark.parametrize("options", [{}, {"decimal": ","}])
def test_real_numbers_leave_no_doubt(options):
    data = workbook([["a", "b"], [1.234, 1.234], [2, "n/a"]])
    result = load("a.xlsx", data, csv=options)
    assert result.rows == [{"a": Decimal("1.234"), "b": Decimal("1.234")}, {"a": 2, "b": None}]


def test_several_filled_sheets_need_the_setting():
    data = workbook([["a"], [1]], Empty=[], Other=[["b"], [2]])
    assert says(refusal("a.xlsx", data), "'Sheet'", "'Other'", "`sheet`")
    assert load("a.xlsx", data, sheet="Other").rows == [{"b": 2}]
    assert "no sheet" in refusal("a.xlsx", data, sheet="Missing")
    assert load("a.xlsx", workbook([], Other=[["b"], [2]])).rows == [{"b": 2}]
    assert load("a.xlsx", workbook([])).rows == []


@pytest.mark.parametrize(
    ("row", "words"),
    [
        (["Total", 3], ["row 4", "csv.skip_footer"]),
        (["c", "three"], ["row 4, column n", "'three'"]),
        (["c", "#DIV/0!"], ["cell B4", "#DIV/0!"]),
        (["c", "=B2+B3"], ["cell B4", "never calculated"]),
        (["c", 3, "stray"], ["row 4", "right of the header"]),
    ],
)
def test_a_bad_cell_is_named(row, words):
    data = workbook([["k", "n"], ["a", 1], ["b", 2], row])
    assert says(refusal("a.xlsx", data, {"k": "STRING", "n": "INT64"}), *words)


def test_a_far_stray_cell_is_refused_before_memory_is_set_aside_for_it():
    book, buffer = openpyxl.Workbook(), io.BytesIO()
    book.active["A1"] = "a"
    book.active["XFD1048576"] = 1
    book.save(buffer)
    assert "stray cells" in refusal("a.xlsx", buffer.getvalue())


@pytest.mark.parametrize("last", [7, 10**15, 2.5, 2**53, 1e300])
def test_a_number_is_the_same_text_whatever_shares_its_column(last):
    data = workbook([["k", "v"], ["a", -12], ["b", None], ["c", 123456789012], ["d", last]])
    assert load("a.xlsx", data, {"k": "STRING", "v": "STRING"})["v"][:3] == [
        "-12",
        None,
        "123456789012",
    ]
    assert load("a.xlsx", data, {"k": "STRING", "v": "FLOAT64"})["v"][3] == last


def with_cell(xml):
    """A workbook whose cell B2 is written as given."""
    buffer = io.BytesIO()
    plain = zipfile.ZipFile(io.BytesIO(workbook([["k", "v"], ["a", 777], ["b", 1]])))
    with plain, zipfile.ZipFile(buffer, "w") as changed:
        for name in plain.namelist():
            changed.writestr(name, re.sub(rb'<c r="B2".*?</c>', xml.encode(), plain.read(name)))
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("xml", "words"),
    [
        ('<c r="B2" t="e">\n <v>#DIV/0!</v>\n</c>', "#DIV/0!"),
        ('<c r="B2">\n <f>1+1</f>\n</c>', "never calculated"),
        ('<c r="B2"><f t="shared" si="0"/></c>', "never calculated"),
        ('<c r="B2" t="str"><f>1+1</f></c>', "never calculated"),
        ('<c r="B2"><v>9007199254740993</v></c>', "more digits"),
    ],
)
def test_a_cell_that_would_be_read_as_another_value_is_refused(xml, words):
    assert says(refusal("a.xlsx", with_cell(xml)), "cell B2", words)


@pytest.mark.parametrize(
    ("xml", "value"),
    [
        ('<c r="B2" t="str"><f>""</f><v></v></c>', None),
        ('<c r="B2"><f t="shared" si="0"/><v>2</v></c>', "2"),
        ('<c r="B2" t="str"><f>A1</f><v>9007199254740993</v></c>', "9007199254740993"),
        ('<c r="B2" t="str"><f>IF(A1="a:c b","","")</f><v/></c>', None),
        ('<c r="B2"><v>1234567890123456</v></c>', "1234567890123456"),
    ],
)
def test_a_formulas_result_and_an_exact_number_load(xml, value):
    assert load("a.xlsx", with_cell(xml), {"k": "STRING", "v": "STRING"})["v"] == [value, "1"]


def test_prefixed_tags_hide_no_error():
    def sheet(*values):
        cells = (f'<x:c r="A{n}" t="e"><x:f>1/0</x:f><x:v>{v}</x:v></x:c>' for n, v in values)
        return io.BytesIO(f"<x:row>{''.join(cells)}</x:row>".encode())

    assert inspect(sheet((1, "#DIV/0!"), (2, "#N/A"))).fault.place == "cell A1"
    assert inspect(sheet((1, "#N/A"), (2, "#N/A"))).fault is None


def test_a_date_before_1900_is_not_taken_for_a_time():
    rows = [[None, "n", "born"], [None, -1, date(1950, 3, 14)], [None, -2, date(1850, 3, 14)]]
    assert says(refusal("a.xlsx", workbook(rows)), "row 3, column 3", "before 1900")
    assert load("a.xlsx", workbook(rows[:2]))["n"] == [-1]


def test_a_real_date_is_not_read_by_the_format_for_text():
    data = workbook([["k", "v"], [1, date(2026, 3, 4)], [2, "2026-04-03"]])
    assert load("a.xlsx", data, csv={"date_format": "%Y-%d-%m"})["v"] == [date(2026, 3, 4)] * 2
