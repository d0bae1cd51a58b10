"""What the tests of the API share: raw requests, a job with secrets, and a row for every route."""

import http.client
import json
import signal
import urllib.parse
from collections import namedtuple

from simulated import (EPOCH, Node, chunk, clocks, job, launch, of_node, of_rank, of_thread, rank, record,
                       task)
from support import PATIENCE, rankmon_json, wait_for
from trace_files import TAU_DEFINITIONS, write_tau

OWNER, OTHER = 61001, 61002
WINDOW = f"from={EPOCH}&to={EPOCH + 10}"
PROXIED = {"Via": "1.1 proxy"}

# Who gets a 200, and who is shown the word "secret". The others get the status beside the name.
PUBLIC = {"stranger": 200, "other": 200, "owner": 200, "admin": 200}
FILTERED = {**PUBLIC, "owner": "secret", "admin": "secret"}
OWNED = {"stranger": 404, "other": 404, "owner": 200, "admin": 200}
SECRET = {**OWNED, "owner": "secret", "admin": "secret"}
CHANGED = {**OWNED, "stranger": 401}
KNOWN = {**PUBLIC, "stranger": 401}
ADMIN = {"stranger": 401, "other": 403, "owner": 403, "admin": 200}

# `target` follows /api/v1/, with the ids of a {token} and a {trace} of the owner's.
Visit = namedtuple("Visit", "target outcomes body", defaults=[None])

# Every route of openapi.json needs a row here. They are asked in this order, so removals come last.
ROUTES = {
    "GET /": Visit("../..", PUBLIC),
    "GET /api/v1/openapi.json": Visit("openapi.json", PUBLIC),
    "GET /api/v1/health": Visit("health", PUBLIC),
    "GET /api/v1/tracks": Visit("tracks", PUBLIC),
    "GET /api/v1/caller": Visit("caller", PUBLIC),
    "GET /api/v1/nodes": Visit("nodes", PUBLIC),
    "GET /api/v1/nodes/{name}": Visit("nodes/n1", PUBLIC),
    "GET /api/v1/nodes/{name}/anchors": Visit("nodes/n1/anchors", PUBLIC),
    "GET /api/v1/nodes/{name}/tasks": Visit("nodes/n1/tasks", FILTERED),
    "GET /api/v1/jobs": Visit("jobs", FILTERED),
    "GET /api/v1/jobs/{job}": Visit("jobs/7", SECRET),
    "GET /api/v1/jobs/{job}/neighbours": Visit("jobs/7/neighbours?rank=0", SECRET),
    "GET /api/v1/jobs/{job}/traces": Visit("jobs/7/traces", SECRET),
    "GET /api/v1/jobs/{job}/timeline": Visit("jobs/7/timeline?track=task_cpu_usr", SECRET),
    "GET /api/v1/jobs/{job}/profile": Visit("jobs/7/profile", SECRET),
    "GET /api/v1/jobs/{job}/report": Visit("jobs/7/report", SECRET),
    "GET /api/v1/slow-nodes": Visit(f"slow-nodes?min_jobs=1&{WINDOW}", PUBLIC),
    "GET /api/v1/query": Visit(f"query?track=load1,task_cpu_usr&{WINDOW}", FILTERED),
    "GET /api/v1/stream": Visit(f"stream?track=load1,task_cpu_usr&{WINDOW}", FILTERED),
    "GET /metrics": Visit(f"../../metrics?step=1s&to={EPOCH + 1}", FILTERED),
    "GET /api/v1/tokens": Visit("tokens", {**FILTERED, "stranger": 401}),
    "POST /api/v1/tokens": Visit("tokens", KNOWN),
    "POST /api/v1/jobs/{job}/traces": Visit(f"jobs/7/traces?id={'1' * 16}&size=100", CHANGED, "piece"),
    "DELETE /api/v1/jobs/{job}/traces": Visit("jobs/7/traces?id={trace}", CHANGED),
    "DELETE /api/v1/tokens/{id}": Visit("tokens/{token}", CHANGED),
    "DELETE /api/v1/jobs/{job}": Visit("jobs/7", ADMIN),
    "DELETE /api/v1/nodes/{name}": Visit("nodes/n1", ADMIN),
}


def connect(collector):
    return http.client.HTTPConnection(urllib.parse.urlsplit(collector.url).netloc, timeout=PATIENCE)


def path_of(target):
    return urllib.parse.urljoin("/api/v1/", target)


def send(collector, target, method="GET", headers=None, body=None):
    """Gives the response, still unread."""
    connection = connect(collector)
    connection.request(method, path_of(target), body, {"Connection": "close", **(headers or {})})
    return connection.getresponse()


def events(lines):
    """Yields each server-sent event as its fields, with the data parsed."""
    fields = {}
    for line in lines:
        name, _, value = line.decode().rstrip("\n").partition(": ")
        if name in ("id", "event", "data"):
            fields[name] = json.loads(value) if name == "data" else value
        elif fields:
            yield fields
            fields = {}


def make_token(collector, **parameters):
    response = send(collector, "tokens?" + urllib.parse.urlencode(parameters), "POST")
    assert response.status == 200, response.read()
    return json.load(response)


def bearer(token):
    return {"Authorization": f"Bearer {token['token']}"}


def add_secret_job(collector):
    """The owner's ended job "secret-id", also known as 7, and their editor, on a node that has left."""
    node = Node(collector, "n1").send(chunk({
        of_node("load1"): [None, 100], of_node("other"): [0, 0], of_rank("usr", 2, 0): [0, 500],
        of_thread("usr", 100): [0, 500], of_thread("usr", 200): [0, 400], of_thread("usr", 5): [0, 300],
        of_thread("last_cpu", 100): [None, 0], of_thread("last_cpu", 200): [None, 0],
    }, records=[job(1, "secret-id", 0, 1, uid=OWNER, name="secret-job", alias="7"), launch(2, 1, 0, 1),
                rank(2, 0, 0, 1), task(100, "secret-rank", 1, 2, 0, uid=OWNER, role=1),
                task(200, "secret-editor", uid=OWNER), task(5, "kswapd0", kind=2),
                record("anchor", **clocks(0))]))
    node.socket.close()
    wait_for(lambda: collector.get("health")["nodes_up"] == 0, "the node to have left")


def add_secret_trace(collector):
    """Imports a trace of that job, and gives its id."""
    folder = write_tau(collector.data.parent / "secret-trace", 1)
    (folder / "events.0.edf").write_text(TAU_DEFINITIONS.format(rank=1).replace("main", "secret-main"))
    return rankmon_json("import", folder, "--url", collector.url, "--job", 7, "--start", EPOCH)["id"]


def write_config(path, **sections):
    path.write_text("".join(f"[{section}]\n" + "".join(f"{key} = {value}\n" for key, value in keys.items())
                            for section, keys in sections.items()))
    path.chmod(0o644)
    return path


def in_place_of(path, content, folder):
    """Words to put before a command, so that it alone finds that content in the file. It needs root."""
    (folder / "in-place").write_bytes(content)
    return ["unshare", "--mount", "sh", "-c", f'mount --bind "$0" {path} && exec "$@"', folder / "in-place"]


def reload(collector):
    """Sends SIGHUP, and gives the line that the collector answers with."""
    seen = len(collector.log)
    collector.popen.send_signal(signal.SIGHUP)
    return wait_for(lambda: [line for line in collector.log[seen:].splitlines()
                             if "configuration again" in line or "old settings" in line], "a reload")[0]
