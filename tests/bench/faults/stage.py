"""Runs a job under `rankmon run` on nodes made of namespaces, with a fault's real cause beside it.

The nodes see no task or name of this machine, so a recording holds none.
"""

import contextlib
import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import lammps
import measure

sys.path.append(str(Path(__file__).parents[2] / "system"))
from cluster import Cluster, Relay, children  # noqa: E402
from support import PATIENCE, Process  # noqa: E402

CGROUPS = Path("/sys/fs/cgroup")
QUOTA_PERIOD = 100000
LAMMPS_STEPS = 110
LOSS = """table inet loss {{
    chain in {{ type filter hook input priority 0; iifname "hsn0" numgen random mod 10000 < {0} drop; }}
}}"""


def descendants(pid):
    return [found for child in children(pid) for found in (child, *descendants(child))]


class Stage(contextlib.ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder, self.started = folder, 0
        self.cpus = sorted(os.sched_getaffinity(0))[:2]
        if os.geteuid() != 0 or len(self.cpus) < 2:
            raise measure.Failure("planting faults needs root and two CPUs")

    def __enter__(self):
        for mpi, package in ("openmpi", "libopenmpi-dev"), ("mpich", "libmpich-dev"):
            (self.folder / mpi).mkdir()
            subprocess.run([measure.peer(f"mpicc.{mpi}", package), "-O1", "-g", "-fopenmp", "-D_GNU_SOURCE",
                            "-o", self.folder / mpi / "solver", Path(__file__).with_name("solver.c")],
                           check=True)
        self.cluster = Cluster(lambda line, **options: self.start(self, line, **options), self.folder,
                               "n1", "n2", cgroups=True)
        self.relay = self.enter_context(contextlib.closing(Relay(self.folder, self.on)))
        return self

    def start(self, stack, line, **options):
        self.started += 1
        process = Process(line, self.folder / f"{self.started}.log", stdout=subprocess.DEVNULL, **options)
        stack.callback(self.end, process)
        return process

    @staticmethod
    def end(process):
        """nsenter passes no signal on, so each descendant gets its own."""
        for pid in descendants(process.popen.pid) if process.popen.poll() is None else []:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        process.stop(signal.SIGKILL)

    def on(self, node, *words):
        return self.cluster[node].command(
            "-i", f"PATH={os.environ['PATH']}", "TMPDIR=/dev/shm", "RANKMON_CONFIG=/dev/null",
            "RANKMON_AGENT_SOCKET=none", "OMPI_ALLOW_RUN_AS_ROOT=1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1",
            *words, cwd=self.folder)

    def cpu_list(self, cpus):
        return ",".join(str(self.cpus[cpu]) for cpu in cpus)

    def launch_line(self, setup):
        program = [f"{setup.mpi}/solver", *setup.words]
        if setup.program == "lammps":
            script = lammps.SCRIPT.format(steps=LAMMPS_STEPS, settings="\n".join(setup.words))
            (self.folder / "in.melt").write_text("processors * 1 1" + script)
            program = [measure.peer("lmp", "lammps"), "-in", "in.melt", "-log", "none"]
        line = [measure.peer(f"mpirun.{setup.mpi}", setup.mpi)]
        if setup.mpi == "openmpi":
            line += ["--bind-to", "none", "--mca", "pml", "ob1", "--mca", "btl", "self,vader,tcp",
                     "--mca", "plm_rsh_agent", self.relay.shell]
        for rank, cpus in enumerate(setup.cpus):
            line += [*[":"] * bool(rank), *["-H", f"n{rank + 1}"] * (setup.nodes > 1), "-n", "1",
                     "env", f"OMP_NUM_THREADS={setup.threads}", "taskset", "-c", self.cpu_list(cpus),
                     *program]
        return shlex.join(map(str, line))

    def confine(self, stack, controller, limit):
        """Makes a cgroup as Slurm names them, and gives the words that start a command in it."""
        if (CGROUPS / "cgroup.controllers").exists():
            top, version = CGROUPS, 1
        else:
            own = next(line.split(":", 2)[2] for line in Path("/proc/self/cgroup").read_text().splitlines()
                       if controller in line.split(":")[1].split(","))
            top, version = CGROUPS / controller / own.lstrip("/"), 0
        scope = top / f"bench{os.getpid()}_slurmstepd.scope"
        job = scope / f"job_{self.started}"
        for group in scope, job, job / "step_batch":
            if version:
                (group.parent / "cgroup.subtree_control").write_text(f"+{controller}")
            group.mkdir()
            stack.callback(self.remove_cgroup, group)
            if controller == "cpuset":
                (group / "cpuset.mems").write_text(Path("/sys/devices/system/node/online").read_text())
                (group / "cpuset.cpus").write_text(self.cpu_list(limit))
        if controller == "cpu":
            (job / ("cpu.cfs_quota_us", "cpu.max")[version]).write_text(str(QUOTA_PERIOD * limit // 100))
        elif controller == "memory":
            (job / ("memory.limit_in_bytes", "memory.max")[version]).write_text(str(limit))
        return ["sh", "-ec", 'echo $$ > "$0"; exec "$@"', job / "step_batch" / "cgroup.procs"]

    @staticmethod
    def remove_cgroup(group):
        measure.await_true(lambda: not (group / "cgroup.procs").read_text(), f"{group} stays in use")
        group.rmdir()

    def stress(self, stack, node, cpu, load, delay=0, length=PATIENCE):
        self.start(stack, self.on(
            node, "sh", "-c", f'sleep {delay}; exec "$@"', "sh", "taskset", "-c", self.cpu_list([cpu]),
            measure.peer("stress-ng", "stress-ng"), "--cpu", 1, "--cpu-method", "sqrt", "--cpu-load", load,
            "--cpu-load-slice", 20, "--timeout", length))

    def crowd_disk(self, stack, depth):
        self.start(stack, self.on(
            "n1", measure.peer("fio", "fio"), "--name=crowd", "--rw=write", "--bs=1M", "--size=128M",
            "--direct=1", "--ioengine=libaio", f"--iodepth={depth}", "--time_based", f"--runtime={PATIENCE}"))
        time.sleep(0.7)

    def drop_packets(self, stack, rate):
        """On arrival, since a sender would learn of a drop on its own way out."""
        for name in "n1", "n2":
            nft = [measure.peer("nft", "nftables")]
            self.cluster[name].network(*nft, "-f", "-", input=LOSS.format(rate))
            stack.callback(self.cluster[name].network, *nft, "delete", "table", "inet", "loss")

    def narrow_link(self, stack, rate):
        for name in "n1", "n2":
            tc, port = [measure.peer("tc", "iproute2"), "qdisc"], ["dev", "hsn0", "root"]
            self.cluster[name].network(*tc, "add", *port, "tbf", "rate", f"{rate}mbit", "burst", "8k",
                                       "latency", "100ms")
            stack.callback(self.cluster[name].network, *tc, "del", *port)

    @staticmethod
    def send_signal(run, seconds, name, rank):
        time.sleep(seconds)
        family = descendants(run.popen.pid)
        if rank is None:
            family = [pid for pid in family if Path(f"/proc/{pid}/comm").read_text().startswith("mpirun")]
        else:
            family = [pid for pid in family
                      if b"\0OMPI_COMM_WORLD_RANK=%d\0" % rank in Path(f"/proc/{pid}/environ").read_bytes()]
        if not family:
            raise measure.Failure(f"the job ended before it could be sent {name}; give it more steps")
        os.kill(family[0], signal.Signals[name])

    def record(self, setup, to):
        """Leaves the run folder `to`, and its raw data in `to`.raw. Gives the run's manifest."""
        # `run` removes its raw data at the end, so the job links to it first.
        (self.folder / "job").write_text(
            f"{self.launch_line(setup)}\nstatus=$?\ncp -al out/.rankmon-work raw\nexit $status\n")
        (self.folder / "raw").mkdir()
        with contextlib.ExitStack() as stack:
            prefix = self.confine(stack, *setup.cgroup) if setup.cgroup else []
            if setup.stress:
                self.stress(stack, f"n{setup.stress[0] % setup.nodes + 1}", *setup.stress)
            if setup.fio:
                self.crowd_disk(stack, setup.fio)
            if setup.loss:
                self.drop_packets(stack, setup.loss)
            if setup.link:
                self.narrow_link(stack, setup.link)
            # Slurm says so too, and a cpuset of all the node's CPUs does not tell.
            given = [f"SLURM_CPUS_ON_NODE={len(setup.cgroup[1])}"] if "cpuset" in setup.cgroup else []
            run = self.start(stack, prefix + self.on(
                "n1", *given, measure.installed("rankmon"), "run", "-o", "out", "--name", setup.program,
                *setup.flags, "--", "sh", "job"))
            if setup.signal:
                self.send_signal(run, *setup.signal)
            run.popen.wait(PATIENCE)
        manifest = json.loads((self.folder / "out" / "run.json").read_text())
        for mark in self.folder.glob("raw/*/nodes/*.open"):
            mark.unlink()
        unfinished = {key: value for key, value in manifest.items() if key not in ("ranks", "cpu")}
        (self.folder / "raw" / "run.json").write_text(json.dumps(unfinished))
        for made, suffix in (self.folder / "out", ""), (self.folder / "raw", ".raw"), (run.log_path, ".log"):
            shutil.move(made, to.with_name(to.name + suffix))
        return manifest
