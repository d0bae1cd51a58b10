"""rankmon stacks."""

import json
import os
import re
import shutil
import socket
import subprocess
from pathlib import Path

import pytest

import slurm_rig
from cluster import NodeProcess
from simulated import Node, chunk, job, launch, record, span
from support import (BIN, PATIENCE, RANKMON, assert_refused, mpirun, needs_root, rankmon, rankmon_json, run,
                     wait_for)
from test_run_nodes import pair  # noqa: F401


@pytest.fixture(autouse=True)
def in_own_folder(open_folder, monkeypatch):
    monkeypatch.chdir(open_folder)
    monkeypatch.setenv("OMPI_MCA_mpi_yield_when_idle", "1")


def functions(stack):
    return [frame["function"] for frame in stack["frames"]]


def mains(answer):
    """The ranks of each stack of main threads, and its functions."""
    return {tuple(thread["rank"] for thread in stack["threads"]): functions(stack)
            for stack in answer["stacks"] if stack["threads"][0]["tid"] == stack["threads"][0]["pid"]}


def add_job(collector, pids, end=None):
    """Job x, with a rank for each of `pids`, a dict by node."""
    for number, (node, pid) in enumerate(pids.items()):
        Node(collector, node).send(chunk({}, times=[0, 1], records=[
            job(1, "x", 0, end, uid=os.getuid()), launch(2, 1, 0, end, size=len(pids)),
            record("rank", launch=2, rank=number, pid=pid, name="solver", **span(0, end))]), last=False)


@pytest.mark.parametrize("mpi", ["openmpi", pytest.param("mpich", marks=pytest.mark.slow)])
def test_alike_stacks_of_a_run_are_merged_and_end_at_the_mpi_call(background, build, mpi):
    running = background([RANKMON, "run", "-o", "out", "--thresholds", "hang_timeout=1s", "--",
                          *mpirun(3, mpi), build("stuck", mpi), "sleeper"])
    running.await_message("hang: .*rank 1 has stopped")
    answer = rankmon_json("stacks", "out")
    found = mains(answer)
    assert answer["unreached"] == [] and set(found) == {(0, 2), (1,)}
    assert found[0, 2][:2] == ["MPI_Allreduce", "main"] and found[1, ][1:3] == ["doze", "main"]
    pids = {thread["pid"] for stack in answer["stacks"] for thread in stack["threads"]}
    assert {thread["tid"] for stack in answer["stacks"] for thread in stack["threads"]} == {
        int(tid) for pid in pids for tid in os.listdir(f"/proc/{pid}/task")}
    text = rankmon("stacks", "out").stdout
    assert text.startswith("2 threads (stuck) of ranks 0,2 on ") and "stuck.c:" in text
    assert "wrap_Allreduce" in rankmon("stacks", "out", "--full").stdout
    running.stop()
    assert_refused(rankmon("stacks", "out", check=False), 1, "no rank", "is running")


def test_a_job_notices_nothing(background, build, collector):
    program = background(["sh", "-c", '"$0"; exit', build("undisturbed", None)], stdin=subprocess.PIPE)
    add_job(collector, {socket.gethostname(): program.popen.pid})

    def seen():
        stacks = rankmon_json("stacks", "x", "--url", collector.url)["stacks"]
        return {name for stack in stacks if stack["whole"] for name in functions(stack)}

    wait_for(lambda: {"await_event", "write_much", "signal_self"} <= seen(), "all threads")
    for _ in range(5):
        seen()
    program.popen.stdin.close()
    assert program.popen.wait(PATIENCE) == 0, program.log


def test_what_was_not_reached_is_told_with_its_reason(background, collector):
    sleeper, gone = background(["sleep", PATIENCE]), background(["true"])
    gone.popen.wait()
    add_job(collector, {"far": sleeper.popen.pid, "down": 1, "mute": 1, "late": gone.popen.pid,
                        "bare": 1})
    Path("shell").write_text('node=$1; shift; echo Welcome\ncase $node in\n'
                             'down) echo no route to it >&2; exit 255;;\nmute) exec sleep 100;;\n'
                             'bare) exec sh -c "/missing$*";;\nesac\n'
                             'exec sh -c "$*"\n')
    done = rankmon("stacks", "x", "--url", collector.url, "--shell", "sh shell", "--timeout", "3s", "--json")
    answer = json.loads(done.stdout)
    assert list(mains(answer)) == [(0,)]
    for missed, (node, words) in zip(answer["unreached"], [
            ("down", "no route to it"), ("mute", "no answer within 3s"), ("late", "has ended")]):
        assert missed["node"] == node and words in missed["reason"]
        assert f"rank {missed['rank']} on {node}: {missed['reason']}" in done.stderr
    assert len(answer["unreached"]) == 4
    assert re.search("on bare: .*; install the package rankmon there", done.stderr)


@needs_root
def test_another_user_gets_no_stack(background, collector, open_folder):
    shutil.copytree(BIN.parent, "rankmon", ignore=shutil.ignore_patterns("var", "share"))
    sleeper = background(["sleep", PATIENCE])
    done = run("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups",
               "rankmon/lib/rankmon/rankmon-threads", 0, sleeper.popen.pid)
    assert "not permitted" in done.stdout and "\nF\t" not in done.stdout


@needs_root
def test_a_hang_across_nodes_is_told_and_has_stacks(background, build, pair):  # noqa: F811
    running = background(NodeProcess(pair.on(
        "n1", RANKMON, "run", "-o", "out", "--thresholds", "hang_timeout=1s", "--", *pair.mpirun("openmpi"),
        build("stuck"), "cycle"), pair.folder / "run.log"))
    running.await_message("rank 0 on n1 waits in MPI_Recv for rank 1, tag 7\n"
                          ".*rank 1 on n2 waits in MPI_Recv for rank 0, tag 7\n")
    answer = json.loads(run(*pair.on("n1", RANKMON, "stacks", "out", "--json", "--shell", pair.shell)).stdout)
    assert mains(answer)[0, 1][:3] == ["MPI_Recv", "receive_from", "main"]
    assert [thread["node"] for thread in answer["stacks"][0]["threads"]] == ["n1", "n2"]
    running.stop()
    hang = rankmon_json("report", "out", "--thresholds", "hang_timeout=1s")["findings"][0]
    assert (hang["kind"], hang["nodes"], hang["details"]["cycle"]) == ("hang", ["n1", "n2"], [0, 1])


@needs_root
@pytest.mark.slow
def test_the_nodes_of_a_slurm_job_are_reached_by_srun(open_folder):
    shutil.copytree(BIN.parent, "rankmon", ignore=shutil.ignore_patterns("var", "share"))
    work = open_folder / "work"
    work.mkdir()
    os.chown(work, slurm_rig.USERS["alice"], -1)
    with slurm_rig.cluster(open_folder, open_folder / "none.sock") as cluster:
        cluster.run(work, "export RANKMON_AGENT_SOCKET=none; sbatch -N2 -o log --wrap '../rankmon/bin/rankmon"
                          f" run -o out --thresholds hang_timeout=1s -- srun -N2 -n2 sleep {PATIENCE}'")
        wait_for(lambda: (work / "log").exists() and "no rank uses a CPU" in (work / "log").read_text(), "it")
        answer = json.loads(cluster.run(work, "../rankmon/bin/rankmon stacks out --json"))
    assert answer["unreached"] == [] and list(mains(answer)) == [(0, 1)]
