"""rankmon attach on two real nodes whose clocks and traffic differ."""
import json
import sys

from cluster import Cluster
from support import needs_root, rankmon, run, wait_for
from test_attach import placement
from test_attach_formats import counters

# Rests, sends for 0.3 s and rests, and prints each of its clocks at the four edges.
PROGRAM = """
import json, select, socket, sys, time
edges, out = [], socket.socket(type=socket.SOCK_DGRAM)
for size in (0, int(sys.argv[1]), 0, None):
    edges.append({"wall": time.time_ns(), "monotonic": time.monotonic_ns()})
    for _ in range(0 if size is None else 30):
        if size:
            out.sendto(bytes(size), ("head", 9))
        select.select([], [], [], 0.01)
print(json.dumps(edges))
"""
SIZES = {"n1": 0, "n2": 60000}


@needs_root
def test_each_host_gets_its_own_nodes_tracks_on_its_own_clock(background, open_folder, tmp_path):
    cluster = Cluster(background, open_folder, "n1", "n2", ahead={"n2": 86400})
    collector = cluster.start_collector()
    for name, skew in (("n1", -40), ("n2", 300)):
        cluster[name].set_clock(skew)
        cluster.start_daemon(name, "--interval", "50ms", "--sources", "net")
    edges = {}
    for name, size in SIZES.items():
        wait_for(lambda: collector.ask(f"nodes/{name}")[1].get("clock_error"), "a round trip")
        collector.await_samples(name)
        edges[name] = json.loads(run(*cluster[name].command(
            *cluster[name].faked_clock(), sys.executable, "-c", PROGRAM, size)).stdout)
    for name in SIZES:
        collector.await_samples(name)

    starts = []
    for clock, flags in (("wall", []), ("monotonic", ["--clock", "monotonic"])):
        (tmp_path / clock).mkdir()
        for name, (first, *_, last) in edges.items():
            (tmp_path / clock / f"{name}.json").write_text(json.dumps({"host_name": name, "traceEvents": [
                {"ph": "X", "name": "main", "pid": 1, "ts": first[clock] // 1000,
                 "dur": (last[clock] - first[clock]) // 1000}]}))
        out = tmp_path / f"{clock}-out"
        said = rankmon("attach", tmp_path / clock, "-o", out, "--url", collector.url, *flags).stderr
        assert "each host is on its own" in said and "lacks samples" not in said
        starts.append(placement(said))
        sent = {}
        for name in SIZES:
            points = counters(out / f"{name}.json")["net_io", name]
            steps = [(begin, end, float(rate) * float(end - begin) / 1e6)
                     for (begin, _), (end, rate) in zip(points, points[1:])]
            sent[name] = sum(size for _, _, size in steps)
            # The program may run between the daemon's look at the clock and its look at the counters.
            slack = (starts[-1][1] + 0.05) * 1e9
            assert all(end > (edges[name][1][clock] - slack) / 1000
                       and begin < (edges[name][2][clock] + slack) / 1000
                       for begin, end, size in steps if size > SIZES["n2"])
        assert sent["n1"] < SIZES["n2"] and 30 * SIZES["n2"] <= sent["n2"] < 36 * SIZES["n2"]
    for start, bound in starts:
        assert abs(start - (edges["n1"][0]["wall"] / 1e9 + 40)) <= bound + 1e-3
