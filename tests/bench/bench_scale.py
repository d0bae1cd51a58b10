"""One collector on one core, with 10,000 nodes or with 1,000 nodes of 128 ranks, at 1 Hz over TLS.

The nodes first catch up on different parts of a chunk, so that whole chunks end and are sealed at
their steady rate while it measures. Then, as they go on sending, it times a query of every node's
latest samples and /metrics, and all reconnect at once. With --seconds under 30 there are fewer
nodes in proportion.
"""

import contextlib
import json
import os
import random
import signal
import shutil
import sqlite3
import statistics
import time
import types

import fleet
import measure
import recording
from bench_store import connect, get

CHUNK_TICKS = 256
HELD_LAG = 2  # seconds from when a frame is due until it is acknowledged
PATIENCE = 200
STEADY_SECONDS = 20  # in which 8% of the nodes seal a chunk
LIVE_SECONDS = 10  # that a query of the latest samples covers
ASKINGS = 3
# What a daemon at its defaults has for a node as a whole, so that /metrics has as much to read.
NODE_COUNTERS = [*range(1, 8), *range(9, 13), *range(60, 78)]


def until(load, condition):
    """Gives the reports up to the first for which the condition holds."""
    reports, deadline = [], time.time() + PATIENCE
    for report in load.reports:
        reports.append(report)
        if condition(report):
            return reports
        if report.time > deadline:
            break
    raise measure.Failure(f"the collector does not catch up: {reports[-1:]}")


def stored(ours):
    """The bytes of blocks and of the database, the number of blocks, and the bytes of frames."""
    with contextlib.closing(sqlite3.connect(f"file:{ours.data}/rankmon.db?mode=ro", uri=True)) as db:
        return db.execute("SELECT sum(size) + (SELECT page_count * page_size FROM pragma_page_count,"
                          " pragma_page_size), count(*), (SELECT sum(size) FROM segments WHERE kind = 0)"
                          " FROM blocks").fetchone()


def time_live(ours, nodes):
    """The median seconds of what the page asks for each update, and of a scrape."""
    def query():
        now = time.time()
        body, taken = get(connection, "/api/v1/query", track="mem_used", limit=nodes,
                          **{"from": round(now - LIVE_SECONDS, 3), "to": round(now, 3)})
        return len(json.loads(body)["series"]), taken

    def scrape():
        body, taken = get(connection, "/metrics")
        return body.count(b"\nrankmon_node_mem_used_bytes{"), taken

    with connect(ours.http) as connection:
        answers = [[ask() for _ in range(ASKINGS)] for ask in (query, scrape)]
    if any(count != nodes for each in answers for count, _ in each):
        raise measure.Failure(f"not every answer has all {nodes} nodes: {answers}")
    return [statistics.median(taken for _, taken in each) for each in answers]


def hold(folder, file, nodes, seconds):
    cpus = sorted(os.sched_getaffinity(0))
    pin = measure.peer("taskset", "util-linux")
    others = ",".join(map(str, cpus[1:] or cpus))
    with fleet.collector(folder, nodes, [pin, "-c", str(cpus[0])]) as ours, \
            fleet.generator(file, nodes, ours.port, int(time.time()) - CHUNK_TICKS, "--keys", ours.keys,
                            prefix=[pin, "-c", others]) as load:
        load.reports = fleet.shown(load.reports)

        def is_held(report):
            return report.connected == nodes and report.lag < HELD_LAG / 2

        settled = until(load, is_held)[-1].time + 2
        first = until(load, lambda report: report.time > settled)[-1]
        cpu, before = measure.cpu_seconds(ours.process), stored(ours)
        steady = until(load, lambda report: report.time > first.time + seconds)
        cpu, after = measure.cpu_seconds(ours.process) - cpu, stored(ours)
        length = steady[-1].time - first.time
        query, scrape = time_live(ours, nodes)
        asked = time.time()
        until(load, lambda report: report.time > asked and is_held(report))

        load.send_signal(signal.SIGUSR1)
        lost = until(load, lambda report: report.connected == 0)[-1].time
        back = until(load, is_held)[-1].time
        memory = measure.proc_number(ours.process, "status", "VmHWM") / 2**20
    shutil.rmtree(folder)
    blocks = after[1] - before[1]
    if blocks < 0.8 * nodes * length / CHUNK_TICKS:
        raise measure.Failure(f"only {blocks} blocks were sealed in {length:.0f} s")
    return types.SimpleNamespace(
        nodes=nodes, rate=(steady[-1].samples - first.samples) / length, core=cpu / length, memory=memory,
        lag=max(report.lag for report in steady), reconnect=back - lost, frames=after[2],
        query=query, scrape=scrape,
        daily=(after[0] - before[0]) / blocks * nodes * 86400 / CHUNK_TICKS)


def as_daemon(columns):
    """Series of the node that change get the counters that tracks read."""
    series = recording.as_series(columns)
    changing = (each for each in series if each["scope"] == recording.NODE and len(set(each["values"])) > 1
                and each["counter"] != recording.ASKED_COUNTER)
    for counter, each in zip(NODE_COUNTERS, changing):
        each["counter"] = counter
    return series


def recordings(folder, seconds):
    """A node of 500 series, and one with 128 ranks. A tick is late by up to 200 microseconds."""
    times, columns = recording.ten_hertz(min(4 * seconds, 120))
    slow = [(name, values[::10]) for name, values in columns.items()]
    again = [(f"{name}_{i}", values) for i in range(500) for name, values in slow]
    delays = [random.Random(tick).randrange(200) * 1000 for tick in range(len(slow[0][1]))]
    return (recording.write(folder / "node.json", 10**9, delays, as_daemon((slow + again)[:500])),
            recording.write(folder / "ranks.json", 10**9, delays,
                            as_daemon(slow) + recording.busy_ranks(128, len(delays)), ranks=128))


def run(options, folder):
    scale = min(options.seconds / 30, 1)
    plain, ranks = recordings(folder, options.seconds)
    print(f"{'':24}{'M samples/s':>12}{'core':>7}{'GiB':>6}{'worst lag':>11}{'reconnect':>11}"
          f"{'GB a day':>10}{'GB of frames':>14}{'live query':>12}{'/metrics':>10}")
    runs = []
    for name, file, nodes in [("500 series", plain, 2500), ("500 series", plain, 10000),
                              ("128 ranks", ranks, 1000)]:
        held = hold(folder / "run", file, round(nodes * scale), min(options.seconds, STEADY_SECONDS))
        print(f"{f'{held.nodes} x {name}':24}{held.rate / 1e6:12.2f}{held.core:7.0%}{held.memory:6.2f}"
              f"{held.lag:9.2f} s{held.reconnect:9.1f} s{held.daily / 1e9:10.1f}{held.frames / 1e9:14.2f}"
              f"{held.query:10.2f} s{held.scrape:8.2f} s", flush=True)
        runs.append(held)
    few, many, _ = runs
    return all([measure.verdict("Most of a core", max(held.core for held in runs), 1),
                measure.verdict("Most GiB", max(held.memory for held in runs), 2),
                measure.verdict("Worst lag in seconds", max(held.lag for held in runs), HELD_LAG),
                measure.verdict("CPU time a node, of many over few",
                                many.core / many.nodes / (few.core / few.nodes), 1.25)])
