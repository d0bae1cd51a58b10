"""Goes past long timeouts, by moving the program's clock on."""

import os
import select
import shutil
import socket
import sys
import time

import pytest

import frames
from api_rig import connect, send, write_config
from cluster import Cluster
from daemon_rig import PlayedCollector
from simulated import EPOCH, Node, chunk, of_node
from support import BIN, PATIENCE, PROGRAMS, RANKMON, needs_root, rankmon, run, wait_for
from test_http import refusal
from test_limits_service import many_ticks
from test_timeline import write_json
from trace_files import call, load

# Says that it is ready, as rankmond does, and then stays.
READY = ("import os, socket, time; socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM).sendto("
         "b'READY=1', chr(0) + os.environ['NOTIFY_SOCKET'][1:]); time.sleep(1000)")


class Clock:
    """The monotonic one of each program that is started with `prefix`."""

    def __init__(self, folder, library):
        self.file, self.ahead = folder / "clock", 0
        self.file.touch()
        self.prefix = ["env", f"LD_PRELOAD={library}", f"MOVED_CLOCK={self.file}",
                       "ASAN_OPTIONS=verify_asan_link_order=0"]

    def advance(self, seconds):
        self.ahead += seconds
        os.truncate(self.file, self.ahead)

    def run_until(self, condition, what, step=5):
        wait_for(lambda: condition() or self.advance(step), what)


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    path = tmp_path_factory.mktemp("clock") / "moved-clock.so"
    run("cc", "-D_GNU_SOURCE", "-shared", "-fPIC", "-o", path, PROGRAMS / "moved-clock.c")
    return path


@pytest.fixture
def clock(tmp_path, library):
    return Clock(tmp_path, library)


@pytest.fixture
def mute():
    """A port that answers nothing. It takes one connection, and then leaves the next one waiting."""
    with socket.create_server(("127.0.0.1", 0), backlog=0) as listener:
        yield listener


def address_of(listener):
    return "%s:%d" % listener.getsockname()


def is_readable(connection, patience=0):
    return bool(select.select([connection], [], [], patience)[0])


def await_caller(listener):
    assert is_readable(listener, PATIENCE)


def test_the_command_gives_up_on_a_collector(clock, mute, background):
    command = [*clock.prefix, RANKMON, "nodes", "--url", address_of(mute)]
    taken = background(command)
    await_caller(mute)
    waiting = background(command)
    clock.run_until(lambda: None not in (taken.popen.poll(), waiting.popen.poll()), "both to end")
    assert (taken.popen.returncode, waiting.popen.returncode) == (1, 1) and clock.ahead >= 300
    assert "has sent nothing for 5 minutes" in taken.log and "no collector answers" in waiting.log


def test_a_daemon_gives_up_on_a_collector(clock, start_daemon, open_folder):
    with PlayedCollector(open_folder / "ingest.sock") as played:
        daemon = start_daemon(prefix=clock.prefix, sources="load")
        played.accept()
        assert played.take(frames.DATA)
        clock.advance(121)
        daemon.await_message("it acknowledges nothing")


def test_a_daemon_gives_up_on_a_port_that_is_mute(clock, mute, start_daemon, tmp_path):
    config = write_config(tmp_path / "conf", daemon={"insecure_plain_tcp": "yes"})
    flags = ["--config", config, "--collector", address_of(mute)]
    taken = start_daemon(*flags, prefix=clock.prefix, sources="load")
    await_caller(mute)
    clock.run_until(lambda: "it does not answer" in taken.log, "the greeting to be given up")
    waiting = start_daemon(*flags, node="n2", prefix=clock.prefix, sources="load")
    wait_for(lambda: (tmp_path / "state-n2").exists(), "the second daemon")
    clock.run_until(lambda: "timed out" in waiting.log, "the connection to be given up")


@pytest.mark.parametrize("crowded", [False, True])
def test_a_collector_gives_up_on_a_receiver(clock, mute, start_collector, tmp_path, crowded):
    config = write_config(tmp_path / "conf", collector={"remote_write": f"http://{address_of(mute)}/"})
    with socket.create_connection(mute.getsockname()) if crowded else socket.socket():
        collector = start_collector("--config", config, prefix=clock.prefix)
        await_caller(mute)
        clock.run_until(lambda: "Timeout was reached" in collector.log, "the write to be given up")
    assert clock.ahead >= (5 if crowded else 30)


def test_a_silent_connection_is_closed(clock, start_collector):
    collector = start_collector(prefix=clock.prefix)
    silent = connect(collector)
    silent.connect()
    clock.run_until(lambda: is_readable(silent.sock), "its end")
    assert silent.sock.recv(1) == b"" and clock.ahead >= 30


@pytest.mark.slow
def test_a_query_that_takes_too_long_is_refused(clock, start_collector):
    collector = start_collector(prefix=clock.prefix)
    records = many_ticks(columns=2000, ticks=4000)
    for number in range(20):
        Node(collector, f"n{number}").send(records)
    connection = connect(collector)
    connection.request("GET", f"/api/v1/query?track=net_rx&scope=device&reduce=sum&from={EPOCH}"
                              f"&to={EPOCH + 4000}")
    clock.run_until(lambda: is_readable(connection.sock), "the answer", step=200)
    assert "180 s" in refusal(connection.getresponse(), 400)
    assert send(collector, "health").status == 200


@pytest.mark.parametrize("script, words", [
    ("exec sleep 1000", "runs without samples"),
    (f"trap '' TERM; exec {sys.executable} -c \"{READY}\"", "warning")], ids=["start", "stop"])
def test_run_gives_up_on_its_daemon(clock, tmp_path, background, script, words):
    copy = shutil.copytree(BIN.parent, tmp_path / "copy")
    (copy / "bin/rankmond").write_text(f"#!/bin/sh\n{script}\n")
    running = background([*clock.prefix, copy / "bin/rankmon", "run", "--no-trace", "-o", tmp_path / "out",
                          "sh", "-c", "echo begun >&2; exit 7"])
    if READY in script:
        running.await_message("begun")
    clock.run_until(lambda: "rankmond did not start or stop in time" in running.log, "it to be killed")
    assert running.popen.wait(PATIENCE) == 7 and words in running.log and clock.ahead >= 30


@pytest.mark.slow
def test_run_gives_up_on_a_node_that_does_not_finish(tmp_path):
    began = time.monotonic()
    rankmon("run", "-o", tmp_path / "out", "sh", "-c", 'touch "$RANKMON_RUN_NODES/far.open"')
    assert time.monotonic() - began >= 5 and (tmp_path / "out/report.html").exists()


def test_attach_gives_up_on_the_last_samples(clock, collector, tmp_path, background):
    start = round(time.time()) - 4
    node = Node(collector, "n1").send(chunk({of_node("mem_used"): [None, 5, 6]}, interval=3600,
                                            times=[start - EPOCH + second for second in range(3)]))
    trace = write_json(tmp_path / "in.json", [
        {"ph": "M", "name": "process_name", "pid": 7, "args": {"host": "n1"}}, call("f", 0, 10 * 10**6)])
    attaching = background([*clock.prefix, RANKMON, "attach", trace, "-o", tmp_path / "out.json", "--url",
                            collector.url, "--start", start, "--tracks", "mem_used"])
    clock.run_until(lambda: attaching.popen.poll() is not None, "its end", step=1)
    assert attaching.popen.returncode == 0 and 15 <= clock.ahead < 3600, attaching.log
    assert [event["args"]["value"] for event in load(tmp_path / "out.json")["traceEvents"]
            if event["ph"] == "C"][-1] == 6
    node.socket.close()


@needs_root
@pytest.mark.slow
def test_a_daemon_gives_up_on_a_peer_that_tcp_cannot_reach(background, open_folder):
    """The kernel keeps this time, so it is waited for."""
    cluster = Cluster(background, open_folder, "n1")
    collector = cluster.start_collector()
    daemon = cluster.start_daemon("n1", "--sources", "load")
    collector.await_samples("n1")
    cluster["n1"].partition()
    daemon.await_message("timed out")
    assert "acknowledges nothing" not in daemon.log
