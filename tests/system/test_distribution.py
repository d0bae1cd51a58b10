"""What a site gets besides the programs: the manual, the packages' recipes, and partial builds."""

import os
import re
from pathlib import Path

import pytest

from support import BIN, need, rankmon, run

SOURCE = Path(__file__).parents[2]
PAGES = sorted((BIN.parent / "share/man").glob("man*/rankmon*"))


def test_every_program_and_function_has_a_page():
    programs = [*BIN.glob("rankmon*"), *(BIN.parent / "lib/rankmon").glob("rankmon*")]
    assert {path.stem for path in PAGES} >= {path.name for path in programs} >= {"rankmond", "rankmon-node"}
    page = (BIN.parent / "share/man/man3/rankmon.3").read_text()
    functions = set(re.findall(r"\b(rankmon_\w+)\(", (BIN.parent / "include/rankmon.h").read_text()))
    assert functions and functions <= set(re.findall(r"^\.F[no] (\w+)", page, re.M))


def test_the_manual_is_clean_at_every_level(tmp_path):
    """mandoc looks in its own folder for the pages that one refers to. Others' may not be installed."""
    need("mandoc")
    for page in PAGES:
        (tmp_path / page.name).symlink_to(page)
    said = run("mandoc", "-Tlint", *(page.name for page in PAGES), cwd=tmp_path, check=False).stdout
    assert [line for line in said.splitlines() if not re.search("not found: Xr (?!rankmon)", line)] == []


def test_the_packages_have_the_programs_version():
    version = rankmon("--version").stdout.split()[1]
    assert (SOURCE / "debian/changelog").read_text().startswith(f"rankmon ({version})")
    need("rpmspec")
    made = run("rpmspec", "-q", "--queryformat", "%{name} %{version}\n", SOURCE / "packaging/rankmon.spec")
    assert made.stdout.splitlines() == [f"rankmon{part} {version}" for part in ("", "-daemon", "-collector")]


@pytest.mark.slow
def test_configure_names_only_what_the_chosen_parts_lack(tmp_path):
    if (SOURCE / "config.status").exists():
        pytest.skip("the source folder is itself configured")

    def missing(*flags):
        done = run(SOURCE / "configure", "--cache-file=cache", *flags, cwd=tmp_path, check=False,
                   env={**os.environ, "PKG_CONFIG_LIBDIR": str(tmp_path), "PKG_CONFIG_PATH": ""})
        assert done.returncode == 1
        return set(re.findall(r"^  (\w+).*: install ", done.stderr, re.M))

    daemon = missing("--disable-agent", "--disable-collector")
    assert daemon == {"libsystemd", "procps", "inih", "zlib", "gnutls"}
    assert missing("--disable-collector") - daemon == {"libdw"}
