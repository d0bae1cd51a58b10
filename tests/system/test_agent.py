"""What the agent records of programs whose traffic is known, and that it changes nothing."""

import collections
import os
import re

import otf2
import pytest

from agent_traces import MPIS, Trace, kind, members, rank_of, tracer
from support import PROGRAMS, RANKMON, mpirun, need, needs_root, run

SECOND = 10 ** 9
INT = 4

each_mpi = pytest.mark.parametrize("mpi", MPIS)

traced = pytest.fixture(tracer)


@pytest.fixture
def story(traced, build):
    return lambda name, mpi="openmpi", **options: traced(
        *mpirun(2, mpi), build("agent-stories", mpi), name, **options)


def mpi_seconds(done, rank):
    """From the table that `run` prints: the report's, or without samples the agent's own."""
    row = r"\S+ +[\d.]+ +([\d.]+) " if "IN MPI" in done.stderr else r".* ([\d.]+) +[\d.]+$"
    return float(re.search(rf"^ *{rank} +{row}", done.stderr, re.M)[1])


def assert_known_messages(trace):
    one_way = [*range(1, 16), 30000, *3 * [16, 17, 18, 19]]
    expected = [(0, 1, tag, INT * tag) for tag in one_way]
    expected += [(rank, 1 - rank, tag, INT * tag) for rank in (0, 1) for tag in (20, 21)]
    messages = trace.messages()
    assert sorted((m.sender, m.receiver, m.tag, m.size) for m in messages) == sorted(expected)
    assert {m.comm.name for m in messages} == {"MPI_COMM_WORLD"}
    trace.assert_requests_complete()


@each_mpi
def test_every_point_to_point_call_has_its_records(traced, build, mpi):
    command = [*mpirun(2, mpi), build("agent-messages", mpi)]
    done = traced(*command)
    trace = done.trace
    assert done.stdout == run(*command).stdout != ""
    assert_known_messages(trace)

    def calls_by_tag(*kinds):
        return {record.msg_tag: call.name[4:] for _, call, record in trace.records(*kinds)}

    exchanges = {20: "Sendrecv", 21: "Sendrecv_replace"}
    assert calls_by_tag("MpiSend") == {
        **dict.fromkeys([1, *range(9, 16)], "Send"), 2: "Bsend", 3: "Ssend", 4: "Rsend",
        **exchanges}
    assert calls_by_tag("MpiIsend") == {
        5: "Irsend", 6: "Isend", 7: "Ibsend", 8: "Issend", 30000: "Isend", 16: "Start",
        **dict.fromkeys([17, 18, 19], "Startall")}
    assert calls_by_tag("MpiRecv") == {
        **dict.fromkeys([1, 2, 3, 13, 30000], "Recv"), 14: "Mrecv", **exchanges}
    assert calls_by_tag("MpiIrecv") == {
        **dict.fromkeys([4, 5, 16, 17, 18, 19], "Waitall"), 6: "Waitany", 7: "Waitsome", 8: "Test",
        9: "Testany", 10: "Testsome", 11: "Testall", 12: "Testall", 15: "Wait"}
    assert [(rank, call.name) for rank, call, _ in trace.records("MpiRequestCancelled")] == [
        (1, "MPI_Wait")]
    assert trace.counts(0)["MPI_Send"] == 9


def test_the_archive_names_hosts_ranks_and_processes(traced, build):
    done = traced(*mpirun(2), "sh", "-c", 'echo $OMPI_COMM_WORLD_RANK $$; exec "$0"',
                  build("agent-stories"))
    pids = dict(map(int, line.split()) for line in done.stdout.splitlines())
    assert {p.location_group.name: p.value for p in done.trace.definitions.location_group_properties
            if p.name == "rankmon::pid"} == {f"MPI Rank {rank}": pids[rank] for rank in (0, 1)}
    for location, calls in done.trace.threads.items():
        begin, end = done.trace.outside[rank_of(location)]
        assert (location.group.system_tree_parent.class_name,
                location.group.system_tree_parent.name) == ("node", os.uname().nodename)
        assert begin.program_name == "agent-stories"
        assert [(key.name, value) for key, value in begin.attributes.items()] == [
            ("ProcessId", pids[rank_of(location)])]
        assert [call.name for call in calls] == ["MPI_Init_thread", "MPI_Finalize"]
        assert begin.time <= calls[0].start < calls[-1].end <= end.time


def test_events_lie_on_the_wall_clock(traced, build):
    done = traced("sh", "-c", 'date +%s%N; "$0"; date +%s%N', build("agent-stories"))
    before, after = map(int, done.stdout.split())
    calls = done.trace.calls(0)
    assert before < calls[0].start < calls[-1].end < after


# For ranks 0, 1 and 2, the bytes (sent, received).
COLLECTIVES = [
    ("Bcast", 1, [(0, 20), (20, 0), (0, 20)]),
    ("Reduce", 1, [(24, 0), (24, 24), (24, 0)]),
    ("Gather", 1, [(8, 0), (8, 24), (8, 0)]),
    ("Scatter", 1, [(0, 12), (36, 12), (0, 12)]),
    ("Gatherv", 1, [(4, 0), (8, 24), (12, 0)]),
    ("Scatterv", 1, [(0, 4), (24, 8), (0, 12)]),
    ("Barrier", None, 3 * [(0, 0)]),
    ("Allreduce", None, 3 * [(28, 28)]),
    ("Scan", None, 3 * [(32, 32)]),
    ("Exscan", None, [(36, 0), (36, 36), (36, 36)]),
    ("Allgather", None, 3 * [(8, 24)]),
    ("Allgatherv", None, [(4, 24), (8, 24), (12, 24)]),
    ("Alltoall", None, 3 * [(48, 48)]),
    ("Alltoallv", None, [(24, 12), (24, 24), (24, 36)]),
    ("Alltoallw", None, [(17, 3), (17, 12), (17, 36)]),
    ("Reduce_scatter", None, [(24, 4), (24, 8), (24, 12)]),
    ("Reduce_scatter_block", None, 3 * [(24, 8)]),
    ("Neighbor_allgather", None, [(12, 12), (12, 24), (12, 12)]),
    ("Neighbor_alltoall", None, [(20, 20), (40, 40), (20, 20)]),
    ("Neighbor_allgatherv", None, [(8, 0), (0, 8), (0, 8)]),
    ("Neighbor_alltoallv", None, [(16, 0), (0, 8), (0, 8)]),
    ("Neighbor_alltoallw", None, [(8, 0), (0, 4), (0, 4)]),
]
NO_ROOT, ROOT_SELF, ROOT_THIS_GROUP = (2 ** 32 - n for n in (1, 2, 3))


@each_mpi
def test_every_collective_has_its_operation_root_and_sizes(traced, build, mpi):
    trace = traced(*mpirun(3, mpi), build("agent-collectives", mpi)).trace
    trace.assert_requests_complete()
    across = [(ROOT_THIS_GROUP, 0, 0), (ROOT_SELF, 0, 40), (1, 40, 0)]
    for rank in range(3):
        rows = [(name, NO_ROOT if root is None else root, *sizes[rank])
                for name, root, sizes in COLLECTIVES] + [("Gather", *across[rank])]
        expected = []
        for name, *numbers in rows:
            operation = getattr(otf2.CollectiveOp, name.removeprefix("Neighbor_").upper())
            expected += [(name, "MpiCollectiveBegin"),
                         (name, "MpiCollectiveEnd", operation, *numbers),
                         ("I" + name.lower(), "NonBlockingCollectiveRequest"),
                         (None, "NonBlockingCollectiveComplete", operation, *numbers)]
        fields = "collective_op", "root", "size_sent", "size_received"
        # One with nothing to do completes in the call that starts it, the others in MPI_Wait.
        assert expected == [
            (None if kind(record).endswith("Complete") else call.name[4:], kind(record),
             *(getattr(record, field) for field in fields if hasattr(record, field)))
            for call in trace.calls(rank) for record in call.records]


@each_mpi
def test_communicators_are_one_across_ranks_and_named(traced, build, mpi):
    messages = traced(*mpirun(4, mpi), build("agent-comms", mpi)).trace.messages()
    comms = collections.defaultdict(set)
    for message in messages:
        comms[message.tag].add(message.comm)
    world, even = [0, 1, 2, 3], 'even "\N{REPLACEMENT CHARACTER}"'
    assert {tag: sorted((c.name, members(c)) for c in found) for tag, found in comms.items()} == {
        **dict.fromkeys([1, 2, 3], [("DUP COMM_WORLD", world)]),
        4: [("SPLIT COMM_WORLD", [1, 2, 3])],
        5: [("CREATE_GROUP COMM_WORLD", [3, 0, 2])],
        6: [("CREATE COMM_WORLD", [3, 0, 2])],
        7: [("SPLIT_TYPE COMM_WORLD", world)],
        8: [("CART_CREATE COMM_WORLD", world)],
        9: [("CART_SUB CART_CREATE COMM_WORLD", row) for row in ([0, 1], [2, 3])],
        10: [("GRAPH_CREATE COMM_WORLD", [0, 1])],
        **dict.fromkeys([11, 12], [("DIST_GRAPH_CREATE COMM_WORLD", world)]),
        13: [(even, [2, 0]), ("odd", [3, 1])],
        14: [(f"DUP INTERCOMM_CREATE {even}/odd", [2, 0, 3, 1])],
        15: [(f"MERGE {even}/odd", [2, 0, 3, 1])],
        16: [(f"INTERCOMM_CREATE {even}/odd", [2, 0, 3, 1])],
        17: [("MPI_COMM_SELF", [])],
        18: [("DUP COMM_SELF", [rank]) for rank in world],
        19: [("COMM", world)]}
    assert len(set.union(*comms.values())) == sum(map(len, comms.values()))
    assert sorted((m.sender, m.receiver) for m in messages if m.tag == 16) == [
        (0, 3), (1, 2), (2, 1), (3, 0)]


@each_mpi
def test_a_run_of_polls_is_one_event_a_function_and_not_the_work_between(story, mpi):
    done = story("polls", mpi)
    polls = [call for call in done.trace.calls(0) if call.attributes]
    assert [(call.name, call.attributes["rankmon::polls"]) for call in polls] == [
        ("MPI_Testany", 5000), ("MPI_Iprobe", 5000), ("MPI_Test", 10000)]
    inside = sum(call.end - call.start for call in polls)
    between = polls[0].attributes["rankmon::poll_span"] - inside
    assert inside > 0 and between >= 4999 * 20000
    counted = sum(call.end - call.start for call in done.trace.calls(0)[1:-1])
    assert mpi_seconds(done, 0) == pytest.approx(counted / SECOND, abs=0.001)


@pytest.mark.parametrize("name, flags, warning", [
    ("flood", ["--trace-size", "100K"], "size cap"), ("small-files", [], "ulimit -f")])
def test_events_end_cleanly_and_the_totals_go_on(story, name, flags, warning):
    done = story(name, flags=flags)
    assert done.stdout == "flooded\n" and warning in done.stderr
    for rank in (0, 1):
        assert 1000 < done.trace.counts(rank)["MPI_Sendrecv"] < 50000
        _, stop, end = done.trace.outside[rank]
        assert stop.measurement_mode == otf2.MeasurementMode.OFF
        assert end.time - stop.time > SECOND / 2
    assert mpi_seconds(done, 1) > 0.5  # in the barrier, long after the last event


@needs_root
def test_a_disk_that_fills_up_ends_the_tracing_and_not_the_job(build, tmp_path):
    if run("unshare", "--mount", "mount", "-t", "tmpfs", "none", tmp_path, check=False).returncode:
        pytest.skip("cannot mount a file system here")
    script = 'mount -t tmpfs -o size=1200k none "$0" && exec "$@"'
    done = run("unshare", "--mount", "sh", "-c", script, tmp_path, RANKMON, "run", "-o",
               tmp_path / "out", "--", *mpirun(2), build("agent-stories"), "flood")
    assert done.stdout == "flooded\n" and "the disk or quota was full" in done.stderr
    assert mpi_seconds(done, 1) > 0.5


@pytest.mark.parametrize("name", ["killed", "aborted"])
def test_a_dying_job_keeps_its_events(story, name):
    done = story(name, check=False)
    assert done.returncode != 0
    assert len(done.trace.messages()) == 200
    assert done.trace.counts(1)["MPI_Iprobe"] == 7
    last = [done.trace.calls(rank)[-1] for rank in (0, 1)]
    if name == "aborted":
        assert last[1].name == "MPI_Abort"
    else:
        assert last[0].name == "MPI_Allreduce" and last[0].end - last[0].start > SECOND / 4


@each_mpi
def test_threads_have_a_location_each(story, mpi):
    trace = story("threads", mpi).trace
    assert len(trace.threads) == 2 * 5
    traffic = collections.Counter(trace.messages())
    assert list(traffic.values()) == 2 * 4 * [100]
    assert {message.comm.name for message in traffic} == {"DUP DUP COMM_WORLD"}
    trace.assert_requests_complete()


@each_mpi
def test_threads_share_a_window_and_a_file(story, mpi, tmp_path):
    trace = story("threads-share", mpi, cwd=tmp_path).trace

    def ids(name):
        return sorted((rank, record.matching_id) for rank, _, record in trace.records(name))

    assert ids("RmaAtomic") == ids("RmaOpCompleteNonBlocking") == ids("RmaOpCompleteRemote")
    assert ids("IoOperationBegin") == ids("IoOperationComplete")
    assert len(set(ids("RmaAtomic"))) == len(set(ids("IoOperationBegin"))) == 2 * 4 * 10


@each_mpi
def test_one_call_completes_many_requests(story, mpi):
    trace = story("crowd", mpi).trace
    assert sorted(message.tag for message in trace.messages()) == sorted(2 * [*range(100)])
    trace.assert_requests_complete()


def test_pcontrol_pauses_and_resumes(story):
    assert sorted(message.tag for message in story("pauses").trace.messages()) == [1, 1, 3, 3]


def test_a_forked_child_leaves_the_log_alone(story):
    done = story("forks")
    assert done.stdout == "child 0\n"
    assert done.trace.counts(0) == {"MPI_Init_thread": 1, "MPI_Irecv": 6, "MPI_Issend": 6,
                                    "MPI_Waitall": 6, "MPI_Finalize": 1}


@each_mpi
def test_a_call_inside_a_call_is_not_recorded(story, mpi):
    assert [call.name for call in story("nested", mpi).trace.calls(0)[1:-1]] == [
        "MPI_Comm_dup", "MPI_Comm_free"]


@each_mpi
def test_errors_are_returned_unchanged_and_send_nothing(story, build, mpi):
    done = story("errors", mpi)
    assert done.stdout == run(*mpirun(2, mpi), build("agent-stories", mpi), "errors").stdout != ""
    # MPI does not define the length of a truncated message.
    for kinds in ["MpiSend", "MpiIsend"], ["MpiRecv", "MpiIrecv"]:
        tags = [record.msg_tag for _, _, record in done.trace.records(*kinds)]
        assert sorted(tags) == sorted(2 * [1, 2, 3, 4, 5])
    assert not done.trace.records("MpiCollectiveBegin")
    done.trace.assert_requests_complete()


def test_a_spawned_job_is_a_launch_of_its_own(story, tmp_path):
    # Shared memory does not reach from one launch to another.
    network = {"OMPI_MCA_btl": "self,tcp", "OMPI_MCA_btl_tcp_if_include": "lo"}
    traces = [story("spawns", env={**os.environ, **network}).trace,
              *map(Trace, (tmp_path / "out").glob("launch-*"))]
    assert sorted(trace.counts(0)["MPI_Comm_spawn"] for trace in traces) == [0, 1]
    for trace in traces:
        assert trace.counts(0)["MPI_Barrier"] == 1 and not trace.records("MpiCollectiveEnd")


def as_library(folder, mpi):
    need(f"mpicc.{mpi}")
    run(f"mpicc.{mpi}", "-shared", "-fPIC", "-o", folder / "job.so", PROGRAMS / "agent-messages.c")
    return folder / "job.so"


@each_mpi
def test_an_mpi_that_is_loaded_privately_is_traced(traced, build, tmp_path, mpi):
    loader = build("agent-loader", None)
    assert_known_messages(traced(*mpirun(2, mpi), loader, as_library(tmp_path, mpi)).trace)


def test_without_its_variable_the_agent_does_nothing(traced, build):
    done = traced(*mpirun(2), "env", "-u", "RANKMON_TRACE_DIR", build("agent-messages"))
    assert "tag 15 count 15" in done.stdout and "not traced" not in done.stderr
    assert not done.trace.threads
