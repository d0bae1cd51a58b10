"""The findings hang and crash, and what `run` says while a job hangs."""

import signal

import pytest

from simulated import EPOCH, Node, chunk, job, launch, of_rank, of_thread, rank, task
from support import RANKMON, assert_refused, mpirun, needs_root, rankmon, rankmon_json, wait_for
from test_run_ranks import site  # noqa: F401

LENGTH = 100
MICRO = 10**6
MPI_TIME, MPI_WAIT, MPI_PEER, MPI_COMM = 170, 171, 172, 174


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OMPI_MCA_mpi_yield_when_idle", "1")


def in_call(name, since, peer=None, comm=1, until=LENGTH):
    return {"call": name, "since": since, "peer": peer, "comm": comm, "until": until}


def simulate(collector, id, ranks, agent=True, end=None):
    """A rank computes, unless it is in_call(), {"idle": since} or {"ended": when}."""
    columns, records = {}, [job(id, str(id), 0, end), launch(id, id, 0, end, size=len(ranks))]
    for number, what in enumerate(ranks):
        times, tid = range(LENGTH + 1), 100 * id + number
        lives = [t <= what.get("ended", LENGTH) for t in times]
        cpu = [MICRO * min(t, what.get("idle", LENGTH)) if lives[t] else None for t in times]
        columns[of_rank("usr", id, number)] = columns[of_thread("usr", tid)] = cpu
        for column in of_rank("sys", id, number), of_thread("sys", tid):
            columns[column] = [0 if alive else None for alive in lives]
        columns[of_thread("state", tid)] = [ord("S" if "idle" in what else "R") if alive else None
                                            for alive in lives]
        records += [rank(id, number, 0, what.get("ended", end)), task(tid, "solver", id, id, number)]
        if agent:
            columns[of_rank(MPI_TIME, id, number)] = [
                MICRO * max(t - what.get("since", LENGTH), 0) for t in times]
        if "call" in what:
            inside = [what["since"] < t <= what["until"] for t in times]
            columns[(*of_rank(MPI_WAIT, id, number)[:-1], what["call"])] = [
                MICRO * (t - what["since"]) if inside[t] else None for t in times]
            for counter, value in (MPI_PEER, what["peer"]), (MPI_COMM, what["comm"]):
                columns[of_rank(counter, id, number)] = [value if now else None for now in inside]
    Node(collector, f"n{id}").send(chunk(columns, records=records), last=end is not None)
    return [finding for finding in collector.get(f"jobs/{id}/report")["findings"]
            if finding["kind"] == "hang"]


@pytest.mark.parametrize("end", [None, LENGTH])
def test_a_cycle_is_told_with_who_waits_for_whom(collector, end):
    hang, = simulate(collector, 1, [in_call("MPI_Barrier", 10), in_call("MPI_Recv", 20, 2),
                                    in_call("MPI_Ssend", 30, 3), in_call("MPI_Recv", 25, 1)], end=end)
    assert (hang["ranks"], hang["details"]["cycle"]) == ([1, 2, 3], [1, 2, 3])
    assert (hang["from"] - EPOCH, hang["seconds_lost"]) == (30, 70)
    assert [each["waits_for"] for each in hang["details"]["waits"]] == [1, 2, 3, 1]
    assert [each["text"] for each in hang["evidence"]][:2] == [
        "rank 0 on n1 waits in MPI_Barrier for ranks 1-3", "rank 1 on n1 waits in MPI_Recv for rank 2"]


def test_what_is_a_hang_and_whose(collector):
    summing = in_call("MPI_Allreduce", 10)
    for id, (ranks, agent, causes) in enumerate([
        ([summing, {"idle": 10}, summing], True, [1]),
        ([summing, summing, {"ended": 10}], True, [2]),
        ([summing, in_call("MPI_Finalize", 10, comm=None)], True, [0, 1]),
        ([{"idle": 10}, {"idle": 20}], False, [0, 1]),
        ([summing, {}], True, None),
        ([summing, in_call("MPI_Recv", 45, 0)], True, None),
        ([in_call("MPI_Alltoall", 5, until=90)] * 2, True, None),
        ([{"idle": 10}, {}], False, None),
        ([{"idle": 10}], False, None),
    ], 1):
        found = simulate(collector, id, ranks, agent)
        assert [hang["ranks"] for hang in found] == ([causes] if causes else []), id
    assert collector.get("jobs/6/report", thresholds="hang_timeout=50s")["findings"][0]["kind"] == "hang"


def test_a_cycle_of_many_ranks_takes_a_few_lines(collector):
    hang, = simulate(collector, 1, [in_call("MPI_Recv", 10, (i + 1) % 90) for i in range(90)])
    assert hang["details"]["cycle"] == list(range(90)) and len(hang["summary"]) < 250
    assert [each["text"] for each in hang["evidence"]] == ["ranks 0-89 on n1 wait in MPI_Recv for ranks 0-89"]


@pytest.mark.parametrize("mpi, story, size, causes, words", [
    ("openmpi", "cycle", 2, [0, 1], "rank 0 in MPI_Recv -> rank 1 in MPI_Recv -> rank 0"),
    ("mpich", "finalize", 2, [0, 1], "rank 0 in MPI_Finalize -> rank 1 in MPI_Recv -> rank 0"),
    ("mpich", "part", 3, [1, 2], "rank 1 in MPI_Wait -> rank 2 in MPI_Wait -> rank 1"),
    pytest.param("openmpi", "part", 3, [1, 2], "rank 1 in MPI_Wait -> rank 2", marks=pytest.mark.slow),
    pytest.param("mpich", "sleeper", 2, [1], "rank 1 has stopped outside MPI", marks=pytest.mark.slow),
])
def test_run_tells_of_a_hang_as_it_happens_and_at_its_end(background, build, mpi, story, size, causes, words):
    running = background([RANKMON, "run", "-o", "out", "--thresholds", "hang_timeout=1s", "--",
                          *mpirun(size, mpi), build("stuck", mpi), story])
    running.await_message(f"hang: .*{words}(?s:.*)waits in MPI_(?s:.*)rankmon stacks out")
    running.stop()
    findings = rankmon_json("report", "out", "--thresholds", "hang_timeout=1s")["findings"]
    assert (findings[0]["kind"], findings[0]["ranks"]) == ("hang", causes) and words in findings[0]["summary"]
    assert "crash" not in {finding["kind"] for finding in findings}
    assert "No rank made progress" in running.log


@needs_root
@pytest.mark.slow
def test_the_site_s_service_sees_the_hang_of_a_running_job(site, background, build):  # noqa: F811
    site.start()
    background([*site.command, "sh", "-ec", f'eval "$({RANKMON} env)"; exec "$@"', "sh", *mpirun(2),
                build("stuck"), "cycle"])

    def cycles():
        return [finding["details"]["cycle"] for each in site.collector.get("jobs")["jobs"] for finding in
                site.collector.get(f"jobs/{each['key']}/report", thresholds="hang_timeout=1s")["findings"]
                if finding["kind"] == "hang"]

    assert wait_for(cycles, "the hang") == [[0, 1]]


@pytest.mark.slow
def test_a_thread_that_listens_while_others_work_is_no_hang(build):
    done = rankmon("run", "-o", "out", "--thresholds", "hang_timeout=1s", "--", *mpirun(2), build("stuck"),
                   "listener")
    assert "hang" not in done.stderr
    waits = rankmon_json("query", "mpi_wait", "--run", "out")["series"]
    assert all(value is None or value < 1.5 for series in waits for value in series["v"])


def crashes():
    return [finding for finding in rankmon_json("report", "out")["findings"] if finding["kind"] == "crash"]


@pytest.mark.parametrize("mpi, number", [
    ("openmpi", signal.SIGSEGV), ("mpich", signal.SIGSEGV),
    pytest.param("openmpi", signal.SIGKILL, marks=pytest.mark.slow)])
def test_a_crash_names_the_first_rank_alone(build, mpi, number):
    rankmon("run", "-o", "out", "--", *mpirun(3, mpi), build("stuck", mpi), "signal", int(number),
            check=False)
    crash, = crashes()
    assert (crash["ranks"], crash["details"]["signal"]) == ([1], number)


def test_ranks_that_are_killed_after_an_abort_are_no_crash(build):
    rankmon("run", "-o", "out", "--", *mpirun(2, "mpich"), build("stuck", "mpich"), "abort", check=False)
    assert crashes() == []


def test_a_crash_needs_no_trace():
    rankmon("run", "-o", "out", "--no-trace", "--", "sh", "-c", "ulimit -c 0; kill -BUS $$", check=False)
    assert [crash["details"]["signal"] for crash in crashes()] == [signal.SIGBUS]


def test_a_wrong_threshold_is_refused_before_the_command_runs():
    assert_refused(rankmon("run", "--thresholds", "hang_timeout=soon", "--", "echo", "ran", check=False), 2,
                   "--thresholds", "soon")
