"""The finding crash from the kernel's exit records: no agent, no trace and no `rankmon run`."""

import contextlib
import os
import subprocess
from signal import SIGABRT, SIGKILL, SIGSEGV, SIGTERM

import pytest

from simulated import EPOCH
from simulated_jobs import Job
from support import PATIENCE, mpirun, needs_root, wait_for


def crashes(report):
    return [(finding["ranks"], finding["details"]["signal"]) for finding in report["findings"]
            if finding["kind"] == "crash"]


def notes(report):
    return [note["code"] for note in report["notes"]]


def simulate(collector, exits):
    """Ranks 0 and 1 share a node. Each exit is a signal, a status and the seconds before the end."""
    job = Job(seconds=40)
    for number, exit in enumerate(exits):
        job["n1" if number < 2 else "n2"].rank(number, number, mpi=None, exit=exit)
    return job.report(collector)


@pytest.mark.parametrize("exits, expected", [
    pytest.param([(0, 0, 0)] * 3, [], id="orderly"),
    pytest.param([(SIGKILL, 0, 0.499), (SIGSEGV, 0, 0.5), (SIGKILL, 0, 0.51)], [([1], SIGSEGV)], id="fault"),
    pytest.param([(SIGABRT, 0, 0.499), (SIGSEGV, 0, 0.5), (0, 1, 0.4)], [([1], SIGSEGV)], id="peer-aborts"),
    pytest.param([(SIGTERM, 0, 0.1), (SIGTERM, 0, 0.1), (SIGKILL, 0, 0.9)], [([2], SIGKILL)], id="killed"),
    pytest.param([(SIGKILL, 0, 0), (SIGKILL, 0, 30), (SIGKILL, 0, 0)], [([1], SIGKILL)], id="killed-early"),
    pytest.param([(SIGTERM, 0, 0.9), (SIGTERM, 0, 0.5), (SIGKILL, 0, 0)], [], id="cancelled"),
    pytest.param([(SIGTERM, 0, 0.9), (SIGABRT, 0, 0.8), (SIGABRT, 0, 0.5)], [], id="cancelled-and-aborts"),
    pytest.param([(SIGKILL, 0, 0.51), (SIGTERM, 0, 0.5), (SIGTERM, 0, 0)], [], id="cancelled-out-of-order"),
    pytest.param([(SIGKILL, 0, 3), (SIGKILL, 0, 3), (SIGKILL, 0, 0)], [], id="time-limit"),
    pytest.param([(SIGKILL, 0, 0.5), (0, 4, 0.6), (SIGTERM, 0, 0)], [], id="bad-exit"),
])
def test_only_the_first_rank_to_die_of_its_own_signal_is_a_crash(collector, exits, expected):
    report = simulate(collector, exits)
    assert crashes(report) == expected and "no_exits" not in notes(report)


def test_a_crash_has_the_time_of_its_record(collector):
    crash, = simulate(collector, [(SIGKILL, 0, 0.2), (SIGSEGV, 0, 0.25)])["findings"]
    assert crash["from"] - EPOCH == pytest.approx(39.75)
    assert "rank 1 on n1 died of signal 11" in crash["summary"]


def test_a_report_says_that_it_has_no_exit_records(collector):
    report = simulate(collector, [None, None])
    assert crashes(report) == [] and "no_exits" in notes(report)


@pytest.fixture
def launch(collector, start_daemon, background, tmp_path):
    """launch(command, ranks) gives the launcher, its ranks' pids, and a function that gives its report.

    Exit records reach no daemon in a PID namespace, so this one follows a shell of the test's.
    """
    def start(command, ranks):
        shell = background(["sh", "-c", 'ulimit -c 0; read -r _; "$@" & echo "pid $!" >&2; wait; read -r _',
                            "sh", *command], stdin=subprocess.PIPE, cwd=tmp_path,
                           env=dict(os.environ, OMPI_MCA_mpi_yield_when_idle="1"))
        start_daemon("--follow", shell.popen.pid, "--job-id", "j", sources="memory,tasks")
        collector.await_samples("n1")
        if not collector.series("brief_processes"):
            collector.await_samples("n1")
        if not collector.series("brief_processes"):
            pytest.skip("the kernel gives no exit records here")
        os.write(shell.popen.stdin.fileno(), b"\n")
        launcher = int(shell.await_message(r"pid (\d+)\n")[1])

        def seen():
            return collector.ask("jobs/j")[1].get("ranks", [])

        def report():
            wait_for(lambda: all(rank["end"] for rank in seen()), "the ranks' end")
            shell.popen.stdin.close()
            shell.popen.wait(PATIENCE)
            wait_for(lambda: collector.get("jobs/j")["end"], "the job's end")
            return collector.get("jobs/j/report")

        wait_for(lambda: shell.log.count("ready\n") == ranks == len(seen()), "the ranks")
        return launcher, {rank["rank"]: rank["pid"] for rank in seen()}, report
    return start


@needs_root
@pytest.mark.parametrize("mpi, number, wrapper", [
    ("openmpi", SIGSEGV, []), ("mpich", SIGSEGV, []), ("mpich", SIGABRT, ["sh", "-c", '"$@"; exit', "sh"]),
    pytest.param("openmpi", SIGKILL, [], marks=pytest.mark.slow)])
def test_a_real_rank_s_signal_is_a_crash_of_that_rank_alone(launch, build, tmp_path, mpi, number, wrapper):
    *_, report = launch([*mpirun(3, mpi), *wrapper, build("stuck", mpi), "cued", int(number)], 3)
    (tmp_path / "cue").touch()
    assert crashes(report()) == [([1], number)]


@needs_root
@pytest.mark.parametrize("mpi, whom, number", [
    ("mpich", "launcher", SIGTERM), ("mpich", "ranks", SIGKILL), ("openmpi", "ranks", SIGTERM),
    pytest.param("openmpi", "launcher", SIGTERM, marks=pytest.mark.slow)])
def test_a_real_job_that_is_cancelled_is_no_crash(launch, build, mpi, whom, number):
    launcher, pids, report = launch([*mpirun(2, mpi), build("stuck", mpi), "cued"], 2)
    for pid in [launcher] if whom == "launcher" else pids.values():
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, number)
    made = report()
    assert crashes(made) == [] and "no_exits" not in notes(made)
