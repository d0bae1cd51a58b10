"""Several collectors on one VictoriaMetrics answer as one collector does on its own store."""

import os
import shutil
import signal
import time

import pytest

from api_rig import OWNER, PROXIED, add_secret_job, bearer, make_token
from cluster import Cluster
from daemon_rig import UNSHARE
from engine_rig import ask_store, configured, joiner
from frames import DEVICE
from otf2_traces import read_tracks, write_trace
from simulated import EPOCH, SECOND, Node, chunk, clocks, job, of_node, record, rising
from support import (COLLECTOR, PATIENCE, RANKMOND, assert_refused, fetch, mpirun, needs_root, rankmon,
                     rankmon_json, run, wait_for)
from test_access import header_flags, walk
from test_findings import disturbed

ALL = {"from_": EPOCH - 10, "to": EPOCH + 1000}
LIVE = {"write_period": "200ms", "engine_delay": "2s"}

join = pytest.fixture(joiner, name="join")


def without_keys(value):
    """Each store gives its jobs keys of its own."""
    if isinstance(value, dict):
        return {name: without_keys(part) for name, part in value.items() if name not in ("key", "job_key")}
    return [without_keys(part) for part in value] if isinstance(value, list) else value


def test_each_collector_answers_for_the_whole_cluster_as_the_embedded_store_does(join, collector, tmp_path):
    first, second = join("a"), join("b")
    anchor = {**clocks(0.000007), "raw": 123456789012345678, "cycles": 2**63 - 25, "error": 41}
    for name, host in disturbed().hosts.items():
        host.columns[of_node("disk_read")] = [2**62 + 10**12 * tick + tick**2 for tick in range(21)]
        host.columns["net_tx", DEVICE, 0, 0, 'e"th\\é'] = [10**12 - 7 + tick for tick in range(21)]
        host.levels(of_node("mem_used"), lambda second: 2**45 + second)
        host.records += [record("anchor", **anchor), record("source", name="disk", state=2,
                                                            reason="gone; look"),
                         record("offset", offset=1234567, error=89, **clocks(0))]
        for taker in collector, first if name == "n1" else second:
            Node(taker, name).send(host.chunk()).socket.close()
    wait_for(lambda: not any(node["up"] for node in collector.get("nodes")["nodes"]), "the nodes to go")
    first.catch_up(second)
    late = join("c").catch_up(second.catch_up())
    for each in collector, first, second, late:
        wait_for(lambda: each.get("jobs/7")["findings"], "the job to be judged")

    assert first.get("jobs/7")["key"] == second.get("jobs/7")["key"] == late.get("jobs/7")["key"]
    assert second.series("disk_read", node="n1", **ALL)[0]["integral"] == 20 * 10**12 + 400
    assert second.get("nodes/n1/anchors")["anchors"][0]["cycles"] == str(2**63 - 25)
    assert first.get("jobs/7/report")["findings"][0]["culprit"]["name"] == "backup"
    for route, parameters in [
            ("nodes", {}), ("nodes/n2/anchors", {}), ("nodes/n2/tasks", ALL), ("jobs/7/report", {}),
            ("jobs/7/neighbours", {"rank": 1}), ("query", {"track": "disk_read,mem_used", **ALL}),
            ("query", {"track": "disk_read", "from": EPOCH + 7, "to": EPOCH + 9}),
            ("query", {"track": "net_tx", "scope": "device", **ALL}),
            ("query", {"track": "task_cpu_usr,mpi_time", "job": 7, "step": "5s"}),
            ("query", {"track": "task_runq_wait", "scope": "thread", **ALL})]:
        expected = without_keys(collector.get(route, **parameters))
        for each in first, second, late:
            assert without_keys(each.get(route, **parameters)) == expected, (route, parameters)
    for part in "totals", "ranks", "launches", "nodes", "end":
        assert first.get("jobs/7")[part] == collector.get("jobs/7")[part]

    write_trace(tmp_path / "trace", ["n1", "n2"], (EPOCH + 2) * SECOND, (EPOCH + 18) * SECOND)
    attached = []
    for each in collector, second:
        out = tmp_path / f"out-{len(attached)}"
        rankmon("attach", tmp_path / "trace", "-o", out, "--url", each.url, "--job", "7", "--start",
                EPOCH + 2)
        attached.append({name: (track.ticks, str(track.values)) for name, track in read_tracks(out).items()})
    assert attached[0] == attached[1] and ("mem_used", "n1") in attached[0]


def test_a_query_over_many_nodes_asks_the_engine_for_several_at_once(engine, join):
    first = join("a")
    starts = {f"n{number}.rack-1": number / 10 for number in range(32)} | {"n1xrack-1": 0, "z-later": 900}
    for number, (name, start) in enumerate(starts.items()):
        Node(first, name).send(chunk({of_node("disk_read"): rising(number, 2 * number),
                                      ("net_tx", DEVICE, 0, 0, "eth0"): rising(3 * number, 0)}, start=start))
    wait_for(first.has_sent_all, "the samples to be sent")
    sent = time.time()
    first.catch_up()
    # So many messages of the journal must not push its stamps ahead, where readers wait for them.
    assert ask_store(first.data, "SELECT max(written) / 1e9 FROM spans")[0][0] <= sent
    for track, scope, factors in ("disk_read", "node", (1, 2)), ("net_tx", "device", (3, 0)):
        found = {each["labels"]["node"]: each["v"] for each in first.series(track, scope=scope, **ALL)}
        assert found == {name: [number * factor for factor in factors] for number, name in enumerate(starts)}

    # This one lists the journal once a second, and that is all that it asks of its own accord.
    second = join("b", write_period="60s").catch_up()
    first.stop()
    began, before = time.monotonic(), engine.exports()
    assert len(second.series("disk_read", **ALL)) == len(starts)
    assert engine.exports() - before <= 4 + (time.monotonic() - began + 2)


@pytest.mark.slow
def test_nodes_that_are_too_large_to_fetch_together_come_one_by_one(join):
    first = join("a")
    for name, rise in ("n1", 1), ("n2", 2):
        Node(first, name).send(chunk({("net_tx", DEVICE, 0, 0, f"d{i}"):
                                      range(2**62, 2**62 + 1001 * rise, rise) for i in range(200)}))
    assert first.catch_up().series("net_tx", scope="device", reduce="sum", **ALL)[0]["v"] == [600] * 1000


@pytest.mark.parametrize("caller", ["stranger", "owner"])
def test_the_access_rules_hold_for_a_job_that_another_collector_took(join, caller):
    first, second = join("a"), join("b")
    add_secret_job(first)
    second.catch_up(first)
    headers = PROXIED if caller == "stranger" else bearer(make_token(second, user=OWNER))
    walk(second, caller, *header_flags(headers), changes=False)


def test_frames_that_two_collectors_took_count_once_and_a_stale_copy_revives_no_job(join):
    stale, fresh = join("a", write_period="60s"), join("b")
    whole = disturbed().hosts["n1"].chunk()
    ticks = [part for part in whole if part[0] <= 3]
    begun = ticks[:-5] + [job(1, "7", 0)]
    wait_for(lambda: stale.get("health")["engine"]["status"] == "ok", "the engine")
    Node(stale, "n1").send(begun, chunk_id=5, last=False)
    stale.stop(signal.SIGKILL)
    node = Node(fresh, "n1").send(begun, chunk_id=5, last=False)
    node.send(ticks[-5:] + whole[len(ticks):], chunk_id=5, index=1)
    before = fresh.catch_up().get("jobs/7"), fresh.series("task_cpu_usr", job="7")
    assert (before[0]["end"], before[0]["totals"]["cpu_usr"]) == (EPOCH + 20, 20)

    fresh.catch_up(join("a"))
    assert fresh.get("jobs/7")["totals"] == before[0]["totals"]
    assert (fresh.get("jobs/7")["end"], fresh.series("task_cpu_usr", job="7")) == (EPOCH + 20, before[1])


def test_a_deletion_reaches_every_collector(join):
    first, second = join("a"), join("b")
    disturbed().send(first)
    second.catch_up(first)
    for route in "jobs/7", "nodes/n2":
        assert fetch(f"{second.url}/api/v1/{route}", method="DELETE")[0] == 200
    wait_for(lambda: first.ask("jobs/7")[0] == first.ask("nodes/n2")[0] == 404, "the deletions")
    assert first.series("task_cpu_usr", **ALL) == []


def test_a_killed_engine_shows_and_loses_nothing_even_of_what_it_had_acknowledged(engine, join):
    first = join("a", **LIVE)
    node = Node(first, "n1").send(chunk({of_node("disk_read"): rising(1, 2)}))
    wait_for(first.has_sent_all, "the samples to be sent")
    engine.kill()
    node.send(chunk({of_node("disk_read"): rising(3, 4)}, start=2))
    wait_for(lambda: first.get("health")["status"] == "failing", "the outage to show")
    done = rankmon("doctor", "--url", first.url, check=False)
    assert done.returncode == 1 and f"cannot reach {engine.url}" in done.stdout
    first.stop(signal.SIGKILL)

    engine.start()
    first = join("a", **LIVE)
    assert first.catch_up().series("disk_read", **ALL)[0]["v"] == [1, 2, 3, 4]
    assert first.get("health")["status"] == "ok"
    engine.kill()
    status, answer = first.ask("query", track="disk_read", **ALL)
    assert status == 500 and f"cannot reach {engine.url}" in answer["error"]["message"]


def test_a_wrong_path_is_named_and_costs_no_samples(engine, join):
    first = join("a", **{"engine": f"{engine.url}/insert/0/prometheus"})
    Node(first, "n1").send(chunk({of_node("disk_read"): rising(1, 2)}))
    reason = wait_for(lambda: first.get("health")["engine"]["reason"], "the refusal")
    assert "answers 400" in reason and "check the address that 'engine' names" in reason
    assert first.stop() == 0
    assert join("a", engine_read=f"{engine.url}/prometheus/").catch_up().series("disk_read",
                                                                                **ALL)[0]["v"] == [1, 2]

    done = run(COLLECTOR, "--data", first.data, "--read-only", "--http", "127.0.0.1:0", check=False)
    assert_refused(done, 1, "are in VictoriaMetrics", "'engine'")


@pytest.mark.parametrize("keys, words", [
    ("engine = localhost:8428", "is no URL"), ("remote_write = http://me:secret@127.0.0.1/", "holds a user"),
    ("engine_read = http://127.0.0.1:1", "needs 'engine'"), ("write_period = 2h", "too long"),
    ("engine = http://127.0.0.1:1", "holds samples")])
def test_wrong_settings_are_refused(collector, tmp_path, keys, words):
    Node(collector, "n1").send(chunk({of_node("disk_read"): rising(1)}))
    collector.stop()
    (tmp_path / "wrong.conf").write_text(f"[collector]\n{keys}\n")
    done = run(COLLECTOR, "--config", tmp_path / "wrong.conf", "--data", collector.data, "--listen",
               collector.socket,
               "--http", "127.0.0.1:0", check=False)
    assert_refused(done, 1, words)
    assert "secret" not in done.stderr


def assert_unbroken(series, start, end):
    assert None not in series["v"] and series["start"] <= start and series["t"][-1] >= end, series["labels"]
    assert series["t"] == sorted(set(series["t"]))


@pytest.mark.parametrize("after", ["a frame", pytest.param("a chunk", marks=pytest.mark.slow)])
def test_a_collector_killed_in_mid_job_leaves_the_other_with_all_of_it(join, background, tmp_path, after):
    """The one that is killed has acknowledged all that it got, and has passed none of it on."""
    doomed, other = join("a", write_period="60s"), join("b", **LIVE)
    (tmp_path / "orted").symlink_to(shutil.which("sh"))
    for number, order in enumerate([(doomed, other), (other, doomed)]):
        os.mkfifo(tmp_path / f"gate-{number}")
        rank = f"OMPI_COMM_WORLD_RANK={number} OMPI_COMM_WORLD_SIZE=2 PMIX_NAMESPACE=77 cat gate-{number}; :"
        background([*UNSHARE, "--pid", "--fork", "--mount-proc", "--kill-child", "sh", "-c",
                    f"(./orted -c '{rank}'; true) & \"$@\" --follow $!; true", "sh",
                    RANKMOND, "--collector", ",".join(str(each.socket) for each in order), "--node",
                    f"n{number}",
                    "--interval", "30ms", "--sources", "memory,tasks", "--state",
                    tmp_path / f"state-{number}",
                    "--job-id", "77"], cwd=tmp_path)
    taken = {"a frame": "SELECT 1 FROM chunks WHERE frames > 1",
             "a chunk": "SELECT 1 FROM chunks WHERE frames > 1 AND id > 1"}[after]
    wait_for(lambda: ask_store(doomed.data / "outbox", taken), after)
    first_seen, = ask_store(doomed.data / "outbox", "SELECT first_seen / 1e9 FROM nodes")[0]
    assert doomed.get("health")["engine"]["samples"] == 0
    doomed.stop(signal.SIGKILL)
    killed = time.time()
    other.await_samples("n0", killed)
    for number in 0, 1:
        (tmp_path / f"gate-{number}").write_text("")
    wait_for(lambda: other.get("jobs/77")["end"], "the job's end")

    report = rankmon_json("report", "77", "--url", other.url)
    assert [(rank["rank"], rank["node"]) for rank in report["ranks"]] == [(0, "n0"), (1, "n1")]
    assert report["ranks"][0]["wall"] >= killed - first_seen - 0.1
    assert_unbroken(other.series("mem_used", node="n0", from_=first_seen - 1)[0], first_seen + 0.01, killed)
    tracks = other.series("task_rss", job="77", scope="rank")
    assert len(tracks) == 2
    for track in tracks:
        assert_unbroken(track, killed - 0.1, killed)
    assert tracks[0]["t"][0] < first_seen + 1


@pytest.mark.slow
@needs_root
def test_an_mpi_job_across_two_collectors_outlives_one(join, background, open_folder, build):
    doomed, other = join("a", **LIVE), join("b", **LIVE)
    cluster = Cluster(background, open_folder, "n1", "n2")
    for name, order in ("n1", (doomed, other)), ("n2", (other, doomed)):
        cluster.start(name, RANKMOND, "--collector", ",".join(str(each.socket) for each in order),
                      "--interval", "200ms", "--sources", "memory,tasks", "--state", open_folder / name)
    launcher = background(cluster.launcher(
        *mpirun(2), "--mca", "plm_rsh_agent", cluster.shell, "--mca", "btl", "tcp,self", "--mca",
        "mpi_yield_when_idle", "1", "-H", "n1,n2", build("gated-allreduce")), cwd=open_folder)
    wait_for(lambda: len(other.series("task_rss", scope="rank")) == 2, "both ranks")
    assert doomed.get("health")["frames"] and other.get("health")["frames"]
    doomed.stop(signal.SIGKILL)
    killed = time.time()
    other.await_samples("n1", killed + 0.5)
    (open_folder / "stop").touch()
    assert launcher.popen.wait(PATIENCE) == 0, launcher.log
    ended, = wait_for(lambda: [each for each in other.get("jobs")["jobs"] if each["end"]], "the job's end")

    report = rankmon_json("report", ended["key"], "--url", other.url)
    assert [(rank["rank"], rank["node"]) for rank in report["ranks"]] == [(0, "n1"), (1, "n2")]
    ranks = other.get(f"jobs/{ended['key']}")["ranks"]
    for rank, track in zip(ranks, other.series("task_rss", job=ended["key"], scope="rank"), strict=True):
        # The last sample is of its exit, and has no memory.
        assert None not in track["v"][:-1] and track["t"] == sorted(set(track["t"]))
        assert track["start"] < rank["start"] + 1 < killed < track["t"][-1]


def test_daemons_spread_over_a_list_and_pass_over_a_collector_that_is_away(tmp_path, open_folder, background):
    collectors = [background(configured(tmp_path / name, open_folder / name)) for name in "ab"]
    (tmp_path / "spread.conf").write_text("[daemon]\ncollector_order = spread\n")
    listed = f"{open_folder}/away, {open_folder}/a,{open_folder}/b"
    for number in range(8):
        background([RANKMOND, "--collector", listed, "--node", f"n{number}", "--sources", "load",
                    "--state", tmp_path / f"state-{number}", "--config", tmp_path / "spread.conf"])
    wait_for(lambda: sum(each.get("health")["nodes"] for each in collectors) == 8, "all nodes")
    assert all(each.get("health")["nodes"] > 0 for each in collectors)
