"""Once a file has shown its habits, Arrow converts its values unaided. No result may change."""

import random
import re
from decimal import Decimal

import pytest

from dayload.core.errors import DeliveryError
from dayload.formats import json_file, json_shape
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
    numbers = ["1e-99999999", "660217873449796069096568111771184.0"]
    numbers += [any_number(rng) for _ in range(150)]
    texts = ['{"v": 1.5}\n' * 20 + f'{{"v": {n}}}\n' for n in numbers + [f'"{n}"' for n in numbers]]
    monkeypatch.setattr(json_file, "BLOCK", 256)
    quick = [outcome("a.jsonl", text, {"v": kind}) for text in texts]
    monkeypatch.setattr(json_shape, "_by_arrow", lambda *_: None)
    assert quick == [outcome("a.jsonl", text, {"v": kind}) for text in texts]
    for number, result in zip(numbers * 2, quick, strict=True):
        if kind == "NUMERIC" and not isinstance(result, str):
            assert Decimal(re.findall(r"Decimal\('(.*?)'\)", result[0])[-1]) == Decimal(number)
