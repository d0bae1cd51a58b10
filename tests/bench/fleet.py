"""A collector that takes samples over TLS, and the load generator that plays nodes to it."""

import contextlib
import json
import pathlib
import re
import resource
import subprocess
import time
import types

import measure

# `make bench` builds it, and runs in the build folder.
GENERATOR = pathlib.Path("tests/bench/load/load").absolute()
PROGRESS_PERIOD = 15


@contextlib.contextmanager
def collector(folder, nodes, prefix=(), flags=()):
    """Gives its process, its ports for samples and for HTTP, and its folders."""
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    if most < nodes + 2000:
        raise measure.Failure(f"{nodes} nodes need more than the {most} open files allowed; raise ulimit -Hn")
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    folder.mkdir()
    keys, data, log = folder / "keys", folder / "data", folder / "collector.log"
    subprocess.run([measure.installed("rankmon"), "key", "--keys", keys, f"n[00001-{nodes:05}]"],
                   check=True, capture_output=True)
    with measure.running([*prefix, measure.installed("rankmon-collector"), "--data", data, "--keys", keys,
                          "--listen", "127.0.0.1:0", "--http", "127.0.0.1:0", *flags], log) as process:
        ports = measure.await_true(
            lambda: re.search(r"(?s)samples on \S*127.0.0.1:(\d+).*at http://\S+:(\d+)", log.read_text()),
            "rankmon-collector does not start")
        yield types.SimpleNamespace(process=process, port=ports[1], http=ports[2], keys=keys, data=data)


@contextlib.contextmanager
def generator(recording, nodes, port, start, *flags, prefix=()):
    """Gives its process, whose `reports` are those that it prints, as they come."""
    if not GENERATOR.exists():
        raise measure.Failure("the load generator is not built; run this with 'make bench'")
    command = [*prefix, GENERATOR, "--nodes", nodes, "--port", port, "--start", start, *flags, recording]
    with subprocess.Popen([str(word) for word in command], stdout=subprocess.PIPE, text=True) as process:
        process.reports = (json.loads(line, object_hook=lambda all: types.SimpleNamespace(**all))
                           for line in process.stdout)
        try:
            yield process
        finally:
            process.kill()


def shown(reports):
    """Passes the reports on, and prints one now and then."""
    began = printed = time.monotonic()
    for report in reports:
        if time.monotonic() - printed > PROGRESS_PERIOD:
            printed = time.monotonic()
            print(f"  After {printed - began:.0f} s: {report.samples / 1e6:.0f} million samples, "
                  f"{report.connected} nodes, {report.lag:.1f} s behind", flush=True)
        yield report


def bytes_in(*folders):
    return sum(path.stat().st_size for folder in folders for path in folder.rglob("*") if path.is_file())
