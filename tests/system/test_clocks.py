"""Every time in an answer is cluster time, whatever the nodes' own clocks show."""

import subprocess
import time

import pytest

import frames
from cluster import Cluster
from simulated import (EPOCH, SECOND, UPTIME, Node, chunk, clocks, data, hello, job, launch, of_node,
                       of_thread, points, rank, record, rising, task, text)
from support import COLLECTOR, Collector, Process, needs_root, run, wait_for

ALL = {"from_": EPOCH - 10000, "to": EPOCH + 100000}
LAST_OF_BACKFILL = 3


def trip(at, wall=0, late=0, error=20000):
    """A round trip at the node's time `at`, which is `at + late` in the cluster.

    `wall` is how far the node's wall clock is from `at`.
    """
    return record("offset", offset=round((wall - late) * SECOND), error=error, **clocks(at, wall))


def reads(*rises, start=0, wall=0, records=(), **more):
    more.setdefault("steps", [wall] * (len(rises) + 1))
    return chunk({of_node("disk_read"): rising(*rises)}, start=start, records=records, **more)


def read_points(collector, **parameters):
    series, = collector.series("disk_read", **{**ALL, **parameters})
    return points(series)


def backfill(node, records, boot="boot-1"):
    payload = data([text(boot), *records], last=LAST_OF_BACKFILL)
    node.socket.sendall(payload)
    assert node.reply()[0] == frames.ACK


def test_samples_tasks_and_jobs_of_a_node_that_is_300_s_off(collector):
    for number, wall in enumerate((0, 300)):
        Node(collector, f"n{number}").send(chunk(
            {of_node("disk_read"): rising(1, 2, 3), of_node("other"): rising(0, 0, 0),
             of_thread("usr", 100): rising(0, 500000, 0), of_thread("io_wait", 100): rising(0, 250000, 0)},
            steps=[wall] * 4,
            records=[job(1, "7", 0, 3), launch(2, 1, 1, 3, size=2), rank(2, number, 1, 2),
                     task(100, "solver", 1, 2, number), trip(0, wall)]))

    assert read_points(collector, reduce="sum", to=EPOCH + 3) == [(1, 2), (2, 4), (3, 6)]
    found, = collector.get("jobs")["jobs"]
    assert (found["start"], found["end"], found["nodes"]) == (EPOCH, EPOCH + 3, ["n0", "n1"])
    assert [(r["start"], r["end"]) for r in collector.get("jobs/7")["ranks"]] == [(EPOCH + 1, EPOCH + 2)] * 2
    thread, = collector.get("nodes/n1/tasks", from_=EPOCH + 1, to=EPOCH + 2)["tasks"]
    assert (thread["cpu_percent"], thread["io_wait_percent"]) == (50, 25)
    node = collector.get("nodes/n1")
    assert (node["first_seen"], node["last_seen"]) == (EPOCH, EPOCH + 3)
    assert (node["clock_offset"], node["clock_error"], node["clock_drift"]) == (300, 20e-6, None)


def test_steps_of_a_nodes_wall_clock_leave_no_trace(collector):
    Node(collector, "n1").send(reads(1, 2, 3, 4, steps=[0, 0, 300, -500, -500],
                                     records=[trip(0), trip(0, -500)]))
    assert read_points(collector) == [(1, 1), (2, 2), (3, 3), (4, 4)]
    assert collector.get("nodes/n1")["clock_offset"] == -500


def test_drift_is_followed_between_round_trips_and_beyond_the_last(collector):
    anchors = [record("anchor", **clocks(at)) for at in (80, 230)]
    Node(collector, "n1").send(reads(100, 100, 100, interval=100, records=anchors + [
        trip(at, late=-50e-6 * at) for at in range(0, 201, 25)]))
    assert read_points(collector) == [(99.995, 1), (199.99, 1), (299.985, 1)]
    node = collector.get("nodes/n1")
    assert (node["clock_offset"], node["clock_drift"]) == (0.01, 50e-6)
    between, beyond = collector.get("nodes/n1/anchors")["anchors"]
    assert int(between["cluster"]) - int(between["realtime"]) == pytest.approx(-4000000, abs=2)
    assert int(beyond["cluster"]) - int(beyond["realtime"]) == pytest.approx(-11500000, abs=2)
    assert 20000 < between["cluster_error"] < 150000 < 30000000 < beyond["cluster_error"]


def test_a_clock_that_was_never_measured_stands(collector):
    Node(collector, "n1").send(reads(1, wall=300, records=[record("anchor", **clocks(0, 300))]))
    assert read_points(collector) == [(301, 1)]
    anchor, = collector.get("nodes/n1/anchors")["anchors"]
    assert (anchor["cluster"], anchor["cluster_error"]) == (anchor["realtime"], None)
    assert collector.get("nodes/n1")["clock_error"] is None


def test_backfill_is_placed_by_the_round_trips_of_its_own_boot(collector):
    Node(collector, "n1").send(reads(1, wall=300, records=[trip(0, 300)]))
    node = Node(collector)
    node.socket.sendall(frames.pack(frames.HELLO, hello("n1")[frames.HEADER.size:].replace(
        text("boot-1"), text("boot-2"))))
    node.send(reads(4, start=1, wall=-70, records=[trip(1, -70, late=2 * UPTIME)]))
    backfill(node, reads(2, start=1, wall=300))
    backfill(node, reads(3, start=0, wall=-70), boot="boot-2")
    assert read_points(collector) == [(1, 1), (2, 2), (2000, None), (2001, 3), (2002, 4)]
    assert collector.get("nodes/n1")["clock_offset"] == -2070


def test_backfill_corrects_the_ends_of_jobs_and_leaves_none_running(collector):
    def running(ref, start, end=None):
        return [job(ref, str(ref), start, end), launch(10 + ref, ref, start, end),
                rank(10 + ref, 0, start, end)]

    def ends():
        ids = sorted(j["id"] for j in collector.get("jobs")["jobs"])
        found = [collector.get(f"jobs/{id}") for id in ids]
        assert all(j["end"] == j["launches"][0]["end"] == j["ranks"][0]["end"] for j in found)
        return [j["end"] and j["end"] - EPOCH for j in found]

    node = Node(collector, "n1")
    node.send(reads(0, interval=100, records=running(1, 0) + running(2, 0) + running(3, 0)))
    node.send(reads(0, start=300, interval=100, records=running(1, 0) + running(3, 0, 350)))
    assert ends() == [None, 100, 350]
    backfill(node, reads(0, start=100, interval=100, records=sum(
        (running(ref, start) for ref, start in ((1, 0), (2, 0), (3, 0), (4, 150))), [])))
    assert ends() == [None, 200, 350, 200]
    backfill(node, reads(0, start=200, interval=100, records=running(1, 0) + running(2, 0, 250)))
    assert ends() == [None, 250, 350, 200]


class Viewer(Collector):
    """Serves the store in `folder` as it is."""

    def __init__(self, folder):
        Process.__init__(self, [COLLECTOR, "--data", folder / "store", "--read-only", "--http",
                                "127.0.0.1:0"], folder / "viewer.log")
        self.url = self.await_message(r"at (http://\S+)\n")[1]


def test_imported_hosts_take_their_offsets_from_beside_their_frames(tmp_path, background):
    folder = tmp_path / "frames"
    folder.mkdir()
    for name, wall in (("near", 0), ("far", 300)):
        (folder / f"{name}.frames").write_bytes(
            hello(name) + data(reads(1, 2, wall=wall, records=[job(1, "7", 0, 2)])))
    line = "{monotonic} {realtime} 300000000000 5000\n".format(**clocks(0, 300))
    (folder / "far.clock").write_text("12 damaged\n" + line + line[:9])
    run(COLLECTOR, "--data", tmp_path / "store", "--import", folder)
    series, = background(Viewer(tmp_path)).series("disk_read", job="7", reduce="sum")
    assert points(series) == [(1, 2), (2, 4)]


def misses(collector, name):
    """(cluster time less this machine's wall clock, the stated bound) at each anchor, in ns."""
    def distance():
        before, wall, after = time.monotonic_ns(), time.time_ns(), time.monotonic_ns()
        return after - before, wall - (before + after) // 2

    _, wall_less_monotonic = min(distance() for _ in range(100))
    ahead = AHEAD.get(name, 0) * SECOND
    return [(int(a["cluster"]) - (int(a["monotonic"]) - ahead + wall_less_monotonic), a["cluster_error"])
            for a in collector.get(f"nodes/{name}/anchors")["anchors"]]


# The node's monotonic clock differs too, so only a measurement can place it.
AHEAD = {"n2": 5000}


@needs_root
def test_a_real_node_that_is_300_s_off_and_steps_in_mid_job_lines_up_within_100_us(background, open_folder):
    cluster = Cluster(background, open_folder, "n1", "n2", ahead=AHEAD)
    cluster.start_collector()
    # From another network, that one cannot tell who asks, and so shows no job.
    collector = background(Viewer(open_folder))
    cluster["n2"].set_clock(300)
    began, parts, stepped = time.time(), [], []
    for name in ("n1", "n2"):
        parts.append(cluster.start(name, "sh", "-c", "echo $$ runs >&2; cat; :", stdin=subprocess.PIPE))
        cluster.start_daemon(name, "--interval", "100ms", "--sources", "memory,tasks", "--job-id", "7",
                             "--follow", parts[-1].await_message(r"(\d+) runs")[1])
    wait_for(lambda: collector.ask("jobs/7")[1].get("nodes") == ["n1", "n2"], "the job on both nodes")
    for offset in (300, 420, -60):
        stepped.append(time.time())
        cluster["n2"].set_clock(offset)
        wait_for(lambda: abs((collector.ask("nodes/n2")[1].get("clock_offset") or 0) - offset) < 0.01,
                 f"an offset of {offset} s")
        collector.await_samples("n2")
    collector.await_samples("n1")
    stepped.append(time.time())
    for part in parts:
        part.popen.stdin.close()
    wait_for(lambda: collector.get("jobs/7")["end"], "the job's end")

    one, = collector.get("jobs")["jobs"]
    assert began - 1 < one["start"] < stepped[0] < stepped[-1] < one["end"] + 1 < time.time() + 2
    found = {name: misses(collector, name) for name in ("n1", "n2")}
    assert len(found["n2"]) >= 3, "each step gives an anchor"
    assert all(abs(miss) <= bound for miss, bound in found["n1"] + found["n2"])
    assert max(abs(a - b) for a, _ in found["n1"] for b, _ in found["n2"]) < 100000
    for track in "mem_used", "task_cpu_usr":
        series, = collector.series(track, job="7", node="n2", reduce="sum")
        assert None not in series["v"] and series["t"] == sorted(set(series["t"]))
        assert began < series["t"][0] < stepped[1] < stepped[2] < series["t"][-1] < time.time()


@needs_root
def test_a_step_of_the_collectors_clock_moves_all_nodes_at_one_moment(
        background, open_folder, start_collector, start_daemon):
    head = Cluster(background, open_folder)["head"]
    head.set_clock(0)
    collector = start_collector(prefix=head.faked_clock())
    for name in ("n1", "n2"):
        start_daemon(node=name, sources="memory")
        collector.await_samples(name)
    head.set_clock(100_000)
    jumps = []
    for name in ("n1", "n2"):
        collector.await_samples(name, time.time() + 100_001)
        assert collector.get(f"nodes/{name}")["clock_offset"] == pytest.approx(-100_000, abs=0.1)
        series, = collector.series("mem_used", node=name, from_="-2d")
        gap, = [i for i, value in enumerate(series["v"]) if value is None]
        jumps.append(series["t"][gap - 1:gap + 2:2])
    assert max(before for before, _ in jumps) + 99_999.99 < min(after for _, after in jumps)
