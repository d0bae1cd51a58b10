"""Ingest, bytes on disk and a query, beside VictoriaMetrics.

200 copies of one recording at 10 Hz are played to both at once and in real time, for four times
--seconds and at most 120 s. Each node sends its second of samples in one batch: to rankmon over
TLS, and to VictoriaMetrics by remote write over plain HTTP.
"""

import contextlib
import http.client
import json
import re
import socket
import statistics
import time
import urllib.parse

import fleet
import measure
import recording

NODES = 200
QUERIES = 20  # in each round


def get(connection, path, **parameters):
    """Gives the body, and the seconds that it took."""
    began = time.perf_counter()
    connection.request("GET", f"{path}?{urllib.parse.urlencode(parameters)}")
    answer = connection.getresponse()
    body = answer.read()
    if answer.status != 200:
        raise measure.Failure(f"{path} gave {answer.status}: {body[:300]}")
    return body, time.perf_counter() - began


def connect(port):
    return contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=120))


def ask(port, path):
    with connect(port) as connection:
        return get(connection, path)[0].decode()


def peer_gauge(port, name):
    return sum(map(float, re.findall(rf"^{name}\S* (\S+)$", ask(port, "/metrics"), re.M)))


def is_up(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def victoria(folder):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    with measure.running([measure.peer("victoria-metrics", "victoria-metrics"),
                          f"-httpListenAddr=127.0.0.1:{port}", f"-storageDataPath={folder / 'victoria'}",
                          "-search.latencyOffset=1s"], folder / "victoria.log") as process:
        measure.await_true(lambda: is_up(port), "VictoriaMetrics does not start")
        yield process, port


def is_sealed(ours):
    """Segments of frames go once all their chunks are blocks, which fit in one more."""
    return len(list((ours.data / "samples").iterdir())) == 1


def ingest(ours, peer, port, file, start, ticks, samples):
    """Gives the CPU seconds of each."""
    before = measure.cpu_seconds(ours.process), measure.cpu_seconds(peer)
    with fleet.generator(file, NODES, ours.port, start, "--ticks", ticks, "--keys", ours.keys) as to_ours, \
            fleet.generator(file, NODES, port, start, "--ticks", ticks) as to_peer:
        sent = [[report.samples for report in reports][-1:]
                for reports in (fleet.shown(to_ours.reports), to_peer.reports)]
    measure.await_true(lambda: is_sealed(ours), "rankmon does not seal its chunks")
    ask(port, "/internal/force_flush")
    used = measure.cpu_seconds(ours.process) - before[0], measure.cpu_seconds(peer) - before[1]
    if sent != [[samples]] * 2 or json.loads(ask(ours.http, "/api/v1/health"))["frames_dropped"]:
        raise measure.Failure(f"{sent} of {samples} samples were taken")
    measure.await_true(lambda: peer_gauge(port, 'vm_rows{type="storage') == samples,
                       "VictoriaMetrics does not hold all samples")
    return used


def time_query(ours, port, start, seconds, step, expected, rounds):
    """Gives the median seconds of each, taken in turns, once both answers are found right."""
    window = {"step": f"{step}ms"}
    with connect(ours.http) as to_ours, connect(port) as to_peer:
        def of_ours():
            return get(to_ours, "/api/v1/query", track=recording.ASKED_TRACK, reduce="sum", **window,
                       **{"from": start, "to": start + seconds})

        def of_peer():
            return get(to_peer, "/api/v1/query_range", query=f"sum(rate({recording.ASKED}))", nocache=1,
                       start=start + step / 1000, end=start + seconds, **window)

        answers = ([value for value in json.loads(of_ours()[0])["series"][0]["v"] if value is not None],
                   [float(value) for _, value in json.loads(of_peer()[0])["data"]["result"][0]["values"]])
        for values in answers:
            if abs(statistics.mean(values) / expected - 1) > 0.1 or len(values) < 0.9 * seconds * 1000 / step:
                raise measure.Failure(f"{len(values)} points with a mean of {statistics.mean(values)} "
                                      f"are wrong for {expected}")
        taken = [(of_ours()[1], of_peer()[1]) for _ in range(rounds * QUERIES)]
    return [statistics.median(side) for side in zip(*taken)]


def run(options, folder):
    seconds = min(4 * options.seconds, 120)
    times, columns = recording.ten_hertz(seconds)
    file = recording.write(folder / "recording.json", 10**8,
                           [(at - times[0] - 100 * tick) * 10**6 for tick, at in enumerate(times)],
                           recording.as_series(columns.items()))
    samples = NODES * len(columns) * len(times)
    asked = columns[recording.ASKED]
    rate = NODES * (asked[-1] - asked[0]) * 1000 / (times[-1] - times[0])
    print(f"{NODES} nodes x {len(columns)} series x {len(times)} ticks", flush=True)

    with fleet.collector(folder / "rankmon", NODES) as ours, victoria(folder) as (peer, port):
        start = int(time.time()) + 1
        cpu = ingest(ours, peer, port, file, start, len(times), samples)
        print(f"Ingest took {cpu[0]:.1f} and {cpu[1]:.1f} CPU seconds. Merging and querying.", flush=True)
        # It merges down to its smallest before it is asked and weighed, and that is not charged.
        ask(port, "/internal/force_merge")
        time.sleep(3)
        measure.await_true(lambda: not peer_gauge(port, "vm_active_(?:force_)?merges"),
                           "the merge does not end")
        latencies = {step: time_query(ours, port, start, seconds, step, rate, options.rounds)
                     for step in (1000, 100)}
    sizes = fleet.bytes_in(ours.data), fleet.bytes_in(folder / "victoria/data", folder / "victoria/indexdb")

    print(f"{'':40}{'rankmon':>10}{'VictoriaMetrics':>17}")
    rows = {"Million samples a CPU-second": [samples / used / 1e6 for used in cpu],
            "Bytes a sample, with the index": [size / samples for size in sizes],
            **{f"Sum over the nodes, step {step} ms (ms)": [1000 * side for side in sides]
               for step, sides in latencies.items()}}
    for name, (of_ours, of_peer) in rows.items():
        print(f"{name:40}{of_ours:10.3g}{of_peer:17.3g}")
    return all([measure.verdict("CPU time of ingest, as a part of the peer's", cpu[0] / cpu[1], 1 / 25),
                measure.verdict("Bytes, as a part of the peer's", sizes[0] / sizes[1], 0.75),
                *[measure.verdict(f"Time of the sum at {step} ms, as a part of the peer's", a / b, 0.5)
                  for step, (a, b) in latencies.items()]])
