"""rankmon attach with a real daemon and collector: each kind of clock, and bad input."""
import collections
import datetime
import os
import re
import shutil
import socket
import time

import pytest

from otf2_traces import NO_DATE, contents, read_tracks, write_trace
from support import RANKMON, assert_refused, mpirun, need, rankmon, rankmon_json, run, shared_data

SEC = 10**9
UNITS = {"us": 1e-6, "ms": 1e-3, "s": 1, "m": 60}
PLACED_WITHIN = 100e-6
PROGRAM_ERROR = 25e-6  # between the clocks of one reading, and in printing a time

MELT = """shell touch begun
lattice fcc 0.8442
region box block 0 8 0 8 0 8
create_box 1 box
create_atoms 1 box
mass 1 1.0
velocity all create 3.0 1
pair_style lj/cut 2.5
pair_coeff 1 1 1.0 1.0
fix 1 all nve
run 200
"""

Clocks = collections.namedtuple("Clocks", "realtime monotonic raw cycles")
Burn = collections.namedtuple("Burn", "folder node pid edges")


def placement(said):
    """The start and the error bound that attach printed, in seconds."""
    start, bound, unit = re.search(r"starts at (\S+), .*error bound (\d+)(\w+)", said).groups()
    return datetime.datetime.fromisoformat(start).timestamp(), int(bound) * UNITS[unit]


def only_node(folder):
    return rankmon_json("nodes", "--run", folder)["nodes"][0]["name"]


def twins_can_be_told_apart(burn):
    """The program began promptly, and by the other monotonic clock it would not have."""
    first = burn.edges[0]
    key = rankmon_json("jobs", "--run", burn.folder)["jobs"][0]["key"]
    began = first.realtime / SEC - rankmon_json("jobs", key, "--run", burn.folder)["ranks"][0]["start"]
    return began < 0.055 and abs(first.monotonic - first.raw) / SEC > 0.065


@pytest.fixture(scope="module")
def burn(build, tmp_path_factory):
    """A run of a program that rests, burns and rests, with its own readings of the clocks."""
    folder = tmp_path_factory.mktemp("burn") / "run"
    pid, *lines = rankmon("run", "-o", folder, "--interval", "50ms", "--",
                          build("clocked-burn", mpi=None)).stdout.splitlines()
    return Burn(folder, only_node(folder), int(pid),
                [Clocks(*map(int, line.split())) for line in lines])


@pytest.fixture
def here(tmp_path, monkeypatch):
    folder = tmp_path / "here"
    folder.mkdir()
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture
def live_trace(collector, start_daemon, here, monkeypatch):
    """The trace "in" of the node n1, which ends now: its last samples have yet to be sent."""
    monkeypatch.setenv("RANKMON_URL", collector.url)
    start_daemon()
    collector.await_samples("n1")
    first = time.time_ns()
    collector.await_samples("n1")
    return write_trace(here / "in", ["n1.example.org"], first, time.time_ns())


@pytest.mark.parametrize("clock, method", [
    ("realtime", "Unix time"),
    ("monotonic", "the monotonic clock"),
    ("raw", "the raw monotonic clock"),
    ("cycles", "the cycle counter"),
])
def test_a_dateless_trace_is_placed_by_its_ticks(burn, here, clock, method):
    ticks = [getattr(edge, clock) for edge in burn.edges]
    if not ticks[0]:
        pytest.skip("the test program reads the cycle counter on x86 only")
    resolution = SEC
    if clock == "cycles":
        resolution = (ticks[3] - ticks[0]) * SEC // (burn.edges[3].raw - burn.edges[0].raw) | 1
    write_trace(here / "in", [burn.node], ticks[0], ticks[3], resolution, pids=[burn.pid])
    said = rankmon("attach", "in", "-o", "out", "--run", burn.folder).stderr
    start, bound = placement(said)
    assert method in said and "by its pids" in said
    assert "fits too" in said or bound < 0.01
    if clock in ("monotonic", "raw") and not twins_can_be_told_apart(burn):
        assert abs(start - burn.edges[0].realtime / SEC) <= bound + PLACED_WITHIN
        start, _ = placement(rankmon("attach", "in", "-o", "out", "--force", "--run", burn.folder,
                                     "--clock", clock).stderr)
    assert abs(start - burn.edges[0].realtime / SEC) <= PLACED_WITHIN

    tracks = read_tracks(here / "out")
    assert tracks["cpu_usr", burn.node].unit == "%"
    user, system = tracks["task_cpu_usr", "rank 0"], tracks["task_cpu_sys", "rank 0"]
    margin = resolution // 5  # starting and ending take CPU time too
    busy = [(begin, end) for track in (user, system)
            for begin, end, value in zip(track.ticks, track.ticks[1:], track.values[1:])
            if value > 0 and ticks[0] + margin < begin and end < ticks[3] - margin]
    # The program may run between the daemon's look at the clock and its look at the program.
    assert busy and all(end > ticks[1] - resolution // 20 and begin < ticks[2] + resolution // 100
                        for begin, end in busy)


@pytest.mark.parametrize("clock", ["monotonic", "raw"])
def test_a_date_tells_the_two_monotonic_clocks_apart(burn, here, clock):
    first, last = burn.edges[0], burn.edges[3]
    write_trace(here / "in", [burn.node], getattr(first, clock), getattr(last, clock),
                date=first.realtime)
    start, bound = placement(rankmon("attach", "in", "-o", "out", "--run", burn.folder).stderr)
    assert abs(start - first.realtime / SEC) <= bound + PROGRAM_ERROR and bound < 0.01


@pytest.mark.parametrize("how", ["date", "start", "launch"])
def test_a_trace_that_counts_from_zero(burn, here, how):
    first, last = burn.edges[0].realtime, burn.edges[3].realtime
    write_trace(here / "in", [None], 0, last - first, date=first if how == "date" else NO_DATE)
    flags = ["--start", f"{first / SEC:.6f}"] if how == "start" else []
    said = rankmon("attach", "in", "-o", "out", "--run", burn.folder, *flags).stderr
    start, bound = placement(said)
    assert abs(start - first / SEC) <= bound + PROGRAM_ERROR and (bound > 0.01) == (how == "launch")
    assert {("cpu_usr", "program"), ("task_rss", "rank 0")} <= read_tracks(here / "out").keys()


def test_a_run_folder_means_its_own_trace_and_samples(burn, here):
    before = contents(burn.folder)
    said = rankmon("attach", burn.folder, "-o", "out", "--tracks", "cpu_idle,cpu_usr").stderr
    assert "by the trace's date" in said and "already in the trace: cpu_usr" in said
    old, new = read_tracks(burn.folder), read_tracks(here / "out")
    assert new == {**old, ("cpu_idle", burn.node): new["cpu_idle", burn.node]}
    assert contents(burn.folder) == before
    assert_refused(rankmon("attach", burn.folder / "traces.otf2", "-o", burn.folder / "store",
                           "--force", check=False), 1, "overlaps the input")


def test_the_values_are_the_collectors_to_the_traces_very_end(live_trace, collector, here):
    said = rankmon("attach", "in/traces.otf2", "-o", "out", "--format", "otf2").stderr
    assert "n1.example.org = n1" in said and "lacks samples" not in said
    track = read_tracks(here / "out")["mem_used", "n1.example.org"]
    # The trace is on the node's clock and the answer on the cluster's.
    apart = 2 * placement(said)[1]
    series, = collector.series("mem_used", from_=f"{track.ticks[0] / SEC - apart:.6f}",
                               to=f"{track.ticks[-1] / SEC + apart:.6f}")
    assert track.values == series["v"]
    assert [tick / SEC for tick in track.ticks] == pytest.approx(series["t"], abs=apart, rel=0)


def test_a_real_eztrace_run_of_lammps_gets_its_tracks(here):
    need("eztrace")
    need("lmp")
    (here / "in.melt").write_text(MELT)
    rankmon("run", "-o", "run", "--no-trace", "--", *mpirun(2), "eztrace", "-t", "openmpi",
            "lmp", "-in", "in.melt", "-log", "none")
    anchor, = here.glob("*_trace/*.otf2")
    job, = rankmon_json("jobs", "--run", "run")["jobs"]
    said = rankmon("attach", anchor, "-o", "out", "--run", "run", "--job", job["id"]).stderr
    assert "the trace names none" in said and "1 node and 2 ranks" in said
    assert "1 tied to the first" in said
    start, bound = placement(said)
    assert job["start"] < start and start - bound < (here / "begun").stat().st_mtime and bound > 0.01
    before, after = (run("otf2-print", path, check=False) for path in (anchor, "out/traces.otf2"))
    assert after.stderr == before.stderr and '"cpu_usr"' in after.stdout
    assert [line for line in after.stdout.splitlines()
            if not line.startswith("METRIC")] == before.stdout.splitlines()


@pytest.mark.parametrize("name, host", [("scorep-pingpong", "quartz10"),
                                        ("scorep-mi300-async-metrics", "faraday")])
def test_a_score_p_trace_from_another_machine(burn, here, name, host):
    command = ["attach", shared_data(f"traces/{name}"), "-o", "out", "--run", burn.folder]
    assert_refused(rankmon(*command, check=False), 1, host, "--host")
    rankmon(*command, "--host", f"{host}={burn.node}", "--start", burn.edges[1].realtime // SEC + 1)
    assert '"cpu_usr"' in run("otf2-print", "-Werror", "out/traces.otf2").stdout
    assert (here / "out/scorep.cfg").exists()


def test_bad_input_gets_one_message_and_leaves_nothing(live_trace, here):
    shutil.copytree("in", "copy")
    (here / "text").write_text("not a trace")
    before = sorted(os.listdir())
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        nobody = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        for arguments, status, words in [
            ("missing -o out", 1, "cannot read the trace missing"),
            ("text -o out", 1, "is not a trace"),
            ("in -o out --tracks cpu_usr,cpu_user", 2, 'no track "cpu_user"'),
            ("in -o out --tracks perf_event", 2, "rankmon query"),
            ("in -o out --tracks task_migrations", 2, "rankmon query"),
            ("in -o out --tracks task_rss", 1, "no samples of those tracks"),
            ("in -o deep/out --job 4711", 1, "no job '4711'"),
            ("in -o out --start teatime", 2, "teatime"),
            ("in -o out --start 2001-01-01T00:00", 1, "no samples"),
            ("in -o out --clock sundial", 2, "sundial"),
            ("in -o out --clock cycles", 1, "does not place the trace"),
            ("in -o out --launch first", 2, "--launch"),
            ("in -o out --host n1", 1, "HOST=NODE"),
            ("in -o out --run copy", 1, "not a run folder"),
            ("in -o out --format tau", 2, "--format takes otf2 or json"),
            ("in -o out --host-clocks two", 2, "shared or own"),
            ("in", 2, "-o OUT"),
            ("in -o text/out", 1, "text/out"),
            (f"in -o out --url {nobody}", 1, nobody),
        ]:
            assert_refused(rankmon("attach", *arguments.split(), check=False), status, words)
            assert sorted(os.listdir()) == before


def test_an_unwritable_folder(burn, here):
    (here / "locked").mkdir(0o555)
    unprivileged = []
    if os.geteuid() == 0:
        need("setpriv")
        unprivileged = ["setpriv", "--bounding-set=-dac_override"]
    done = run(*unprivileged, RANKMON, "attach", burn.folder, "-o", "locked/out", check=False)
    assert_refused(done, 1, "cannot write locked/out", "Permission denied")
    assert os.listdir("locked") == []


def test_only_an_empty_folder_or_our_own_is_replaced(live_trace, here):
    for name in ("empty", "theirs"):
        os.mkdir(name)
    (here / "theirs/notes").write_text("mine")
    os.symlink("in", "link")
    rankmon("attach", "in", "-o", "empty")
    shutil.copytree("in", "empty/inner")
    before = contents(here)
    for arguments, words in [("in -o empty", "--force"),
                             ("in -o theirs --force", "did not write it"),
                             ("empty -o empty --force", "overlaps"),
                             ("empty/inner -o empty --force", "overlaps"),
                             ("in -o link/new", "overlaps"),
                             ("in/traces.otf2 -o in/traces/new", "overlaps")]:
        assert_refused(rankmon("attach", *arguments.split(), check=False), 1, words)
    assert contents(here) == before
    assert_refused(rankmon("attach", "in", "-o", "empty/", "--force", check=False), 1, "holds inner")
    shutil.rmtree("empty/inner")
    rankmon("attach", "in", "-o", "empty/", "--force", "--tracks", "load1")
    assert list(read_tracks(here / "empty")) == [("load1", "n1.example.org")]
    assert not (here / "empty/inner").exists()
    rankmon("attach", "in", "-o", "new/deep/out")
    assert read_tracks(here / "new/deep/out")
    assert sorted(os.listdir()) == ["empty", "in", "link", "new", "theirs"]
