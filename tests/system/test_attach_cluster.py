"""rankmon attach on a simulated cluster: many nodes, reboots, gaps and long traces."""
import math
import os
import re
import resource
import signal
import subprocess
import threading

import pytest

from otf2_traces import contents, read_tracks, write_trace
from simulated_api import SEC, T0, UP, job, serving
from support import PATIENCE, RANKMON, assert_refused, rankmon


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    with serving(tmp_path, monkeypatch) as server:
        yield server


@pytest.fixture
def trace(tmp_path):
    """Writes the trace "in". By default it runs from 0.5 to 9.5 s after T0, in Unix time."""
    def write(hosts=("n1",), zero=T0, start=0.5, end=9.5, **options):
        return write_trace(tmp_path / "in", hosts, zero * SEC + int(start * SEC),
                           zero * SEC + int(end * SEC), **options)
    return write


@pytest.fixture
def attach(cluster, tmp_path):
    def run(*flags, source="in", out="out"):
        done = rankmon("attach", source, "-o", out, *flags)
        assert done.stdout == ""
        return read_tracks(tmp_path / out), done.stderr
    return run


@pytest.fixture
def refused(cluster, tmp_path):
    def run(*flags, **options):
        done = rankmon("attach", "in", "-o", "out", *flags, check=False, **options)
        assert_refused(done, 1)
        assert os.listdir(tmp_path) == ["in"]
        return done.stderr
    return run


def seconds(track, zero=T0):
    return [(tick - zero * SEC) / SEC for tick in track.ticks]


def test_each_host_and_rank_gets_its_own_tracks(cluster, trace, attach):
    cluster.jobs = [job("7", (0, 10, ["n1", "n2.site", "n2.site"]))]
    trace(["N1.site", "n2", "n2"])
    tracks, said = attach()
    assert {key[1]: set(track.values) for key, track in tracks.items()} == {
        "N1.site": {1}, "n2": {2}, "rank 0": {0}, "rank 1": {1}, "rank 2": {2}}
    assert seconds(tracks["cpu_usr", "n2"]) == [0.5, *range(1, 11)]
    assert seconds(tracks["mem_used", "n2"]) == [*range(1, 11)]
    assert "N1.site = n1, n2 = n2.site" in said and "job: 7, launch 0, by its hosts" in said
    assert "warning" not in said


def test_a_host_that_is_two_nodes_or_none_needs_the_flag(cluster, trace, attach, refused):
    cluster.nodes = ["n1.a", "n1.b"]
    trace(["n1", "x=y"])
    assert "n1.a or n1.b; choose with --host" in refused()
    assert 'no host "n9"' in refused("--host", "n9=n1.a")
    assert 'no node "n9"' in refused("--host", "n1=n9")
    tracks, said = attach("--host", "n1=n1.b", out="one")
    assert {host for _, host in tracks} == {"n1"} and "no node is known as x=y" in said
    tracks, _ = attach("--host", "n1=n1.b", "--host", "x=y=n1.a")
    assert {host for _, host in tracks} == {"n1", "x=y"}


def test_a_gap_is_not_a_number_and_a_warning(cluster, trace, attach):
    cluster.gaps = {"n1": [1, 4, 5, 6, 10, 11], "n2.site": range(99)}
    trace(["n1", "n2"])
    tracks, said = attach("--tracks", "net_io")
    (key, track), = tracks.items()
    assert key == ("net_io", "n1") and seconds(track) == [1, 2, 3, 6, 7, 8, 9]
    assert [math.isnan(value) for value in track.values] == [0, 0, 0, 1, 0, 0, 0]
    assert "n1 lacks samples for 4.000 s" in said and "n2.site has no samples" in said


def test_no_samples_at_all_is_an_error(cluster, trace, refused):
    cluster.gaps = {"n1": range(99)}
    trace()
    assert "no samples of its nodes" in refused()


def test_a_trace_longer_than_one_answer(cluster, trace, attach):
    cluster.gaps = {"n1": range(100, 200)}
    trace(end=500)
    cluster.points_max = 50
    tracks, _ = attach()
    assert seconds(tracks["disk_io", "n1"]) == [0.5, *range(1, 100), *range(199, 501)]


def test_attaching_twice_adds_only_what_is_missing(cluster, trace, attach, tmp_path):
    cluster.jobs = [job("7", (0, 10, ["n1"]))]
    before = contents(trace())
    once, _ = attach("--tracks", "cpu_usr,task_rss,cpu_usr", out="once")
    twice, said = attach("--tracks", "cpu_usr,task_rss", source="once", out="twice")
    assert twice == once and len(once) == 2 and "already in the trace: cpu_usr task_rss" in said
    more, _ = attach("--tracks", "load1,cpu_usr", source="twice")
    assert more == {**once, ("load1", "n1"): more["load1", "n1"]}
    assert contents(tmp_path / "in") == before


def test_a_reboot_repeats_monotonic_times(cluster, trace, attach, refused):
    cluster.boots["second"] = T0 + 86400
    cluster.jobs = [job("7", (0, 10, ["n1"]))]
    trace(zero=UP)
    assert "of another boot; choose with --job or --start" in refused("--clock", "monotonic")
    tracks, said = attach("--job", "7")
    assert seconds(tracks["cpu_usr", "n1"], UP) == [0.5, *range(1, 11)]
    assert "by the monotonic clock of n1; error bound 2us" in said


def test_two_monotonic_clocks_need_the_flag(cluster, trace, attach, refused):
    trace(zero=UP)
    assert "by the raw monotonic clock; choose with --clock" in refused()
    assert "by the raw monotonic clock" in attach("--clock", "raw")[1]


def test_pids_tell_the_clock_and_the_launch(cluster, trace, attach):
    cluster.jobs = [job("7", (500, 520, ["n1"]), (500, 510, ["n1"]))]
    trace(zero=UP, pids=[200])
    tracks, said = attach()
    assert "by the raw monotonic clock" in said and "job: 7, launch 1, by its pids" in said
    assert set(tracks["task_rss", "rank 0"].values) == {10}


def test_clocks_a_second_apart_widen_the_bound(cluster, trace, attach):
    cluster.raw_behind = 1
    trace(zero=UP)
    _, said = attach()
    assert "raw monotonic clock fits too" in said and "error bound 1100ms" in said


@pytest.mark.parametrize("life, clock, doubt", [
    ((0.4, 11), "monotonic", True), ((0.4, 9.6), "monotonic", False),
    ((0.6, 11), "raw monotonic", False), ((0.4, 10.6), "raw monotonic", True),
    ((0.49, 10.6), "monotonic", True), ((0.74, 11), "raw monotonic", False)])
def test_a_ranks_life_tells_two_close_clocks_apart(cluster, trace, attach, life, clock, doubt):
    cluster.ahead = {"n1": {"raw": cluster.raw_behind - 0.25}}
    cluster.jobs = [job("7", (*life, ["n1"]))]
    trace(zero=UP, pids=[100])
    _, said = attach()
    assert f"by the {clock} clock" in said and ("fits too" in said) == doubt
    assert re.search("error bound 260ms" if doubt else r"error bound \d\d?us", said)


def test_a_long_trace_follows_the_cycle_counters_drift(cluster, attach, tmp_path):
    cluster.speed_up_at = UP + 600
    first, last = (int(cluster.anchor("first", UP + up)["cycles"]) for up in (0, 1500))
    write_trace(tmp_path / "in", ["n1"], first, last, resolution=2_000_006_000)
    tracks, said = attach("--tracks", "mem_used")
    assert "by the cycle counter" in said
    assert tracks["mem_used", "n1"].ticks == [
        int(cluster.anchor("first", UP + up)["cycles"]) for up in range(1, 1501)]


def test_anchors_overrule_a_date_of_writing(cluster, trace, attach):
    cluster.raw_behind = 0
    trace(zero=UP, date=(T0 + 100) * SEC + SEC // 4)
    tracks, said = attach()
    assert seconds(tracks["mem_used", "n1"], UP)[0] == 1 and "give --clock date" in said
    tracks, _ = attach("--clock", "date", "--force")
    assert seconds(tracks["mem_used", "n1"], UP)[0] == 1.25


def test_two_jobs_that_fit_need_the_flag(cluster, trace, attach, refused):
    cluster.jobs = [job("7", (0, 10, ["n1"]), (0, 12, ["n1"])), job("8", (0, 13, ["n1"])),
                    job("9", (60, 70, ["n1"]))]
    trace()
    assert "both fit the trace; choose with --job" in refused()
    assert "no launch of job 9" in refused("--job", "9")
    assert "has no launch 2" in refused("--job", "7", "--launch", "2")
    tracks, said = attach("--job", "7")
    assert set(tracks["task_rss", "rank 0"].values) == {10} and "choose with --launch" in said
    tracks, _ = attach("--job", "7", "--launch", "0", "--force")
    assert set(tracks["task_rss", "rank 0"].values) == {0}


def test_a_job_with_other_pids_is_not_taken(cluster, trace, attach):
    cluster.jobs = [job("7", (0, 10, ["n1"]))]
    trace(pids=[999])
    tracks, said = attach()
    assert {scope for _, scope in tracks} == {"n1"} and "no job fits the trace" in said


def test_a_trace_without_hosts_or_clock_takes_the_jobs(cluster, trace, attach, refused):
    cluster.jobs = [job("7", (0, 10, ["n1", "n2.site"]))]
    trace([None, None], zero=0, start=0, end=8)
    assert "give its job with --job or --run" in refused()
    assert "give --job, --run or --start" in refused("--host", "program=n1")
    tracks, said = attach("--job", "7", "--tracks", "cpu_usr", out="once")
    assert {key[1]: set(track.values) for key, track in tracks.items()} == {
        "n1": {1}, "n2.site": {2}}
    assert seconds(tracks["cpu_usr", "n1"], 0) == [*range(10)] and "error bound 3100ms" in said
    tracks, said = attach("--job", "7", "--start", f"{T0}.25", source="once")
    assert seconds(tracks["net_io", "n2.site"], 0)[:2] == [0, 0.75] and "by --start" in said


@pytest.mark.parametrize("end", [9, 2000, 300000], ids=["definitions", "events", "many events"])
def test_a_write_that_fails_leaves_nothing(trace, refused, monkeypatch, end):
    monkeypatch.setenv("ASAN_OPTIONS", "detect_leaks=0")  # OTF2 drops a writer that failed
    trace(end=end)
    said = refused("--tracks", "mem_used", restore_signals=False,
                   preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (300, 300)))
    assert "cannot write the trace" in said


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_the_old_output(cluster, trace, attach, tmp_path, number):
    trace()
    attach()
    before = contents(tmp_path)
    asked, ended = threading.Event(), threading.Event()
    cluster.on_query = lambda: (asked.set(), ended.wait(PATIENCE))
    with subprocess.Popen([RANKMON, "attach", "in", "-o", "out", "--force"],
                          preexec_fn=lambda: signal.signal(number, signal.SIG_DFL)) as command:
        assert asked.wait(PATIENCE) and len(os.listdir(tmp_path)) == 3
        command.send_signal(number)
        assert command.wait(PATIENCE) == -number
    ended.set()
    assert contents(tmp_path) == before and sorted(os.listdir(tmp_path)) == ["in", "out"]
