"""Fixtures of the system tests."""

import os
import shutil
import signal
import tempfile
from pathlib import Path

import pytest

from browser import chromium, open_page, page  # noqa: F401 (fixtures)
from engine_rig import collector_on_each_store, engine  # noqa: F401 (fixtures)
from limits_table import capped  # noqa: F401 (a fixture)
from support import NODE_SOURCES, PROGRAMS, RANKMOND, Collector, Process, need, run

for name in [name for name in os.environ if name.startswith("RANKMON_")]:
    if not name.startswith("RANKMON_TEST_"):
        del os.environ[name]
for name in "STATE_DIRECTORY", "RUNTIME_DIRECTORY":
    os.environ.pop(name, None)
os.environ.update(RANKMON_CONFIG="/dev/null", RANKMON_AGENT_SOCKET="none", OMPI_ALLOW_RUN_AS_ROOT="1",
                  OMPI_ALLOW_RUN_AS_ROOT_CONFIRM="1", OMPI_MCA_btl="self,vader")


@pytest.fixture
def open_folder():
    """A folder that other users can enter, with a path short enough for a socket."""
    folder = Path(tempfile.mkdtemp(prefix="rankmon-test-", dir="/tmp"))
    folder.chmod(0o755)
    yield folder
    shutil.rmtree(folder)


@pytest.fixture
def background(tmp_path):
    """background(command, **options) gives a Process that does not outlive the test."""
    started = []

    def start(command, **options):
        if not isinstance(command, Process):
            command = Process(command, tmp_path / f"process-{len(started)}.log", **options)
        started.append(command)
        return command

    yield start
    for process in reversed(started):
        process.stop(signal.SIGKILL)


@pytest.fixture
def start_collector(tmp_path, open_folder, background):
    """Starts a collector; each call gets the same store and socket."""
    return lambda *flags, **options: background(
        Collector(tmp_path, open_folder / "ingest.sock", *flags, **options))


@pytest.fixture
def collector(start_collector):
    return start_collector()


@pytest.fixture
def start_daemon(tmp_path, open_folder, background):
    """Starts a daemon that sends to the test's collector. By default it looks at no task."""
    def start(*flags, node="n1", interval="100ms", sources=NODE_SOURCES, prefix=()):
        return background([*prefix, RANKMOND, "--collector", open_folder / "ingest.sock",
                           "--node", node, "--interval", interval, "--sources", sources,
                           "--state", tmp_path / f"state-{node}", *flags])
    return start


@pytest.fixture(scope="session")
def build(tmp_path_factory):
    """build(NAME, mpi="openmpi") compiles programs/NAME.c once; mpi=None is plain C."""
    folder = tmp_path_factory.mktemp("programs")

    def compile_once(name, mpi="openmpi"):
        program = folder / (mpi or "plain") / name
        if not program.exists():
            compiler = f"mpicc.{mpi}" if mpi else "cc"
            need(compiler)
            program.parent.mkdir(exist_ok=True)
            run(compiler, "-std=gnu11", "-D_GNU_SOURCE", "-O1", "-g", "-pthread", "-o", program,
                PROGRAMS / f"{name}.c")
        return program
    return compile_once


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: takes long, so CI runs it and ./quickstart test does not")
