"""rankmon attach on every format, and on hosts and ranks with clocks of their own."""
import collections
import gzip
import json
import os
import re
import resource

import otf2
import pytest

from otf2_traces import NO_DATE, contents, dated, read_tracks, write_trace
from simulated_api import SEC, T0, UP, job, serving
from support import assert_refused, rankmon, shared_data
from trace_files import (TAU_DEFINITIONS, call, convert, load, of_kinds, printed, tau_bytes,
                         tau_records)

MICRO = 10**6


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    with serving(tmp_path, monkeypatch) as server:
        server.jobs = [job("7", (0, 10, ["n1", "n2.site"]))]
        yield server


def attach(source, out, *flags, **options):
    return rankmon("attach", source, "-o", out, "--tracks", "net_io,task_rss", *flags, **options).stderr


def counters(path):
    """Gives {(track, its host or pid): [(ts, value)]}."""
    events = load(path)["traceEvents"]
    hosts = {e["pid"]: e["args"]["host"] for e in events
             if e["name"] == "process_name" and e["args"].get("kind") == "host"}
    found = collections.defaultdict(list)
    for event in events:
        if event["ph"] == "C" and "scope" in event:
            found[event["name"], hosts.get(event["pid"], event["pid"])].append(
                (event["ts"], event["args"]["value"]))
    return found


def write_ranks(folder, zeros):
    """A file a rank as PyTorch writes them, the second one packed. Each runs from 0.5 to 9.5 s."""
    folder.mkdir()
    for rank, zero in enumerate(zeros):
        events = [call("step", zero * MICRO + MICRO // 2, 9 * MICRO, pid=100 + rank, args={"k": [1]}),
                  {"ph": "C", "name": "loss", "pid": 100 + rank, "ts": (zero + 1) * MICRO,
                   "args": {"a": 1}},
                  {"ph": "s", "id": 4, "name": "flow", "pid": 100 + rank, "ts": (zero + 2) * MICRO}]
        with (gzip.open if rank else open)(folder / f"w{rank}.json{'.gz' * rank}", "wt") as file:
            json.dump({"distributedInfo": {"rank": rank}, "traceEvents": events,
                       "host_name": f"n{rank + 1}"}, file)
    return folder


@pytest.mark.parametrize("zeros", [(T0, T0 + 300), (UP, UP + 86400)], ids=["wall", "monotonic"])
def test_json_keeps_its_files_and_records_and_each_host_its_clock(cluster, tmp_path, zeros):
    cluster.ahead = {"n2.site": {"realtime": 300, "monotonic": 86400}}
    before = contents(write_ranks(tmp_path / "in", zeros))
    said = attach("in", "out")
    assert "each host is on its own" in said and "by its pids" in said and "warning" not in said
    for rank, name in enumerate(["w0.json", "w1.json.gz"]):
        old, new = load(tmp_path / "in" / name), load(tmp_path / "out" / name)
        assert dict(new, traceEvents=new["traceEvents"][:3]) == dict(old, writer=new["writer"])
        times = [(zeros[rank] + second) * MICRO for second in range(1, 11)]
        found = counters(tmp_path / "out" / name)
        assert found["net_io", f"n{rank + 1}"][1:] == [(time, rank + 1) for time in times]
        assert found["task_rss", 100 + rank] == [(time, rank) for time in times] and len(found) == 2
    assert contents(tmp_path / "in") == before

    assert "already in the trace: net_io task_rss" in attach("out", "twice")
    assert load(tmp_path / "twice/w1.json.gz") == load(tmp_path / "out/w1.json.gz")
    attach("in", "twice", "--force")


def test_the_outputs_name_or_format_decides(cluster, tmp_path):
    write_ranks(tmp_path / "in", (T0, T0))
    attach("in", "merged.json.gz")
    assert {scope for name, scope in counters(tmp_path / "merged.json.gz") if name == "net_io"} == {
        "n1", "n2"}
    assert "already in the trace" in attach("merged.json.gz", "again.json")
    assert counters(tmp_path / "again.json") == counters(tmp_path / "merged.json.gz")
    attach("in", "archive", "--format", "otf2")
    assert "already in the trace" in attach("archive", "back", "--format", "json")
    assert sum('"net_io"' in text for _, _, text in printed(tmp_path / "archive/traces.otf2")) == 22
    attach("in/w1.json.gz", "one")
    assert ("net_io", "n2") in counters(tmp_path / "one/w1.json.gz")
    assert_refused(rankmon("attach", "in", "-o", "in/all.json", check=False), 1, "overlaps")


def test_a_gap_in_json_and_a_file_that_is_cut_off(cluster, tmp_path):
    cluster.gaps = {"n1": [4, 5, 6]}
    event = json.dumps(call("step", T0 * MICRO, 9 * MICRO))
    (tmp_path / "in.json").write_text(f"[{event},\n{event[:30]}")
    assert_refused(rankmon("attach", "in.json", "-o", "out.json", check=False), 1, "--job", "--host")
    said = attach("in.json", "out.json", "--host", "=n1")
    assert "in.json is cut off" in said and "n1 lacks samples for 3.000 s" in said
    assert event in (tmp_path / "out.json").read_text()
    assert [(ts - T0 * MICRO) / MICRO for ts, _ in counters(tmp_path / "out.json")["net_io", "n1"]] == [
        0, 1, 2, 3, 7, 8, 9]


def test_a_cut_off_archive_gives_what_can_be_read(cluster, tmp_path):
    write_trace(tmp_path / "in", ["n1", "n2"], T0 * SEC, (T0 + 9) * SEC)
    os.remove("in/traces/1.evt")
    assert "events of rank 1 (main) are missing" in attach("in", "out")
    assert set(read_tracks(tmp_path / "out")["net_io", "n2"].values) == {2}
    assert len(of_kinds(printed(tmp_path / "out/traces.otf2"), "ENTER", "LEAVE")) == 2


def test_tau_becomes_otf2_with_each_node_on_its_wall_clock(cluster, tmp_path):
    cluster.ahead = {"n2.site": {"realtime": 300}}
    os.mkdir("in")
    for rank, zero in enumerate((T0, T0 + 300)):
        records = [(*record[:3], (zero + step) * MICRO) for step, record in enumerate(tau_records(rank, 2))]
        (tmp_path / f"in/events.{rank}.edf").write_text(TAU_DEFINITIONS.format(rank=rank + 1))
        (tmp_path / f"in/tautrace.{rank}.0.0.trc").write_bytes(tau_bytes(records))
    assert "job: 7" in attach("in", "out")
    convert("in", "plain")
    plain, attached = (printed(tmp_path / name / "traces.otf2") for name in ("plain", "out"))
    assert [event for event in attached if event in plain] == plain
    for value, zero in ((1, T0), (2, T0 + 300)):
        ticks = [tick for _, tick, text in attached if re.search(rf'"net_io".*; {value}\)', text)]
        assert len(ticks) > 5 and zero * MICRO <= min(ticks) < max(ticks) <= (zero + 10) * MICRO


@pytest.mark.parametrize("name", ["otf1-hello-world", "tau-trc-hecatoncheir", "kineto-2rank-sampled"])
def test_real_traces_of_other_tools(cluster, tmp_path, name):
    source = shared_data(f"traces/{name}")
    done = rankmon("attach", source, "-o", "out", "--job", "7", "--start", T0, check=False)
    if "built without" in done.stderr:
        pytest.skip("rankmon was built without OTF 1")
    hosts = re.search(r"no host of the trace \((.*?)[,)]", done.stderr)
    if hosts:
        attach(source, "out", "--job", "7", "--start", T0, "--host", f"{hosts[1]}=n1")
    if not name.startswith("kineto"):
        assert any('"net_io"' in text for _, _, text in printed(tmp_path / "out/traces.otf2"))
    for path in source.glob("*.json*"):
        old, new = load(path)["traceEvents"], load(tmp_path / "out" / path.name)["traceEvents"]
        assert new[:len(old)] == old and counters(tmp_path / "out" / path.name)


def write_calls(folder, hosts, stories):
    """Each story is a list of (tick, the event's method, its arguments); "comm" is the world."""
    with dated(NO_DATE), otf2.writer.open(str(folder), timer_resolution=SEC) as trace:
        define = trace.definitions
        root = define.system_tree_node("program", class_name="machine")
        threads = [define.location("main", group=define.location_group(
            f"rank {rank}", system_tree_parent=define.system_tree_node(host, "node", root) if host else root))
            for rank, host in enumerate(hosts)]
        world = {"paradigm": otf2.Paradigm.MPI, "members": threads}
        define.group("all", group_type=otf2.GroupType.COMM_LOCATIONS, **world)
        named = {"work": define.region("work"), "comm": define.comm(
            "world", define.group("world", group_type=otf2.GroupType.COMM_GROUP, **world))}
        for thread, story in zip(threads, stories):
            for tick, method, *arguments in story:
                getattr(trace.event_writer_from_location(thread), method)(
                    tick, *(named[word] if isinstance(word, str) else word for word in arguments))


@pytest.mark.parametrize("ahead, flags, taken", [
    (0, [], 0), (30, [], 30), (0, ["--host-clocks", "own"], 30), (30, ["--host-clocks", "shared"], 0)])
def test_the_hosts_starts_tell_whether_an_archive_is_on_one_clock(cluster, tmp_path, ahead, flags, taken):
    cluster.ahead = {"n2.site": {"realtime": 30}}
    write_calls(tmp_path / "in", ["n1", "n2"], [
        [(zero * SEC, "enter", "work"), ((zero + 9) * SEC, "leave", "work")] for zero in (T0, T0 + ahead)])
    cluster.gaps = {"n2.site": [3 + ahead - taken]}
    said = attach("in", "out", *flags)
    assert flags or ("each host is on its own" if taken else "all hosts are on the first one's") in said
    track = read_tracks(tmp_path / "out")["net_io", "n2"]
    assert [tick for tick, value in zip(track.ticks, track.values) if value != 2] == [(T0 + ahead + 3) * SEC]


@pytest.mark.parametrize("tie", ["barrier", "messages", "nothing"])
def test_ranks_that_count_from_their_own_zeros_are_lined_up(cluster, tmp_path, tie):
    late, hop = SEC // 4, 10_000
    stories = []
    for rank in range(2):
        middle = {
            "barrier": [(SEC - rank * hop, "mpi_collective_begin"),
                        (SEC + (1 + rank) * hop, "mpi_collective_end", otf2.CollectiveOp.BARRIER,
                         "comm", 2**32 - 1, 0, 0)],
            "messages": [(SEC, "mpi_send", 1 - rank, "comm", 0, 8),
                         (SEC + hop, "mpi_recv", 1 - rank, "comm", 0, 8)],
            "nothing": []}[tie]
        stories.append([(0, "enter", "work"), *((tick - rank * late, *rest) for tick, *rest in middle),
                        (8 * SEC, "leave", "work")])
    write_calls(tmp_path / "in", [None, None], stories)
    said = attach("in", "out", "--job", "7", "--start", T0)
    tracks = read_tracks(tmp_path / "out")
    assert tracks["task_rss", "rank 0"].ticks[0] == SEC
    if tie == "nothing":
        assert "taken to be on its clock: 1" in said
    else:
        assert re.search(r"1 tied to the first by .* within [12]\dus", said)
        assert abs(tracks["task_rss", "rank 1"].ticks[0] - (SEC - late)) <= 2 * hop


def test_more_ranks_than_open_files(cluster, tmp_path):
    cluster.jobs = [job("7", (0, 10, ["n1"] * 80))]
    write_trace(tmp_path / "in", ["n1"] * 80, T0 * SEC, (T0 + 2) * SEC)
    for out in ("out", "out.json"):
        assert "80 ranks" in attach(
            "in", out, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32)))


def test_json_that_cannot_be_written_leaves_nothing(cluster, tmp_path):
    write_ranks(tmp_path / "in", (T0, T0))
    padding = [call(f"step {number}", T0 * MICRO + number, 1) for number in range(500)]
    (tmp_path / "in/w0.json").write_text(json.dumps({"traceEvents": padding, "host_name": "n1"}))
    done = rankmon("attach", "in", "-o", "out", "--tracks", "net_io", check=False, restore_signals=False,
                   preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000)))
    assert_refused(done, 1, "cannot write the trace")
    assert os.listdir() == ["in"]
