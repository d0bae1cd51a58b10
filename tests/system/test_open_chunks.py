"""A chunk that is still open gives the answers that it gives once it is sealed."""

import random
import signal
import sqlite3
from contextlib import closing

import pytest

import frames
from api_rig import write_config
from simulated import (EPOCH, Node, chunk, clocks, data, job, launch, of_node, of_rank, of_thread, points,
                       rank, record, rising, task, varint)
from support import rankmon, wait_for

TICKS = 150
WINDOWS = [(0, TICKS), (20, 40), (60, 61), (95.5, 131), (TICKS - 3, TICKS)]
TRACKS = [{"track": "disk_read,mem_used,net_io"}, {"track": "load1"},
          {"track": "task_cpu_usr", "scope": "rank"}, {"track": "task_cpu_usr", "scope": "thread"}]


def long_chunk():
    """The records of each frame: the first has the head, and each further one a tick."""
    chance = random.Random(1)

    def counter():
        return rising(*(chance.choice([0, 0, 9, 10**9]) for _ in range(TICKS)))

    def pausing():
        return [None if 25 <= row < 110 or row % 17 == 5 else value for row, value in enumerate(counter())]

    columns = {of_node("disk_read"): counter(), of_node("net_rx"): pausing(), of_node("net_tx"): counter(),
               of_node("mem_used"): [chance.randrange(2**40) for _ in range(TICKS + 1)],
               of_node("load1"): pausing(), of_rank("usr", 2, 0): counter(), of_thread("usr", 100): pausing()}
    records = chunk(columns, records=[job(1, "7", 0), launch(2, 1, 0), rank(2, 0, 0),
                                      task(100, "solver", job=1, launch=2, rank=0)])
    head = len(columns) + 1
    return [records[:head] + records[head + TICKS:]] + [[tick] for tick in records[head:head + TICKS]]


def send_open(node, sent, first=0, backfill=False):
    node.socket.sendall(b"".join(data(records, chunk_id=77777, index=index, last=False, backfill=backfill)
                                 for index, records in enumerate(sent, first)))
    while frames.Reader(node.reply()[1]).fields("w:chunk u:index").index < first + len(sent) - 1:
        continue


def ask(collector, window, **selection):
    return collector.get("query", from_=EPOCH + window[0], to=EPOCH + window[1], **selection)


def answers(collector):
    return [collector.get("jobs/7")["totals"],
            collector.get("nodes/n1/tasks", from_=EPOCH + 120, to=EPOCH + TICKS)["tasks"],
            *(ask(collector, window, **selection)["series"] for window in WINDOWS for selection in TRACKS)]


def test_any_window_of_an_open_chunk_is_as_that_of_its_block(collector):
    node, sent = Node(collector, "n1"), long_chunk()
    send_open(node, sent)
    while_open = answers(collector)
    assert all(while_open[:6]) and all(while_open[-4:])
    node.send([], chunk_id=77777, index=len(sent))
    assert answers(collector) == while_open


def test_a_query_of_the_latest_samples_does_not_read_the_first_frames(collector):
    send_open(Node(collector, "n1"), long_chunk())
    latest = ask(collector, WINDOWS[-1], track="mem_used")
    with closing(sqlite3.connect(collector.data / "rankmon.db")) as db:
        (head,), = db.execute("SELECT head FROM chunks")
    with open(collector.data / f"samples/{head >> 32:010}", "r+b") as segment:
        segment.seek(head % 2**32 + 16)
        segment.write(b"damage")
    assert ask(collector, WINDOWS[0], track="mem_used")["damaged_blocks"] == 1
    assert ask(collector, WINDOWS[-1], track="mem_used") == latest and len(latest["series"][0]["v"]) == 3


def sampled(series):
    return {tid: values for tid, values in series.items() if values}


class WideChunk:
    """A frame for each tick, packed as rankmond does, of threads that begin at any time and may pause."""

    COUNTERS = ("usr", "rss", "minor")

    def __init__(self, chance):
        self.chance, self.columns = chance, []
        self.frames = [[record("chunk", interval=10**9, **clocks(0)), job(1, "7", 0, 1)]]
        for row in range(1, TICKS + 1):
            begun = 12 if row == 1 else chance.random() < 0.1
            records = [part for _ in range(begun) for part in self.begin_thread(row)]
            self.frames.append(records + [self.tick(row)])

    def begin_thread(self, row):
        tid = 100 + len(self.columns)
        yield task(tid, "solver")
        for counter in self.COUNTERS:
            self.columns.append((counter, tid, {row - 1: 5000}))
            yield record("column", counter=frames.COUNTERS.index(counter), scope=frames.THREAD, number=tid,
                         ref=7, has_base=1, base=5000)

    def tick(self, row):
        changes, skipped = b"", 0
        for _, _, values in self.columns:
            if self.chance.random() < (0.02 if row - 1 in values else 0.8):
                skipped += 1
                continue
            change = self.chance.getrandbits(self.chance.choice([0, 0, 0, 0, 0, 5, 14, 40]))
            values[row] = values[max(values)] + change
            changes += b"\0" + varint(skipped) + frames.signed(change) if skipped else varint(2 * change + 1)
            skipped = 0
        return record("tick", tail=changes, size=len(changes), **clocks(row))

    def check(self, collector, kept, last):
        """Windows that end at the tick `last` show the values of the first `kept` columns."""
        for first in {0, self.chance.randrange(last), max(last - 40, 0), last - 2}:
            rows = range(first + 1, last + 1)
            levels = {tid: [(row, values[row]) for row in rows if row in values]
                      for counter, tid, values in self.columns[:kept] if counter == "rss"}
            rates = {tid: [(row, pytest.approx((values[row] - values[row - 1]) / 10**4))
                           for row in rows if row in values and row - 1 in values]
                     for counter, tid, values in self.columns[:kept] if counter == "usr"}
            for track, expected in ("task_rss", levels), ("task_cpu_usr", rates):
                shown = {one["labels"]["tid"]: [point for point in points(one) if point[1] is not None]
                         for one in ask(collector, (first, last), track=track, scope="thread")["series"]}
                assert sampled(shown) == sampled(expected) != {}


@pytest.mark.parametrize("kept", [1000, 41])
def test_a_wide_chunk_is_exact_after_a_crash_an_early_seal_and_backfill(start_collector, tmp_path, kept):
    def send(first, end, **how):
        send_open(node, wide.frames[first:end], first, **how)
        wide.check(collector, kept, end - 1)

    def count(table):
        with closing(sqlite3.connect(collector.data / "rankmon.db")) as db:
            return db.execute(f"SELECT count(*) FROM {table}").fetchone()[0]

    config = write_config(tmp_path / "conf", collector={"series_limit": kept})
    collector, wide = start_collector("--config", config), WideChunk(random.Random(kept))
    node = Node(collector, "n1")
    send(0, 70)
    collector.stop(signal.SIGKILL)

    collector = start_collector("--config", config)
    wide.check(collector, kept, 69)
    node = Node(collector, "n1")
    send(60, 80, backfill=True)
    rankmon("delete-job", "7", "--url", collector.url)
    wait_for(lambda: count("blocks") and not count("erasures"), "the seal that a deletion brings")
    send(80, TICKS + 1)
    node.send([], chunk_id=77777, index=TICKS + 1)
    wide.check(collector, kept, TICKS)
