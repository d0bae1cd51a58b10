"""Launchers and schedulers that are not installed, played by shells with their names and variables."""

import shutil

import pytest

import frames
from simulated import EPOCH, Node, chunk, job, of_node
from cgroups import cgroups_v1
from slurm_rig import USERS
from support import needs_root, wait_for
from test_daemon_jobs import node, seen, start_on  # noqa: F401 (node is a fixture)

SCHEDULED, RESUMED = 1, 2


@pytest.fixture
def play(open_folder, node):  # noqa: F811
    """play(name, *lines) gives a line that runs a shell of that name with a child for each line."""
    def line(name, *children):
        if not (open_folder / name).exists():
            shutil.copy("/bin/sh", open_folder / name)
        script = open_folder / f"script-{len(list(open_folder.iterdir()))}"
        script.write_text("".join(f"{child} &\n" for child in children) + "wait\n")
        return f"{open_folder / name} {script}"

    start_on(node)
    return line


@pytest.fixture
def start(tmp_path, node):  # noqa: F811
    """Runs the lines, and gives the jobs and the ranks once there are that many, implicit ones too."""
    def run(count, *lines):
        for line in lines:
            node(f"{line} &")
        recording = seen(tmp_path, "rank", count)
        launches = {one.ref: one for one in recording.latest("launch", "ref") if not one.implicit}
        return recording.latest("job", "ref"), sorted(
            (launches[one.launch].token, one.rank) for one in recording.latest("rank", "launch", "rank")
            if one.launch in launches)
    return run


def ranks(variable, *numbers):
    return [f"{variable}={number} sleep 1000" for number in numbers]


@pytest.mark.parametrize("name, shared, variable, id, count", [
    ("mpispawn", "MPIRUN_ID=311", "MV2_COMM_WORLD_RANK", "311", 2),
    ("palsd", "PALS_APID=ab-12 PMI_RANK=0", "PALS_RANKID", "ab-12", 2),
    ("torchrun", "TORCHELASTIC_RUN_ID=train OMPI_COMM_WORLD_RANK=0", "RANK", "train", 2),
    ("flux-shell", "FLUX_JOB_ID=ƒ2Xk", "FLUX_TASK_RANK", "ƒ2Xk", 3)])
def test_a_launcher_gives_a_job_and_its_ranks(play, start, name, shared, variable, id, count):
    jobs, found = start(count, f"{shared} {play(name, *ranks(variable, 2, 3))}")
    assert [one.id for one in jobs] == [id] and found == [(id, 2), (id, 3)]


@pytest.mark.parametrize("name, variables, id, alias", [
    ("pbs_mom", "PBS_JOBID=12.head PBS_JOBNAME=n PBS_ACCOUNT=a PBS_QUEUE=q", "12.head", "12"),
    ("res", "LSB_JOBID=12 LSB_JOBINDEX=0 LSB_JOBNAME=n LSB_PROJECT_NAME=a LSB_QUEUE=q", "12", ""),
    ("res", "LSB_JOBID=12 LSB_JOBINDEX=4 LSB_JOBNAME=n LSB_PROJECT_NAME=a LSB_QUEUE=q", "12[4]", ""),
    ("sge_shepherd", "JOB_ID=12 SGE_TASK_ID=4 JOB_NAME=n SGE_ACCOUNT=a QUEUE=q", "12.4", "")])
def test_a_schedulers_job_has_a_launch_for_each_mpirun(play, start, name, variables, id, alias):
    launches = [f"PMIX_NAMESPACE={token} {play('mpirun', *ranks('OMPI_COMM_WORLD_RANK', 0, 1))}"
                for token in "xy"]
    (one,), found = start(5, f"{variables} sleep 1000",
                          play(name, f"{variables} {play('script', *launches)}"))
    assert (one.id, one.alias, one.name, one.account, one.partition, one.origin) == (
        id, alias, "n", "a", "q", SCHEDULED)
    assert found == [("x", 0), ("x", 1), ("y", 0), ("y", 1)]


def test_the_innermost_launcher_gives_the_rank(play, start):
    torchrun = play("torchrun", *ranks("TORCHELASTIC_RUN_ID=train RANK", 4, 5))
    (one,), found = start(3, play("slurmstepd", f"SLURM_JOB_ID=7 SLURM_PROCID=1 {torchrun}"))
    assert one.id == "7" and found == [("train", 4), ("train", 5)]


@needs_root
def test_a_variable_puts_nobody_into_another_users_job(play, start):
    alice, bob = (f"setpriv --reuid {uid} --regid {uid} --clear-groups" for uid in USERS.values())
    jobs, _ = start(3, play("pbs_mom", f"PBS_JOBID=12 {alice} sleep 1000"),
                    f"PBS_JOBID=12 {bob} {play('mpirun', *ranks('PMI_RANK', 0))}")
    assert {(one.id, one.uid) for one in jobs} >= {("12", uid) for uid in USERS.values()}


@needs_root
@pytest.mark.parametrize("flag", ["--reuid", "--ruid"], ids=["plain", "set-user-id"])
def test_roots_launcher_keeps_users_apart_whatever_they_say(tmp_path, open_folder, node, flag):  # noqa: F811
    children = [f"PALS_APID=77 PALS_RANKID={number} setpriv {flag} {uid} --regid {uid} --clear-groups"
                " sleep 1000" for number, uid in enumerate(USERS.values())]
    (open_folder / "script").write_text("".join(f"{child} &\n" for child in children) + "wait\n")
    node(f"{shutil.copy('/bin/sh', open_folder / 'palsd')} {open_folder / 'script'} &")
    node("until [ $(pgrep -c -x sleep -P $!) = 2 ]; do sleep 0.05; done")
    start_on(node)
    recording = seen(tmp_path, "rank", 2)
    assert sorted((one.id, one.uid) for one in recording.latest("job", "ref")) == [
        ("77", uid) for uid in sorted(USERS.values())]
    assert len({one.launch for one in recording.records["rank"]}) == 2


@needs_root
@pytest.mark.parametrize("path, title, id, found", [
    ("pbs_jobs.service/jobid/12.head", "script", "12.head", []),
    ("system.slice/slurmstepd.scope/sEKNKTV3WPV500/step_1/user/task_3", "'slurmstepd: [12.1]'", "12",
     [("step 1", 3)])], ids=["pbs", "slurm-26.05"])
def test_a_cgroup_comes_first(tmp_path, open_folder, node, path, title, id, found):  # noqa: F811
    with cgroups_v1("freezer") as (top,):
        (top / path).mkdir(parents=True)
        parent = shutil.copy("/bin/sh", open_folder / ("slurmstepd" if found else "sshd"))
        (tmp_path / "task").write_text(
            f"(echo 0 > {top / path}/cgroup.procs;"
            " exec sh -c 'until [ -e go ]; do sleep 0.05; done') & wait\n")
        node(f"echo 0 > {top}/cgroup.procs; PBS_JOBID=99 SLURM_JOB_ID=99 SLURM_PROCID=0"
             f" bash -c \"exec -a {title} {parent} task\" &")
        node(f"until grep -q . {top / path}/cgroup.procs; do sleep 0.05; done")
        start_on(lambda line: node(f"unshare --cgroup {line}"))
        try:
            recording = seen(tmp_path, "rank", 1 + len(found))
            (tmp_path / "go").touch()
            wait_for(lambda: frames.read(tmp_path / "out").records["job"][-1].end, "the job's end")
        finally:
            node("exit")
    assert [one.id for one in recording.latest("job", "ref")] == [id]
    assert [(launch.token, rank.rank) for launch in recording.latest("launch", "ref") if not launch.implicit
            for rank in recording.latest("rank", "launch", "rank") if rank.launch == launch.ref] == found


@pytest.mark.parametrize("order", [1, -1], ids=["in order", "late"])
def test_a_job_stays_one_through_pauses_but_not_when_it_begins_again(collector, order):
    sightings = [("n1", job(1, "7", 0, 50, origin=SCHEDULED)), ("n1", job(2, "7", 500, 600, origin=RESUMED)),
                 ("n2", job(1, "7", 900, 950, origin=RESUMED, alias="5_2"))][::order]
    sightings += [("n1", job(3, "7", 1000, 1100, origin=RESUMED, attempt=1)),
                  ("n1", job(4, "7", 2000, 2100, origin=SCHEDULED))]
    for index, (name, sighting) in enumerate(sightings):
        Node(collector, name).send(chunk({of_node("load1"): [None, 1]}, start=index, records=[sighting]))
    jobs = collector.get("jobs")["jobs"]
    assert [(one["start"] - EPOCH, one["end"] - EPOCH, one["nodes"]) for one in jobs] == [
        (2000, 2100, ["n1"]), (1000, 1100, ["n1"]), (0, 950, ["n1", "n2"])]
    assert collector.get("jobs/5_2")["start"] == EPOCH


@needs_root
def test_what_a_prolog_leaves_behind_gives_way_to_the_task(tmp_path, open_folder, node):  # noqa: F811
    def rank_named(name):
        ranks = frames.read(tmp_path / "out").latest("rank", "launch", "rank")
        return next((one for one in ranks if one.rank == 3 and one.name == name), None)

    with cgroups_v1("freezer") as (top,):
        task = top / "slurm/uid_0/job_12/step_1/task_3"
        task.mkdir(parents=True)
        for name in "slurmstepd", "helper", "solver":
            shutil.copy("/bin/sh", open_folder / name)
        for name in "helper", "solver":
            (tmp_path / name).write_text(
                f"(echo 0 > {task}/cgroup.procs; exec {open_folder / name} -c"
                f" 'until [ -e {name}.ends ]; do sleep 0.05; done') & wait\n")
        try:
            node(f"echo 0 > {top}/cgroup.procs; sh helper &")
            start_on(lambda line: node(f"unshare --cgroup {line}"))
            helper = wait_for(lambda: (tmp_path / "out").exists() and rank_named("helper"), "the helper")
            node(f"{open_folder}/slurmstepd solver &")
            assert wait_for(lambda: rank_named("solver"), "the task").pid != helper.pid
            (tmp_path / "solver.ends").touch()
            wait_for(lambda: rank_named("solver").end, "the rank to end while the helper goes on")
        finally:
            for name in "helper", "solver":
                (tmp_path / f"{name}.ends").touch()
            node("exit")
