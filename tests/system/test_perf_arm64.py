"""The source perf on the PMU that QEMU emulates, under Debian's arm64 kernel."""

import collections
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from support import PROGRAMS, need, run

TREE = Path(__file__).resolve().parents[2]
COMPILER = "aarch64-linux-gnu-gcc"
LIBRARIES = "usr/lib/aarch64-linux-gnu"
SOURCES = [*sorted(TREE.glob("daemon/sources/perf/*.c")), TREE / "daemon/helpers.c",
           *(TREE / f"daemon/sources/{name}.c" for name in ("guard", "procfile", "threadfile")),
           *(TREE / f"lib/base/{name}.c"
             for name in ("array", "buf", "cpuset", "error", "fs", "hash", "map", "text"))]

NODE, CPU, RANK = 0, 1, 4
CYCLES, INSTRUCTIONS, EVENT, RUNNING, ENABLED = 200, 202, 206, 208, 209
LOOP = 3 * 80_000_000
# The emulated core has six counters and one for cycles, and takes two cycles an instruction.
COPIES = [f"copy{number}" for number in range(11)]
LISTS = ["ipc", "ipc," + ",".join(f"{copy}=INST_RETIRED" for copy in COPIES)]


def fetch_packages(folder):
    """Unpacks arm64 packages from the archives that apt is set up for, and installs nothing."""
    for name in "lists/partial", "archives/partial":
        (folder / name).mkdir(parents=True)
    (folder / "status").touch()
    settings = {"APT::Architecture": "arm64", "APT::Architectures": "arm64", "Dir::Cache": folder,
                "Dir::State::Lists": folder / "lists", "Dir::State::status": folder / "status"}
    apt = ["apt-get", "-qq", *(f"-o{key}={value}" for key, value in settings.items())]
    run(*apt, "update", check=False, timeout=600)
    image = run("apt-cache", *apt[2:], "depends", "linux-image-cloud-arm64", check=False).stdout
    if not (kernel := re.search(r"Depends: (linux-image\S+)", image)):
        pytest.skip("apt offers no linux-image-cloud-arm64")
    run(*apt, "download", kernel[1], "libpfm4", "libpfm4-dev", "libcmocka0", "libcmocka-dev",
        cwd=folder, timeout=600)
    for package in folder.glob("*.deb"):
        run("dpkg-deb", "--extract", package, folder / "root")
    shutil.rmtree(folder / "root/lib/modules", ignore_errors=True)
    return folder / "root"


@pytest.fixture(scope="module")
def arm64():
    """The unpacked packages. They are kept beside the installed programs, for the next run."""
    for program in "qemu-system-aarch64", COMPILER, "cpio", "apt-get":
        need(program)
    kept = Path(os.environ["RANKMON_TEST_BIN"]).parent / "var/cache/rankmon-test-arm64"
    if kept.exists():
        yield kept
        return
    with tempfile.TemporaryDirectory() as folder:
        root = fetch_packages(Path(folder))
        if os.access(kept.parents[2], os.W_OK):
            kept.parent.mkdir(parents=True, exist_ok=True)
            root = Path(shutil.move(root, kept.with_suffix(".new"))).rename(kept)
        yield root


def make_image(arm64, folder):
    root = folder / "root"
    (root / "lib").mkdir(parents=True)
    compile_ = [COMPILER, "-std=gnu11", "-D_GNU_SOURCE", "-O1", "-Wall", "-Werror", "-pthread",
                '-DLOCALSTATEDIR="/var"', "-iquote", TREE, "-iquote", TREE / "lib",
                "-isystem", arm64 / "usr/include"]
    run(*compile_, "-c", *SOURCES, cwd=folder)
    archive = folder / "perf.a"
    run(f"{COMPILER}-ar", "rcs", archive, *folder.glob("*.o"))
    run(*compile_, "-o", root / "init", PROGRAMS / "perf-guest.c", archive)
    run(*compile_, "-o", root / "test-perf-groups", TREE / "tests/unit/test-perf-groups.c", archive,
        arm64 / LIBRARIES / "libcmocka.so.0")
    for name in "libpfm.so.4", "libcmocka.so.0":
        shutil.copy(arm64 / LIBRARIES / name, root / "lib")
    for name in "libc.so.6", "ld-linux-aarch64.so.1":
        shutil.copy(run(COMPILER, f"-print-file-name={name}").stdout.strip(), root / "lib")
    names = "\n".join(str(path.relative_to(root)) for path in sorted(root.rglob("*")))
    with open(folder / "initrd", "wb") as image:
        subprocess.run(["cpio", "--create", "--format=newc", "--quiet"], input=names.encode(),
                       stdout=image, cwd=root, check=True)
    return folder / "initrd"


@pytest.fixture(scope="module")
def console(arm64, tmp_path_factory):
    folder = tmp_path_factory.mktemp("guest")
    kernel, = arm64.glob("boot/vmlinuz-*")
    run("qemu-system-aarch64", "-machine", "virt", "-cpu", "cortex-a57", "-m", "256M", "-nodefaults",
        "-display", "none", "-no-reboot", "-icount", "shift=1,sleep=off",
        "-serial", f"file:{folder}/console", "-kernel", kernel, "-initrd", make_image(arm64, folder),
        "-append", "console=ttyAMA0 quiet panic=-1 cryptomgr.notests -- " + " ".join(LISTS),
        timeout=600)
    text = (folder / "console").read_text(errors="replace")
    assert "\nEND\n" in text, text
    return text


def interval(console, name):
    """Gives the note, and for each scope its rises by counter and event."""
    rises = collections.defaultdict(dict)
    for scope, counter, event, rise in re.findall(rf"^RISE {name} (\d) (\d+) (\S+) (\d+)$", console, re.M):
        rises[int(scope)][int(counter), event] = int(rise)
    return re.search(rf"^NOTE {name} (.*)", console, re.M)[1], rises


def test_every_group_encodes_for_neoverse(console):
    assert "\nUNIT 0\n" in console and "flops on arm_v1" in console, console


@pytest.mark.parametrize("scope", [RANK, CPU, NODE], ids=["rank", "cpu", "node"])
def test_a_loop_of_known_length(console, scope):
    note, rises = interval(console, "1.both.2")
    counts = rises[scope]
    print("error:", counts[INSTRUCTIONS, "-"] / LOOP - 1)
    assert note == ""
    assert counts[INSTRUCTIONS, "-"] == pytest.approx(LOOP, rel=0.01)
    assert counts[CYCLES, "-"] == pytest.approx(2 * LOOP, rel=0.01)
    assert counts[RUNNING, "cycles"] == counts[ENABLED, "cycles"] > 0


@pytest.mark.parametrize("name, scope", [("2.both.2", RANK), ("2.cpus.2", CPU), ("2.cpus.2", NODE)],
                         ids=["rank", "cpu", "node"])
def test_the_same_loop_multiplexed(console, name, scope):
    counts = interval(console, name)[1][scope]
    print("errors:", [counts[EVENT, copy] / LOOP - 1 for copy in COPIES])
    assert counts[INSTRUCTIONS, "-"] == pytest.approx(LOOP, rel=0.01)
    for copy in COPIES:
        assert counts[EVENT, copy] == pytest.approx(LOOP, rel=0.01)
        assert 0.3 < counts[RUNNING, copy] / counts[ENABLED, copy] < 0.7


def test_a_starved_rank_has_a_gap_and_then_its_cpu_gives_way(console):
    note, rises = interval(console, "2.both.1")
    assert "no room for both" in note
    assert rises[RANK][RUNNING, "copy0"] == 0 and (EVENT, "copy0") not in rises[RANK]
    assert set(interval(console, "2.both.2")[1]) == {RANK}
