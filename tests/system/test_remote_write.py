"""The embedded store forwards its tracks to a real Prometheus, and retries as remote write says."""

import contextlib
import http.server
import json
import threading
import time

import pytest

from engine_rig import Service, ask_store, configured
from simulated import EPOCH, Node, chunk, job, launch, of_node, of_rank, rank, rising
from support import rankmon, wait_for


class Prometheus(Service):
    READY = "/-/ready"

    def command(self):
        return ["prometheus", f"--web.listen-address={self.address}", "--config.file=/dev/null",
                f"--storage.tsdb.path={self.folder / 'prometheus'}", "--web.enable-remote-write-receiver"]

    def series(self, name):
        found = json.loads(self.read("/api/v1/query", query=f"{name}[1h]",
                                     time=EPOCH + 100))["data"]["result"]
        return [(each["metric"], [(t - EPOCH, float(v)) for t, v in each["values"]]) for each in found]


class Receiver(http.server.BaseHTTPRequestHandler):
    """Answers with server.script(whether the request has samples), and notes those that do."""

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        has_samples = len(body) > 1 and self.path.endswith("/write")
        status = self.server.script(has_samples)
        if has_samples:
            self.server.taken.append((time.monotonic(), status, body, self.headers))
        self.send_response(status)
        if status == 429:
            self.send_header("Retry-After", "1")
        with contextlib.suppress(ConnectionError):
            self.end_headers()
            self.wfile.write(b"" if status == 204 else b"no; \x1b[31mnot now\n")

    def log_message(self, *_):
        pass


@pytest.fixture
def forwarding(tmp_path, open_folder, background):
    return lambda url, **keys: background(
        configured(tmp_path, open_folder / "ingest.sock", remote_write=url, write_period="50ms", **keys))


@pytest.fixture
def receiver():
    with http.server.HTTPServer(("127.0.0.1", 0), Receiver) as server:
        server.taken, server.url = [], f"http://127.0.0.1:{server.server_port}/write"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


def reads(*rises, **options):
    return chunk({of_node("disk_read"): rising(*rises)}, **options)


def test_prometheus_gets_each_value_once_through_its_outage_and_a_restart(forwarding, tmp_path):
    prometheus = Prometheus(tmp_path)
    collector = forwarding(f"{prometheus.url}/api/v1/write")
    records = chunk({of_node("mem_used"): [None, 10, 20, 30], of_rank("usr", 2, 3): rising(*[250000] * 3)})
    heads = [job(1, "7", 0), launch(2, 1, 0), rank(2, 3, 0)]
    Node(collector, "n1").send(records[:-1] + heads, chunk_id=9, last=False)
    assert "cannot reach" in wait_for(lambda: collector.get("health")["remote_write"]["reason"], "the outage")
    try:
        prometheus.start()
        wait_for(lambda: ask_store(collector.data, "SELECT 1 FROM parcels WHERE sent"), "the samples")
        assert collector.stop() == 0
        collector = forwarding(f"{prometheus.url}/api/v1/write")
        Node(collector, "n1").send(records[-1:], chunk_id=9, index=1)
        wait_for(lambda: collector.get("health")["remote_write"]["samples"], "the rest")
        name = "rankmon_node_mem_used_bytes"
        assert prometheus.series(name) == [({"__name__": name, "node": "n1"}, [(1, 10), (2, 20), (3, 30)])]
        (labels, values), = prometheus.series('{rank="3"}')
        assert labels == {"__name__": "rankmon_rank_task_cpu_usr_ratio", "job_id": "7", "launch": "0",
                          "node": "n1",
                          "rank": "3", "job_key": collector.get("jobs/7")["key"]}
        assert values == [(1, 0.25), (2, 0.25), (3, 0.25)]
        assert collector.get("health")["status"] == "ok"
    finally:
        prometheus.kill()


@pytest.mark.parametrize("key", ["remote_write", "engine"])
@pytest.mark.parametrize("status", [429, 503])
def test_a_429_or_a_5xx_shows_and_is_retried(receiver, tmp_path, open_folder, background, key, status):
    receiver.script = lambda has_samples: status if has_samples else 204
    collector = background(configured(tmp_path, open_folder / "ingest.sock", write_period="50ms",
                                      **{key: receiver.url}))
    Node(collector, "n1").send(reads(1, 2))
    wait_for(lambda: len(receiver.taken) > 1, "a retry")
    assert f"answers {status}" in collector.get("health")["reason"]
    done = rankmon("doctor", "--url", collector.url, "--json", check=False)
    check, = [check for check in json.loads(done.stdout)["checks"] if check["check"] == key]
    assert (done.returncode, check["state"]) == (1, "failing") and "\x1b" not in check["reason"]
    assert f"answers {status}: no," in check["reason"] and f"'{key}'" in check["advice"]

    receiver.script = lambda has_samples: 204
    wait_for(lambda: collector.get("health")["status"] == "ok", "the recovery")
    (first, _, body, _), (second, _, again, _) = receiver.taken[:2]
    assert body == again and (204, body) in [each[1:3] for each in receiver.taken]
    assert second - first >= (1 if status == 429 else 0.05)


def test_refused_samples_are_not_sent_again_and_later_ones_go(receiver, forwarding):
    receiver.script = lambda has_samples: 400 if has_samples and not receiver.taken else 204
    collector = forwarding(receiver.url)
    node = Node(collector, "n1").send(reads(1, 2))
    wait_for(lambda: receiver.taken, "the refusal")
    node.send(reads(3, start=2))
    state = wait_for(lambda: (state := collector.get("health")["remote_write"])["samples"] and state,
                     "the next")
    assert [each[1] for each in receiver.taken] == [400, 204]
    assert (state["status"], state["samples_refused"]) == ("failing", 2 * state["samples"])
    assert "answers 400" in state["reason"]


def test_samples_wait_while_every_request_is_refused(receiver, forwarding, tmp_path):
    (tmp_path / "credentials").write_text("Bearer abc\n")
    receiver.script = lambda has_samples: 401
    collector = forwarding(receiver.url, remote_write_credentials=tmp_path / "credentials")
    assert "check the credentials" in wait_for(lambda: collector.get("health")["reason"], "the refusal")
    Node(collector, "n1").send(reads(1, 2))
    receiver.script = lambda has_samples: 204
    (_, status, _, headers), = wait_for(lambda: receiver.taken, "the samples")
    assert (status, headers["Authorization"], headers["Content-Encoding"]) == (204, "Bearer abc", "snappy")
    assert headers["X-Prometheus-Remote-Write-Version"] == "0.1.0"
    assert collector.get("health")["remote_write"]["samples_refused"] == 0
