"""Jobs that exist only as samples, so that what a report should say of them is known exactly."""

import collections

import simulated
from frames import CPU, DEVICE, JOB
from simulated import of_node, of_rank, of_thread, record

MICRO = 10**6
MIB = 2**20
GIB = 2**30
# Counters, as in lib/wire/catalogue.h.
PRESSURE_MEMORY, OOM_KILLS, SWAP_IN, SEGMENTS, RETRANSMITS, ENERGY = 61, 69, 70, 74, 75, 88
GPU_USE, GPU_POWER, NET_SPEED = 92, 94, 100
THROTTLED, MEMORY, MEMORY_LIMIT, JOB_OOM_KILLS = 161, 162, 163, 164
QUOTA, CPUS, CORES, GPUS, NODES, MPI_TIME = 165, 166, 167, 168, 169, 170
EXIT_SIGNAL, EXIT_CODE, EXIT_AGE = 30, 31, 32
JOB_REF = 1


def during(start, end, inside, outside=0):
    """A value for the seconds from `start` up to `end`, and another for the rest."""
    return lambda second: inside if start <= second < end else outside


def at(value, second):
    return value(second) if callable(value) else value


class Host:
    """One node's samples, a second apart. Each value is a number, or a function of the second."""

    def __init__(self, job):
        self.job, self.columns, self.records = job, {}, []
        self.busy = collections.defaultdict(list)
        self.launches = {}

    def values(self, value, span):
        start, end = span or (0, self.job.seconds)
        return [at(value, second) if start <= second < end else None for second in range(self.job.seconds)]

    def rises(self, column, value, scale=1, span=None):
        total, totals = 0, [0 if not span or span[0] == 0 else None]
        for second, rise in enumerate(self.values(value, span)):
            total += round((rise or 0) * scale)
            totals.append(total if rise is not None or (span and second + 1 == span[0]) else None)
        self.columns[column] = totals

    def levels(self, column, value, span=None):
        self.columns[column] = [None] + [v if v is None else round(v) for v in self.values(value, span)]

    def counts(self, counter, value, scale=1):
        self.rises(of_node(counter), value, scale)

    def job_counts(self, counter, value, scale=1):
        self.rises((counter, JOB, 0, JOB_REF, ""), value, scale)

    def job_level(self, counter, value):
        self.levels((counter, JOB, 0, JOB_REF, ""), value)

    def port(self, speed, sent):
        self.levels((NET_SPEED, DEVICE, 0, 0, "eth0"), speed)
        self.rises(("net_tx", DEVICE, 0, 0, "eth0"), sent)

    def thread(self, tid, name, cpu, running, waiting=0, state="R", faults=0, span=None, pid=None, **task):
        self.records.append(record("task", tid=tid, start=7, pid=pid or tid, name=name, **task))
        self.rises(of_thread("usr", tid), running, MICRO, span)
        self.rises(of_thread("wait", tid), waiting, MICRO, span)
        self.rises(of_thread("major", tid), faults, 1, span)
        self.levels(of_thread("state", tid), lambda second: ord(at(state, second)), span)
        self.levels(of_thread("last_cpu", tid), cpu, span)
        self.spend(cpu, running, span)

    def spend(self, cpu, seconds, span=None):
        for second, (where, amount) in enumerate(zip(self.values(cpu, span), self.values(seconds, span))):
            if amount is not None:
                self.busy[where, second].append(amount)

    def steal(self, cpu, seconds):
        self.rises(("cpu_steal", CPU, cpu, 0, ""), seconds, 100)
        self.spend(cpu, seconds)

    def rank(self, number, cpu, running=1, mpi=0.05, rss=100 * MIB, launch=0, span=None, threads=1,
             affinity=None, exit=(0, 0, 0), **thread):
        """A rank of alike threads. `mpi` is None without the agent.

        `exit` is its signal, its status and its seconds before the last tick, or None without a record.
        """
        ref, (start, end) = 10 + launch, span or (0, self.job.seconds)
        first, last = self.launches.get(ref, (start, end))
        self.launches[ref] = min(first, start), max(last, end)
        self.records.append(simulated.rank(ref, number, start, self.job.ending(end)))
        pid = 1000 + 100000 * launch + 8 * number
        for tid in range(pid, pid + threads):
            self.thread(tid, "solver", cpu, running, span=span, pid=pid, job=JOB_REF, launch=ref,
                        rank_plus_1=number + 1, uid=self.job.uid, affinity=affinity or str(cpu), **thread)
        self.rises(of_rank("usr", ref, number), running, MICRO * threads, span)
        self.levels(of_rank("rss", ref, number), rss, span)
        if exit and self.job.ending(end):
            for counter, value in zip((EXIT_SIGNAL, EXIT_CODE, EXIT_AGE), (*exit[:2], exit[2] * MICRO)):
                self.levels(of_rank(counter, ref, number), value, (end - 1, end))
        if mpi is not None:
            self.rises(of_rank(MPI_TIME, ref, number), mpi, MICRO, span)

    def heads(self):
        job = self.job
        return [simulated.job(JOB_REF, job.id, 0, job.ending(job.seconds), uid=job.uid),
                *(simulated.launch(ref, JOB_REF, start, job.ending(end), size=0, token=str(ref))
                  for ref, (start, end) in self.launches.items())]

    def chunk(self, cpus=4):
        for cpu in range(cpus):
            self.rises(("cpu_idle", CPU, cpu, 0, ""),
                       lambda second: max(1 - sum(self.busy[cpu, second]), 0), 100)
        return simulated.chunk(self.columns, records=self.heads() + self.records)


class Job:
    """job["n1"] is its host of that name."""

    def __init__(self, seconds=20, id="7", uid=0, ended=True):
        self.seconds, self.id, self.uid, self.ended = seconds, id, uid, ended
        self.hosts = {}

    def __getitem__(self, name):
        return self.hosts.setdefault(name, Host(self))

    def ending(self, time):
        return time if self.ended or time < self.seconds else None

    def send(self, collector):
        for name, host in self.hosts.items():
            simulated.Node(collector, name).send(host.chunk(), last=self.ended).socket.close()

    def report(self, collector, **parameters):
        self.send(collector)
        return collector.get(f"jobs/{self.id}/report", **parameters)
