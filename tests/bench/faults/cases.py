"""The jobs of the suite, and the faults that are planted in each."""

import dataclasses

MIB = 1 << 20


@dataclasses.dataclass(frozen=True)
class Setup:
    """How a job is run. CPUs 0 and 1 stand for the first two that the suite may use."""

    program: str = "solver"
    words: tuple = ()         # for the solver; or lines of LAMMPS's script
    mpi: str = "openmpi"
    cpus: tuple = ((0,), (1,))  # of each rank
    threads: int = 1
    nodes: int = 1
    flags: tuple = ()         # of `rankmon run`
    cgroup: tuple = ()        # a controller, and its limit
    stress: tuple = ()        # stress-ng's CPU, its load in percent, and perhaps a delay and a length
    fio: int = 0              # the depth of its queue
    loss: int = 0             # packets in 10,000 that are dropped between the nodes
    link: int = 0             # Mbit/s to which the nodes' ports are held
    signal: tuple = ()        # seconds, a signal's name, and the rank that gets it or None for mpirun


@dataclasses.dataclass(frozen=True)
class Fault:
    """`ranks` are those where the cause lies. Unless it `slows`, the job has no slowdown to measure."""

    name: str
    kind: str
    ranks: tuple
    changes: dict
    slows: bool = True


def stress(rank, load, *span):
    return Fault(f"stress-{'burst' if span else load}", "interference", (rank,),
                 dict(stress=(rank, load, *span)))


def quota(percent):
    return Fault(f"quota-{percent}", "throttled", (0, 1), dict(cgroup=("cpu", percent)))


def uneven(rank, percent):
    return Fault(f"uneven-{percent}", "imbalance", (rank,), dict(words=(f"rank={rank}", f"extra={percent}")))


def cut(percent):
    """LAMMPS gives rank 0 that much of the box."""
    return Fault(f"cut-{percent}", "imbalance", (int(percent < 50),),
                 dict(words=(f"balance 0.9 x {percent / 100}",)))


def loss(rate):
    return Fault(f"loss-{rate}", "network", (0, 1), dict(loss=rate))


def narrow(rate):
    return Fault(f"link-{rate}", "network", (0, 1), dict(link=rate))


def fio(depth):
    return Fault(f"fio-{depth}", "io_bound", (1,), dict(fio=depth))


def squeeze(limit):
    return Fault(f"limit-{limit}", "memory_pressure", (1,), dict(cgroup=("memory", limit * MIB)))


def leak(rank, size):
    return Fault(f"leak-{size}", "memory_growth", (rank,),
                 dict(words=(f"rank={rank}", f"leak={size}", "steps=1200"), cgroup=("memory", 512 * MIB)),
                 slows=False)


def bug(name, kind, ranks, number, **changes):
    return Fault(name, kind, ranks, dict(words=("rank=1", f"bug={number}"), **changes), slows=False)


ONE_CPU = Fault("one-cpu", "cpu_shared", (0, 1), dict(cpus=((0,), (0,))))
ONE_RANK = Fault("one-rank", "idle_cores", (), dict(cpus=((0, 1),), cgroup=("cpuset", (0, 1))))
GIVE_UP = (4.5, "SIGTERM", None)

JOBS = {
    "lammps": (Setup("lammps"), [
        stress(1, 25), stress(0, 50), stress(1, 100), stress(0, 100, 0.5, 1), ONE_CPU, cut(62), cut(25),
        quota(150), quota(100), ONE_RANK,
        Fault("killed", "crash", (0,), dict(signal=(1.2, "SIGKILL", 0)), slows=False)]),
    "solver": (Setup(), [
        stress(0, 30), stress(1, 100), uneven(1, 20), uneven(0, 60), quota(160), leak(1, 40), leak(0, 160),
        bug("deadlock", "hang", (0, 1), 1, signal=GIVE_UP), bug("null-pointer", "crash", (1,), 3),
        bug("huge-array", "memory_pressure", (1,), 4, cgroup=("memory", 256 * MIB))]),
    "mpich": (Setup(mpi="mpich"), [
        stress(1, 60), uneven(1, 40), ONE_CPU, bug("skipped-sum", "hang", (0, 1), 2, signal=GIVE_UP)]),
    "untraced": (Setup(flags=("--no-trace",)), [stress(1, 70), quota(120)]),
    "threads": (Setup(cpus=((0, 1),), threads=2, cgroup=("cpuset", (0, 1))), [
        Fault("one-cpu", "cpu_shared", (0,), dict(cpus=((0,),))),
        Fault("one-thread", "idle_cores", (), dict(threads=1))]),
    "writer": (Setup(words=("rank=1", "checkpoint=256")), [fio(1), fio(2), fio(4)]),
    "table": (Setup(words=("rank=1", "table=65536"), cgroup=("memory", 512 * MIB)),
              [squeeze(90), squeeze(78), squeeze(70)]),
    "two-nodes": (Setup("lammps", nodes=2), [loss(150), loss(400), stress(1, 80)]),
    "far-solver": (Setup(nodes=2), [loss(100), narrow(60), narrow(30)]),
}
