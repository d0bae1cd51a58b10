"""The store's life: retention, a full disk, damage, backup, and removing nodes and jobs."""

import functools
import itertools
import random
import signal
import sqlite3
import subprocess
import threading
from contextlib import closing, suppress
from pathlib import Path

import pytest

import frames
from cluster import Cluster
from simulated import (EPOCH, Node, chunk, data, hello, job, launch, of_node, of_rank, of_thread, points,
                       rank, record, rising, task)
from support import (COLLECTOR, Collector, assert_refused, fetch, needs_root, rankmon, rankmon_json, run,
                     wait_for)
from trace_files import write_tau

ALL = {"from_": EPOCH, "to": EPOCH + 10000}
MIB = 2**20


@pytest.fixture
def configured(start_collector, tmp_path):
    """configured(key=value) starts a collector with those settings; `.config` rewrites them."""
    def write(**settings):
        path.write_text("[collector]\n" + "".join(f"{key} = {value}\n" for key, value in settings.items()))

    def start(**settings):
        write(**settings)
        return start_collector("--config", path)

    path = tmp_path / "rankmon.conf"
    start.config = write
    return start


def reads(*rises, start=0, **more):
    return chunk({of_node("disk_read"): rising(*rises)}, start=start, **more)


def stored(collector, node="n1"):
    return [point for series in collector.series("disk_read", node=node, **ALL) for point in points(series)]


def counting(first, last):
    return [(time, time) for time in range(first, last + 1)]


@functools.cache
def noise(size):
    """Columns whose names take about so many bytes, however they are compressed."""
    chance = random.Random(size)
    return b"".join(record("column", counter=1000, scope=frames.DEVICE,
                           name=chance.randbytes(62).replace(b"\0", b"."))
                    for _ in range(size // 64))


def bulky(number, size=300_000):
    """The tick at number + 1, which reads as many bytes."""
    return reads(number + 1, start=number, records=[noise(size)])


def segments(folder):
    return sorted((folder / "samples").iterdir())


def used(folder):
    total = 0
    for path in folder.rglob("*"):
        try:
            total += path.stat().st_blocks * 512
        except FileNotFoundError:
            pass
    return total


def in_store(collector, statement):
    with closing(sqlite3.connect(f"file:{collector.data}/rankmon.db?mode=ro", uri=True)) as db:
        return db.execute(statement).fetchall()


def await_rest(collector):
    """Waits until all is sealed, rewritten and wiped."""
    left = "SELECT 1 FROM segments WHERE kind = 0 UNION SELECT 1 FROM erasures UNION SELECT 1 FROM leftovers"
    wait_for(lambda: not in_store(collector, left), "the store's work to end")


def flip(folder, place):
    path = folder / "samples" / f"{place >> 32:010}"
    content = bytearray(path.read_bytes())
    content[place & 0xFFFFFFFF] ^= 1
    path.write_bytes(content)


def story(ref, id, start=0, end=None, name="secret"):
    """Two seconds of a job with two ranks, each with one thread."""
    columns = {of_node("disk_read"): rising(start + 1, start + 2), of_node("other"): rising(0, 0)}
    records = [job(ref, id, 0, end), launch(ref + 1, ref, 0, end, size=2)]
    for number in 0, 1:
        tid = 100 * ref + number
        columns.update({of_rank("usr", ref + 1, number): rising(500_000, 250_000 * (number + 1)),
                        of_rank("read", ref + 1, number): rising(10, 20),
                        of_rank("rss", ref + 1, number): [0, 7000 + number - start, 6000],
                        of_thread("usr", tid): rising(1000, 1000)})
        records += [rank(ref + 1, number, 0, end), task(tid, name, job=ref, launch=ref + 1, rank=number)]
    return columns, records


def told(*stories, start=0):
    """One chunk, with its sightings before its ticks, as a daemon has them."""
    *heads, first, second = chunk({key: values for columns, _ in stories for key, values in columns.items()},
                                  start=start)
    return heads + [record for _, records in stories for record in records] + [first, second]


def task_names(collector, **window):
    return sorted({task["name"] for task in collector.get("nodes/n1/tasks", **(window or ALL))["tasks"]})


def test_chunks_that_interleave_and_come_again_count_once(start_collector):
    collector = start_collector()
    *old, old_rest = reads(1, 2)
    *live, live_rest = reads(4, 5, start=3)
    node = Node(collector, "n1").send(old, chunk_id=901, last=False)
    node.send(live + [record("source", name="new")], chunk_id=903, last=False)
    node.send(reads(3, start=2, records=[record("source", name="old")]), chunk_id=902, backfill=True)
    node.send([live_rest], chunk_id=903, index=1)
    collector.stop(signal.SIGKILL)

    collector = start_collector()
    node = Node(collector, "n1").send(old, chunk_id=901, last=False, backfill=True)
    node.send([old_rest], chunk_id=901, index=1, backfill=True).send(live, chunk_id=903, last=False)
    assert stored(collector) == counting(1, 5)
    assert [source["name"] for source in collector.get("nodes/n1")["sources"]] == ["new"]
    assert collector.get("health")["frames_dropped"] == 0


def test_a_chunk_that_was_sealed_early_goes_on_with_its_counters_gaps_and_tasks(collector):
    columns, records = story(1, "7")
    columns[of_node("mem_used")] = [5, None, 9]
    *first, rest = told((columns, records))
    node = Node(collector, "n1").send(told(story(5, "8", end=0.5, name="brief"), start=-2))
    node.send(first, chunk_id=900, last=False)
    rankmon("delete-job", "8", "--url", collector.url)  # which seals what the node has open
    await_rest(collector)
    node.send([rest], chunk_id=900, index=1, last=False)
    for _ in "open", "sealed":
        assert stored(collector) == counting(1, 2)
        assert points(collector.series("mem_used", **ALL)[0]) == [(2, 9)]
        assert task_names(collector, from_=EPOCH + 1, to=EPOCH + 2) == ["secret"]
        assert collector.get("jobs/7")["totals"]["cpu_usr"] == 1.75
        node.send([], chunk_id=900, index=2)


def test_old_samples_go_with_their_space_and_job_summaries_stay(configured):
    collector = configured()
    node = Node(collector, "n1").send(told(story(1, "7")))
    node.send(told(story(1, "7", 2, 4), start=2), last=False)
    node.send(bulky(10, MIB))
    summary = collector.get("jobs/7")
    nothing = dict.fromkeys(["cpu_sys", "runq_wait", "mpi", "write"])
    assert summary["totals"] == {"cpu_usr": 3.5, "read": 120, "rss_max": 7001, **nothing}
    assert [rank["totals"] for rank in summary["ranks"]] == [
        {"cpu_usr": 1.5, "read": 60, "rss_max": 7000, **nothing},
        {"cpu_usr": 2.0, "read": 60, "rss_max": 7001, **nothing}]

    configured.config(retention="1s", retention_jobs="36500d")
    collector.popen.send_signal(signal.SIGHUP)
    wait_for(lambda: not segments(collector.data), "the segments to go")
    wait_for(lambda: not in_store(collector, "SELECT 1 FROM chunks UNION SELECT 1 FROM blocks"),
             "their rows to go")
    answer = collector.get("query", track="disk_read", **ALL)
    assert (answer["series"], answer["damaged_blocks"]) == ([], 0)
    judged = dict.fromkeys(["findings", "finding_kinds", "seconds_lost", "waste"])  # they come when they will
    assert {**collector.get("jobs/7"), **judged} == {**summary, **judged}
    assert collector.get("health")["store_bytes"] < MIB / 2

    configured.config(retention="1s", retention_jobs="1d")
    collector.popen.send_signal(signal.SIGHUP)
    node.send(reads(1, start=20))
    wait_for(lambda: not collector.get("jobs")["jobs"], "the summary to go in its turn")


@needs_root
@pytest.mark.parametrize("restart", [False, True], ids=["running", "stopped"])
def test_a_clock_that_leaps_forward_expires_nothing(background, open_folder, start_collector, restart):
    head = Cluster(background, open_folder)["head"]
    head.set_clock(0)
    collector = start_collector(prefix=head.faked_clock())
    Node(collector, "n1").send(reads(1, 2, 3, records=[job(1, "7", 0), launch(2, 1, 0), rank(2, 0, 0)]))
    await_rest(collector)
    rankmon("import", write_tau(open_folder / "tau", 1), "--url", collector.url, "--job", 7, "--start", EPOCH,
            "--host", "n0=n1")
    if restart:
        collector.stop()
    head.set_clock(1000 * 86400)
    if restart:
        collector = start_collector(prefix=head.faked_clock())
    collector.await_message("the clock is 1000d past the store's")
    Node(collector, "n2").send(reads(1))
    await_rest(collector)
    assert stored(collector) == counting(1, 3)
    assert len(collector.get("jobs/7/traces")["traces"]) == 1


def test_past_its_size_the_oldest_samples_go(configured):
    collector = configured(retention_size="16M")
    node = Node(collector, "n1")
    for number in range(60):
        node.send(bulky(number))
    await_rest(collector)
    wait_for(lambda: used(collector.data) <= 16 * MIB and stored(collector)[0][0] > 1, "the store to shrink")
    kept = stored(collector)
    assert kept == counting(int(kept[0][0]), 60) and len(kept) > 20
    assert collector.get("health")["store_limit"] == 16 * MIB


@pytest.fixture
def small_disk(tmp_path, open_folder, background):
    """A tmpfs of 16 MiB in a mount namespace. Gives its path from outside, and a way to start a collector."""
    if run("unshare", "--mount", "true", check=False).returncode != 0:
        pytest.skip("needs root, to mount a small disk")
    (tmp_path / "store").mkdir()
    mount = 'mount -t tmpfs -o size=16m small "$0"; echo ready >&2; exec cat'
    holder = background(["unshare", "--mount", "sh", "-ec", mount, tmp_path / "store"], stdin=subprocess.PIPE)
    holder.await_message("ready")
    inside = ["nsenter", "--target", holder.popen.pid, "--mount"]
    return (Path(f"/proc/{holder.popen.pid}/root{tmp_path}/store"),
            lambda: background(Collector(tmp_path, open_folder / "ingest.sock", prefix=inside)))


def fill(path):
    with open(path, "ab", buffering=0) as file, pytest.raises(OSError, match="No space"):
        while True:
            file.write(bytes(4096))


def offer(collector, records, **place):
    """Gives the collector's refusal, or None once the frame is acknowledged."""
    node = Node(collector)
    with suppress(BrokenPipeError, ConnectionResetError):
        node.socket.sendall(hello("n1") + data(records, **place))
    kind, payload = node.reply()
    node.socket.close()
    return None if kind == frames.ACK else frames.Reader(payload).t()


def test_a_full_disk_stops_ingest_but_not_queries_or_a_restart_and_then_it_resumes(small_disk, start_daemon):
    disk, start = small_disk
    collector = start()
    start_daemon(node="real")
    collector.await_samples("real")
    *first, rest = reads(2, 3, start=1)
    Node(collector, "n1").send(reads(1)).send(first, chunk_id=900, last=False)
    fill(disk / "filler")

    for how in signal.SIGTERM, signal.SIGKILL:
        wait_for(lambda: collector.get("health")["status"] == "failing", "the failure to show")
        fill(disk / "filler")
        assert "disk is full" in collector.get("health")["reason"]
        assert offer(collector, [rest, noise(30_000)], chunk_id=900, index=1)
        assert stored(collector) == counting(1, 2)
        collector.stop(how)
        collector = start()

    (disk / "filler").unlink()
    wait_for(lambda: not offer(collector, [rest], chunk_id=900, index=1), "ingest to resume")
    assert stored(collector) == counting(1, 3)
    assert collector.get("health")["status"] == "ok"
    assert collector.log.count("error") == 1 and "works again" in collector.log
    collector.await_samples("real")
    wait_for(lambda: None not in collector.series("mem_used", node="real")[0]["v"], "the daemon to backfill")


def test_by_default_the_store_makes_its_own_room_on_a_small_disk(small_disk):
    disk, start = small_disk
    collector = start()
    for number in range(60):
        # At this pace it could fill the disk between two looks at it, and would then refuse for a moment.
        wait_for(lambda: not offer(collector, bulky(number), chunk_id=9000 + number), "room")
    wait_for(lambda: used(disk) <= 0.8 * 16 * MIB, "the store to keep within its share")
    wait_for(lambda: collector.get("health")["status"] == "ok", "it to say so")
    kept = stored(collector)
    assert kept == counting(int(kept[0][0]), 60) and 10 < len(kept) < 60


def test_damage_costs_its_block_and_is_told(start_collector):
    collector = start_collector()
    node = Node(collector, "n1")
    for number in range(6):
        node.send(reads(number + 1, start=number), chunk_id=900 + number, last=number != 3)
    collector.stop()
    (block, size), = in_store(collector, "SELECT place, size FROM blocks WHERE chunk = 2")
    (frame,), = in_store(collector, "SELECT head FROM chunks WHERE id = 4")
    flip(collector.data, block + size - 1)
    flip(collector.data, frame + 20)

    collector = start_collector()
    node = Node(collector, "n1")
    for _ in "open", "sealed":
        answer = collector.get("query", track="disk_read", **ALL)
        assert points(answer["series"][0]) == [(1, 1), (2, None), (3, 3), (4, None), (5, 5), (6, 6)]
        assert answer["damaged_blocks"] == 2
        node.send([], chunk_id=903, index=1)
    assert collector.get("health")["status"] == "ok"


def test_a_segment_that_is_lost_is_told_and_the_store_goes_on(start_collector):
    collector = start_collector()
    Node(collector, "n1").send(reads(1))
    collector.stop()
    for path in segments(collector.data):
        path.unlink()
    collector = start_collector()
    Node(collector, "n1").send(reads(2, start=1))
    assert stored(collector) == [(2, 2)]
    assert collector.get("query", track="disk_read", **ALL)["damaged_blocks"] == 1


def test_a_backup_under_load_has_all_that_was_acknowledged(collector, tmp_path, open_folder, background):
    def feed():
        for number in itertools.count(3):
            if done.is_set():
                return
            node.send(reads(number, start=number - 1))
            acknowledged.append(number)

    node = Node(collector, "n1").send(told(story(1, "7")), last=False)
    acknowledged, done = [], threading.Event()
    feeder = threading.Thread(target=feed)
    feeder.start()
    try:
        wait_for(lambda: len(acknowledged) > 3, "some samples")
        before = acknowledged[-1]
        (tmp_path / "copy").mkdir()
        run(COLLECTOR, "--data", collector.data, "--backup", tmp_path / "copy/store")
    finally:
        done.set()
        feeder.join()
    assert (tmp_path / "copy/store").stat().st_mode & 0o077 == 0

    copy = background(Collector(tmp_path / "copy", open_folder / "copy.sock"))
    kept = stored(copy)
    assert kept == counting(1, len(kept)) and len(kept) >= before
    assert copy.get("jobs/7") == collector.get("jobs/7")
    Node(copy, "n2").send(reads(1))
    assert_refused(run(COLLECTOR, "--data", collector.data, "--backup", tmp_path / "copy", check=False),
                   1, "exists")
    assert_refused(run(COLLECTOR, "--data", tmp_path / "none", "--backup", tmp_path / "b", check=False),
                   1, "none")
    assert not (tmp_path / "b").exists() and stored(copy) == kept


def holds(collector, text):
    return any(text in path.read_bytes() for path in segments(collector.data))


def test_a_deleted_job_leaves_no_thread_name_and_takes_nothing_else(collector):
    name = "qZ3xV8secret"
    node = Node(collector, "n1").send(told(story(1, "7", name=name), story(5, "8", name="other")))
    assert_refused(rankmon("delete-job", "9", "--url", collector.url, check=False), 1, "no job '9'")
    node.send(told(story(1, "7", 2, 4, name=name), story(5, "8", 2, name="other"), start=2), last=False)
    key, other = collector.get("jobs/7")["key"], collector.get("jobs/8")
    threads = collector.series("task_cpu_usr", job="8", scope="thread", **ALL)
    assert holds(collector, name.encode())

    assert rankmon_json("delete-job", "7", "--url", collector.url) == {"deleted": key}
    assert collector.ask("jobs/7")[0] == 404
    await_rest(collector)
    assert not holds(collector, name.encode())
    assert task_names(collector) == ["other"]
    assert collector.series("task_cpu_usr", scope="thread", **ALL) == threads
    assert collector.get("jobs/8") == other
    assert stored(collector) == counting(1, 4)


def test_a_removed_node_gives_its_space_back_and_can_start_anew(collector):
    gone = Node(collector, "n1").send(told(story(1, "7"), story(5, "8"))).send(bulky(5, MIB))
    Node(collector, "n2").send(told(story(1, "7")))
    gone.socket.close()
    await_rest(collector)
    before = used(collector.data / "samples")

    assert "removed n1" in rankmon("remove-node", "n1", "--url", collector.url).stderr
    assert [node["name"] for node in collector.get("nodes")["nodes"]] == ["n2"]
    assert [(job["id"], job["nodes"]) for job in collector.get("jobs")["jobs"]] == [("7", ["n2"])]
    await_rest(collector)
    assert used(collector.data / "samples") < before - MIB / 2
    assert stored(collector, "n2") == counting(1, 2)
    Node(collector, "n1").send(reads(9, start=8))
    assert stored(collector) == [(9, 9)]


def test_what_would_come_back_at_once_is_not_removed(collector, start_daemon):
    daemon = start_daemon()
    collector.await_samples("n1")
    assert_refused(rankmon("remove-node", "n1", "--url", collector.url, check=False),
                   1, "is up", "stop its daemon")
    daemon.stop()
    wait_for(lambda: fetch(f"{collector.url}/api/v1/nodes/n1", method="DELETE")[0] == 200,
             "the node to be down")

    now = int(collector.get("health")["started"]) - EPOCH + 3600
    node = Node(collector, "n2").send(reads(1, start=now, records=[job(1, "7", now)]))
    assert_refused(rankmon("delete-job", "7", "--url", collector.url, check=False), 1, "is running")
    node.send(reads(1, start=now + 1, records=[job(1, "7", now, now + 2)]))
    rankmon("delete-job", "7", "--url", collector.url)


def test_a_node_past_the_limit_on_series_loses_only_the_excess_and_is_told(configured):
    def failing():
        return [source for source in collector.get("nodes/n1")["sources"] if source["state"] == "failing"]

    collector = configured(series_limit=2)
    columns = {of_node(counter): rising(1, 2) for counter in ("net_tx", "disk_read", "net_rx", "disk_write")}
    *first, rest = chunk(columns)
    node = Node(collector, "n1").send(first, chunk_id=88888, last=False)
    assert stored(collector) == [(1, 1)] and collector.get("health")["series_dropped"] == 2
    source, = failing()
    assert source["name"] == "series_limit" and "first 2 of the node's 4 series" in source["reason"]
    assert "series_limit" in rankmon("nodes", "--url", collector.url).stdout

    collector.stop()
    collector = configured(series_limit=4)
    node = Node(collector, "n1").send([rest], chunk_id=88888, index=1)
    assert stored(collector) == [(1, 1), (2, 2)] and not collector.series("net_rx", **ALL)
    node.send(chunk(columns, start=2))
    assert points(collector.series("net_rx", **ALL)[0]) == [(3, 1), (4, 2)] and not failing()


def test_an_import_into_a_services_store_is_refused_as_that(collector):
    collector.stop()
    assert_refused(run(COLLECTOR, "--data", collector.data, "--import", "/dev/null", check=False), 1,
                   "a service's store")


@pytest.mark.parametrize("line, words", [("retention = 30", "unit"), ("retention_size = 1M", "at least 16M"),
                                         ("series_limit = 0", "from 1 to"), ("retention_jobs = x", "'x'")])
def test_a_bad_limit_is_refused(tmp_path, line, words):
    (tmp_path / "conf").write_text(f"[collector]\n{line}\n")
    assert_refused(run(COLLECTOR, "--config", tmp_path / "conf", "--data", tmp_path / "data",
                       "--import", "/dev/null", check=False), 1, "conf:2", words)
