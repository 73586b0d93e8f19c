"""Once a file has shown its habits, Arrow converts its values unaided. No result may change."""

import json
import random
import re
from datetime import datetime
from decimal import Decimal

import pyarrow as pa
import pytest

from dayload.core.errors import DeliveryError
from dayload.formats import (
    csv_file,
    csv_quotes,
    csv_types,
    inference,
    json_file,
    json_shape,
    numbers,
    odd_clocks,
    times,
)
from tests.formats.delivery import load


def outcome(name, text, schema, **settings):
    try:
        result = load(name, text, schema, **settings)
    except DeliveryError as error:
        return str(error)
    return repr(result.rows), result.notes


def any_number(rng):
    def digits(*lengths):
        return "".join(rng.choices("0123456789", k=rng.choice(lengths)))

    whole = int(digits(1, 1, 3, 16, 20, 29, 30, 33, 38, 45))
    fraction = rng.choice(["", f".{digits(1, 3, 9, 19, 37, 60)}", "." + "0" * rng.randrange(1, 99)])
    exponent = rng.choice(["", "", f"{rng.choice(['e', 'E', 'e-', 'E-', 'e+'])}{digits(1, 2, 8)}"])
    return f"{rng.choice(['', '-'])}{whole}{fraction}{exponent}"


@pytest.mark.parametrize("kind", ["NUMERIC", "FLOAT64"])
def test_a_json_number_of_any_size_is_exact_or_refused(kind, monkeypatch):
    rng = random.Random(1)
    given = ["1e-99999999", "660217873449796069096568111771184.0"]
    given += [any_number(rng) for _ in range(150)]
    texts = ['{"v": 1.5}\n' * 20 + f'{{"v": {n}}}\n' for n in given + [f'"{n}"' for n in given]]
    monkeypatch.setattr(json_file, "BLOCK", 256)
    quick = [outcome("a.jsonl", text, {"v": kind}) for text in texts]
    monkeypatch.setattr(json_shape, "_by_arrow", lambda *_: None)
    assert quick == [outcome("a.jsonl", text, {"v": kind}) for text in texts]
    for number, result in zip(given * 2, quick, strict=True):
        if kind == "NUMERIC" and not isinstance(result, str):
            assert Decimal(re.findall(r"Decimal\('(.*?)'\)", result[0])[-1]) == Decimal(number)


@pytest.mark.parametrize("character", "1.e-9")
def test_an_escape_hides_no_tiny_number_in_a_json_string(character):
    number = "1.5e-99999999".replace(character, f"\\u{ord(character):04X}")
    text = f'{{"v": 1.5}}\n{{"v": "{number}"}}\n'
    assert "more decimal places than NUMERIC keeps" in outcome("a.jsonl", text, {"v": "NUMERIC"})


PLAIN = {
    "INT64": ["7", "-12"],
    "FLOAT64": ["1.5", "-0.25"],
    "BOOL": ["true", "False"],
    "DATE": ["2026-03-14"],
    "DATETIME": ["2026-03-14 08:30:00", "2026-03-14T08:30:00.5"],
    "TIMESTAMP": ["2026-03-14T08:30:00Z"],
}
ODD = [
    *("", " ", "n/a", "NULL", "v", " 5", "5\t", "\u00a05", "+5", "-0", "007", "0x1F", "0X1", "1_0"),
    *("1.0", "1.000", "1,5", "1,234", "1.234,5", ".5", "5.", "1e3", "1e999", "1e-999", "(5)", "5-"),
    *("9007199254740993", "9223372036854775808", "nan", "-inf", "Infinity", "nan(1)", "0x1p3"),
    *("TRUE", "tRue", "1", "0", "2", "yes", "t", "20260314", "1773477000", "0000-01-01"),
    *("2026-02-30", " 2026-03-14", "2026-3-4", "14/03/2026", "2026-03-14 08", "2026-03-14T08:30"),
    *("2026-03-14T08:30:00.1234567", "2026-03-29 02:30:00", "2026-03-14T24:00:00", "08:30:00"),
    *("2026-03-14T08:30:00+01:00", "2026-03-14T08:30:00-0130", "9999-12-31T23:59:59-05:00"),
]


@pytest.fixture
def either_way(monkeypatch):
    """Gives a file's outcome, having seen it be the same when every cell is first made text."""
    monkeypatch.setattr(csv_file, "BLOCK", 128)
    plan, plans = csv_types.Planner.plan, []

    def planned(*arguments):
        plans.append(plan(*arguments))
        return plans[-1]

    def either_way(text, schema, typed=True, **settings):
        plans.clear()
        monkeypatch.setattr(csv_types.Planner, "plan", planned)
        quick = outcome("a.csv", text, schema, **settings)
        assert any(each.kinds for each in plans) == typed
        monkeypatch.setattr(csv_types.Planner, "plan", lambda *_: csv_types.Plan())
        assert quick == outcome("a.csv", text, schema, **settings), text[-200:]
        return quick

    return either_way


def rows(values, count):
    return "".join(f"{'x' * 30};{values[n % len(values)]}\n" for n in range(count))


@pytest.mark.parametrize(
    ("kind", "plain"), [*PLAIN.items(), ("FLOAT64", ["1,5"]), ("TIMESTAMP", PLAIN["DATETIME"])]
)
def test_an_odd_cell_late_in_a_csv_file_is_judged_as_text_is(either_way, kind, plain):
    for odd in ODD:
        text = "k;v\n" + rows(plain, 60) + rows([odd], 1) + rows(plain, 5)
        either_way(text, {"k": "STRING", "v": kind}, timezone="Europe/Paris")


@pytest.mark.parametrize("blank_rows", [0, 400])
def test_a_row_of_totals_is_refused_though_its_numbers_parse(either_way, blank_rows):
    text = "k;v\n" + rows(["1"], 60) + "Total;60\n" + ";\n" * blank_rows
    assert "line 62: 'Total'" in either_way(text, {"k": "STRING", "v": "INT64"})


@pytest.mark.parametrize(("name", "typed"), [("v", True), ("2026", False)])
def test_a_repeated_header_is_no_row_though_it_parses(either_way, name, typed):
    text = (f"k;{name}\n" + rows(["1"], 60)) * 2
    _, notes = either_way(text, {"k": "STRING", "v": "INT64"}, typed, rename={name: "v"})
    assert notes == "Skipped rows that repeat the header."


def test_a_number_that_means_no_value_is_null_throughout(either_way):
    text = "k;v\n" + rows(["1", " -999"], 60)
    found, _ = either_way(text, {"k": "STRING", "v": "INT64"}, False, csv={"null_values": ["-999"]})
    assert found.count("None") == 30


@pytest.mark.parametrize("usual", ["1,5", "1.5", "1"])
@pytest.mark.parametrize("odd", ["1,234", "1.234", "1,5", "1.5"])
def test_one_columns_decimal_mark_is_not_taken_for_anothers(either_way, usual, odd):
    text = "k;a;b\n" + rows([f"2,5;{usual}"], 60) + rows([f"2,5;{odd}"], 1)
    either_way(text, {"k": "STRING", "a": "FLOAT64", "b": "FLOAT64"})


@pytest.mark.parametrize(
    "kind", ["INT64", "NUMERIC", "NUMERIC(5, 2)", "BIGNUMERIC", "BIGNUMERIC(38, 30)"]
)
def test_arrow_reads_a_number_as_pythons_decimals_do(kind, monkeypatch):
    rng = random.Random(2)
    given = [any_number(rng) for _ in range(60)] + ["+5", "-0.0", "9223372036854775808.0"]
    given += [f"+{rng.randrange(10**n) / 100:.{n}E}" for n in range(1, 20) for _ in range(3)]
    quick = [outcome("a.csv", f"v\n1.0E0\n{number}\n", {"v": kind}) for number in given]
    assert {type(result) for result in quick} == {str, tuple}
    monkeypatch.setattr(numbers, "_WITHIN_BIGNUMERIC", "")
    assert quick == [outcome("a.csv", f"v\n1.0E0\n{number}\n", {"v": kind}) for number in given]


@pytest.mark.parametrize("count", ["1773477000.5", "1773477000.9999999", "1773477000123.4567"])
def test_an_epochs_fraction_is_the_same_beside_an_exponent(count):
    schema, other = {"v": "TIMESTAMP"}, f"{Decimal(count):E}"
    alone = load("a.jsonl", f'{{"v": {count}}}', schema)["v"]
    assert load("a.jsonl", f'{{"v": {count}}}\n{{"v": {other}}}', schema)["v"] == alone * 2


@pytest.mark.parametrize("spelling", ["%Y%m%d%H%M%S", "%H.%M %d/%m/%Y", "%Y-%d-%m %Hh%M"])
@pytest.mark.parametrize("at_once", [True, False])
def test_a_format_with_an_odd_clock_is_followed(spelling, at_once, monkeypatch):
    if not at_once:
        monkeypatch.setattr(odd_clocks, "_as_iso", lambda _: None)
    moments = [datetime(2026, 3, 4, 8, 30), datetime(2026, 10, 28, 23, 59)]
    text = "v\n" + "".join(f"{moment:{spelling}}\n" for moment in moments)
    settings = {"csv": {"date_format": spelling}}
    assert load("a.csv", text, {"v": "DATETIME"}, **settings)["v"] == moments
    assert load("a.csv", text, **settings)["v"] == moments
    unreal = text.replace("28", "32")
    assert "line 3" in outcome("a.csv", unreal, {"v": "DATETIME"}, **settings)
    assert load("a.csv", text.replace("2026", "0000"), **settings).types == {"v": "STRING"}


@pytest.mark.parametrize("kind", ["TIMESTAMP", "DATETIME", "DATE", None])
def test_a_fixed_format_is_read_as_strptime_reads_it(kind, monkeypatch):
    rng = random.Random(1)
    spellings = [
        "%d/%b/%Y:%H:%M:%S %z",
        "%a %b %d %H:%M:%S %z %Y",
        "%d%b%y:%H:%M:%S",
        "%Y-%m-%d-%H.%M.%S.%f",
        "%y%m%d%H%M%S%f%z",
        "%Y%m%d %Hh",
        "%Y%m%dT%H%M%SZ",
        "%d %b %H.%M GMT-5 %Y",
    ]
    values = {
        "Y": ["2026", "1969", "9999", "0001"],
        "y": ["26", "68", "69", "00"],
        "m": ["03", "12", "13", "3"],
        "b": ["Mar", "DEC", "oct", "Mrz"],
        "d": ["29", "31", "00", "1"],
        "H": ["00", "02", "23", "24"],
        "M": ["00", "30", "59", "60"],
        "S": ["00", "59", "60", "7"],
        "f": ["0", "123456", "05", "1234567"],
        "z": ["+0000", "-01:30", "Z", "+2400"],
        "a": ["Mon", "Sun", "sat", "Xyz"],
    }

    def value(spelling):
        return re.sub("%(.)", lambda m: rng.choices(values[m[1]], [20, 8, 2, 1])[0], spelling)

    def outcomes():
        schema = kind and {"v": kind}
        return [
            outcome("a.csv", text, schema, csv={"date_format": spelling}, timezone="Europe/Paris")
            for spelling, text in cases
        ]

    cases = [(each, f"v\n{value(each)}\n{value(each)}\n") for each in spellings * 15]
    quick = outcomes()
    monkeypatch.setattr(odd_clocks, "_as_iso", lambda _: None)
    assert quick == outcomes()


@pytest.mark.parametrize("kind", ["TIMESTAMP", "DATETIME", "DATE"])
def test_nanoseconds_and_spaced_zones_are_read_as_the_general_pattern_reads_them(kind, monkeypatch):
    rng = random.Random(1)

    def column():
        zones = rng.sample(["", "", "Z", " UTC", " +01:00", " -0130", "+23:59", " +24:00"], 2)
        days = ["2026-03-14", "1969-12-31", "2199-12-31", "2026-03-29", "2026-02-30", "9999-12-31"]
        clocks = ["08:30:00", "23:59:59", "00:00:00", "02:30:00", "24:00:00", "08:30:60"]
        for _ in range(2):
            day, clock = (rng.choices(each, [9, 9, 9, 3, 1, 1])[0] for each in (days, clocks))
            fraction = rng.choice(["", ".5", ".9999999", ".123456789", ".000000001"])
            yield f"{day}{rng.choice('T ')}{clock}{fraction}{rng.choices(zones, [9, 1])[0]}\n"

    texts = ["v\n" + "".join(column()) for _ in range(200)]
    settings = {"timezone": "Europe/Paris"}
    quick = [outcome("a.csv", text, {"v": kind}, **settings) for text in texts]
    monkeypatch.setattr(times, "_nearly_iso", lambda *_: None)
    assert quick == [outcome("a.csv", text, {"v": kind}, **settings) for text in texts]


def test_unusual_numbers_are_inferred_as_when_each_is_looked_at(monkeypatch):
    rng = random.Random(1)

    def number():
        fraction = "7" * rng.choice([0, 1, 7, 8, 16, 17, 18, 19])
        exponent = rng.choice([0, 1, 9, 10, 19, 20, 28, 29, 37, 38, 99, 299, 308])
        return f"9.{fraction}".rstrip(".") + f"{rng.choice(['e+', 'E-'])}{exponent:02}"

    firsts = ["1e+00", "1.5e-20", "1e-99"]
    columns = [pa.array([first] * 16 + [number()]) for first in firsts for _ in range(300)]
    columns += [pa.array([f"{n}{'9' * 18}"]) for n in range(1, 11)]
    quick = [inference._number_kind(column, False) for column in columns]
    monkeypatch.setattr(inference, "_NO_WIDER", ())
    assert quick == [inference._number_kind(column, False) for column in columns]
    assert set(quick) == {"INT64", "NUMERIC", "BIGNUMERIC", "FLOAT64", "STRING"}


@pytest.mark.parametrize("half", ["", " AM", " PM"])
@pytest.mark.parametrize("rest", [":07", ":59:59", ":60", ":00:60"])
def test_a_spreadsheets_clock_is_read_as_the_general_pattern_reads_it(rest, half, monkeypatch):
    hours = ["0", "00", "1", "09", "11", "12", "13", "23", "24"]
    texts = [f"v,n\n3/14/2026 {hour}{rest}{half},1\n,2\n" for hour in hours]
    texts += [f"{texts[2]}3/15/2026 {other},3\n" for other in ("8:30", "8:30:01", "12:30 PM")]
    schemas = [{"v": "DATETIME", "n": "INT64"}, None]
    quick = [outcome("a.csv", text, schema) for text in texts for schema in schemas]
    monkeypatch.setattr(times, "simple_moments", lambda _: None)
    assert quick == [outcome("a.csv", text, schema) for text in texts for schema in schemas]


@pytest.mark.parametrize("seed", range(20))
def test_spaces_before_quotes_are_removed_as_the_careful_parser_skips_them(seed, monkeypatch):
    rng = random.Random(seed)

    def cell():
        text = "".join(rng.choices('a ,"\n', k=rng.randrange(5))).replace('"', '""')
        odd = [' 5" nail', ' "a" '] if seed % 4 == 0 else []
        if seed % 3 == 1 and rng.random() < 0.95:
            return f' "{text.replace(chr(34), "").rstrip(" ")}"'
        return rng.choice([f' "{text}"', f'  "{text}"', f'"{text}"', " b ", *odd])

    text = "k,x,y\n" + "".join(f"k{n},{cell()},{cell()}\n" for n in range(150))
    monkeypatch.setattr(csv_file, "BLOCK", 64 if seed % 2 else 2**20)
    quick = load("a.csv", text).rows
    monkeypatch.setattr(csv_quotes.Quoting, "unpadded", lambda *_: None)
    assert load("a.csv", text).rows == quick
    assert len(quick) == 150


def test_an_array_is_cut_between_records_whatever_its_text_holds(monkeypatch):
    monkeypatch.setattr(json_file, "BLOCK", 256)
    records = [
        {"id": n, "note": ["{", ',{"id', "a"][n % 3], "items": [{"id": 1}, {"id": 2}][: n % 5]}
        for n in range(200)
    ]
    assert load("a.json", json.dumps(records)).rows == records
