"""What the system tests share: the installed programs, and ways to start and ask them."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import time
import urllib.error
import urllib.parse
import urllib.request
from pathlib import Path

import pytest

BIN = Path(os.environ["RANKMON_TEST_BIN"])
RANKMON = BIN / "rankmon"
RANKMOND = BIN / "rankmond"
COLLECTOR = BIN / "rankmon-collector"
PROGRAMS = Path(__file__).parent / "programs"

# How long anything may take before a test gives up on it. No test waits this long when it passes.
PATIENCE = 120
NODE_SOURCES = "cpu,memory,disk,net,load"

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to be several users or nodes")


def need(program):
    """Skips the test unless the program is installed."""
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")


def shared_data(name):
    """A path among the public data files, or a skip without them."""
    folder = os.environ.get("RANKMON_TEST_DATA")
    if not folder or not (Path(folder) / name).exists():
        pytest.skip(f"RANKMON_TEST_DATA does not name a folder with {name}")
    return Path(folder) / name


def wait_for(condition, what):
    """Gives the first true result of condition()."""
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)
    return result


def run(*command, check=True, **options):
    """Runs a command to its end, and keeps its output as text."""
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    options.setdefault("timeout", PATIENCE)
    done = subprocess.run(
        [os.fspath(word) if isinstance(word, (Path, bytes)) else str(word) for word in command],
        capture_output=True, text=True, errors="replace", **options)
    assert not check or done.returncode == 0, f"{command} gave {done.returncode}:\n{done.stderr}"
    return done


def rankmon(*arguments, **options):
    return run(RANKMON, *arguments, **options)


def rankmon_json(*arguments, **options):
    return json.loads(rankmon(*arguments, "--json", **options).stdout)


def assert_refused(done, status, *words):
    """The program gave that exit status, no data, and one message with those words."""
    assert done.returncode == status, done.stderr
    assert done.stdout == ""
    assert len(done.stderr.splitlines()) == 1, done.stderr
    for word in words:
        assert str(word) in done.stderr


def free_port():
    """For a program that cannot be told to choose its own."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def mpirun(ranks, mpi="openmpi"):
    """The start of a launch line, for "openmpi" or "mpich"."""
    need(f"mpirun.{mpi}")
    spare = ["--oversubscribe", "--bind-to", "none"] if mpi == "openmpi" else []
    return [f"mpirun.{mpi}", *spare, "-n", str(ranks)]


def fetch(url, headers=None, method="GET"):
    """Gives the HTTP status and the parsed answer."""
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    request = urllib.request.Request(url, headers=headers or {}, method=method)
    try:
        with opener.open(request, timeout=PATIENCE) as response:
            return response.status, json.load(response)
    except urllib.error.HTTPError as refusal:
        return refusal.code, json.load(refusal)


class Process:
    """A program in the background, with its messages in a file."""

    def __init__(self, command, log, **options):
        self.log_path = log
        options.setdefault("stdin", subprocess.DEVNULL)
        with open(log, "w") as messages:
            self.popen = subprocess.Popen([str(word) for word in command], stderr=messages, **options)

    @property
    def log(self):
        return self.log_path.read_text(errors="replace")

    def await_message(self, pattern):
        """Gives the match, and fails at once if the program ends without it."""
        def found():
            ended = self.popen.poll() is not None
            match = re.search(pattern, self.log)
            assert match or not ended, f"it ended without saying {pattern!r}:\n{self.log}"
            return match
        return wait_for(found, pattern)

    def stop(self, number=signal.SIGTERM):
        """Gives the exit status."""
        self.popen.send_signal(number)
        return self.popen.wait(PATIENCE)


class Collector(Process):
    """A collector on a port of its own. `url` is its address, and `socket` takes samples."""

    def __init__(self, folder, socket, *flags, prefix=()):
        self.data = folder / "store"
        self.socket = socket
        super().__init__([*prefix, COLLECTOR, "--data", self.data, "--listen", socket,
                          "--http", "127.0.0.1:0", *flags], folder / "collector.log")
        self.url = self.await_message(r"at (http://\S+)\n")[1]

    def ask(self, route, headers=None, **parameters):
        """Gives the HTTP status and the answer. `from_` stands for the parameter `from`."""
        query = urllib.parse.urlencode({k.rstrip("_"): v for k, v in parameters.items()})
        return fetch(f"{self.url}/api/v1/{route}?{query}", headers)

    def get(self, route, **parameters):
        status, answer = self.ask(route, **parameters)
        assert status == 200, answer
        return answer

    def series(self, track, **parameters):
        return self.get("query", track=track, **parameters)["series"]

    def last_seen(self, node):
        """The time of the node's latest stored sample, or 0."""
        return self.ask(f"nodes/{node}")[1].get("last_seen") or 0

    def await_samples(self, node, until=None):
        """Waits until the node's samples reach that time, by default now."""
        until = until or time.time()
        wait_for(lambda: self.last_seen(node) > until, f"samples of {node}")
