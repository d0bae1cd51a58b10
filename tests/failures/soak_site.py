"""The soak's programs: a PID namespace for jobs and daemons, and collectors with taps before them."""

import os
import signal
import subprocess
from pathlib import Path

from cluster import children
from daemon_rig import UNSHARE
from support import PATIENCE, RANKMOND, Collector, Process, wait_for
from tap import Tap


class Host:
    """Daemons in here see the soak's jobs and no others. The shell reaps what is orphaned."""

    def __init__(self, folder):
        self.holder = Process([*UNSHARE, "--pid", "--mount-proc", "--kill-child", "sh", "-c",
                               "echo ready >&2; cat; exit"], folder / "host.log", stdin=subprocess.PIPE)
        self.holder.await_message("ready")
        user = ["--user", "--preserve-credentials"] if os.geteuid() else []
        self.enter = ["nsenter", "--target", children(self.holder.popen.pid)[0], *user, "--pid", "--mount",
                      "env", f"--chdir={folder}"]

    def close(self):
        self.holder.stop(signal.SIGKILL)


class Daemon:
    def __init__(self, folder, name, address, prefix, flags):
        self.name, self.prefix, self.log = name, prefix, folder / f"{name}.log"
        self.agent_socket = folder / f"{name}.sock"
        self.command = [*prefix, RANKMOND, "--node", name, "--collector", address, "--state", folder / name,
                        "--agent-socket", self.agent_socket, *flags]
        self.start()

    def start(self):
        self.process = Process(self.command, self.log)
        self.pid = self.process.popen.pid
        if self.prefix:
            self.pid = wait_for(lambda: children(self.pid), self.name)[0]
        self.courier = wait_for(lambda: children(self.pid), f"the uplink of {self.name}")[0]

    def stop(self, number=signal.SIGTERM):
        assert self.process.popen.poll() is None, f"{self.name} ended by itself:\n{self.process.log}"
        os.kill(self.pid, number)
        status = self.process.popen.wait(PATIENCE)
        assert status == 0 or number == signal.SIGKILL, f"{self.name} gave {status}:\n{self.process.log}"


class Site:
    """A collector. Its daemons send through the tap, which outlives its restarts."""

    def __init__(self, folder):
        folder.mkdir()
        self.name, self.folder, self.door = folder.name, folder, folder / "tap.sock"
        self.start()
        self.tap = Tap(self.door, self.collector.socket)

    def start(self):
        self.collector = Collector(self.folder, self.folder / "ingest.sock")
        self.pid = self.collector.popen.pid

    def stop(self, number=signal.SIGTERM):
        assert self.collector.popen.poll() is None, f"{self.name} ended by itself:\n{self.collector.log}"
        status = self.collector.stop(number)
        assert status == 0 or number == signal.SIGKILL, f"{self.name} gave {status}:\n{self.collector.log}"


def holdings(pid):
    """What a process holds now. Its memory is what it allocated, without the pages of files."""
    status = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return {"KiB": sum(int(status[key].split()[0]) for key in ("RssAnon", "RssShmem", "VmSwap")),
            "descriptors": len(os.listdir(f"/proc/{pid}/fd")), "threads": int(status["Threads"])}
