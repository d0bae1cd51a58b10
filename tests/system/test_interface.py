"""The programs keep each promise in tests/fixtures/interface.txt, and may make more.

With RANKMON_TEST_PROMISE=1 the test first adds the new ones to the list.
"""

import os

from fixture_rig import FIXTURES
from interface import promises

PROMISED = FIXTURES / "interface.txt"


def test_every_promise_is_kept(collector, tmp_path):
    offered = promises(collector, tmp_path)
    promised = set(PROMISED.read_text().splitlines())
    if os.environ.get("RANKMON_TEST_PROMISE"):
        promised |= offered
        PROMISED.write_text("".join(f"{line}\n" for line in sorted(promised)))
    assert {line.split()[0] for line in promised} == {line.split()[0] for line in offered}
    # A field may cease to be null, and a parameter to be required.
    kept = offered | {line + "?" for line in offered} | {line.removesuffix(" optional") for line in offered}
    assert sorted(promised - kept) == []
