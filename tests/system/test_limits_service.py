"""Goes past the limits of settings, of what a collector takes in, and of what it answers."""

import http.server
import json
import threading

import pytest

import frames
from api_rig import in_place_of, send, write_config
from engine_rig import configured
from simulated import EPOCH, Node, chunk, job, of_node, record, text, varint
from simulated_jobs import MIB, Job, during
from support import COLLECTOR, RANKMON, RANKMOND, assert_refused, needs_root, rankmon, run, wait_for
from test_hangs import in_call, simulate
from test_http import refusal
from test_link import SECRET
from test_stacks import NOBODY

LOAD = {of_node("load1"): [None, 100]}
DAY = 86400
RESUMED = 2

DAEMON = [RANKMOND, "--state", "state"]
SERVER = [COLLECTOR, "--data", "data", "--http", "127.0.0.1:0"]
FILES = {
    "nine.key": f"{SECRET}\n" * 9,
    "large.key": "#" * 4096 + f"\n{SECRET}",
    "series": "[collector]\nseries_limit = 262145",
    "connections": "[collector]\nmax_connections = 1000001",
    "credentials": "Bearer " + "x" * 8192,
    "forward": "[collector]\nremote_write = http://127.0.0.1:1/\nremote_write_credentials = credentials",
}
SETTINGS = {
    "node": ([*DAEMON, "--node", "n" * 256], "up to 255 letters"),
    "interval": ([*DAEMON, "--interval", "61m"], "use 10ms to 1h"),
    "short interval": ([*DAEMON, "--interval", "9ms"], "use 10ms to 1h"),
    "cpu": ([*DAEMON, "--pin", "16384"], "below 16384"),
    "label": ([*DAEMON, "--counters", "x" * 64 + "=cycles"], "1 to 63 bytes"),
    "collectors": ([*DAEMON, "--collector", ",".join(["./s"] * 1025)], "over 4095 bytes"),
    "socket": ([*DAEMON, "--collector", "/" + "s" * 107], "shorter"),
    "keys": ([RANKMON, "key", "--keys", ".", "nine"], "nine.key:9: a file holds at most 8 keys"),
    "key file": ([RANKMON, "key", "--keys", ".", "large"], "over 4 KiB"),
    "series": ([*SERVER, "--config", "series"], "from 1 to 262144"),
    "connections": ([*SERVER, "--config", "connections"], "from 1 to 1000000"),
    "credentials": ([*SERVER, "--listen", "./s", "--config", "forward"], "over 8 KiB"),
    "addresses": ([*SERVER, "--listen", ",".join(f"./s{i}" for i in range(17))], "at most 16 addresses"),
    "rate": ([RANKMON, "run", "--sample-rate", "1000", "true"], "from 1 to 999"),
    "call sites": ([RANKMON, "run", "--call-sites", "65", "true"], "from 1 to 64"),
}


@pytest.mark.parametrize("setting", SETTINGS)
def test_a_setting_past_its_limit_is_refused(tmp_path, setting):
    for name, content in FILES.items():
        (tmp_path / name).write_text(content)
        (tmp_path / name).chmod(0o600)
    command, words = SETTINGS[setting]
    done = run(*command, cwd=tmp_path, check=False)
    assert done.returncode in (1, 2)
    assert_refused(done, done.returncode, words)


@pytest.mark.slow
def test_connections_leave_files_for_the_store(start_collector):
    collector = start_collector(prefix=["prlimit", "--nofile=100"])
    nodes = [Node(collector, f"n{i}").send(chunk(LOAD)) for i in range(50)]
    reasons = wait_for(lambda: Node(collector) and collector.get("health")["refusals"], "a refusal")
    assert "limit of 50 connections" in reasons[0]["reason"] and "open files" in reasons[0]["reason"]
    nodes[0].send(chunk(LOAD, start=1))


def test_a_node_keeps_its_first_sources(collector):
    Node(collector, "n1").send(chunk(LOAD, records=[record("source", name=f"s{i:03}") for i in range(129)]))
    assert [each["name"] for each in collector.get("nodes/n1")["sources"]] == [f"s{i:03}" for i in range(128)]


def test_a_flood_of_refusals_is_kept_and_logged_in_part(collector):
    for number in range(100):
        node = Node(collector, f"n{number}")
        node.socket.sendall(b"not a frame, and long enough to tell")
        node.refusal()
    assert {each["node"] for each in collector.get("health")["refusals"]} == {f"n{i}" for i in range(68, 100)}
    logged = [line for line in collector.log.splitlines() if "not a rankmon frame" in line]
    assert len(logged) < 100 and any("more go unlogged" in line for line in logged[19:])


def many_ticks(columns, ticks):
    """A chunk in which only the first tick has values."""
    devices = {("net_rx", frames.DEVICE, 0, 0, f"d{i}"): [0, 1] for i in range(columns)}
    return chunk(devices) + chunk({}, times=range(1, ticks + 1))[1:]


@pytest.mark.slow
def test_a_chunk_of_too_many_series_values_or_bytes_is_dropped(collector):
    def dropped():
        refusals = collector.get("health")["refusals"]
        assert all("over the limit of columns, ticks or bytes" in each["reason"] for each in refusals)
        return [each["node"] for each in refusals]

    head, column, _ = many_ticks(columns=1, ticks=1)
    Node(collector, "many").send([head] + [column] * 262_145)
    Node(collector, "wide").send(many_ticks(columns=4096, ticks=2049))
    unknown = varint(1000) + text(bytes(15 * MIB))
    heavy = Node(collector, "heavy").send([head], chunk_id=1 << 40, last=False)
    for index in range(1, 9):
        heavy.send([unknown], chunk_id=1 << 40, index=index, last=False)
    assert sorted(dropped()) == ["many", "wide"]
    heavy.send([unknown], chunk_id=1 << 40, index=9)
    assert "heavy" in dropped()


def test_a_step_after_too_long_a_pause_begins_another_job(collector):
    node = Node(collector, "n1")
    for ref, start in enumerate([0, DAY, 2 * DAY + 20], 1):
        node.send(chunk(LOAD, start=start, records=[job(ref, "7", start, start + 1, origin=RESUMED)]))
    assert sorted(each["start"] - EPOCH for each in collector.get("jobs")["jobs"]) == [0, 2 * DAY + 20]


def test_a_launch_names_its_costliest_culprits(collector):
    crowded = Job(seconds=30)
    crowded["n1"].rank(0, 0, running=during(0, 22, 0.5, 1), waiting=during(0, 22, 0.5), mpi=None)
    for tid, span in enumerate([(0, 7), (7, 13), (13, 18), (18, 22)], 50):
        crowded["n1"].thread(tid, f"task-{'abcd'[tid - 50]}", 0, 0.5, span=span)
    assert [each["culprit"]["pid"] for each in crowded.report(collector)["findings"]] == [50, 51, 52]


@pytest.mark.slow
def test_a_hang_lists_its_first_ranks(collector):
    hang, = simulate(collector, 1, [in_call("MPI_Barrier", 10)] * 1001)
    assert [wait["rank"] for wait in hang["details"]["waits"]] == list(range(1000))
    assert len(hang["ranks"]) == 1001


@needs_root
@pytest.mark.parametrize("members, admin", [(100, True), (120_000, False)])
def test_a_group_with_too_long_an_entry_has_no_admins(start_collector, tmp_path, members, admin):
    names = ",".join(f"user{number:05}" for number in range(members))
    collector = start_collector(
        "--config", write_config(tmp_path / "conf", collector={"admin_group": "crowd"}),
        prefix=in_place_of("/etc/group", f"crowd:x:61000:nobody,{names}\n".encode(), tmp_path))
    caller = run(*NOBODY, "curl", "-q", "-sS", "--noproxy", "*", f"{collector.url}/api/v1/caller").stdout
    assert json.loads(caller)["admin"] == admin


def test_a_request_that_is_too_large_is_refused_unread(collector):
    too_long = {"Content-Length": str(16 * MIB + 1)}
    assert f"at most {16 * MIB} bytes" in refusal(send(collector, "jobs/7/traces", "POST", too_long), 413)
    assert send(collector, "nodes?cursor=" + "x" * 32768).status == 414
    assert send(collector, "nodes", headers={"Cookie": "x" * 32768}).status == 431
    assert send(collector, "nodes", headers={"Cookie": "x" * 8000}).status == 200


@pytest.mark.slow
def test_a_query_of_too_many_series_is_refused(collector):
    records = chunk({("net_rx", frames.DEVICE, 0, 0, f"d{i}"): [0, 1] for i in range(25_001)})
    for number in range(20):
        Node(collector, f"n{number}").send(records)
    query = {"track": "net_rx", "scope": "device", "reduce": "sum", "from_": EPOCH, "to": EPOCH + 1}
    status, answer = collector.ask("query", **query)
    assert (status, answer["error"]["code"]) == (400, "too_many_series")
    assert collector.series(node="n[1-19]", **query)[0]["v"] == [19 * 25_001]


class Flood(http.server.BaseHTTPRequestHandler):
    """Answers with a GiB, or as much of it as the caller takes."""

    def do_GET(self):
        self.rfile.read(int(self.headers["Content-Length"] or 0))
        self.send_response(200)
        self.end_headers()
        try:
            for _ in range(1024):
                self.wfile.write(b" " * MIB)
        except ConnectionError:
            self.close_connection = True

    do_POST = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def flood():
    with http.server.HTTPServer(("127.0.0.1", 0), Flood) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.slow
def test_the_command_gives_up_on_a_vast_answer(flood):
    assert_refused(rankmon("nodes", "--url", flood, check=False), 1, "over 256 MiB")


@pytest.mark.slow
def test_the_collector_gives_up_on_a_vast_answer(flood, tmp_path, open_folder, background):
    collector = background(configured(tmp_path, open_folder / "in.sock", remote_write=flood))
    assert "is too large" in wait_for(lambda: collector.get("health")["reason"], "the failure")
