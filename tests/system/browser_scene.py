"""A small made-up cluster that is live, with known values, for the tests of the page and of `rankmon top`."""

import resource
import time

from frames import ACK, CPU, DEVICE
from simulated import (EPOCH, SECOND, Node, chunk, clocks, data, job, launch, of_node, of_rank, of_thread,
                       rank, record, rising, task)
from support import wait_for

# Long, so that the nodes count as up for longer than any test takes.
INTERVAL = 60
TICKS = 4
OWNER = 61001
SOURCE_FAILING = 2


def cpu_columns(percents, cpu=None):
    """The counters of a node or a CPU that spent those shares of its ticks in user code."""
    rises = {**dict.fromkeys(["cpu_sys", "cpu_iowait", "cpu_steal"], [0] * len(percents)),
             "cpu_usr": percents, "cpu_idle": [100 - percent for percent in percents]}
    return {of_node(name) if cpu is None else (name, CPU, cpu, 0, ""): rising(*each)
            for name, each in rises.items()}


def task_time(*percents):
    return rising(*(percent * INTERVAL * 10**4 for percent in percents))


def crowd(collector, percents):
    """A live node for each share of user time, from n0 on. Keep what it gives, or they go down."""
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    first, nodes = int(time.time()) - EPOCH - TICKS * INTERVAL, []
    for number, percent in enumerate(percents):
        nodes.append(Node(collector, f"n{number}"))
        nodes[-1].socket.sendall(data(chunk(cpu_columns([percent] * TICKS), first, INTERVAL)))
    # An acknowledgement waits for a commit, so all share the wait.
    assert all(node.reply()[0] == ACK for node in nodes)
    return nodes


class Scene:
    """Node n1 runs job 7, with two ranks. n2 has a failing source, n3 a wrong clock, and n10 is down.

    `name` is that of the job, of a rank's second thread and of a disk, and the reason of the failing source.
    The kernel thread kswapd0 is busy throughout, and the process "backup" only in the first tick.
    """

    def __init__(self, collector, name):
        self.collector = collector
        self.first = int(time.time()) - EPOCH - TICKS * INTERVAL
        self.start = EPOCH + self.first
        self.nodes = {}
        self.add("n1", [10, 10, 80, 80], {
            **cpu_columns([20, 20, 100, 100], 0), **cpu_columns([0, 0, 60, 60], 1),
            of_node("load1"): [None, 100, None, 300, 300], of_node("other"): [0] * (TICKS + 1),
            of_node("mem_used"): [None] + [3 << 30] * TICKS,
            ("disk_read", DEVICE, 0, 0, name): rising(*[INTERVAL << 20] * TICKS),
            ("disk_write", DEVICE, 0, 0, name): rising(*[0] * TICKS),
            of_rank("usr", 2, 0): task_time(*[40] * TICKS), of_rank("usr", 2, 1): task_time(*[95] * TICKS),
            of_thread("usr", 100): task_time(*[40] * TICKS), of_thread("usr", 101): task_time(*[70] * TICKS),
            of_thread("usr", 102): task_time(*[25] * TICKS), of_thread("usr", 5): task_time(*[12] * TICKS),
            of_thread("usr", 200): [*task_time(55), None, None, None],
        }, [job(1, "7", self.first, uid=OWNER, name=name), launch(2, 1, self.first, size=2),
            rank(2, 0, self.first), rank(2, 1, self.first),
            task(100, "solver", 1, 2, 0, uid=OWNER, role=1), task(101, "solver", 1, 2, 1, uid=OWNER, role=1),
            task(102, name, 1, 2, 1, uid=OWNER, kind=1), task(200, "backup"), task(5, "kswapd0", kind=2)])
        self.add("n2", [50, 50, 30, 30], records=[
            record("source", name="disk", state=SOURCE_FAILING, reason=name),
            job(3, "8", self.first - 900, self.first - 600, name="earlier")])
        self.add("n3", [5] * TICKS, records=[
            record("offset", offset=SECOND // 2, error=1000, **clocks(self.first))])
        self.add("n10", [90] * TICKS).socket.close()
        wait_for(lambda: not collector.get("nodes/n10")["up"], "n10 to be down")

    def add(self, name, percents, columns=None, records=()):
        self.nodes[name] = Node(self.collector, name).send(
            chunk({**cpu_columns(percents), **(columns or {})}, self.first, INTERVAL, records))
        return self.nodes[name]
