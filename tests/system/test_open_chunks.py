"""A chunk that is still open gives the answers that it gives once it is sealed."""

import random
import sqlite3
from contextlib import closing

import frames
from simulated import EPOCH, Node, chunk, data, job, launch, of_node, of_rank, of_thread, rank, rising, task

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


def send_open(node, sent):
    node.socket.sendall(b"".join(data(records, chunk_id=77777, index=index, last=False)
                                 for index, records in enumerate(sent)))
    while frames.Reader(node.reply()[1]).fields("w:chunk u:index").index < len(sent) - 1:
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
