"""`rankmon run` is a transparent wrapper, and leaves a folder that stands on its own."""

import os
import pty
import re
import shutil
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from run_folders import manifest, metrics
from support import (BIN, PATIENCE, RANKMON, assert_refused, fetch, mpirun, needs_root, rankmon,
                     rankmon_json, run, wait_for)

EXAMPLE = Path(__file__).parents[2] / "examples" / "ring.c"
BURN = "import time\nwhile time.process_time() < 0.5: pass"


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    """Also marks every process of the test, so that those left behind can be found."""
    monkeypatch.chdir(tmp_path)


def left_behind(folder):
    """The names of the processes that work in the folder."""
    names = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            if int(process.name) != os.getpid() and (process / "cwd").readlink() == folder:
                names.append((process / "comm").read_text().strip())
        except OSError:
            pass
    return names


@pytest.fixture(scope="module")
def ring(tmp_path_factory):
    program = tmp_path_factory.mktemp("ring") / "ring"
    run("mpicc.openmpi", "-O1", "-o", program, EXAMPLE)
    return program


def test_an_mpi_job_leaves_a_trace_with_tracks_and_a_summary(tmp_path, ring):
    done = rankmon("run", "-o", "out", "--", *mpirun(2), ring)
    assert done.stdout == "200 steps on 2 ranks: the sum is 2.000\n"
    assert "warning" not in done.stderr
    assert {"cpu_usr", "disk_io", "net_io", "task_cpu_usr"} <= metrics("out/traces.otf2")
    # On a loaded machine the trace is large, and its annex waits with it to be imported.
    assert sorted({path.name for path in Path("out").glob("[!.]*")} - {"annex"}) == [
        "report.html", "run.json", "store", "traces", "traces.def", "traces.otf2"]

    ranks = manifest()["ranks"]
    assert [(rank["launch"], rank["rank"], rank["name"]) for rank in ranks] == [
        (0, 0, "ring"), (0, 1, "ring")]
    for rank in ranks:
        assert 0 < rank["mpi"] < rank["wall"]
        assert re.search(rf"^ *{rank['rank']} .* {rank['wall']:.3f} +{rank['mpi']:.3f} ",
                         done.stderr, re.MULTILINE)
    job = rankmon_json("jobs", manifest()["job"], "--run", "out")
    assert [rank["pid"] for rank in job["ranks"]] == [rank["pid"] for rank in ranks]
    assert job["name"] == "ring" and job["end"]
    assert left_behind(tmp_path) == []


def test_each_launch_of_a_script_has_its_trace(ring):
    short, long = (" ".join(mpirun(count)) + f" {ring}" for count in (1, 2))
    rankmon("run", "-o", "out", "--", "sh", "-ec", f"{short}; {long}")
    assert [(rank["launch"], rank["rank"]) for rank in manifest()["ranks"]] == [(0, 0), (1, 0), (1, 1)]
    other, = Path("out").glob("launch-*/traces.otf2")
    assert "task_cpu_usr" in metrics(other) & metrics("out/traces.otf2")


def test_a_traced_script_does_not_take_the_place_of_its_launch(ring):
    script = "import subprocess, sys; open('note', 'w').write('x'); subprocess.check_call(sys.argv[1:])"
    rankmon("run", "--io", "-o", "out", "--", sys.executable, "-c", script, *mpirun(2), ring)
    sampled = rankmon_json("jobs", manifest()["job"], "--run", "out")["ranks"]
    traced = [rank for rank in manifest()["ranks"] if rank["launch"] == 0]
    assert [rank["pid"] for rank in traced] == [rank["pid"] for rank in sampled] and len(traced) == 2


def test_a_command_that_is_not_mpi_is_a_one_rank_job():
    rankmon("run", "-o", "out", "--", "sh", "-c", f'"{sys.executable}" -c "$0"; true', BURN)
    rank, = manifest()["ranks"]
    assert (rank["rank"], rank["mpi"], rank["cpu_at_least"]) == (0, None, False)
    assert 0.47 <= rank["cpu"] <= min(0.7, rank["wall"] + 0.03)
    assert {"cpu_usr", "task_cpu_usr"} <= metrics("out/traces.otf2")


def test_the_shortest_command_in_the_default_folder():
    for _ in range(2):
        assert "warning" not in rankmon("run", "true").stderr
    for folder in (folders := list(Path().glob("rankmon-true-*"))):
        assert len(manifest(folder)["ranks"]) == 1
        assert "mem_used" in metrics(folder / "traces.otf2")
    assert len(folders) == 2


def test_no_trace_takes_samples_only():
    done = rankmon("run", "-o", "out", "--no-trace", "--", "sh", "-c", 'echo "${LD_PRELOAD-none}"')
    assert "agent" not in done.stdout
    assert not Path("out/traces.otf2").exists()
    assert rankmon_json("query", "mem_used", "--run", "out")["series"]


def test_streams_arguments_and_exit_status_pass_through():
    script = 'cat; printf "[%s]" "$@"; echo complaint >&2; exit 42'
    done = rankmon("run", "-o", "out", "sh", "-c", script, "sh", "a b", "", "--force", input="typed\n",
                   check=False)
    assert (done.returncode, done.stdout) == (42, "typed\n[a b][][--force]")
    assert done.stderr.startswith("complaint\n")
    assert manifest()["exit_status"] == 42


def test_the_command_inherits_what_it_would_without_rankmon():
    def prepare():
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGUSR2})
        os.close(0)

    for command in (["grep", "-E", "^(Sig(Blk|Ign)|Umask|Cpus_allowed:)", "/proc/self/status"],
                    ["ls", "/proc/self/fd"]):
        wrapped = rankmon("run", "--force", "-o", "out", "--", *command, preexec_fn=prepare)
        assert wrapped.stdout == run(*command, preexec_fn=prepare).stdout
        assert "warning" not in wrapped.stderr


def test_a_command_ended_by_a_signal_ends_run_with_it():
    done = rankmon("run", "-o", "out", "--", "sh", "-c", "kill -USR1 $$", check=False)
    assert done.returncode == -signal.SIGUSR1
    assert manifest()["signal"] == signal.SIGUSR1
    assert metrics("out/traces.otf2")


COUNT_SIGNALS = """
import signal, sys
wanted = {signal.SIGINT, signal.SIGUSR1, signal.SIGRTMIN, signal.SIGRTMAX}
signal.pthread_sigmask(signal.SIG_BLOCK, wanted)
print("ready", file=sys.stderr, flush=True)
while (number := signal.sigwait(wanted)) != signal.SIGRTMAX:
    print("got", int(number), file=sys.stderr, flush=True)
"""


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_a_signal_for_run_or_its_group_reaches_the_command_once(background, send):
    job = background([RANKMON, "run", "-o", "out", "--", sys.executable, "-c", COUNT_SIGNALS],
                     start_new_session=True)
    job.await_message("ready")
    numbers = [int(signal.SIGINT), int(signal.SIGUSR1), int(signal.SIGRTMIN)]
    for number in numbers:
        send(job.popen.pid, number)
        job.await_message(f"got {number}\n")
    assert job.stop(signal.SIGRTMAX) == 0
    assert re.findall(r"got (\d+)", job.log) == [str(number) for number in numbers]


def test_ctrl_c_on_a_terminal_ends_an_mpi_job_and_leaves_results_and_no_process(tmp_path):
    pid, terminal = pty.fork()
    if pid == 0:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        os.execv(RANKMON, ["rankmon", "run", "-o", "out", "--", *mpirun(2), "sh", "-c",
                           "touch up-$OMPI_COMM_WORLD_RANK; exec sleep 1000"])
    wait_for(lambda: len(list(Path().glob("up-*"))) == 2, "the ranks to start")
    os.write(terminal, b"\x03")
    _, status = wait_for(lambda: (ended := os.waitpid(pid, os.WNOHANG))[0] and ended, "run to end")
    os.close(terminal)
    assert status != 0
    assert "cpu_usr" in metrics("out/traces.otf2")
    assert left_behind(tmp_path) == []


def test_what_the_command_leaves_running_is_ended_unless_asked(tmp_path):
    script = "(trap '' TERM; exec setsid sleep 1000) >/dev/null 2>&1 & echo $!"
    assert "ending 1 process" in rankmon("run", "-o", "out", "--", "sh", "-c", script).stderr
    assert left_behind(tmp_path) == []
    pid = int(rankmon("run", "-o", "spared", "--leave-running", "--", "sh", "-c", script).stdout)
    assert len(left_behind(tmp_path)) == 1
    os.kill(pid, signal.SIGKILL)


def test_nothing_outlives_a_run_that_is_killed_and_its_results_can_be_made(tmp_path, background, ring):
    job = background([RANKMON, "run", "-o", "out", "--", "sh", "-c",
                      f'{" ".join(mpirun(2))} {ring}; sleep 1000 & echo ready >&2; wait'],
                     stdout=subprocess.DEVNULL)
    job.await_message("ready")
    assert_refused(rankmon("run", "-o", "out", "--force", "true", check=False), 1, "still writing")
    assert_refused(rankmon("finish", "out", check=False), 1, "still writing")
    job.stop(signal.SIGKILL)
    wait_for(lambda: not left_behind(tmp_path), "every process to end")

    moved = Path("out").rename("moved")
    assert "last sampled" in rankmon("finish", moved).stderr
    assert [rank["mpi"] > 0 for rank in manifest(moved)["ranks"]] == [True, True]
    assert manifest(moved)["exit_status"] is None
    assert "cpu_usr" in metrics(moved / "traces.otf2")
    assert_refused(rankmon("finish", moved, check=False), 1, "already finished")


def test_run_can_be_stopped_while_it_makes_the_results(tmp_path, background):
    slow = tmp_path / "copy"
    shutil.copytree(BIN.parent, slow)
    (slow / "bin/rankmon-collector").write_text("#!/bin/sh\ntouch importing; exec sleep 1000\n")
    job = background([slow / "bin/rankmon", "run", "-o", "out", "--", "sh", "-c", "exit 5"])
    wait_for(Path("importing").exists, "the import")
    assert job.stop() == -signal.SIGTERM
    assert "rankmon finish" in job.log
    wait_for(lambda: not left_behind(tmp_path), "every process to end")
    assert "exited with status 5" in rankmon("finish", "out").stderr
    assert "mem_used" in metrics("out/traces.otf2")


def test_work_outside_the_ranks_counts_for_the_job_and_sampled_times_are_marked():
    done = rankmon("run", "-o", "out", "--", "sh", "-ec",
                   f'"{sys.executable}" -c "$0"; {" ".join(mpirun(1, "mpich"))} "{sys.executable}" -c "$0"',
                   BURN)
    rank, = manifest()["ranks"]
    assert rank["cpu_at_least"] and rank["cpu"] < 0.6 and "together used" in done.stderr
    assert 0.95 <= manifest()["cpu"] < 1.4


def test_the_command_still_runs_when_monitoring_fails(tmp_path):
    broken = tmp_path / "copy"
    shutil.copytree(BIN.parent, broken)
    (broken / "bin/rankmond").write_text("#!/bin/sh\necho 'rankmond: error: broken' >&2; exit 1\n")
    done = run(broken / "bin/rankmon", "run", "-o", "out", "--", "sh", "-c",
               'echo "$LD_PRELOAD"; exit 7', check=False)
    assert done.returncode == 7
    assert done.stdout.startswith(str(broken)), "a tree that was moved uses its own files"
    assert "warning: the command runs without samples: broken" in done.stderr


def test_bad_input_runs_nothing_and_leaves_nothing(tmp_path):
    def refused(*arguments):
        return rankmon("run", *arguments, check=False)

    Path("mine").mkdir()
    Path("mine/thesis").write_text("precious")
    assert_refused(refused("--colour", "touch", "ran"), 2, "--colour", "rankmon run --help")
    assert_refused(refused("-o", "out"), 2, "COMMAND")
    assert_refused(refused("--interval", "100", "touch", "ran"), 2, "--interval", "unit")
    assert_refused(refused("--interval", "1ms", "touch", "ran"), 2, "10ms")
    assert_refused(refused("--trace-size", "big", "touch", "ran"), 2, "--trace-size")
    assert_refused(refused("-o", "out", "no-such-command"), 127, "no-such-command")
    assert_refused(refused("-o", "out", "mine/thesis"), 126, "mine/thesis")
    assert_refused(refused("-o", "/proc/out", "touch", "ran"), 1, "/proc/out", "-o")
    assert_refused(refused("-o", "mine", "touch", "ran"), 1, "mine")
    assert_refused(refused("-o", "mine", "--force", "touch", "ran"), 1, "mine")
    assert_refused(rankmon("run", "true", cwd="/proc", check=False), 1, "-o")
    assert [str(path) for path in sorted(Path().rglob("*"))] == ["mine", "mine/thesis"]


def test_an_earlier_run_is_replaced_only_with_force():
    rankmon("run", "-o", "out", "true")
    assert_refused(rankmon("run", "-o", "out", "false", check=False), 1, "--force")
    assert manifest()["command"] == ["true"]
    Path("out/notes.txt").write_text("precious")
    rankmon("run", "-o", "out", "--force", "--no-trace", "echo")
    assert manifest()["command"] == ["echo"]
    assert not Path("out/traces.otf2").exists()
    rankmon("run", "-o", "other", "true")
    assert_refused(rankmon("attach", "other", "-o", "out", "--force", check=False), 1, "notes.txt")
    assert Path("out/notes.txt").read_text() == "precious"
    Path("out/notes.txt").unlink()
    rankmon("attach", "other", "-o", "out", "--force")
    assert not Path("out/report.html").exists()


@needs_root
def test_an_ordinary_user_needs_no_configuration_or_home(open_folder):
    shutil.copytree(BIN.parent, open_folder / "rankmon")
    (open_folder / "work").mkdir()
    os.chown(open_folder / "work", 61001, 61001)
    done = run(open_folder / "rankmon/bin/rankmon", "run", "-o", "out", "/bin/true", user=61001,
               group=61001, env={}, cwd=open_folder / "work")
    assert "warning" not in done.stderr
    assert "task_rss" in metrics(open_folder / "work/out/traces.otf2")


def start_view(background, *arguments):
    view = background([RANKMON, "view", *arguments], stdout=subprocess.PIPE, text=True)
    return view, view.popen.stdout.readline().strip()


def test_view_serves_a_moved_folder_twice_at_once_and_changes_nothing(tmp_path, background):
    rankmon("run", "-o", "out", "--", sys.executable, "-c", BURN)
    moved = Path("out").rename("a folder?#%")
    before = {path: path.stat().st_mtime_ns for path in moved.rglob("*")}

    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind(("127.0.0.1", 7461))
            usual_port_is_free = True
        except OSError:
            usual_port_is_free = False
    views = [start_view(background, moved) for _ in range(2)]
    assert (views[0][1] == "http://127.0.0.1:7461/") == usual_port_is_free
    assert views[0][1] != views[1][1]
    for view, url in views:
        series, = fetch(f"{url}api/v1/query?track=cpu_usr")[1]["series"]
        assert series["start"] <= manifest(moved)["start"] < manifest(moved)["end"] <= series["t"][-1]
        assert len(fetch(f"{url}api/v1/jobs")[1]["jobs"]) == 1
        view.popen.send_signal(signal.SIGINT)
        assert view.popen.wait(PATIENCE) == 0
    assert {path: path.stat().st_mtime_ns for path in moved.rglob("*")} == before
    assert left_behind(tmp_path) == []


def test_view_refuses_what_it_cannot_serve():
    rankmon("run", "-o", "out", "true")
    assert_refused(rankmon("view", "missing", check=False), 1, "missing", "does not exist")
    assert_refused(rankmon("view", ".", check=False), 1, "not a run folder")
    Path("out/store/rankmon.db").write_bytes(b"garbage" * 1000)
    assert_refused(rankmon("view", "out", check=False), 1, "rankmon.db")
    Path("out/run.json").write_text('{"format": 2}')
    assert_refused(rankmon("view", "out", check=False), 1, "format 2", "upgrade")
