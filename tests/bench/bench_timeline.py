"""Imports 1,024 ranks with 10^6, 10^7 and 10^8 events, and times their timelines at several zooms.

--seconds scales the events down: its default of 30 gives the full size.
"""

import contextlib
import json
import os
import pathlib
import re
import shutil
import statistics
import subprocess
import time
import urllib.request

import big_trace
import measure

RANKS = 1024
WIDTH = 1500
FIRST_MOST, ZOOM_MOST, GROWTH_MOST = 1, 0.2, 2


def import_trace(anchor, run_folder, start):
    started = time.monotonic()
    with subprocess.Popen([measure.installed("rankmon"), "import", anchor, "--run", run_folder,
                           "--start", str(start), "--host", f"n1={os.uname().nodename}"],
                          stderr=subprocess.PIPE) as process:
        messages = process.stderr.read().decode()
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        raise measure.Failure(messages)
    size = max(pathlib.Path(run_folder, "store/traces").glob("*/*"), key=os.path.getmtime).stat().st_size
    print(f"  import: {time.monotonic() - started:.1f} s, {usage.ru_utime + usage.ru_stime:.1f} s of CPU, "
          f"{usage.ru_maxrss / 1024:.0f} MiB of memory, {size / 1e6:.1f} MB stored")


def time_zoom(view, url, start, zoom):
    """The median of five answers about different windows, from the request to the last byte."""
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    length, times, cpu = big_trace.SECONDS / zoom, [], measure.cpu_seconds(view)
    for place in range(5):
        begin = start + (big_trace.SECONDS - length) * place / 5
        started = time.monotonic()
        with opener.open(f"{url}?width={WIDTH}&from={begin:.6f}&to={begin + length:.6f}") as answer:
            body = answer.read()
        times.append(time.monotonic() - started)
        if body.count(b'"runs":[') != RANKS or b'"runs":[]' in body:
            raise measure.Failure("the timeline lacks ranks")
    print(f"  zoom {zoom}: {statistics.median(times) * 1000:.0f} ms, "
          f"{(measure.cpu_seconds(view) - cpu) / 5 * 1000:.0f} ms of CPU, {len(body) / 1e6:.1f} MB")
    return statistics.median(times)


@contextlib.contextmanager
def viewed_job(folder):
    """Serves a run folder. Gives the server, its URL, the job's key, a start for traces, and put(events)."""
    rankmon, out = measure.installed("rankmon"), folder / "run"
    subprocess.run([rankmon, "run", "--no-trace", "-o", out, "--", "sleep", str(big_trace.SECONDS + 1)],
                   check=True, capture_output=True)
    job, = json.loads(subprocess.check_output([rankmon, "jobs", "--run", out, "--json"]))["jobs"]
    start = int(job["start"]) + 1

    def put(events):
        print(f"{RANKS} ranks, {events:,} events")
        import_trace(big_trace.write(folder / "trace", events, RANKS), out, start)
        shutil.rmtree(folder / "trace")

    with measure.running([rankmon, "view", "--port", "0", out], folder / "view.log") as view:
        site = measure.await_true(lambda: re.match(r"http://[^/]+/", (folder / "view.log").read_text()),
                                  "rankmon view does not start")[0]
        yield view, site, job["key"], start, put


def scaled(options, events):
    return int(events * min(options.seconds / 30, 1))


def run(options, folder):
    times = []
    with viewed_job(folder) as (view, site, key, start, put):
        for power in 6, 7, 8:
            put(scaled(options, 10**power))
            times.append([time_zoom(view, f"{site}api/v1/jobs/{key}/timeline", start, zoom)
                          for zoom in (1, 3, 10, 30, 100, 10_000)])
    return all([measure.verdict("The whole of the second trace, in seconds", times[1][0], FIRST_MOST),
                measure.verdict("Its slowest zoom", max(times[1][1:]), ZOOM_MOST),
                measure.verdict("The slowest answer at ten times the events, as a multiple",
                                max(times[2]) / max(times[1]), GROWTH_MOST)])
