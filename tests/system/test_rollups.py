"""Roll-ups give the answers that the samples give, and queries stay within their limits."""

import random

import pytest

from databases import in_database
from frames import DEVICE
from simulated import EPOCH, Node, chunk, clocks, job, launch, of_node, of_rank, rank, record, rising
from support import wait_for

CYCLES, CYCLES_TIME, INSTRUCTIONS = 200, 201, 202
INTERVAL, TICKS = 20, 250
HOUR, DAY = 3600, 86400

QUERIES = [
    {"track": "disk_read,mem_used,cpu_usr,cycles,ipc", "agg": agg, **how}
    for agg in ("mean", "min", "max")
    for how in ({}, {"reduce": "max"}, {"reduce": "mean"}, {"reduce": "sum"})
] + [{"track": "task_cpu_usr,ipc", "scope": scope, "agg": agg}
     for scope in ("job", "rank") for agg in ("mean", "max")]


def story(seed):
    """The chunks of 26 hours, with late ticks, gaps, idle intervals and ranks that follow one another."""
    chance = random.Random(seed)
    count = 19 * TICKS
    times = [INTERVAL * (row - 40) + chance.uniform(0, 0.01) for row in range(count + 1)]

    def counter(most, first=0, end=count + 1):
        values = rising(*(chance.choice((0, chance.randrange(most))) for _ in range(count)))
        return [value if first <= row < end and chance.random() > 0.002 else None
                for row, value in enumerate(values)]

    reads = [chance.random() < 0.3 for _ in range(count)]
    columns = {
        of_node("disk_read"): counter(10**9), of_node("mem_used"): counter(2**30),
        **{of_node(f"cpu_{name}"): counter(3) for name in ("usr", "sys", "idle", "iowait", "steal")},
        of_node(CYCLES): rising(*(read * chance.randrange(1, 10**9) for read in reads)),
        of_node(CYCLES_TIME): rising(*(read * 60 * 10**6 for read in reads)),
        of_node(INSTRUCTIONS): rising(*(read * chance.randrange(10**9) for read in reads)),
        of_rank("usr", 2, seed): counter(10**7, 123, 2000), of_rank("usr", 3, seed): counter(10**7, 2000),
        of_rank(CYCLES, 2, seed): counter(10**9, 123), of_rank(INSTRUCTIONS, 2, seed): counter(10**9, 123)}
    sightings = [job(1, "7", 0), launch(2, 1, 0, token="a"), launch(3, 1, 1, token="b"),
                 rank(2, seed, 0), rank(3, seed, 1)]
    return [chunk({name: values[at:at + TICKS + 1] for name, values in columns.items()}, interval=INTERVAL,
                  times=times[at:at + TICKS + 1], records=sightings) for at in range(0, count, TICKS)]


def sql(collector, statement):
    return in_database(collector.data / "rankmon.db", statement)


def await_rollups(collector):
    wait_for(lambda: not sql(collector, "SELECT 1 FROM rollups_due"), "the roll-ups")


def answers(collector):
    return [collector.get("query", from_=EPOCH - 634, to=EPOCH + DAY + 4321, step=step, **query)
            for step in ("5m", "35m", "2h") for query in QUERIES]


def assert_same(found, expected):
    for answer, wanted in zip(found, expected):
        assert wanted["series"] and len(answer["series"]) == len(wanted["series"])
        for a, b in zip(answer["series"], wanted["series"]):
            assert {**a, "v": 0, "integral": 0} == {**b, "v": 0, "integral": 0}
            assert [*a["v"], a["integral"]] == pytest.approx([*b["v"], b["integral"]], rel=2e-8), a["track"]


def test_rollups_answer_as_the_samples_do_also_after_backfill_and_damage(collector):
    node, late = Node(collector, "n0"), story(0)
    for records in late[:5] + late[7:]:
        node.send(records)
    other = Node(collector, "n1")
    for records in story(1):
        other.send(records)
    await_rollups(collector)
    for records in late[5:7]:
        node.send(records)
    while_due = answers(collector)
    await_rollups(collector)
    rolled_up = answers(collector)

    sql(collector, "UPDATE rollups SET data = substr(data, 1, length(data) - 1) || 'xx'")
    from_samples = answers(collector)
    assert_same(rolled_up, from_samples)
    assert_same(while_due, from_samples)


def test_whole_hours_and_days_are_read_without_their_blocks(collector):
    node = Node(collector, "n0")
    for records in story(0):
        node.send(records)
    await_rollups(collector)
    queries = [{"step": "10m", "agg": "max", "to": EPOCH + HOUR},
               {"step": "6h", "reduce": "sum", "to": EPOCH + DAY}]
    before = [collector.series("disk_read", from_=EPOCH, **query) for query in queries]
    sql(collector, "DELETE FROM blocks")
    sql(collector, f"DELETE FROM rollups WHERE period = {HOUR}e9 AND start > {EPOCH}e9")
    assert [collector.series("disk_read", from_=EPOCH, **query) for query in queries] == before
    assert [len(series["v"]) for series, in before] == [7, 5], "the first sample starts before the window"


def wandering_hour(hour):
    """Half of that hour, on a node whose clock wanders, so that each round trip counts."""
    start = hour * HOUR + 600
    trips = [record("offset", offset=at * at % 7 * 10**6, error=20000, **clocks(at))
             for at in range(start, start + 1801, 100)]
    return chunk({of_node("disk_read"): rising(*[6000] * 30)}, start=start, interval=60, records=trips)


def test_rollups_and_round_trips_expire_with_their_samples_and_backfill_keeps_its_own(start_collector):
    def hours(statement):
        return sorted({hour for hour, in sql(collector, statement)})

    def read(first, last):
        return [collector.series("disk_read", from_=EPOCH + first * HOUR, to=EPOCH + (last + 1) * HOUR, **how)
                for how in ({}, {"step": "5m"}, {"step": "1h"})]

    marks = f"SELECT (realtime / 1000000000 - {EPOCH}) / {HOUR} FROM clock_marks"
    rollups = f"SELECT (start / 1000000000 - {EPOCH}) / {HOUR} FROM rollups"
    # Each arrival has a segment of its own. Hour 3 comes late, after an outage.
    for arrival in (0, 1, 2, 4), (3, 5):
        collector = start_collector()
        node = Node(collector, "n1")
        for hour in arrival:
            node.send(wandering_hour(hour), backfill=hour == 3)
        await_rollups(collector)
        collector.stop()
        sql(collector, "UPDATE segments SET begun = 0")
    collector = start_collector()
    kept = read(3, 3), read(5, 5)
    assert all(all(answers) for answers in (*kept, read(0, 2)))
    assert hours(marks) == hours(rollups) == [0, 1, 2, 3, 4, 5]

    collector.stop()
    sql(collector, "UPDATE segments SET written = 0 WHERE id = (SELECT min(place) >> 32 FROM blocks)")
    collector = start_collector()
    wait_for(lambda: sql(collector, "SELECT count(*) FROM blocks") == [(2,)], "the first arrival to expire")
    assert read(0, 2) == read(4, 4) == [[], [], []]
    assert (read(3, 3), read(5, 5)) == kept
    assert hours(rollups) == [5]
    assert hours(marks) == [2, 3, 4, 5] and len(sql(collector, marks)) == 1 + 3 * 19


def test_an_answer_does_not_depend_on_how_much_the_first_pass_could_keep(collector):
    # Three million samples, of which a query keeps under two.
    records = chunk({("net_tx", DEVICE, 0, 0, f"d{i}"): rising(*[i] * 500) for i in range(200)})
    for number in range(30):
        Node(collector, f"n{number}").send(records)
    series, = collector.series("net_tx", scope="device", reduce="sum", from_=EPOCH, to=EPOCH + 500)
    assert (series["v"], series["count"]) == ([30 * 19900] * 500, [6000] * 500)


def test_a_query_that_would_read_too_much_is_refused_and_fewer_nodes_fit(collector):
    records = chunk({("net_rx", DEVICE, 0, 0, f"d{i}"): [0, 1] + [None] * 3999 for i in range(500)})
    for number in range(52):
        Node(collector, f"n{number}").send(records)
    query = {"track": "net_rx,net_io", "scope": "device", "reduce": "sum", "from_": EPOCH, "to": EPOCH + 4000}
    status, answer = collector.ask("query", **query)
    assert (status, answer["error"]["code"]) == (400, "too_much_work")
    assert "200000000 samples" in answer["error"]["message"]
    assert collector.get("query", node="n1", **query)["series"][0]["v"] == [500]
