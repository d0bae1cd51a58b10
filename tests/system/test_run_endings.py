"""A dying job keeps its trace, which ends with what happened."""

import os
import signal
from pathlib import Path

import pytest

from run_folders import Archive, manifest
from support import RANKMON, mpirun, needs_root, rankmon, rankmon_json, run, wait_for


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OMPI_MCA_mpi_yield_when_idle", "1")


def assert_has_all_ten_rounds(archive):
    assert len(archive.latencies()) == 20
    for rank in 0, 1:
        assert len(archive.events[rank, "Enter"]) == len(archive.events[rank, "Leave"])


@pytest.mark.parametrize("mpi, story, status, ending", [
    ("openmpi", "abort", 42, "called MPI_Abort with code 42"),
    ("mpich", "abort", 42, "called MPI_Abort with code 42"),
    ("openmpi", "crash", 139, "died of signal 11 (Segmentation fault)"),
    ("mpich", "crash", 139, "died of signal 11 (Segmentation fault)"),
    ("openmpi", "overflow", 139, "died of signal 11 (Segmentation fault)"),
    ("mpich", "overflow", 139, "died of signal 11 (Segmentation fault)"),
    ("mpich", "assert", 134, "died of signal 6 (Aborted)"),
    ("mpich", "exit", 3, "exited with status 3 without MPI_Finalize"),
    ("mpich", "_exit", 4, "exited with status 4 without MPI_Finalize"),
    ("mpich", "exec", None, "called exec"),
])
def test_the_archive_ends_with_what_happened(build, mpi, story, status, ending):
    done = rankmon("run", "-o", "out", "--", *mpirun(2, mpi), build("run-stories", mpi), story, check=False)
    assert done.returncode != 0
    archive = Archive("out")
    assert_has_all_ten_rounds(archive)
    assert archive.ending(0) == ending == manifest()["ranks"][0]["ending"]
    assert status is None or archive.last[0].exit_status == status
    assert status is None or f"rank 0 {ending}" in done.stderr
    assert not archive.ending(1).startswith("exited with status 0")


def hanging_job(background, build):
    job = background([RANKMON, "run", "-o", "out", "--", *mpirun(2), build("run-stories"), "hang"],
                     start_new_session=True)
    job.await_message("hanging")
    return job


def descendants(pid):
    found = [int(word) for task in Path(f"/proc/{pid}/task").iterdir()
             for word in (task / "children").read_text().split()]
    return found + [later for child in found for later in descendants(child)]


def test_a_time_limit_that_signals_every_process(background, build):
    job = hanging_job(background, build)
    everything = [*reversed(descendants(job.popen.pid)), job.popen.pid]
    launcher, = [pid for pid in everything if Path(f"/proc/{pid}/comm").read_text().startswith("mpirun")]
    ranks = descendants(launcher)
    # Or it may answer the first rank's death with a SIGKILL, before the second has had a CPU.
    os.kill(launcher, signal.SIGSTOP)
    for pid in everything:
        os.kill(pid, signal.SIGTERM)
    wait_for(lambda: all(") Z " in Path(f"/proc/{pid}/stat").read_text() for pid in ranks), "their deaths")
    os.kill(launcher, signal.SIGCONT)
    wait_for(lambda: job.popen.poll() is not None, "run to end")
    archive = Archive("out")
    assert_has_all_ten_rounds(archive)
    assert [archive.ending(rank) for rank in (0, 1)] == ["died of signal 15 (Terminated)"] * 2
    assert "mem_used" in archive.metrics


@pytest.mark.parametrize("command", [
    ["query", "mem_used", "--run", "out"],
    ["convert", "out/traces.otf2", "-o", "copy"],
])
def test_any_command_recovers_the_folder_after_kill_9_of_everything(background, build, command):
    job = hanging_job(background, build)
    frames, = Path("out").glob(".*/nodes/*.frames")
    size = frames.stat().st_size
    wait_for(lambda: frames.stat().st_size > size, "more samples")
    everything = [job.popen.pid, *descendants(job.popen.pid)]
    for number in signal.SIGSTOP, signal.SIGKILL:
        for pid in reversed(everything):
            os.kill(pid, number)
    job.popen.wait()

    def recovered():
        done = rankmon(*command, check=False)
        assert done.returncode == 0 or "still writing" in done.stderr, done.stderr
        return done.returncode == 0 and done.stderr
    assert "cut short" in wait_for(recovered, "the lock to go")
    archive = Archive("out")
    assert_has_all_ten_rounds(archive)
    assert [archive.ending(rank) for rank in (0, 1)] == [
        "vanished, as after SIGKILL"] * 2
    assert rankmon_json("query", "mem_used", "--run", "out")["series"]


def test_the_programs_own_handlers_fork_and_exec_keep_working(build):
    done = rankmon("run", "-o", "out", "--", *mpirun(2), build("run-stories"), "own-ways")
    assert done.stdout == f"default 1, handled 2, signal {int(signal.SIGUSR1)}, exec 9\n" * 2
    archive = Archive("out")
    assert_has_all_ten_rounds(archive)
    assert [archive.ending(rank) for rank in (0, 1)] == ["exited with status 0"] * 2
    assert "rank 0" not in done.stderr


@needs_root
def test_a_full_disk_ends_the_tracing_and_not_the_job(build):
    Path("small").mkdir()
    script = ('mount -t tmpfs -o size=1500k tmpfs small; "$0" run -o small/out -- "$@"; echo $?;'
              " cp -r small/out out")
    done = run("unshare", "--mount", "sh", "-c", script, RANKMON, *mpirun(2), build("run-stories"),
               "alone", 300000)
    assert done.stdout == "0\n"
    assert "the disk or quota was full" in done.stderr and "rankmon finish" in done.stderr
    rankmon("finish", "out")
    assert [rank["ending"] for rank in manifest()["ranks"]] == ["exited with status 0"] * 2
    run("otf2-print", "-Werror", "--silent", "out/traces.otf2")
    events = run("otf2-print", "out/traces.otf2").stdout
    assert events.count("MEASUREMENT_ON_OFF") == 2 and 1000 < events.count("MPI_SEND ") < 600000
