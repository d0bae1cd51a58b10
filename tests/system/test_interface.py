"""The programs keep each promise in tests/fixtures/interface.txt, and may make more.

With RANKMON_TEST_PROMISE=1 the test first adds the new ones to the list.
"""

import os
import re

import manual
from fixture_rig import FIXTURES, Fixture
from interface import promises
from outputs import error_codes, output_promises

PROMISED = FIXTURES / "interface.txt"


def test_every_promise_is_kept(open_folder, tmp_path, background, monkeypatch):
    fixture = Fixture(open_folder, background)
    fixture.unpack(FIXTURES / "1/run.tar.xz").unpack(FIXTURES / "1/store.tar.xz").open_store()
    monkeypatch.chdir(open_folder)
    monkeypatch.setenv("RANKMON_URL", fixture.url)
    offered = (promises(fixture.collector, open_folder)
               | output_promises(fixture.collector, background, tmp_path / "state"))
    promised = set(PROMISED.read_text().splitlines())
    if os.environ.get("RANKMON_TEST_PROMISE"):
        promised |= offered
        PROMISED.write_text("".join(f"{line}\n" for line in sorted(promised)))
    assert {line.split()[0] for line in promised} == {line.split()[0] for line in offered}
    # A field may cease to be null, and a parameter to be required.
    kept = offered | {line + "?" for line in offered} | {line.removesuffix(" optional") for line in offered}
    assert sorted(promised - kept) == []


def test_the_manual_lists_each_error_code_with_its_status():
    rows = re.findall(r"^\| (\d{3}) \| (.*?) \|", manual.read("docs/api.md"), re.M)
    listed = {(int(status), code) for status, codes in rows for code in re.findall(r"`(\w+)`", codes)}
    assert listed == error_codes()
