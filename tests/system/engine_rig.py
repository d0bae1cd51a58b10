"""Debian's VictoriaMetrics on loopback, and collectors that keep their samples in it."""

import contextlib
import json
import re
import signal
import sqlite3
import time
import urllib.parse
import urllib.request

import pytest

from support import PATIENCE, Collector, Process, free_port, need, wait_for

OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))


class Service:
    """A server that can be stopped, and started again on the same port and data."""

    def __init__(self, folder):
        self.folder = folder
        self.address = f"127.0.0.1:{free_port()}"
        self.url = f"http://{self.address}"
        self.process = None

    def read(self, path, **parameters):
        with OPENER.open(f"{self.url}{path}?{urllib.parse.urlencode(parameters)}",
                         timeout=PATIENCE) as answer:
            return answer.read().decode()

    def is_ready(self):
        assert self.process.popen.poll() is None, self.process.log
        with contextlib.suppress(OSError):
            return self.read(self.READY)

    def start(self):
        need(self.command()[0])
        self.process = Process(self.command(), self.folder / f"{self.command()[0]}.log")
        wait_for(self.is_ready, self.command()[0])
        return self

    def kill(self):
        if self.process:
            self.process.stop(signal.SIGKILL)


class Engine(Service):
    READY = "/health"
    flags = ()

    def command(self):
        # Simulated samples are from 2024.
        return ["victoria-metrics", f"-httpListenAddr={self.address}", "-retentionPeriod=100y",
                f"-storageDataPath={self.folder / 'victoria'}", "-memory.allowedBytes=256MB",
                *self.flags]

    def gauge(self, name):
        return sum(map(float, re.findall(rf"^{name}\S* (\S+)$", self.read("/metrics"), re.M)))

    def await_gauges(self):
        """Its gauges are up to a second old, and one that has moved is new. Gives the rows taken."""
        added = "vm_rows_added_to_storage_total"
        before = self.gauge(added)
        OPENER.open(f"{self.url}/api/v1/import/prometheus", b"marker 1\n", PATIENCE).close()
        return wait_for(lambda: (now := self.gauge(added)) > before and now, "the engine's gauges")

    def exports(self):
        self.await_gauges()
        return self.gauge('vm_http_requests_total{path="/api/v1/export"')

    def await_shown(self):
        """Waits until it shows all that it has taken, which can take it two seconds."""
        taken = self.await_gauges()
        wait_for(lambda: self.gauge('vm_rows{type="storage') >= taken, "the engine to show its rows")
        self.read("/internal/force_flush")

    def export(self, selector):
        lines = self.read("/api/v1/export", **{"match[]": selector, "start": 1})
        return [json.loads(line) for line in lines.splitlines()]


def ask_store(folder, sql):
    with contextlib.closing(sqlite3.connect(f"file:{folder}/rankmon.db?mode=ro", uri=True)) as db:
        return db.execute(sql).fetchall()


def configured(folder, socket_path, kind=Collector, **keys):
    """A collector with those keys. Called again, it has the same store."""
    folder.mkdir(exist_ok=True)
    config = folder / "rankmon.conf"
    config.write_text("[collector]\n" + "".join(f"{key} = {value}\n" for key, value in keys.items()))
    return kind(folder, socket_path, "--config", config)


class Member(Collector):
    """One of the collectors of an engine."""

    def has_sent_all(self):
        return not ask_store(
            self.data / "outbox",
            "SELECT 1 FROM parcels JOIN chunks c ON c.id = chunk WHERE target = 0 AND NOT done AND"
            " (place NOTNULL OR frames > next_frame) UNION SELECT 1 FROM nodes WHERE told IS NOT connected")

    def catch_up(self, *writers):
        """Waits until it can answer for all that it and those others have acknowledged."""
        for writer in (self, *writers):
            wait_for(writer.has_sent_all, "the outbox to be sent")
        self.engine.await_shown()
        latest = {int(line["metric"]["collector"]): max(line["timestamps"])
                  for line in self.engine.export(f'rankmon_raw_message{{fresh!="{time.time_ns()}"}}')}

        def has_read_all():
            read = dict(ask_store(self.data, "SELECT * FROM journals"))
            return all(read.get(writer, 0) >= stamp for writer, stamp in latest.items())
        wait_for(has_read_all, "the journal to be read")
        return self


class PatientMember(Member):
    """It answers only once it has all that was sent to it, as the embedded store does."""

    frames = 0

    def ask(self, *arguments, **parameters):
        frames = super().ask("health")[1]["frames"]
        if frames != self.frames:
            self.catch_up().frames = frames
        return super().ask(*arguments, **parameters)


def member(service, folder, socket_path, kind=Member, **keys):
    """By default it waits for nothing, so its answers are whole only after catch_up()."""
    started = configured(folder, socket_path, kind,
                         **{"engine": service.url, "write_period": "50ms", "engine_delay": "1ms", **keys})
    started.engine = service
    return started


@pytest.fixture
def engine(tmp_path):
    """An engine of the test's own, which it may kill."""
    service = Engine(tmp_path)
    yield service.start()
    service.kill()


def joiner(engine, tmp_path, open_folder, background):
    """Starts a collector of that name on the engine. Called again, it has the same store."""
    return lambda name, **keys: background(member(engine, tmp_path / name, open_folder / f"{name}.sock",
                                                  **keys))


@pytest.fixture(params=["embedded", pytest.param("engine", marks=pytest.mark.slow)])
def collector_on_each_store(request, start_collector, background, tmp_path, open_folder):
    if request.param == "embedded":
        return start_collector()
    return background(member(request.getfixturevalue("engine"), tmp_path, open_folder / "ingest.sock",
                             PatientMember))
