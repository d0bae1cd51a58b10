"""With an engine: backfill, lost writes, a long journal, expiry, a full outbox and failover by TCP."""

import contextlib
import http.server
import json
import shutil
import signal
import threading
import time
import urllib.parse

import pytest

import frames
from api_rig import events, send
from databases import in_database
from engine_rig import ask_store, configured, joiner
from simulated import EPOCH, Node, clocks, data, job, record
from support import PATIENCE, RANKMOND, rankmon, wait_for
from test_engine import ALL, LIVE, assert_unbroken
from test_store import bulky, counting, reads, stored

join = pytest.fixture(joiner, name="join")


def test_a_long_step_counts_the_backfill_of_a_node_that_was_away(join):
    first = join("a")
    node = Node(first, "n1")
    for start in 0, 3000:
        node.send(reads(1, 2, start=start, records=[record("offset", error=9, **clocks(start))]))
    first.catch_up()
    wait_for(lambda: not ask_store(first.data, "SELECT 1 FROM rollups_due"), "any roll-ups")
    node.send(reads(100, start=1000), backfill=True)
    hour, = first.catch_up().series("disk_read", step="1h", from_=EPOCH, to=EPOCH + 3600)
    assert hour["integral"] == 106


@pytest.mark.slow
def test_a_connection_that_the_engine_ends_in_good_order_repeats_nothing(engine, join):
    engine.kill()
    engine.flags = ["-http.connTimeout=1s"]
    engine.start()
    first = join("a")
    wait_for(lambda: engine.gauge("vm_http_conn_timeout_closed_conns_total"), "the first requests")
    Node(first, "n1").send(reads(1, 2), last=False)
    wait_for(first.has_sent_all, "the samples to be sent")
    before = engine.gauge("vm_http_conn_timeout_closed_conns_total")
    wait_for(lambda: engine.gauge("vm_http_conn_timeout_closed_conns_total") >= before + 4, "new connections")
    assert ask_store(first.data / "outbox", "SELECT repeats FROM parcels") == [(0,)]


def test_a_chunk_that_has_used_its_repeats_up_goes_whole_at_its_end(engine, join):
    first, records = join("a"), reads(1, 2, 3)
    Node(first, "n1").send(records[:-1], chunk_id=5, last=False)
    wait_for(first.has_sent_all, "the samples to be sent")
    first.stop()
    in_database(first.data / "outbox/rankmon.db", "UPDATE parcels SET repeats = 6")
    engine.kill()
    shutil.rmtree(engine.folder / "victoria")
    engine.start()
    first = join("a")
    Node(first, "n1").send(records[-1:], chunk_id=5, index=1)
    assert first.catch_up().series("disk_read", **ALL)[0]["v"] == [1, 2, 3]


class OldJournal(http.server.BaseHTTPRequestHandler):
    """Has a message without words from each of server.stamps, and holds the last one up, then fails."""

    def do_POST(self):
        form = urllib.parse.parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())
        first, last = (int(float(form[name][0]) * 1000) for name in ("start", "end"))
        status, lines = 200, []
        if "rankmon_raw_message" in form["match[]"][0]:
            lines = [{"metric": {"collector": str(stamp)}, "values": [0], "timestamps": [stamp]}
                     for stamp in self.server.stamps if first <= stamp <= last]
        else:
            self.server.asked.append(first)
            if self.server.asked == self.server.stamps:
                self.server.gate.wait(PATIENCE)
                status = 503
        with contextlib.suppress(ConnectionError):
            self.send_response(status)
            self.end_headers()
            for line in lines:
                self.wfile.write(json.dumps(line, separators=(",", ":")).encode() + b"\n")

    def log_message(self, *_):
        pass


def test_catching_up_shows_in_health_and_a_failure_in_it_replays_nothing_twice(join):
    with http.server.HTTPServer(("127.0.0.1", 0), OldJournal) as server:
        server.stamps = [int(time.time() - 3600 * hours) * 1000 for hours in (3, 2, 1)]
        server.asked, server.gate = [], threading.Event()
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        first = join("a", engine_read=f"http://127.0.0.1:{server.server_port}", retention="4h")
        wait_for(lambda: server.asked == server.stamps, "the last message")
        assert "still reading the journal" in first.get("health")["reason"]
        server.gate.set()
        first.await_message("it has caught up")
        wait_for(lambda: first.get("health")["status"] == "ok", "the recovery")
        assert server.asked == server.stamps + server.stamps[-1:]
        server.shutdown()


def test_samples_expire_from_the_tables_before_their_jobs_do(join):
    first = join("a")
    Node(first, "n1").send(reads(1, 2, records=[job(1, "7", 0, 2), record("anchor", **clocks(1))]))
    assert first.catch_up().series("disk_read", **ALL) and first.get("nodes/n1/anchors")["anchors"]
    first.stop()
    first = join("a", retention="1s", retention_jobs="36500d")
    wait_for(lambda: not first.series("disk_read", **ALL), "the samples to expire")
    assert first.get("jobs/7")["end"] == EPOCH + 2 and not first.get("nodes/n1/anchors")["anchors"]


def test_a_clock_that_leapt_while_the_collector_was_stopped_expires_nothing(join):
    first = join("a")
    Node(first, "n1").send(reads(1, 2))
    first.catch_up().stop()
    in_database(first.data / "rankmon.db", "UPDATE spans SET written = written - ?", 1000 * 86400 * 10**9)
    first = join("a")
    first.await_message("the clock is 1000d past the store's")
    Node(first, "n2").send(reads(1))
    assert stored(first.catch_up()) == counting(1, 2)


@pytest.mark.slow
def test_a_full_outbox_refuses_samples_and_drops_none(engine, join):
    first = join("a", retention_size="16M")
    engine.kill()
    node, taken = Node(first, "n1"), 0

    def is_refused():
        nonlocal taken
        with contextlib.suppress(ConnectionError):
            node.socket.sendall(data(bulky(taken)))
        reply = node.reply()
        taken += reply is not None and reply[0] == frames.ACK
        return reply is None or reply[0] != frames.ACK

    wait_for(is_refused, "the outbox to fill")
    assert "no more room for samples that wait for the engine" in first.log
    engine.start()
    assert stored(first.catch_up()) == counting(1, taken)
    wait_for(lambda: first.get("health")["status"] == "ok", "room, which takes 30 s")
    Node(first, "n1").send(bulky(taken))


def test_a_daemon_fails_over_by_tcp_with_its_key_and_a_stream_has_no_gap(engine, background, tmp_path):
    keys = tmp_path / "keys"
    rankmon("key", "--keys", keys, "n1")
    doomed, other = (background(configured(tmp_path / name, "127.0.0.1:0", engine=engine.url, keys=keys,
                                           **more))
                     for name, more in (("a", {"write_period": "60s"}), ("b", LIVE)))
    listed = ",".join(each.await_message(r"taking samples on (127.0.0.1:\d+)")[1] for each in (doomed, other))
    background([RANKMOND, "--collector", listed, "--node", "n1", "--keys", keys, "--interval", "100ms",
                "--sources", "memory", "--state", tmp_path / "state"])
    wait_for(lambda: ask_store(doomed.data / "outbox", "SELECT 1 FROM chunks WHERE frames > 1"), "frames")
    (first_seen,), = ask_store(doomed.data / "outbox", "SELECT first_seen / 1e9 FROM nodes")
    doomed.stop(signal.SIGKILL)
    killed = time.time()
    other.await_samples("n1")

    stream, times = events(send(other, f"stream?track=mem_used&node=n1&from={first_seen - 1:.3f}")), []
    while not times or times[-1] < killed + 1:
        times += next(stream)["data"]["series"][0]["t"]
    whole, = other.series("mem_used", node="n1", from_=first_seen - 1)
    assert_unbroken(whole, first_seen + 0.01, killed)
    assert times == pytest.approx(whole["t"][:len(times)], abs=0.01, rel=0)
