"""Jobs and ranks under a real Slurm."""

import json
import shutil
import tempfile
from pathlib import Path

import pytest

import frames
import slurm_rig
from slurm_rig import USERS
from support import RANKMON, Collector, need, needs_root, wait_for

# Rank 0 burns this many seconds, rank 1 twice as many, and so on.
BURN = 0.2
BURNER = f"../gated-burn {round(BURN * 1000)}"
SLACK = 0.07
CGROUP_CPU, _, CGROUP_MEMORY, CGROUP_LIMIT, CGROUP_OOM_KILLS = range(160, 165)


class Site:
    """A cluster, its collector, and a folder for one test's jobs."""

    def __init__(self, cluster, collector, folder):
        self.cluster, self.collector, self.folder = cluster, collector, folder

    def run(self, line, user="alice"):
        return self.cluster.run(self.folder, line, user)

    def submit(self, flags, script, user="alice"):
        return self.run(f"sbatch --parsable {flags} --wrap '{script}'", user)

    def job(self, name, condition):
        def ready():
            status, job = self.collector.ask(f"jobs/{name}")
            return status == 200 and condition(job) and job
        return wait_for(ready, f"job {name}")

    def with_ranks(self, name, count):
        return self.job(name, lambda job: [rank["name"] for rank in job["ranks"]] == ["gated-burn"] * count)

    def finish(self, name):
        (self.folder / "start").touch()
        (self.folder / "stop").touch()
        return self.job(name, lambda job: job["end"])

    def assert_used(self, seconds, **selection):
        def used():
            return sum((value or 0) / 100 * (end - begin)
                       for series in self.collector.series("task_cpu_usr,task_cpu_sys", **selection)
                       for begin, end, value in zip(series["t"], series["t"][1:], series["v"][1:]))
        wait_for(lambda: used() > seconds - 0.03, f"{seconds} s for {selection}")
        assert used() < seconds + SLACK

    def assert_each_rank_has_its_own_time(self, job, burn=BURN):
        for node in job["nodes"]:
            self.collector.await_samples(node)
        (self.folder / "start").touch()
        for rank in job["ranks"]:
            self.assert_used(burn * (rank["rank"] + 1), job=job["key"], launch=rank["launch"],
                             rank=rank["rank"])


def places(job):
    return [(rank["launch"], rank["rank"], rank["node"]) for rank in job["ranks"]]


@pytest.fixture(scope="module")
def running(build):
    with tempfile.TemporaryDirectory(prefix="rankmon-test-", dir="/tmp") as name:
        folder = Path(name)
        folder.chmod(0o755)
        shutil.copy(build("gated-burn", None), folder)
        collector = Collector(folder, folder / "ingest.sock")
        try:
            with slurm_rig.cluster(folder, collector.socket) as cluster:
                yield cluster, collector, folder
        finally:
            collector.stop()


@pytest.fixture
def site(running):
    cluster, collector, top = running
    site = Site(cluster, collector, Path(tempfile.mkdtemp(dir=top)))
    site.folder.chmod(0o777)
    yield site
    for user in USERS:
        site.run("scancel --me", user)


@needs_root
def test_an_srun_is_a_job(site, background):
    background(site.cluster.command(site.folder, f"srun -N2 -n3 -J 'my run' -A physics {BURNER}"))
    job = site.with_ranks(wait_for(lambda: site.run("squeue -h -n 'my run' -o %A"), "the job"), 3)
    assert (job["name"], job["uid"], job["account"], job["partition"], job["attempt"]) == (
        "my run", USERS["alice"], "physics", "short", 0)
    assert places(job) == [(0, 0, "n1"), (0, 1, "n1"), (0, 2, "n2")]
    assert [launch["size"] for launch in job["launches"]] == [3]
    site.assert_each_rank_has_its_own_time(job)
    job = site.finish(job["id"])
    assert job["start"] == pytest.approx(min(rank["start"] for rank in job["ranks"]), abs=0.02)
    assert job["end"] >= max(rank["end"] for rank in job["ranks"])


@needs_root
def test_a_tasks_prolog_and_epilog_are_no_ranks(site, background):
    for name in "prolog", "epilog":
        (site.folder / name).write_text(f"#!/bin/sh\ncd {site.folder}; touch {name}.runs\n"
                                        f"until [ -e {name}.ends ]; do sleep 0.3; done\n")
        (site.folder / name).chmod(0o755)

    def watch(name):
        wait_for((site.folder / f"{name}.runs").exists, name)
        for _ in range(2):
            site.collector.await_samples("n1")
        (site.folder / f"{name}.ends").touch()

    background(site.cluster.command(
        site.folder, f"srun -w n1 -J wrapped --task-prolog=$PWD/prolog --task-epilog=$PWD/epilog {BURNER}"))
    watch("prolog")
    job = site.with_ranks(site.run("squeue -h -n wrapped -o %A"), 1)
    before, = job["ranks"]
    (site.folder / "start").touch()
    (site.folder / "stop").touch()
    watch("epilog")
    after, = site.finish(job["id"])["ranks"]
    assert (after["name"], after["pid"]) == ("gated-burn", before["pid"])
    assert after["end"] < (site.folder / "epilog.ends").stat().st_mtime


@needs_root
def test_each_srun_of_a_job_is_a_launch_and_a_pause_ends_nothing(site, background):
    (site.folder / "steps").write_text(f"""
        echo $SLURM_JOB_ID > id.new; mv id.new id
        srun -n2 sh -c 'until [ -e first ]; do sleep 0.1; done'
        until [ -e second ]; do sleep 0.1; done
        srun -n2 -m cyclic {BURNER}""")
    background(site.cluster.command(site.folder, "salloc -N2 -n2 sh steps"))
    wait_for((site.folder / "id").exists, "the allocation")
    name = (site.folder / "id").read_text().strip()
    first = site.job(name, lambda job: len(job["ranks"]) == 2)
    (site.folder / "first").touch()
    site.job(name, lambda job: job["end"])
    (site.folder / "second").touch()
    job = site.job(name, lambda job: len(job["ranks"]) == 4)
    assert (job["key"], job["start"], job["end"]) == (first["key"], first["start"], None)
    assert places(job) == [(0, 0, "n1"), (0, 1, "n2"), (1, 0, "n1"), (1, 1, "n2")]
    assert [bool(launch["end"]) for launch in job["launches"]] == [True, False]
    site.assert_each_rank_has_its_own_time(dict(job, ranks=job["ranks"][2:]))
    site.finish(name)


@needs_root
@pytest.mark.parametrize("launcher", [
    "mpirun.openmpi --mca oob_tcp_if_include lo --bind-to none", "mpirun.mpich"], ids=["openmpi", "mpich"])
def test_an_mpirun_in_a_script_gives_the_ranks(site, launcher):
    need(launcher.split()[0])
    name = site.submit("-N2 --ntasks-per-node 2 -J solver", f"{launcher} -n 4 {BURNER}")
    job = site.with_ranks(name, 4)
    assert (job["name"], len(job["launches"])) == ("solver", 1)
    assert places(job) == [(0, 0, "n1"), (0, 1, "n1"), (0, 2, "n2"), (0, 3, "n2")]
    site.assert_each_rank_has_its_own_time(job)
    site.finish(name)


@needs_root
def test_the_tasks_of_an_array_are_jobs_with_the_names_that_people_use(site):
    array = site.submit("--array 4,7", BURNER)
    jobs = [site.job(f"{array}_{index}", lambda job: job["ranks"]) for index in (4, 7)]
    assert {(job["alias"], job["id"]) for job in jobs} == {
        tuple(line.split()) for line in site.run(f"squeue -h -r -j {array} -o '%i %A'").splitlines()}
    for job in jobs:
        assert [launch["size"] for launch in job["launches"]] == [1], "the script is the only rank"
    for node in {job["nodes"][0] for job in jobs}:
        site.collector.await_samples(node)
    for job in jobs:
        site.assert_each_rank_has_its_own_time(job)
    site.finish(f"{array}_7")


@needs_root
def test_the_components_of_a_heterogeneous_job_have_such_names_too(site):
    (site.folder / "script").write_text(
        f"#!/bin/sh\nsrun --het-group 0 {BURNER} & srun --het-group 1 {BURNER}; wait\n")
    leader = site.run("sbatch --parsable -n1 -w n1 : -n2 -w n2 script")
    assert places(site.with_ranks(f"{leader}%2B0", 1)) == [(0, 0, "n1")]
    second = site.with_ranks(f"{leader}%2B1", 2)
    assert (second["id"], places(second)) == (str(int(leader) + 1), [(0, 0, "n2"), (0, 1, "n2")])
    site.finish(leader)


@needs_root
def test_a_requeued_job_is_a_new_one_with_the_same_id(site):
    name = site.submit("-N2 -n2 --requeue", f"srun {BURNER}")
    first = site.with_ranks(name, 2)
    site.run(f"scontrol requeue {name}")
    site.job(name, lambda job: job["attempt"] == 1 or job["end"])
    second = site.job(name, lambda job: job["attempt"] == 1 and len(job["ranks"]) == 2 and job["nodes"][1:])
    assert second["key"] != first["key"] and places(second) == places(first)
    assert site.collector.get(f"jobs/{first['key']}")["end"] <= second["start"]
    site.assert_each_rank_has_its_own_time(second)
    site.finish(name)


@needs_root
def test_two_users_share_a_node_and_a_variable_moves_nobody(site):
    alices = site.submit("-w n1 -n2", f"srun {BURNER}")
    (site.folder / "script").write_text(
        f"#!/bin/sh\nsrun env SLURM_JOB_ID={alices} SLURM_JOB_UID={USERS['alice']} ../gated-burn 350\n")
    bobs = site.run("sbatch --parsable -w n1 -n2 script", "bob")
    jobs = [site.with_ranks(name, 2) for name in (alices, bobs)]
    assert [(job["uid"], job["nodes"]) for job in jobs] == [(uid, ["n1"]) for uid in USERS.values()]
    for job, burn in zip(jobs, (BURN, 0.35)):
        site.assert_each_rank_has_its_own_time(job, burn)
    site.finish(alices)


@needs_root
def test_rankmon_run_in_a_job_follows_only_its_command(site):
    need("mpirun.mpich")
    shutil.copytree(RANKMON.parent.parent, site.folder / "installed", ignore=shutil.ignore_patterns("var"))
    site.run("srun -n1 installed/bin/rankmon run --no-trace -o kept --"
             " mpirun.mpich -launcher fork -hosts localhost -n 2 sleep 1")
    listed, = json.loads(site.run("installed/bin/rankmon jobs --run kept --json"))["jobs"]
    job = json.loads(site.run(f"installed/bin/rankmon jobs {listed['key']} --run kept --json"))
    assert [(rank["launch"], rank["rank"], rank["name"]) for rank in job["ranks"]] == [
        (0, 0, "sleep"), (0, 1, "sleep")]
    assert job["partition"] is None


@pytest.mark.parametrize("version", ["v1", "v2"])
def test_the_cgroup_of_a_job_in_a_guest(tmp_path, background, build, version):
    guest = slurm_rig.start_guest(background, tmp_path, build("gated-burn", None), version)

    def recorded(condition, what):
        def check():
            recording = frames.read(tmp_path / "frames")
            return condition(recording) and recording
        return wait_for(check, what)

    def of_job(series, counter):
        return series[(counter, frames.JOB, 0, job.ref, "")]

    def used(recording, rank):
        return sum(sum(recording.rises[(name, frames.RANK, rank, step.ref, "")])
                   for name in ("usr", "sys")) / 1e6

    guest(f"setpriv --reuid {USERS['alice']} --regid {USERS['alice']} --clear-groups"
          " sbatch -n2 --mem 100 -J trial"
          " --wrap 'srun gated-burn 1000; tail /dev/zero; until [ -e end ]; do sleep 1; done'")
    recording = recorded(lambda recording: len(recording.latest("rank", "launch", "rank")) == 3, "the ranks")
    job, = recording.latest("job", "ref")
    step, = [launch for launch in recording.latest("launch", "ref") if not launch.implicit]
    assert (job.id, job.name, job.uid, job.partition, step.size) == ("1", "trial", USERS["alice"], "short", 2)

    # An emulated task takes seconds to start.
    before = [used(recording, rank) for rank in (0, 1)]
    guest("touch start")
    recording = recorded(lambda sofar: all(used(sofar, rank) > before[rank] + rank + 0.97 for rank in (0, 1)),
                         "their time")
    assert all(used(recording, rank) < before[rank] + rank + 1.9 for rank in (0, 1))
    assert sum(of_job(recording.rises, CGROUP_CPU)) > 2.9e6
    memory, limit = (of_job(recording.values, counter)[-1] for counter in (CGROUP_MEMORY, CGROUP_LIMIT))
    assert 0 < memory < limit == 100 << 20
    assert sum(of_job(recording.rises, CGROUP_OOM_KILLS)) == 0

    guest("touch stop")
    recorded(lambda recording: sum(of_job(recording.rises, CGROUP_OOM_KILLS)) == 1, "the kill")
    guest("touch end")
    recorded(lambda recording: recording.records["job"][-1].end, "the job's end")
