"""The time and memory of a report on up to 10,000 simulated ranks.

Each job runs for ten times --seconds, sampled each second, with 50 ranks a node. One rank loses
half of its CPU for a third of the time, and the report must say so.
"""

import json
import os
import pathlib
import re
import statistics
import subprocess
import sys
import time
import types

import measure

sys.path.append(str(pathlib.Path(__file__).parent.parent / "system"))
import simulated  # noqa: E402
from simulated_jobs import Host, Job, during  # noqa: E402

RANKS = int(os.environ.get("RANKMON_BENCH_RANKS", 10000))
PER_NODE = 50
MEMORY_MOST = 1024
GROWTH_MOST = 1.5


def fill(host, first, third, disturbed):
    for cpu in range(PER_NODE):
        if disturbed and cpu == 17:
            host.rank(first + cpu, cpu, running=during(*third, 0.5, 1), waiting=during(*third, 0.5), mpi=0.1)
            host.thread(812, "backup", cpu, 0.5, span=third)
        else:
            def jitter(second):
                return (second * 7 + cpu * 3) % 11 / 1000
            host.rank(first + cpu, cpu, running=lambda second: 1 - jitter(second), waiting=jitter,
                      mpi=lambda second: during(*third, 0.55, 0.1)(second) + jitter(second))
    return host


def send_job(socket, ranks, seconds):
    """The undisturbed nodes have the same values, so those are encoded once."""
    job, third = Job(seconds), (seconds // 3, 2 * seconds // 3)
    collector = types.SimpleNamespace(socket=socket)
    simulated.Node(collector, "n0").send(fill(Host(job), 0, third, True).chunk(PER_NODE))
    model = fill(Host(job), 0, third, False)
    ticks = model.chunk(PER_NODE)[1 + len(model.columns):][:seconds]
    for node in range(1, ranks // PER_NODE):
        host = Host(job)
        host.values = lambda value, span: []
        records = fill(host, node * PER_NODE, third, False).chunk(PER_NODE)
        records[1 + len(host.columns):1 + len(host.columns)] = ticks
        simulated.Node(collector, f"n{node}").send(records).socket.close()


def measure_report(options, folder, ranks):
    """Gives the median CPU seconds of the collector and the command, the wall time, and their peaks."""
    folder.mkdir()
    log, seconds = folder / "log", min(10 * options.seconds, 300)
    command = [measure.installed("rankmon-collector"), "--data", folder / "data", "--listen", folder / "in",
               "--http", "127.0.0.1:0"]

    def address():
        return measure.await_true(lambda: re.search(r"at (http://\S+)\n", log.read_text()), "no collector")[1]

    with measure.running(command, log):
        address()
        send_job(folder / "in", ranks, seconds)
    # A new process, so that its peak is the report's.
    with measure.running(command, log) as collector:
        ask, rounds = [measure.installed("rankmon"), "report", "--url", address(), "7"], []
        for _ in range(options.rounds):
            before, began = measure.cpu_seconds(collector), time.monotonic()
            client = subprocess.Popen(["/usr/bin/time", "-f", "%U %S %M", *ask], stdout=subprocess.PIPE,
                                      stderr=subprocess.PIPE, text=True)
            text, cost = client.communicate()
            user, system, peak = map(float, cost.split()[-3:])
            rounds.append((measure.cpu_seconds(collector) - before + user + system, time.monotonic() - began))
        report = json.loads(subprocess.check_output([*ask, "--json"]))
        found = [(finding["kind"], finding["ranks"]) for finding in report["findings"]]
        if found != [("interference", [17])] or len(report["ranks"]) != ranks or text.count("\n") > 24:
            raise measure.Failure(f"the report is wrong:\n{text}")
        most = measure.proc_number(collector, "status", "VmHWM")
        return (*map(statistics.median, zip(*rounds)), most / 1024, peak / 1024)


def run(options, folder):
    measure.peer("time", "time")
    print("   ranks     CPU s    wall s  us a rank  collector MiB  command MiB")
    each = []
    for ranks in RANKS // 4, RANKS // 2, RANKS:
        cpu, wall, collector, command = measure_report(options, folder / str(ranks), ranks)
        each.append(cpu / ranks)
        print(f"{ranks:8} {cpu:9.2f} {wall:9.2f} {1e6 * cpu / ranks:10.0f} {collector:14.0f} {command:12.0f}",
              flush=True)
    return (measure.verdict("Time a rank, of the largest over the smallest", each[-1] / each[0], GROWTH_MOST)
            & measure.verdict("MiB of the collector and the command", collector + command, MEMORY_MOST))
