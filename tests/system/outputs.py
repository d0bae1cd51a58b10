"""Lists the promised parts of what the programs print: error codes, columns, fields and metrics."""

import json
import re
import socket

from api_rig import send
from frames import DEVICE, JOB
from manual import SOURCE
from simulated import EPOCH, Node, chunk, job, launch, of_node, of_rank, rank, rising
from support import PATIENCE, RANKMOND, rankmon, wait_for
from test_job_stacks import add_job
from test_metrics import scrape

EVER = f"--from {EPOCH - 10} --to {EPOCH + 86400}"
# What follows a # completes a command, for the store in tests/fixtures/1.
TABLES = ["doctor", "nodes", "tracks", "jobs", "jobs JOB#7", "report#7", "slow-nodes", "token list",
          f"tasks#n2 {EVER}", f"query#mem_used {EVER}", "top", "top --jobs", "top --job#7", "top --node#n2"]
PROFILE_TABLES = r"--table LIST +only some of: (.*)"


def error_codes():
    """Gives each status and code with which the source can refuse a request."""
    text = "".join(path.read_text() for path in sorted(SOURCE.glob("collector/**/*.[ch]")))
    return ({(int(status), code) for status, code in re.findall(r'\brefuse\([^,]+,\s+(\d+),\s+"(\w+)"', text)}
            | {(503, code) for code in re.findall(r'\bhold\(exchange, [^;"]*"(\w+)"', text)})


def printed(words, *flags):
    return rankmon(*re.sub(r"( [A-Z]+)?#", " ", words).split(), *flags, check=False).stdout


def columns(name, table):
    headings = table.partition("\n")[0].split(",")
    assert all(re.fullmatch(r"\w+", heading) for heading in headings), (name, table)
    return (f"column {name} {heading}" for heading in headings)


def command_columns():
    for words in TABLES:
        yield from columns(f"rankmon {words.partition('#')[0]}", printed(words, "--csv"))
    for table in re.search(PROFILE_TABLES, printed("profile --help"))[1].split(", "):
        yield from columns(f"rankmon profile --table {table}", printed("profile run --csv --table", table))


def route_columns(collector):
    for path, methods in collector.get("openapi.json")["paths"].items():
        if "text/csv" in str(methods.get("get")):
            needed = {"query": f"&track=mem_used&from={EPOCH}&to={EPOCH + 10}", "neighbours": "&rank=1"}
            target = path.format(job=7, name="n2") + "?format=csv" + needed.get(path.split("/")[-1], "")
            response = send(collector, target)
            assert response.status == 200, response.read()
            yield from columns(f"GET {path}", response.read().decode())


def members(value, path):
    """Only names: whether a value is null here depends on the machine."""
    if isinstance(value, dict):
        for name, member in value.items():
            yield f"{path}.{name}"
            yield from members(member, f"{path}.{name}")
    elif isinstance(value, list):
        for item in value:
            yield from members(item, f"{path}[]")


def command_fields(collector, background):
    """Those of the commands whose JSON is no route's answer."""
    add_job(collector, {socket.gethostname(): background(["sleep", PATIENCE]).popen.pid, "down": 1})
    for words in ("doctor", "top", "top --jobs", "top --job#7", "top --node#n2", "stacks#x --shell false",
                  "import#run"):
        yield from members(json.loads(printed(words, "--json")), f"output rankmon {words.partition('#')[0]} ")


def metrics(collector):
    """Of a simulated node that has every counter, and of the real one, "live", that has a clock."""
    series = [key for counter in range(1, 256) for key in (
        of_node(counter), (counter, DEVICE, 0, 0, "one"), (counter, JOB, 0, 1, ""), of_rank(counter, 2, 0))]
    Node(collector, "whole").send(chunk(dict.fromkeys(series, rising(*[1000] * 20)),
                                        records=[job(1, "whole", 0), launch(2, 1, 0), rank(2, 0, 0)]))
    wait_for(lambda: collector.ask("nodes/live")[1].get("clock_error"), "the live node's clock")
    text = scrape(collector, step="10s", to=EPOCH + 20)
    for name, labels in re.findall(r"^(\w+)(?:{(.*)})? \S+$", text, re.M):
        yield f"metric {name}"
        yield from (f"metric {name} {label}" for label in re.findall(r'(\w+)="(?:[^"\\]|\\.)*"', labels))


def output_promises(collector, background, state):
    """`collector` serves the store fixture at RANKMON_URL, and the run fixture is in this folder."""
    background([RANKMOND, "--collector", collector.socket, "--node", "live", "--sources", "load",
                "--state", state])
    return {*(f"error {status} {code}" for status, code in error_codes()), *metrics(collector),
            *command_columns(), *route_columns(collector), *command_fields(collector, background)}
