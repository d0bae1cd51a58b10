"""CPU time of rankmond beside collectd and bare reads, each of five node sources at 10 Hz."""

import statistics
import time

import bare_tick
import measure

TARGETS = {"over collectd": 1 / 3, "over the floor": 1.25}
RATE = 10
WARM_UP = 2
TRACKS = {"cpu": "cpu_usr", "memory": "mem_used", "disk": "disk_io", "net": "net_io",
          "load": "load1"}
FILES = ["/proc/stat", "/proc/meminfo", "/proc/diskstats", "/proc/net/dev", "/proc/loadavg"]
PLUGINS = ["cpu", "memory", "disk", "interface", "load"]


def collectd_command(folder):
    lines = ['Hostname "bench"', "FQDNLookup false", f'BaseDir "{folder}"', f"Interval {1 / RATE}"]
    lines += [f"LoadPlugin {plugin}" for plugin in PLUGINS]
    (folder / "collectd.conf").write_text("\n".join(lines) + "\n")
    return [measure.peer("collectd", "collectd-core"), "-f", "-C", folder / "collectd.conf"]


def check_samples(get, node, start, end):
    """A daemon that skipped work would look cheap, so its samples must be in the collector."""
    for track in TRACKS.values():
        series = get(f"query?track={track}&node={node}&from={start:.3f}&to={end:.3f}")["series"]
        count = sum(value is not None for one in series for value in one["v"])
        if count < 0.95 * RATE * (end - start):
            raise measure.Failure(f"the collector has only {count} samples of {track}")


def one_round(number, seconds, folder, path, get):
    """Gives the microseconds a sample of rankmond, collectd and the floor, and the first two's MiB."""
    node = f"round{number}"
    daemon = [*measure.daemon(path, node, folder), "--interval", f"{1000 // RATE}ms",
              "--sources", ",".join(TRACKS)]
    with measure.running(daemon, folder / "rankmond.log") as ours, \
            measure.running(collectd_command(folder), folder / "collectd.log") as theirs, \
            bare_tick.running(folder, RATE, FILES) as floor:
        time.sleep(WARM_UP)
        start = time.time()
        before = [measure.cpu_seconds(process) for process in (ours, theirs, floor)]
        time.sleep(seconds)
        after = [measure.cpu_seconds(process) for process in (ours, theirs, floor)]
        end = time.time()
        resident = [measure.proc_number(process, "status", "VmRSS") / 1024
                    for process in (ours, theirs)]
    check_samples(get, node, start, end)
    return [1e6 * (b - a) / (RATE * (end - start)) for a, b in zip(before, after)], resident


def run(options, folder):
    names = ["rankmond us", "collectd us", "floor us", *TARGETS, "rankmond MiB", "collectd MiB"]
    layout = "{:>8}" + "{:15.1f}" * 3 + "{:15.3f}" * 2 + "{:15.1f}" * 2
    rows = []
    print("   round" + "".join(f"{name:>15}" for name in names))
    with measure.collector(folder) as (path, get):
        for number in range(1, options.rounds + 1):
            (ours, theirs, floor), resident = one_round(number, options.seconds, folder, path, get)
            rows.append((ours, theirs, floor, ours / theirs, ours / floor, *resident))
            print(layout.format(number, *rows[-1]), flush=True)
    medians = dict(zip(names, map(statistics.median, zip(*rows))))
    print(layout.format("median", *medians.values()))
    return all([measure.verdict(name, medians[name], most) for name, most in TARGETS.items()])
