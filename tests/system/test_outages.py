"""Kills, partitions and steps of the clock lose no acknowledged sample, and double none."""

import contextlib
import os
import random
import select
import signal
import socket
import threading
import time

import pytest

import frames
import simulated
from cluster import Cluster, children
from support import needs_root, rankmon, run, wait_for
from tap import SEC, Tap, copies, stored_times

FAST = ["--interval", "20ms", "--sources", "cpu,memory,daemon"]


def keep_busy(path, done):
    """Sends a wide chunk after another, so that a kill mostly finds the collector with work in hand."""
    columns = {("cpu_usr", frames.CPU, cpu, 0, ""): simulated.rising(cpu, 1) for cpu in range(200)}
    columns[simulated.of_node("mem_used")] = [None, 1, 2]
    while not done.wait(0.05):
        with socket.socket(socket.AF_UNIX) as sender, contextlib.suppress(OSError):
            sender.connect(os.fspath(path))
            sender.sendall(simulated.hello("busy"))
            while not done.wait(0.03):
                sender.sendall(simulated.data(simulated.chunk(columns, time.time() - simulated.EPOCH, 0.01)))
                if select.select([sender], [], [], 0)[0]:
                    sender.recv(65536)


@pytest.mark.parametrize("kills", [15, pytest.param(200, marks=pytest.mark.slow)])
def test_kills_lose_and_double_nothing_acknowledged(kills, open_folder, start_collector, start_daemon):
    dice, began, done = random.Random(kills), time.time(), threading.Event()
    path, names = open_folder / "tap.sock", ["n1", "n2", "n3", "n4"]

    def start(node):
        return start_daemon("--collector", path, *FAST, node=node)

    collector = start_collector()
    tap = Tap(path, collector.socket)
    daemons = {node: start(node) for node in names}
    threading.Thread(target=keep_busy, args=(path, done), daemon=True).start()
    try:
        for _ in range(kills):
            done.wait(dice.uniform(0, 0.6))
            victim = dice.choice([None, None, *names])
            if not victim:
                assert collector.stop(signal.SIGKILL) == -signal.SIGKILL
                collector = start_collector()
                continue
            process = daemons[victim].popen
            both = [*wait_for(lambda: children(process.pid), "the uplink"), process.pid]
            for pid in dice.choice([both[::-1], both[:1], both[1:]]):
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
            assert process.wait() in (1, -signal.SIGKILL)
            daemons[victim] = start(victim)
    finally:
        done.set()
    for node in names:
        collector.await_samples(node)
        assert daemons[node].stop() == 0
    tap.listener.shutdown(socket.SHUT_RDWR)

    for node in [*names, "busy"]:
        stored, sent = stored_times(collector, node, began), sorted(tap.sent[node])
        assert tap.acknowledged[node]
        assert {copies(stored, tick, 5e-6) for tick in tap.acknowledged[node]} == {1}
        assert {copies(sent, tick, 5e-6) for tick in stored} == {1}
        assert len(set(stored)) == len(stored)
    print(f"{kills} kills; {sum(map(len, tap.acknowledged.values()))} ticks acknowledged")


def spool_files(cluster, node):
    return list(cluster.folder.glob(f"state-{node}/*.spool/*"))


@needs_root
def test_a_partition_leaves_no_gap(background, open_folder):
    cluster, began = Cluster(background, open_folder, "n1", "n2"), time.time()
    collector = cluster.start_collector()
    daemons = {node: cluster.start_daemon(node, *FAST) for node in ("n1", "n2")}
    for node in daemons:
        collector.await_samples(node)
    for node in daemons:
        cluster[node].partition()
    wait_for(lambda: all(spool_files(cluster, node) for node in daemons), "both to spool")

    # The collector still holds n2's name for a connection that is no more.
    daemons["n2"].stop(signal.SIGKILL)
    wait_for(lambda: "wait in the state folder" in daemons["n2"].log, "its uplink to end")
    spooled = [tick.realtime / SEC for path in spool_files(cluster, "n2")
               for tick in frames.read(path).records["tick"]]
    assert max(spooled) > collector.last_seen("n2") + 1
    cluster.start_daemon("n2", *FAST)
    cluster["n2"].heal()
    collector.await_samples("n2")
    wait_for(lambda: len(spool_files(cluster, "n2")) <= 1 and
             copies(stored_times(collector, "n2", began), max(spooled), 0.004), "the backfill")
    stored = stored_times(collector, "n2", began)
    assert len([t for t in stored if min(spooled) - 0.004 < t < max(spooled) + 0.004]) == len(spooled)

    collector.stop(signal.SIGKILL)
    collector = cluster.start_collector()
    cluster["n1"].heal()
    collector.await_samples("n1")
    assert daemons["n1"].stop() == 0
    series, = collector.series("daemon_cpu", node="n1")
    assert None not in series["v"] and series["t"] == sorted(set(series["t"]))
    assert series["t"][0] < min(spooled) + 2 and not spool_files(cluster, "n1")


@needs_root
def test_ticks_and_round_trips_go_on_through_steps_of_the_clock(background, open_folder):
    cluster = Cluster(background, open_folder, "n1", ahead={"n1": 1000})
    collector = cluster.start_collector()
    cluster["n1"].set_clock(300)
    cluster.start_daemon("n1", *FAST)

    def knows(offset):
        node = collector.ask("nodes/n1")[1]
        return abs((node.get("clock_offset") or 0) - offset) <= (node.get("clock_error") or 0) + 2e-6 < 0.1

    for offset in (300, -3600, 7200):
        cluster["n1"].set_clock(offset)
        wait_for(lambda: knows(offset), f"an offset of {offset} s")


def test_a_full_spool_drops_its_oldest_and_says_so(tmp_path, start_collector, start_daemon):
    (tmp_path / "conf").write_text("[daemon]\nspool_size = 1K\n")
    flags = ["--config", tmp_path / "conf", *FAST]
    daemon = start_daemon(*flags)
    wait_for(lambda: sum(path.stat().st_size for path in tmp_path.glob("state-n1/*/*")) > 1024, "a spool")
    assert daemon.stop() == 0
    restarted = time.time()
    start_daemon(*flags).await_message("the spool is full")
    collector = start_collector()
    collector.await_samples("n1")
    wait_for(lambda: collector.series("daemon_dropped")[0]["v"][-1] > 1024, "the count")
    assert collector.series("mem_used")[0]["t"][0] > restarted
    doctor = rankmon("doctor", "--url", collector.url, check=False)
    assert doctor.returncode == 1 and "raise spool_size" in " ".join(doctor.stdout.split())


@needs_root
@pytest.mark.slow
def test_a_name_server_that_is_silent_holds_up_no_tick(background, open_folder):
    cluster = Cluster(background, open_folder, "n1")
    rankmon("key", "--keys", cluster.keys, "n1")
    (open_folder / "resolv.conf").write_text(f"nameserver {cluster['head'].address}\noptions timeout:30\n")
    cluster["head"].partition()
    run(*cluster["n1"].command("mount", "--bind", open_folder / "resolv.conf", "/etc/resolv.conf"))
    daemon = cluster.start_daemon("n1", "--collector", "collector.invalid", *FAST)
    wait_for(lambda: sum(len(frames.read(path).records["tick"]) for path in spool_files(cluster, "n1")) > 20,
             "ticks in the spool")
    assert daemon.stop() == 0
    assert "cannot look up" not in daemon.log
