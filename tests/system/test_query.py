"""/query gives the right numbers for samples whose values are known, on both stores."""

import pytest

import engine_rig
from frames import CPU, DEVICE, RANK
from simulated import (EPOCH, Node, chunk, job, launch, of_node, of_rank, of_thread, points, rank,
                       rising, task)

ALL = {"from_": EPOCH - 1000, "to": EPOCH + 100000}

collector = engine_rig.collector_on_each_store


def reads(*rises):
    return {of_node("disk_read"): rising(*rises)}


def cpu(usr, sys, idle, scope=0, number=0):
    zeros = [0] * len(usr)
    return {(f"cpu_{name}", scope, number, 0, ""): rising(*rises) for name, rises in
            dict(usr=usr, sys=sys, idle=idle, iowait=zeros, steal=zeros).items()}


def one(collector, track, **parameters):
    series, = collector.series(track, **{**ALL, **parameters})
    return series


@pytest.mark.parametrize("sealed", [False, True])
def test_rates_levels_and_shares(collector, sealed):
    Node(collector, "n1").send(chunk({
        **reads(1000, 0), of_node("disk_write"): rising(24, 500),
        of_node("mem_used"): [None, 2**40, 3], of_node("load1"): [None, 150, 25],
        **cpu(usr=[50, 0], sys=[25, 0], idle=[25, 100]),
    }, interval=0.5), last=sealed)

    disk = one(collector, "disk_io")
    assert (disk["track"], disk["unit"], disk["labels"]) == ("disk_io", "B/s", {"node": "n1"})
    assert points(disk) == [(0.5, 2048), (1, 1000)]
    assert (disk["start"], disk["integral"]) == (EPOCH, 1524)
    assert one(collector, "mem_used")["v"] == [2**40, 3]
    assert one(collector, "load1")["v"] == [1.5, 0.25]
    assert [series["v"] for series in collector.series("cpu_usr,cpu_sys,cpu_idle", **ALL)] == [
        [50, 0], [25, 0], [25, 100]]


def test_a_rate_divides_by_the_time_that_really_passed(collector):
    Node(collector, "n1").send(chunk(reads(1500, 500), times=[0, 1.5, 2]))
    assert points(one(collector, "disk_read")) == [(1.5, 1000), (2, 1000)]


def test_missing_is_a_gap_and_not_zero(collector):
    node = Node(collector, "n1")
    node.send(chunk({of_node("disk_read"): [0, 10, None, 30, 40]}))
    node.send(chunk(reads(7), start=100))
    assert points(one(collector, "disk_read")) == [(1, 10), (3, None), (4, 10), (100, None), (101, 7)]


def test_a_counter_that_falls_gives_no_negative_rate(collector):
    Node(collector, "n1").send(chunk(reads(10, -500, 10)))
    assert points(one(collector, "disk_read")) == [(1, 10), (2, None), (3, 10)]


def test_an_interval_without_a_kernel_tick_merges_into_the_next_across_chunks(collector):
    node = Node(collector, "n1")
    node.send(chunk(cpu(usr=[1, 0], sys=[0, 0], idle=[0, 0]), interval=0.01))
    node.send(chunk(cpu(usr=[0, 1], sys=[0, 0], idle=[0, 1]), start=0.02, interval=0.01))
    assert points(one(collector, "cpu_usr")) == [(0.01, 100), (0.04, 50)]


def test_a_stepped_wall_clock_changes_no_rate_and_time_never_runs_back(collector):
    Node(collector, "n1").send(chunk(reads(1, 2, 3, 4, 5), steps=[0, 0, 300, 300, 298, 299]))
    assert points(one(collector, "disk_read")) == [
        (1, 1), (301, None), (302, 2), (303, 3), (304, 5)]


def test_the_window_holds_the_samples_that_end_in_it(collector):
    Node(collector, "n1").send(chunk(reads(1, 2, 3, 4)))
    assert one(collector, "disk_read", from_=EPOCH + 1, to=EPOCH + 3)["v"] == [2, 3]
    assert one(collector, "disk_read", from_="2024-01-01T01:00:02+01:00")["v"] == [3, 4]
    assert collector.series("disk_read") == [], "the default is the last five minutes"


@pytest.mark.parametrize("agg, values", [("mean", [15, 35, 50]), ("min", [10, 30, 50]),
                                         ("max", [20, 40, 50])])
def test_steps(collector, agg, values):
    Node(collector, "n1").send(chunk(reads(10, 20, 30, 40, 50)))
    assert points(one(collector, "disk_read", step="2s", agg=agg)) == list(zip([2, 4, 6], values))


def test_late_ticks_keep_the_integral_and_carry_no_peak_into_the_next_step(collector):
    Node(collector, "n1").send(chunk(reads(0, 9000, 0, 0), times=[0, 1.01, 2.01, 3.01, 4.01]))
    mean = one(collector, "disk_read", step="1s")
    assert [time for time, _ in points(mean)] == [1, 2, 3, 4]
    assert sum(mean["v"]) == pytest.approx(9000)
    assert one(collector, "disk_read", step="1s", agg="max")["v"] == [0, 9000, 0, 0]


def test_a_step_shorter_than_the_interval_leaves_no_gap(collector):
    Node(collector, "n1").send(chunk(reads(10, 20)))
    assert one(collector, "disk_read", step="500ms")["v"] == [10, 10, 20, 20]


@pytest.mark.parametrize("reduce, values", [("sum", [111, 22]), ("mean", [37, 11]),
                                            ("min", [1, 2]), ("max", [100, 20])])
def test_reduce_combines_the_series_that_have_a_value(collector, reduce, values):
    for name, rises in {"n1": (1, 2), "n2": (10, 20), "n3": (100,)}.items():
        Node(collector, name).send(chunk(reads(*rises)))
    series = one(collector, "disk_read", reduce=reduce)
    assert (series["labels"], series["v"], series["count"]) == ({}, values, [3, 2])
    assert series["integral"] == (133 if reduce == "sum" else None)


def test_scopes_labels_and_host_lists(collector):
    for number in (1, 2, 10):
        Node(collector, f"n{number}").send(chunk({
            **cpu([number], [0], [100 - number], CPU, 0), **cpu([100], [0], [0], CPU, 5),
            ("net_tx", DEVICE, 0, 0, "ib0"): rising(number)}))

    def labelled(track, **parameters):
        return [(s["labels"], s["v"]) for s in collector.series(track, **ALL, **parameters)]

    assert labelled("cpu_usr", scope="cpu", node="n2") == [
        ({"node": "n2", "cpu": 0}, [2]), ({"node": "n2", "cpu": 5}, [100])]
    assert labelled("net_tx", scope="device", node="n[2-16]") == [
        ({"node": "n2", "device": "ib0"}, [2]), ({"node": "n10", "device": "ib0"}, [10])]
    assert labelled("cpu_usr", scope="cpu", reduce="max", by="cpu") == [
        ({"cpu": 0}, [10]), ({"cpu": 5}, [100])]


def test_a_job_across_nodes(collector):
    for number in (0, 1):
        Node(collector, f"n{number}").send(chunk({
            **reads(1, 2, 3, 4, 5),
            of_rank("usr", 20, number): [None, 0, 500000, 750000 + 250000 * number, None, None],
            of_thread("usr", 100 + number): [None, 0, 400000, 400000, None, None],
        }, records=[job(10, "77", 1, 3), launch(20, 10, 1, 3, size=2), rank(20, number, 1, 3),
                    task(100 + number, "solver", 10, 20, number)]))
    Node(collector, "other").send(chunk(reads(9, 9, 9, 9, 9)))
    key = collector.get("jobs/77")["key"]

    whole, = collector.series("task_cpu_usr", job="77")
    assert (whole["labels"], points(whole)) == ({"job": "77", "job_key": key}, [(2, 100), (3, 75)])
    assert whole["integral"] == 175
    second, = collector.series("task_cpu_usr", job=key, rank=1)
    assert second["labels"] == {"job": "77", "job_key": key, "launch": 0, "rank": 1, "node": "n1"}
    assert second["v"] == [50, 50]
    thread, = collector.series("task_cpu_usr", job="77", rank=0, scope="thread")
    assert (thread["labels"]["tid"], thread["v"]) == (100, [40, 0])

    on_its_nodes = collector.series("disk_read", job="77")
    assert [(s["labels"]["node"], s["v"]) for s in on_its_nodes] == [("n0", [2, 3]), ("n1", [2, 3])]
    assert [s["labels"]["node"] for s in collector.series("disk_read", job="77", rank=1)] == ["n1"]


@pytest.mark.parametrize("how", [{}, {"scope": "rank", "reduce": "sum"}, {"reduce": "sum"},
                                 {"reduce": "max"}])
def test_ranks_that_ran_one_after_another_do_not_add_up_in_a_step(collector, how):
    Node(collector, "n1").send(chunk({
        of_rank("usr", 2, 0): [0, 10**6, 2 * 10**6, None, None],
        of_rank("usr", 3, 0): [None, None, 0, 500000, 10**6],
    }, records=[job(1, "7", 0, 4), launch(2, 1, 0, 2, token="a"), launch(3, 1, 2, 4, token="b")]))
    for agg, value in (("mean", 75), ("min", 50), ("max", 100)):
        assert one(collector, "task_cpu_usr", step="1m", agg=agg, **how)["v"] == [value]


def test_a_job_whose_whole_command_was_counted_includes_its_work_outside_ranks(collector):
    Node(collector, "n1").send(chunk({
        of_rank("usr", 9, 0): rising(10**6, 600000), of_rank("usr", 2, 0): [None, 0, 500000],
    }, records=[job(1, "7", 0, 2), launch(9, 1, 0, 2, implicit=1), rank(9, 0, 0, 2),
                launch(2, 1, 1, 2), rank(2, 0, 1, 2)]))
    assert one(collector, "task_cpu_usr")["v"] == [100, 60]
    assert one(collector, "task_cpu_usr", launch=0)["v"] == [50]
    assert one(collector, "task_cpu_usr", scope="rank")["v"] == [50]


CYCLES, CYCLES_TIME, INSTRUCTIONS, EVENT, EVENT_TIME = 200, 201, 202, 206, 207


def test_a_counter_that_is_read_less_often_covers_the_time_between_its_reads(collector):
    Node(collector, "n1").send(chunk({
        of_node(CYCLES): rising(0, 0, 600, 0, 100),
        of_node(CYCLES_TIME): rising(0, 0, 3 * 10**6, 0, 2 * 10**6)}))
    cycles = one(collector, "cycles")
    assert (points(cycles), cycles["start"], cycles["integral"]) == ([(3, 200), (5, 50)], EPOCH, 700)


def test_a_ratio_over_steps_and_ranks_is_the_ratio_of_the_sums(collector):
    Node(collector, "n1").send(chunk({
        of_rank(INSTRUCTIONS, 2, 0): rising(3000, 10), of_rank(CYCLES, 2, 0): rising(1000, 100),
        of_rank(INSTRUCTIONS, 2, 1): rising(0, 990), of_rank(CYCLES, 2, 1): rising(500, 400),
    }, records=[job(1, "7", 0, 2), launch(2, 1, 0, 2, size=2), rank(2, 0, 0, 2), rank(2, 1, 0, 2)]))
    assert one(collector, "ipc", rank=0)["v"] == [3, 0.1]
    assert one(collector, "ipc", rank=0, step="2s")["v"] == [pytest.approx(3010 / 1100)]
    assert one(collector, "ipc", scope="job")["v"] == [2, 2]
    assert one(collector, "ipc", scope="job", step="2s")["v"] == [2]


def test_a_jobs_events_stay_apart_and_add_its_command_to_its_ranks(collector):
    def event(name, launch, *rises):
        values = [None] * 3
        for row, rise in enumerate(rises):
            if rise:
                values[row:row + 2] = [0, rise]
        return {(EVENT, RANK, 0, launch, name): values,
                (EVENT_TIME, RANK, 0, launch, name): [v and 10**6 for v in values]}

    Node(collector, "n1").send(chunk(
        {**event("faults", 9, 5), **event("faults", 2, 0, 7), **event("misses", 2, 0, 100)},
        records=[job(1, "7", 0, 2), launch(9, 1, 0, 2, implicit=1), launch(2, 1, 1, 2)]))
    for how in ({}, {"reduce": "sum"}):
        assert {series["labels"]["event"]: series["v"] for series in
                collector.series("perf_event", scope="job", **ALL, **how)} == {
            "faults": [5, 7], "misses": [100]}


def test_too_many_points_are_refused_with_a_step_that_fits_and_pages_do_fit(collector):
    ticks = 1100
    Node(collector, "n1").send(chunk(
        {("net_tx", DEVICE, 0, 0, f"d{i}"): rising(*[i] * ticks) for i in range(1000)}))
    status, answer = collector.ask("query", track="net_tx", scope="device", **ALL)
    assert (status, answer["error"]["code"], answer["error"]["step"]) == (400, "too_many_points", "2s")
    assert "2s" in answer["error"]["message"]
    assert len(collector.series("net_tx", scope="device", step="2s", **ALL)) == 1000
    assert len(collector.series("net_tx", scope="device", limit=3, **ALL)) == 3
    assert one(collector, "net_tx", scope="device", reduce="sum")["v"] == [499500] * ticks
