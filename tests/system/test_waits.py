"""Waits in a trace are charged to the ranks that caused them, and reach the job's report."""

import contextlib
from pathlib import Path

import otf2
import pytest

from otf2_traces import NO_DATE, dated
from simulated import EPOCH
from simulated_jobs import Job
from support import assert_refused, mpirun, rankmon, rankmon_json, shared_data

RANKS = 4


class Script:
    """Writes each rank's MPI calls, as another tool would. Times are seconds."""

    def __init__(self, trace):
        self.define = define = trace.definitions
        node = define.system_tree_node("n1", class_name="node", parent=define.system_tree_node("all"))
        threads = [define.location("main", group=define.location_group(f"rank {i}", system_tree_parent=node))
                   for i in range(RANKS)]
        self.events = [trace.event_writer_from_location(thread) for thread in threads]
        mpi = {"paradigm": otf2.Paradigm.MPI}
        define.group("all", group_type=otf2.GroupType.COMM_LOCATIONS, members=threads, **mpi)
        self.world, self.pair = (
            define.comm(name, define.group(name, group_type=otf2.GroupType.COMM_GROUP, members=ranks, **mpi))
            for name, ranks in (("world", range(RANKS)), ("pair", [0, 1])))
        for i in range(RANKS):
            self.plain(i, "MPI_Init", 0, 0)

    @contextlib.contextmanager
    def call(self, who, name, start, end):
        region = self.define.region(name, paradigm=otf2.Paradigm.MPI)
        start, end = round(start * 1e9), round(end * 1e9)
        self.events[who].enter(start, region)
        yield self.events[who], start, end
        self.events[who].leave(end, region)

    def plain(self, who, name, start, end):
        with self.call(who, name, start, end):
            pass

    def send(self, who, to, start, end=None):
        with self.call(who, "MPI_Send", start, end or start) as (events, time, _):
            events.mpi_send(time, to, self.world, 0, 8)

    def receive(self, who, sender, start, end):
        with self.call(who, "MPI_Recv", start, end) as (events, _, time):
            events.mpi_recv(time, sender, self.world, 0, 8)

    def collective(self, name, starts, ends=None, root=2**32 - 1, comm=None):
        for who, start in enumerate(starts):
            with self.call(who, name, start, ends[who] if ends else max(starts)) as (events, first, last):
                events.mpi_collective_begin(first)
                events.mpi_collective_end(last, getattr(otf2.CollectiveOp, name[4:].upper()),
                                          comm or self.world, root, 8, 8)


def pipeline(script):
    """Each rank works for a second on what the one before sends. Rank 0 takes 3 s more."""
    for who in range(RANKS):
        if who:
            script.receive(who, who - 1, who, who + 3)
        if who + 1 < RANKS:
            script.send(who, who + 1, who + 4)


def two_causes(script):
    """Rank 1 is held up for 2 s, and adds 1 s of its own."""
    script.send(0, 1, 3)
    script.receive(1, 0, 1, 3)
    script.send(1, 2, 5)
    script.receive(2, 1, 2, 5)


def through_a_collective(script):
    script.send(3, 1, 3)
    script.receive(1, 3, 1, 3)
    script.collective("MPI_Allreduce", [2, 4, 2, 3.5])


def delay_that_all_shared(script):
    script.collective("MPI_Barrier", [1, 1, 1, 3])
    script.send(0, 1, 5)
    script.receive(1, 0, 4, 5)


def through_a_part(script):
    script.collective("MPI_Barrier", [3, 1], comm=script.pair)
    script.send(1, 2, 4)
    script.receive(2, 1, 2, 4)


def late_root(script):
    script.collective("MPI_Bcast", [1, 1, 3, 5], [3, 3, 3, 5], root=2)


def late_receiver(script):
    script.send(0, 1, 1, 3)
    script.receive(1, 0, 3, 3)
    script.send(2, 3, 1)
    script.receive(3, 2, 3, 3)


def one_wait_for_two(script):
    script.send(1, 0, 2)
    script.send(2, 0, 5)
    for request in 1, 2:
        with script.call(0, "MPI_Irecv", 0.5, 0.5) as (events, time, _):
            events.mpi_irecv_request(time, request)
    with script.call(0, "MPI_Waitall", 1, 5) as (events, _, time):
        for sender in 2, 1:
            events.mpi_irecv(time, sender, script.world, 0, 8, sender)


def probe(script):
    script.send(1, 0, 3)
    script.plain(0, "MPI_Probe", 1, 3)
    script.receive(0, 1, 3, 3)


def calls_alone(script):
    for who in range(RANKS):
        script.plain(who, "MPI_Barrier() ", 2 if who == 1 else 1, 2)
        script.plain(who, "MPI_Finalize", 5 if who == 2 else 3, 5)


@pytest.fixture
def report_of(collector):
    """The ranks have no agent and always run, so only a trace can show that they wait."""
    job = Job(seconds=10)
    for number in range(RANKS):
        job["n1"].rank(number, cpu=number, mpi=None)
    job.send(collector)

    def report(trace, *flags):
        rankmon("import", trace, "--url", collector.url, "--job", 7, "--start", EPOCH, *flags)
        return collector.get("jobs/7/report")
    return report


def write(folder, story):
    with dated(NO_DATE), otf2.writer.open(str(folder), timer_resolution=10**9) as trace:
        story(Script(trace))
    return folder


def caused(report):
    return [each["caused_wait"] or 0 for each in report["ranks"]]


def test_each_wait_goes_to_its_root_cause(report_of, tmp_path):
    for story, seconds in {
        pipeline: [9, 0, 0, 0],
        two_causes: [4, 1, 0, 0],
        through_a_collective: [0, 0.5, 0, 6],
        delay_that_all_shared: [1, 0, 0, 6],
        through_a_part: [4, 0, 0, 0],
        late_root: [0, 0, 4, 0],
        late_receiver: [0, 2, 0, 0],
        one_wait_for_two: [0, 1, 3, 0],
        probe: [0, 2, 0, 0],
        calls_alone: [0, 3, 6, 0],
    }.items():
        report = report_of(write(tmp_path / story.__name__, story))
        assert caused(report) == pytest.approx(seconds, abs=0.001), story.__name__


def test_a_finding_has_the_time_and_the_call_of_the_waits(report_of, tmp_path):
    def slow_for_a_while(script):
        for step in range(1, 11):
            script.collective("MPI_Allreduce", [step - 0.8 * (who != 2 and 4 <= step <= 7)
                                                for who in range(RANKS)])

    finding = report_of(write(tmp_path / "trace", slow_for_a_while))["findings"][0]
    assert (finding["kind"], finding["ranks"]) == ("imbalance", [2])
    assert finding["seconds_lost"] == pytest.approx(3.2 * (RANKS - 1) / RANKS, rel=0.05)
    assert finding["from"] - EPOCH == pytest.approx(3, abs=1)
    assert finding["to"] - EPOCH == pytest.approx(7, abs=1)
    assert "MPI_Allreduce" in finding["summary"]


@pytest.mark.parametrize("name, flags", [("scorep-pingpong", ["--host", "quartz10=n1"]),
                                         ("eztrace-openmpi", [])])
def test_other_tools_traces_have_waits(report_of, name, flags):
    trace = next(shared_data(f"traces/{name}").rglob("*.otf2"))
    assert sum(caused(report_of(trace, *flags))) > 0


@pytest.mark.parametrize("mpi, calls", [("openmpi", 0), ("mpich", 0),
                                        pytest.param("mpich", 1000000, marks=pytest.mark.slow)])
def test_a_run_charges_the_head_of_a_chain_however_large_its_trace(build, tmp_path, monkeypatch, mpi, calls):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OMPI_MCA_mpi_yield_when_idle", "1")
    rankmon("run", "-o", "out", "--", *mpirun(3, mpi), build("stuck", mpi), "chain", calls)
    first, passer, _ = caused(rankmon_json("report", "out"))
    assert first > 1 and passer < first / 2
    assert Path("out/store/traces/waiting-0").exists() == bool(calls)


def test_a_damaged_annex_is_refused_and_a_foreign_file_of_its_name_is_not(report_of, collector, tmp_path):
    trace = write(tmp_path / "trace", probe)
    (trace / "annex").write_text("notes on this trace")
    assert caused(report_of(trace))[1] == pytest.approx(2)
    (trace / "annex").write_bytes(b"rman\1\0\0\0\0\0\0\5")
    assert_refused(rankmon("import", trace, "--url", collector.url, "--job", 7, "--start", EPOCH,
                           check=False), 1, "annex is damaged")
