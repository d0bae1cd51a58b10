"""How rankmond finds jobs and ranks, and what it counts for them."""

import os
import subprocess
import sys

import pytest

import frames
from daemon_rig import UNSHARE, Daemon
from support import PATIENCE, PROGRAMS, RANKMOND, mpirun, wait_for

FOLLOWER = PROGRAMS / "follower.py"
RANK_COUNTERS = {"usr", "sys", "wait", "rss", "read", "write"}
KERNEL_TICK = 10000
MPIS = ["openmpi", "mpich"]

# Each rank runs until the test makes the file `go`.
WRAPPER = "sh -c 'until [ -e go ]; do sleep 0.05; done'"

BURN = """
import time
def burn(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        pass
"""


def launcher(mpi, ranks):
    return " ".join(mpirun(ranks, mpi))


def start_follower(folder, interval, *command):
    return subprocess.Popen([sys.executable, FOLLOWER, folder / "out", interval, *command],
                            cwd=folder, stdout=subprocess.PIPE)


def finish_follower(folder, follower):
    """Gives the recording, and the kernel's count of the command's CPU time."""
    printed = follower.communicate(timeout=PATIENCE)[0]
    assert follower.returncode == 0
    return frames.read(folder / "out"), int(printed)


def followed(folder, interval, *command):
    return finish_follower(folder, start_follower(folder, interval, *command))


def rank_series(series, launch, rank=0):
    return {key[0]: values for key, values in series.items()
            if key[1:4] == (frames.RANK, rank, launch.ref)}


def rank_totals(recording, launch, rank=0):
    rises = rank_series(recording.rises, launch, rank)
    assert all(min(rises[name]) >= 0 for name in rises if name != "rss")
    return {name: sum(values) for name, values in rises.items()}


def seen(folder, name, count, output="out"):
    """Waits until that many jobs or ranks are in the file, and gives the recording."""
    def enough():
        if not (folder / output).exists():
            return None
        recording = frames.read(folder / output)
        identity = ["launch", "rank"] if name == "rank" else ["ref"]
        return len(recording.latest(name, *identity)) >= count and recording
    return wait_for(enough, f"{count} of {name}")


@pytest.fixture
def node(tmp_path):
    """Gives a function that passes a line to a shell in a PID namespace of its own."""
    unshare = [*UNSHARE, "-pf", "--mount-proc", "--kill-child"]
    if subprocess.run([*unshare, "true"]).returncode:
        pytest.skip("PID namespaces are not allowed")
    with subprocess.Popen([*unshare, "sh"], stdin=subprocess.PIPE, text=True, cwd=tmp_path,
                          env=dict(os.environ, TMPDIR=str(tmp_path))) as shell:
        yield lambda line: print(line, file=shell.stdin, flush=True)
        shell.kill()


def start_on(node, output="out"):
    node(f"{RANKMOND} --output {output} --interval 50ms --sources tasks & daemon=$!")


def await_first_tick(folder):
    """Only a process that starts after it is seen from its birth."""
    wait_for(lambda: seen(folder, "job", 0).records["chunk"], "the first tick")


def test_the_shortest_command_is_a_job_with_every_value(tmp_path):
    recording, _ = followed(tmp_path, "1h", "sh", "-c", "echo 123456789 >/dev/null")
    job, = recording.latest("job", "ref")
    launch, = recording.latest("launch", "ref")
    rank, = recording.latest("rank", "launch", "rank")
    assert (job.id, job.name, job.uid) == ("j7", "trial", os.geteuid())
    assert (launch.job, launch.implicit, launch.size, launch.name) == (job.ref, 1, 1, "trial")
    assert (rank.launch, rank.rank) == (launch.ref, 0)
    final = recording.records["tick"][-1].monotonic
    for thing in job, launch, rank:
        assert final - PATIENCE * 10**9 < thing.start < thing.end <= final + 1000
    totals = rank_totals(recording, launch)
    assert set(totals) >= RANK_COUNTERS and totals["write"] == 10
    assert [(task.pid, task.name) for task in recording.latest("task", "tid")
            if task.job] == [(rank.pid, "sh")]


@pytest.mark.parametrize("interval", ["10ms", "100ms", "1h"])
def test_children_and_threads_count_once(tmp_path, interval):
    program = BURN + """
import os, threading
def work(depth, seconds):
    thread = threading.Thread(target=burn, args=(seconds,))
    thread.start()
    os.write(sink, bytes(1000))
    thread.join()
    if depth:
        spawn(depth - 1, seconds)
def spawn(depth, seconds):
    if os.fork() == 0:
        work(depth, seconds)
        os._exit(0)
    os.wait()
sink = os.open(os.devnull, os.O_WRONLY)
for seconds in [0.15] + [0.002] * 10 + [0.02] * 5:
    spawn(2, seconds)
"""
    recording, cpu = followed(tmp_path, interval, sys.executable, "-BS", "-c", program)
    totals = rank_totals(recording, recording.records["launch"][0])
    assert cpu > 750000
    assert totals["usr"] + totals["sys"] == pytest.approx(cpu, abs=5 * KERNEL_TICK)
    assert totals["write"] == 16 * 3 * 1000


def test_threads_have_their_own_series_and_any_name(tmp_path):
    program = BURN + """
import os, threading
def work():
    open("/proc/thread-self/comm", "wb", buffering=0).write(b"a) R\\n1 (\\xc3\\xa9\\xc3")
    burn(0.3)
    while not os.path.exists("go"):
        time.sleep(0.02)
threading.Thread(target=work).start()
"""

    def worker():
        recording = seen(tmp_path, "job", 1)
        for task in recording.latest("task", "tid"):
            series = {key[0]: values for key, values in recording.rises.items()
                      if key[1:4] == (frames.THREAD, task.tid, task.start)}
            if task.name == "a) R\n1 (é\udcc3" and sum(series["usr"] + series["sys"]) >= 280000:
                return task, series

    follower = start_follower(tmp_path, "50ms", sys.executable, "-c", program)
    try:
        task, series = wait_for(worker, "the thread's series")
    finally:
        (tmp_path / "go").touch()
    recording, cpu = finish_follower(tmp_path, follower)
    assert (task.kind, task.pid, task.rank_plus_1) == (1, recording.records["rank"][0].pid, 1)
    assert set(series) >= {"usr", "sys", "wait", "state", "last_cpu"}
    # The main thread's series is its own, so the threads together used no more than the process.
    tids = {one.tid for one in recording.records["task"] if one.job}
    assert sum(sum(rises) for key, rises in recording.rises.items()
               if key[0] in ("usr", "sys") and key[1] == frames.THREAD and key[2] in tids) <= cpu


def test_a_busy_stranger_has_a_series_and_a_sleeping_one_has_none(tmp_path, node):
    node("cp $(command -v sleep) idler; cp $(command -v yes) burner; ./idler 1000 &")
    node("until [ $(cut -d' ' -f2,3 /proc/$!/stat | tr -d ' ') = '(idler)S' ]; do :; done")
    start_on(node)
    node("./burner >/dev/null &")

    def burner():
        recording = seen(tmp_path, "job", 0)
        for task in recording.records["task"]:
            key = (frames.THREAD, task.tid, task.start, "")
            if task.name == "burner" and len(recording.values[("usr", *key)]) > 5:
                return recording, task, key

    recording, task, key = wait_for(burner, "the busy task's series")
    assert not task.job and not recording.records["job"]
    assert len(recording.rises[("usr", *key)]) == len(recording.values[("usr", *key)])
    assert sum(recording.rises[("usr", *key)] + recording.rises[("sys", *key)]) > 0
    assert "idler" not in {task.name for task in recording.records["task"]}
    assert min(recording.rises[("other", frames.NODE, 0, 0, "")]) >= 0


@pytest.mark.parametrize("name", MPIS)
def test_an_mpirun_is_a_job_that_survives_a_restart(tmp_path, node, name):
    start_on(node)
    await_first_tick(tmp_path)
    node(f"{launcher(name, 2)} {WRAPPER} </dev/null &")
    first = seen(tmp_path, "rank", 2)
    job, = first.latest("job", "ref")
    launch, = first.latest("launch", "ref")
    assert (launch.job, launch.size, launch.implicit, launch.token) == (job.ref, 2, 0, job.id)
    assert job.id.split(":")[-1].isdigit() or "@" in job.id
    assert job.uid == 0 and not job.end
    launchers = [task for task in first.latest("task", "tid") if task.name.startswith("mpirun")]
    assert {(task.job, task.rank_plus_1) for task in launchers} == {(job.ref, 0)}

    node("kill $daemon; wait $daemon")
    start_on(node, "again")
    seen(tmp_path, "rank", 2, "again")
    (tmp_path / "go").touch()
    wait_for(lambda: frames.read(tmp_path / "again").records["job"][-1].end, "the job's end")
    before, after = frames.read(tmp_path / "out"), frames.read(tmp_path / "again")
    assert not before.records["job"][-1].end
    assert {(one.ref, one.start, one.id) for one in after.records["job"]} == {
        (job.ref, job.start, job.id)}
    ranks = after.latest("rank", "launch", "rank")
    assert {(rank.launch, rank.rank, rank.name) for rank in ranks if rank.end} == {
        (launch.ref, 0, "sh"), (launch.ref, 1, "sh")}
    # The first daemon saw the rank's birth. The second must not count its past again.
    assert rank_totals(before, launch)["read"] == rank_series(before.values, launch)["read"][-1]
    assert rank_totals(after, launch)["read"] < rank_series(after.values, launch)["read"][-1]


@pytest.mark.parametrize("name, flags", [
    ("openmpi", "--mca plm_rsh_agent $PWD/remote --mca oob_tcp_if_include lo -H 127.0.0.2"),
    ("mpich", "-launcher rsh -launcher-exec $PWD/remote -localhost 127.0.0.1 "
              "-hosts 127.0.0.2,127.0.0.3")], ids=MPIS)
def test_remote_launchers_give_one_id(tmp_path, node, name, flags):
    (tmp_path / "remote").write_text('#!/bin/sh\nshift\neval "$*"\n')
    (tmp_path / "remote").chmod(0o755)
    start_on(node)
    node(f"{launcher(name, 2)} {flags} {WRAPPER} </dev/null &")
    recording = seen(tmp_path, "rank", 2)
    assert len({job.id for job in recording.records["job"]}) == 1
    assert {rank.rank for rank in recording.records["rank"]} == {0, 1}
    names = {task.name for task in recording.latest("task", "tid") if task.job}
    assert names & {"orted", "prted", "hydra_pmi_proxy"}


def test_a_rank_is_known_only_after_its_exec(tmp_path, node):
    (tmp_path / "launcher.py").write_text(BURN + """
import os
open("/proc/self/comm", "w").write("mpirun")
if os.fork() == 0:
    open("/proc/self/comm", "w").write("starting")
    burn(0.3)
    while not os.path.exists("go"):
        time.sleep(0.02)
    os.execvpe("sleep", ["sleep", "1000"],
               dict(OMPI_COMM_WORLD_RANK="4", PMIX_NAMESPACE="inner", TOKEN="hush-hush"))
os.wait()
""")
    start_on(node)
    await_first_tick(tmp_path)
    node(f"OMPI_COMM_WORLD_RANK=9 PMIX_NAMESPACE=outer {sys.executable} launcher.py &")
    node("OMPI_COMM_WORLD_RANK=1 PMIX_NAMESPACE=no-launcher sleep 1000 &")
    wait_for(lambda: "starting" in {task.name for task in seen(tmp_path, "job", 0).records["task"]},
             "the launcher's child")
    (tmp_path / "go").touch()
    recording = seen(tmp_path, "rank", 1)
    assert [(job.id, job.name) for job in recording.latest("job", "ref")] == [("inner", "sleep")]
    totals = rank_totals(recording, recording.records["launch"][0], 4)
    assert totals["usr"] + totals["sys"] >= 300000 - 2 * KERNEL_TICK
    assert b"hush-hush" not in (tmp_path / "out").read_bytes()


def test_only_the_nearest_launchers_count_to_a_launch(tmp_path, node):
    (tmp_path / "launcher.py").write_text("""
import os
open("/proc/self/comm", "w").write("mpirun")
for _ in range(10):
    if os.fork():
        os.wait()
os.execvpe("sleep", ["sleep", "1000"], dict(OMPI_COMM_WORLD_RANK="0", PMIX_NAMESPACE="deep"))
""")
    start_on(node)
    await_first_tick(tmp_path)
    node(f"{sys.executable} launcher.py &")
    tasks = seen(tmp_path, "rank", 1).latest("task", "tid")
    rank, = [task for task in tasks if task.rank_plus_1]
    assert sum(task.name == "mpirun" and task.launch == rank.launch for task in tasks) == 8


def test_each_mpirun_of_a_followed_job_is_a_launch_and_no_other_is(tmp_path):
    both = f"{launcher('openmpi', 2)} {WRAPPER} & {launcher('mpich', 1)} {WRAPPER}; wait"
    with subprocess.Popen(f"{launcher('mpich', 3)} {WRAPPER}", shell=True, cwd=tmp_path,
                          stdin=subprocess.DEVNULL):
        follower = start_follower(tmp_path, "50ms", "sh", "-c", both)
        try:
            seen(tmp_path, "rank", 4)
        finally:
            (tmp_path / "go").touch()
        recording, _ = finish_follower(tmp_path, follower)
    job, = recording.latest("job", "ref")
    launches = recording.latest("launch", "ref")
    assert sorted((one.implicit, one.size) for one in launches) == [(0, 1), (0, 2), (1, 1)]
    assert all(one.job == job.ref and one.end for one in launches)
    assert all(rank.end for rank in recording.latest("rank", "launch", "rank"))
    assert "rankmond" not in {task.name for task in recording.records["task"] if task.job}


def test_a_followed_job_ends_with_its_processes(tmp_path):
    with subprocess.Popen(["sh", "-c", WRAPPER + "; true"], cwd=tmp_path) as shell, \
            Daemon(tmp_path, "--output", tmp_path / "out", "--interval", "50ms",
                   "--follow", shell.pid, "--job-id", "j8") as daemon:
        try:
            seen(tmp_path, "rank", 1)
        finally:
            (tmp_path / "go").touch()
        wait_for(lambda: frames.read(tmp_path / "out").records["job"][-1].end, "the job's end")
        assert daemon.stop() == 0
    assert [(job.name, bool(job.end)) for job in frames.read(tmp_path / "out").records["job"]][
        -2:] == [("j8", False), ("j8", True)]
