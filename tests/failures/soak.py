"""Runs MPI jobs, restarts and queries for a long time, on the installed programs.

It fails unless the processes that are never restarted keep their memory, descriptors and threads
flat, and the stores hold each acknowledged tick once.
"""

import argparse
import collections
import concurrent.futures
import contextlib
import itertools
import os
import random
import signal
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "system"))

from cluster import children  # noqa: E402
from soak_queries import OF_A_TRACE, ask, ask_all, newest_job  # noqa: E402
from soak_site import Daemon, Host, Site, holdings  # noqa: E402
from support import PATIENCE, PROGRAMS, RANKMON, Process, mpirun, run  # noqa: E402
from tap import copies, stored_times  # noqa: E402

JOB_SECONDS = 2
# The first third is for caches and pools to fill. A shorter run says nothing of growth.
JUDGED_FROM_MINUTES = 10
# What may be added in the last half of the soak. The index grows, and SQLite caches it.
SLACK_KIB = {"collector": 1536, "daemon": 256, "uplink": 128}
KINDS_OF_JOB = ["plain", "agent", "traced", "agent", "killed"]


def levels(readings, key):
    """The least of the third sixth, and of the last: a leak lifts even the troughs."""
    sixth = max(len(readings) // 6, 1)
    held = [reading[key] for reading in readings]
    return min(held[2 * sixth:3 * sixth]), min(held[-sixth:])


def growth(name, readings):
    """Prints a process's figures, and gives what is wrong with them."""
    slack = {"KiB": SLACK_KIB[name.split()[0]], "descriptors": 0, "threads": 0}
    found = {key: levels(readings, key) for key in slack}
    print(f"{name:24}", *(f"{before:6} -> {after:<6} {key}" for key, (before, after) in found.items()))
    return [f"{name} grew from {before} to {after} {key}" for key, (before, after) in found.items()
            if after > before + slack[key]]


def losses(node, acknowledged, stored):
    wrong = sum(copies(stored, tick, 5e-6) != 1 for tick in acknowledged)
    print(f"{node:24} {len(acknowledged):6} ticks acknowledged, {wrong} missing or doubled")
    if wrong or not acknowledged:
        yield f"{node} lacks or doubles {wrong} of {len(acknowledged)} ticks"


class Soak:
    """Each site has a daemon that stays and one that is restarted, and so has one collector."""

    def __init__(self, folder, options, cleanup):
        self.folder, self.dice = folder, random.Random(options.seed)
        self.counts, self.readings = collections.Counter(), collections.defaultdict(list)
        self.host = cleanup.enter_context(contextlib.closing(Host(folder)))
        self.sites, self.daemons = [], {}
        cleanup.callback(self.kill)
        for mpi in "openmpi", "mpich":
            run(f"mpicc.{mpi}", "-o", folder / mpi, PROGRAMS / "gated-allreduce.c")
        pace = ["--interval", options.interval]
        for name in "steady", "shaky":
            self.sites.append(site := Site(folder / name))
            for node in f"{name}-stays", f"{name}-restarts":
                self.daemons[node] = Daemon(folder, node, site.door, self.host.enter, pace)
        # Only outside a PID namespace are there exit records and the BPF scan, and only without
        # the tap are there clock offsets.
        self.churn = Process(["sh", "-c", "while sleep 0.5; do :; done"], folder / "churn.log")
        cleanup.callback(self.churn.stop, signal.SIGKILL)
        self.daemons["follower"] = Daemon(folder, "follower", self.sites[0].collector.socket, [],
                                          [*pace, "--follow", self.churn.popen.pid, "--job-id", "churn"])

    def kill(self):
        for process in [*(d.process for d in self.daemons.values()), *(s.collector for s in self.sites)]:
            process.stop(signal.SIGKILL)

    def start_job(self, kind, mpi):
        prefix = {"agent": ["sh", "-c", 'eval "$("$0" env)"; exec "$@"', RANKMON],
                  "traced": [RANKMON, "run", "--force", "-o", "run", "--"]}.get(kind, [])
        door = self.daemons[self.dice.choice(["steady-stays", "shaky-stays"])].agent_socket
        (self.folder / "stop").unlink(missing_ok=True)
        with open(self.folder / "job.out", "w") as output:
            return Process([*self.host.enter, *prefix, *mpirun(2, mpi), self.folder / mpi],
                           self.folder / "job.log", stdout=output,
                           env=dict(os.environ, RANKMON_AGENT_SOCKET=str(door)))

    def ask_sites(self):
        with concurrent.futures.ThreadPoolExecutor() as pool:
            self.counts["requests"] += sum(pool.map(
                lambda site: ask_all(site.collector, f"{site.name}-stays"), self.sites * 2))

    def restart_one(self):
        victim = self.dice.choice([self.sites[1], self.sites[1], self.daemons["steady-restarts"],
                                   self.daemons["shaky-restarts"]])
        victim.stop(self.dice.choice([signal.SIGTERM, signal.SIGKILL]))
        if isinstance(victim, Site):
            # Now and then for so long that the daemons write their spools.
            time.sleep(self.dice.choice([0, 0, 4]))
        victim.start()
        self.counts["collector restarts" if isinstance(victim, Site) else "daemon restarts"] += 1

    def import_trace(self):
        collector = self.sites[0].collector
        if job := newest_job(collector):
            run(RANKMON, "import", self.folder / "run", "--url", collector.url, "--job", job, "--host",
                f"{os.uname().nodename}=steady-stays")
            for target in OF_A_TRACE:
                ask(collector, target.format(job=job))
            self.counts["imports"] += 1

    def play_round(self, kind, mpi):
        job = self.start_job(kind, mpi)
        time.sleep(JOB_SECONDS)
        self.ask_sites()
        if self.dice.random() < 0.5:
            self.restart_one()
        if kind == "killed":
            os.kill(children(job.popen.pid)[0], signal.SIGKILL)
        (self.folder / "stop").touch()
        assert job.popen.wait(PATIENCE) == 0 or kind == "killed", job.log
        if kind == "traced":
            self.import_trace()
        if kind == "killed":
            for pid in self.sites[0].pid, self.daemons["steady-stays"].pid:
                os.kill(pid, signal.SIGHUP)
        self.counts["jobs"] += 1

    def measure(self):
        self.readings["collector steady"].append(holdings(self.sites[0].pid))
        for node in "steady-stays", "shaky-stays", "follower":
            self.readings[f"daemon {node}"].append(holdings(self.daemons[node].pid))
            self.readings[f"uplink {node}"].append(holdings(self.daemons[node].courier))

    def finish(self, began):
        """Stops all, and gives what the stores lack."""
        faults = []
        for site in self.sites:
            for node in f"{site.name}-stays", f"{site.name}-restarts":
                site.collector.await_samples(node)
                self.daemons[node].stop()
                faults += losses(node, site.tap.acknowledged[node], stored_times(site.collector, node, began))
        self.daemons["follower"].stop()
        for site in self.sites:
            site.stop()
        return faults


def soak(folder, options, cleanup):
    began, deadline = time.time(), time.monotonic() + options.minutes * 60
    under_way = Soak(folder, options, cleanup)
    for site in under_way.sites:
        site.collector.await_samples(f"{site.name}-stays")
    for kind, mpi in zip(itertools.cycle(KINDS_OF_JOB), itertools.cycle(["openmpi", "mpich"])):
        under_way.play_round(kind, mpi)
        time.sleep(options.pause)
        under_way.measure()
        if under_way.counts["jobs"] % (2 * len(KINDS_OF_JOB)) == 0:
            print(f"{(time.time() - began) / 60:4.1f} minutes; KiB:",
                  *(readings[-1]["KiB"] for readings in under_way.readings.values()), flush=True)
        if time.monotonic() > deadline and under_way.counts["jobs"] >= len(KINDS_OF_JOB):
            break
    print(", ".join(f"{count} {what}" for what, count in sorted(under_way.counts.items())))
    faults = under_way.finish(began)
    grown = [fault for name, readings in under_way.readings.items() for fault in growth(name, readings)]
    if options.minutes < JUDGED_FROM_MINUTES:
        print(f"growth is judged only in a soak of {JUDGED_FROM_MINUTES} minutes or more")
        return faults
    return faults + grown


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--pause", type=float, default=4, help="seconds between jobs")
    parser.add_argument("--interval", default="250ms", help="the daemons'")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    os.environ.update(RANKMON_CONFIG="/dev/null", OMPI_ALLOW_RUN_AS_ROOT="1",
                      OMPI_ALLOW_RUN_AS_ROOT_CONFIRM="1", OMPI_MCA_btl="self,vader",
                      OMPI_MCA_mpi_yield_when_idle="1")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with contextlib.ExitStack() as cleanup:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="rankmon-soak-", dir="/tmp")))
        # A launcher that is killed leaves its files.
        os.environ.update(TMPDIR=str(folder), OMPI_MCA_btl_vader_backing_directory=str(folder))
        faults = soak(folder, options, cleanup)
    print("\n".join(f"FAILED: {fault}" for fault in faults) or "passed")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
