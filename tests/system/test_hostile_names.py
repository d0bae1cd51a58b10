"""One hostile name is given to everything that has a name, and followed through every output."""

import csv
import io
import json
import os
import re
import shlex
import shutil
import subprocess
import unicodedata
import urllib.parse

import pytest

import frames
import simulated
from api_rig import OWNER, ROUTES, WINDOW, in_place_of, send
from simulated import EPOCH, Node, chunk, job, launch, of_rank, record, span, task
from simulated_jobs import Job, during
from support import PATIENCE, RANKMON, Collector, needs_root, rankmon, wait_for
from test_hangs import MICRO, MPI_TIME, MPI_WAIT
from trace_files import call

# A formula, both quotes, a forged line, escape sequences of 7 and 8 bits, bidi controls, and no UTF-8.
NAME = b'=1+1,"\\\n^\r\x1b[2J\xc2\x9b\xe2\x80\xae\xe2\x80\x8f\xff<!--\t}\\'
MARK = "=1+1"
FORGED = "^"
SPAN = f"--from {EPOCH} --to {EPOCH + 10}"


def trace_events():
    name = NAME.decode(errors="replace")
    return [call(name, 0, 1000, cat=name), call("inner", 10, 100, args={name: name}),
            {"ph": "C", "name": name, "ts": 5, "pid": 7, "args": {name: 1}},
            {"ph": "i", "name": name, "ts": 6, "pid": 7, "tid": 7},
            *({"ph": "M", "name": kind, "pid": 7, "tid": 7, "args": {"name": name}}
              for kind in ("process_name", "thread_name"))]


def disturbed_job():
    """Job 7 of n1, whose rank loses its CPU to another task."""
    made = Job(seconds=10, id=NAME)
    host = made["n1"]
    host.rank(0, 0, running=during(2, 8, 0.5, 1), waiting=during(2, 8, 0.5))
    host.records[0] = record("rank", launch=10, rank=0, pid=1000, name=NAME, **span(0, 10))
    host.thread(812, NAME, 0, 0.5, span=(2, 8), kind=2, family=NAME, affinity=NAME)
    host.rises(("net_rx", frames.DEVICE, 0, 0, NAME), 100)
    return host.chunk() + [
        job(1, NAME, 0, 10, name=NAME, account=NAME, partition=NAME, alias="7"),
        record("task", tid=1000, start=7, pid=1000, job=1, launch=10, rank_plus_1=1, name=NAME),
        record("source", name=NAME, state=2, reason=NAME), record("anchor", **simulated.clocks(0))]


def hung_job(pid):
    """Job 8 of n2, whose rank is that process, and waits in a call."""
    waited = [MICRO * second for second in range(100)]
    return chunk({of_rank("usr", 2, 0): waited, of_rank(MPI_TIME, 2, 0): waited,
                  (*of_rank(MPI_WAIT, 2, 0)[:-1], NAME): waited}, records=[
        job(1, "8", 0, name=NAME, uid=os.getuid()), launch(2, 1, 0, token=NAME), task(pid, NAME, 1, 2, 0),
        record("rank", launch=2, rank=0, pid=pid, name=NAME, **span(0, None))])


class Scene:
    """A folder with the trace, a program of that name and a collector, in which commands run."""

    def __init__(self, folder, collector, pid):
        self.folder, self.collector = folder, collector
        self.nodes = [Node(collector, "n1").send(disturbed_job()),
                      Node(collector, "n2").send(hung_job(pid), last=False)]
        Node(collector, NAME).refusal()
        (folder / "shell").write_text('shift; exec sh -c "$*"\n')
        trace = json.dumps(trace_events()).encode().replace(b"\\ufffd", b"\xff")
        (folder / "trace").write_bytes(trace)
        self.output(f"import trace --job 7 --start {EPOCH}")
        send(collector, "tokens?name=" + urllib.parse.quote(NAME), "POST").read()
        wait_for(lambda: collector.get("slow-nodes", min_jobs=1, from_=EPOCH)["nodes"], "the kept findings")

    def output(self, line):
        """Both streams of a command. NAME stands for the name."""
        words = [word.encode().replace(b"NAME", NAME) for word in shlex.split(line)]
        done = subprocess.run([RANKMON, *words], cwd=self.folder, capture_output=True, timeout=PATIENCE,
                              stdin=subprocess.DEVNULL,
                              env={**os.environ, "RANKMON_URL": self.collector.url, "LC_ALL": "C.UTF-8"})
        assert done.returncode >= 0
        return done.stdout.decode(), done.stderr.decode()


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    folder = tmp_path_factory.mktemp("names")
    program = shutil.copy("/bin/sleep", os.path.join(bytes(folder), NAME))
    collector = Collector(folder, folder / "in")
    with subprocess.Popen([program, "1000"]) as sleeper:
        try:
            yield Scene(folder, collector, sleeper.pid)
        finally:
            sleeper.kill()
            collector.stop()


def is_text(output):
    """Nothing in it acts on a terminal, and the name has begun no line of its own."""
    for line in output.split("\n"):
        assert not line.lstrip().startswith(FORGED), line
        assert not any(unicodedata.category(letter) in ("Cc", "Cf", "Zl", "Zp") for letter in line), line


def is_json(output):
    is_text(output)
    json.loads(output)


def is_csv(output):
    is_text(output)
    rows = list(csv.reader(io.StringIO(output), strict=True))
    assert len({len(row) for row in rows}) == 1
    assert not any(cell.lstrip().startswith("=") for row in rows for cell in row)


def is_exposition(output):
    """A label keeps the name's characters, which the format allows but for three."""
    label = r'\w+="([^"\\\n]|\\["\\n])*"'
    for line in output.rstrip("\n").split("\n"):
        assert re.fullmatch(rf"# .*|\w+(\{{{label}(,{label})*\}})? [-+.\de]+", line), line


def is_graph(output):
    is_text(output)
    for line in output.splitlines()[2:-1]:
        assert re.fullmatch(r'  n\d+( -> n\d+)? \[label="([^"\\]|\\["\\n])*"\];', line), line


def is_page(output):
    is_json(re.search(r'<script type="application/json" id="data">([^<]*)</script>', output)[1])


TABLES = ["jobs", "tasks n1", f"query net_rx --scope device {SPAN}", "query task_cpu_usr --job 7",
          f"slow-nodes --min-jobs 1 --from {EPOCH}", "token list", "doctor", "top --job 7", "profile trace"]
OTHERS = ["jobs 7", "report 7", "report 8", "stacks 8 --shell 'sh shell'"]
COMMANDS = [
    *((line, is_text) for line in TABLES + OTHERS),
    *((f"{line} --json", is_json) for line in TABLES + OTHERS),
    *((f"{line} --csv", is_csv) for line in TABLES),
    ("report 7 --all", is_text), ("report 7 --html -", is_page), ("top --node n1", is_text),
    ("profile trace --folded", is_text), ("profile trace --dot", is_graph)]

MESSAGES = ["NAME", "jobs --NAME", "jobs xNAME", "tasks NAME", "query NAME", "query load1 --node NAME",
            "report xNAME", "remove-node NAME", "delete-job xNAME", "key NAME",
            "token make --user NAME", "profile NAME", "attach trace -o attached --host NAME",
            f"import trace --job 7 --start {EPOCH}", "nodes --url NAME", "view NAME",
            "run -o ran -- ./NAME 0.2", "run -o missed -- ./xNAME"]

# Whether the answer has the name. A route that is not here has none.
NAMED = {"health", "nodes", "nodes/{name}", "nodes/{name}/tasks", "jobs", "jobs/{job}",
         "jobs/{job}/neighbours", "jobs/{job}/timeline", "jobs/{job}/profile", "jobs/{job}/report",
         "slow-nodes", "query", "stream", "tokens"}


@pytest.mark.parametrize("line, check", COMMANDS, ids=[line for line, _ in COMMANDS])
def test_in_what_a_command_prints(scene, line, check):
    output, messages = scene.output(line)
    assert MARK in output, messages
    check(output)
    is_text(messages)


@pytest.mark.parametrize("line", MESSAGES)
def test_in_what_a_command_says(scene, line):
    said = "".join(scene.output(line))
    assert MARK in said
    is_text(said)


def test_as_the_call_in_which_a_job_hangs(scene):
    hang, = json.loads(scene.output("report 8 --json")[0])["findings"]
    assert hang["details"]["waits"][0]["call"] == NAME.decode(errors="replace")
    assert MARK in hang["evidence"][0]["text"]


def test_in_a_converted_trace(scene):
    scene.output("convert trace -o archive")
    scene.output("convert archive -o back.json")
    events = json.loads((scene.folder / "back.json").read_bytes().decode())["traceEvents"]
    assert NAME.decode(errors="replace") in {event["name"] for event in events if event["ph"] == "B"}


@pytest.mark.parametrize("route", [route for route in ROUTES if route.startswith("GET /api")])
def test_in_what_a_route_answers(scene, route):
    name, target = route.removeprefix("GET /api/v1/"), ROUTES[route].target
    response = send(scene.collector, target)
    body = response.read().decode()
    assert (response.status, MARK in body) == (200, name in NAMED), body
    for piece in re.findall("^data: (.*)", body, re.M) if name == "stream" else [body]:
        is_json(piece)
    response = send(scene.collector, target, headers={"Accept": "text/csv"})
    if "csv" in response.headers["Content-Type"]:
        is_csv(response.read().decode())


def test_in_a_refusal_in_metrics_and_in_the_log(scene):
    quoted = urllib.parse.quote(NAME)
    for target in f"jobs/x{quoted}", f"jobs?{quoted}=1", f"query?track={quoted}&{WINDOW}":
        refusal = send(scene.collector, target).read().decode()
        assert MARK in refusal
        is_json(refusal)
    metrics = send(scene.collector, ROUTES["GET /metrics"].target).read().decode()
    assert MARK in metrics
    is_exposition(metrics)
    log = scene.collector.log_path.read_bytes().decode()
    assert MARK in log
    is_text(log)


@needs_root
def test_as_the_name_of_a_user(start_collector, tmp_path):
    account = NAME.replace(b"\n", b"") + f":x:{OWNER}:1::/:/bin/sh\n".encode()
    collector = start_collector(prefix=in_place_of("/etc/passwd", account, tmp_path))
    Node(collector, "n1").send(chunk({}, records=[job(1, "7", 0, uid=OWNER)]))
    for flags, check in ([], is_text), (["--json"], is_json), (["--csv"], is_csv):
        check(wait_for(lambda: re.fullmatch(f".*{re.escape(MARK)}.*", rankmon(
            "jobs", "--url", collector.url, *flags).stdout, re.S), "the name")[0])
