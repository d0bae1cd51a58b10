"""lib/base/limits.h, docs/limits.md and the table of their tests say the same."""

import collections
import re
from fractions import Fraction
from pathlib import Path

import pytest

from limits_table import NO_LIMITS, PASSED

ROOT = Path(__file__).resolve().parents[2]
SECOND = 10**9
UNITS = {"": 1, "KiB": 2**10, "MiB": 2**20, "GiB": 2**30, "ms": 10**6, "s": SECOND, "m": 60 * SECOND,
         "min": 60 * SECOND, "h": 3600 * SECOND, "day": 86400 * SECOND, "days": 86400 * SECOND}
SCALES = {"USEC", "MSEC", "SEC", "MINUTE", "HOUR", "DAY", "KIB", "MIB", "GIB"}
NAME = r"\b[A-Z][A-Z_]+\b"


def definitions(path):
    text = re.sub(r"/\*.*?\*/|//[^\n]*", "", path.read_text().replace("\\\n", ""), flags=re.S)
    return dict(re.findall(r"^#define (\w+) +(.*?) *$", text, re.M))


@pytest.fixture(scope="module")
def constants():
    """A few limits stand beside the format or the parser that they belong to."""
    paths = [path for folder in ("agent", "cli", "collector", "daemon", "lib")
             for path in ROOT.glob(f"{folder}/**/*.[ch]")] + [ROOT / "lib/base/limits.h"]
    return {name: text for path in paths for name, text in definitions(path).items()}


def quantities(text):
    """The numbers in a cell, but for those in brackets or in code."""
    return [Fraction(number.replace(",", "")) * UNITS[unit] for number, unit in re.findall(
        rf"(\d+(?:,\d\d\d)*) ?(?:({'|'.join(filter(None, UNITS))})\b)?", re.sub(r"\(.*?\)|`.*?`", "", text))]


def value_of(expression, constants):
    """As C reckons a whole number; a default that is text is read as the manual's is."""
    if expression.startswith('"'):
        return quantities(expression)[0]
    plain = re.sub(r"U?INT64_C|(?<=\d)u", "", expression).replace("/", "//")
    return eval(plain, {name: value_of(constants[name], constants) for name in re.findall(NAME, plain)})


def rows():
    """(what, limit, expressions) for each row of the manual."""
    cells = [line.strip("| ").split(" | ") for line in (ROOT / "docs/limits.md").read_text().splitlines()
             if line.startswith("| ") and not line.startswith("| What")]
    return [(what, limit, re.findall("`(.*?)`", source)) for what, limit, _, source in cells]


def names_in(*tables):
    return [name for table in tables for names in table.values() for name in names.split()]


def test_each_constant_has_one_place_in_the_table(constants):
    listed = collections.Counter(names_in(PASSED, NO_LIMITS))
    missing = set(definitions(ROOT / "lib/base/limits.h")) - SCALES - set(listed)
    assert not missing, "add them to limits_table.py, and to docs/limits.md if a user can meet them"
    assert not set(listed) - set(constants), "they are gone, so remove them from limits_table.py"
    assert not [name for name, count in listed.items() if count > 1]


def test_the_manual_states_each_limit_with_its_value(constants):
    stated = {name for *_, expressions in rows() for name in re.findall(NAME, " ".join(expressions))}
    assert stated - SCALES == set(names_in(PASSED))
    for what, limit, expressions in rows():
        if expressions:
            assert quantities(limit) == [value_of(each, constants) for each in expressions], what


def test_each_test_of_the_table_exists():
    for test in PASSED:
        file, name = test.split("::")
        path, pattern = f"system/test_{file}", rf"def test_{name}\("
        if file.endswith(".c"):
            path, pattern = f"unit/test-{file}", rf"\({name}\),"
        assert re.search(pattern, (ROOT / "tests" / path).read_text()), test
