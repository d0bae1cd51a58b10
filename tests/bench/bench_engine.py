"""What a node costs with VictoriaMetrics as the store: its collector, each other one, and the engine.

Nodes of 500 series, and then a tenth as many of 128 ranks, are played at 1 Hz to one collector for
--seconds. A second collector only follows the journal. With --seconds under 30 there are
fewer nodes in proportion.
"""

import contextlib
import json
import sqlite3
import statistics
import time

import bench_scale
import bench_store
import fleet
import measure
import recording

NODES = 150
QUERIES = 3


def health(collector):
    state = json.loads(bench_store.ask(collector.http, "/api/v1/health"))
    if state["status"] != "ok" or state["frames_dropped"]:
        raise measure.Failure(f"a collector is failing: {state}")
    return state


def time_query(collector, nodes, end):
    """The seconds of a sum over all nodes and five minutes."""
    with bench_store.connect(collector.http) as connection:
        answers = [bench_store.get(connection, "/api/v1/query", track=recording.ASKED_TRACK, reduce="sum",
                                   step="10s", **{"from": end - 300, "to": end}) for _ in range(QUERIES)]
    if max(json.loads(answers[0][0])["series"][0]["count"]) != nodes:
        raise measure.Failure("the follower does not answer for all nodes")
    return statistics.median(seconds for _, seconds in answers)


def hold(folder, file, nodes, seconds):
    folder.mkdir()
    with contextlib.ExitStack() as stack:
        engine, port = stack.enter_context(bench_store.victoria(folder))
        (folder / "rankmon.conf").write_text(f"[collector]\nengine = http://127.0.0.1:{port}\n")
        writer, follower = [stack.enter_context(fleet.collector(folder / name, nodes,
                                                                flags=["--config", folder / "rankmon.conf"]))
                            for name in ("writer", "follower")]
        empty = health(follower)["store_bytes"]
        processes = writer.process, follower.process, engine
        load = stack.enter_context(fleet.generator(file, nodes, writer.port,
                                                   int(time.time()) - bench_scale.CHUNK_TICKS,
                                                   "--keys", writer.keys))
        load.reports = fleet.shown(load.reports)

        def is_steady(report):
            """All that the nodes caught up on is in the engine, and the follower knows of it."""
            return report.connected == nodes and report.lag < 1 and health(follower)["nodes_up"] == nodes

        def reading():
            return ([measure.cpu_seconds(process) for process in processes],
                    health(writer)["engine"]["samples"])

        settled = bench_scale.until(load, is_steady)[-1].time + 10
        first = bench_scale.until(load, lambda report: report.time > settled)[-1]
        before = reading()
        last = bench_scale.until(load, lambda report: report.time > first.time + seconds)[-1]
        after = reading()
        load.kill()
        node_seconds = nodes * (last.time - first.time)
        if after[1] - before[1] < 0.7 * (last.samples - first.samples):
            raise measure.Failure("the engine does not keep up")
        memory = measure.proc_number(engine, "status", "RssAnon") / 2**10
        query = time_query(follower, nodes, last.time)
        bench_store.ask(port, "/internal/force_merge")
        time.sleep(3)
        measure.await_true(lambda: not bench_store.peer_gauge(port, "vm_active_(?:force_)?merges"),
                           "the merge does not end")
        stored = bench_store.peer_gauge(port, 'vm_data_size_bytes{type="storage')
        rows = bench_store.peer_gauge(port, 'vm_rows{type="storage')
        with contextlib.closing(sqlite3.connect(f"file:{follower.data}/rankmon.db?mode=ro", uri=True)) as db:
            ticks, = db.execute("SELECT sum(ticks) FROM chunks").fetchone()
        tables = health(follower)["store_bytes"] - empty
    samples = (after[1] - before[1]) / node_seconds
    return {"Nodes": nodes, "Samples a node and second, in the engine": samples,
            **{f"CPU of {name}, us a node and second": 1e6 * (end - start) / node_seconds for name, start, end
               in zip(("its collector", "another collector", "the engine"), before[0], after[0])},
            "Memory of the engine, MiB in all": memory,
            "Disk of the engine, MB a node and day": stored / rows * samples * 86400 / 1e6,
            "Tables of each collector, MB a node and day": tables / ticks * 86400 / 1e6,
            "A sum over all nodes, ms a node": 1000 * query / nodes}


def run(options, folder):
    nodes = max(round(NODES * min(options.seconds / 30, 1)), 10)
    seconds = min(options.seconds, 30)
    plain, ranks = bench_scale.recordings(folder, options.seconds)
    runs = hold(folder / "plain", plain, nodes, seconds), hold(folder / "ranks", ranks, nodes // 10, seconds)
    print(f"{'':48}{'500 series':>12}{'128 ranks':>12}")
    for name in runs[0]:
        print(f"{name:48}{runs[0][name]:12.4g}{runs[1][name]:12.4g}")
    own, other = (runs[0][f"CPU of {name} collector, us a node and second"] for name in ("its", "another"))
    return measure.verdict("CPU time of a node in another collector, as a part of that in its own",
                           other / own, 0.25)
