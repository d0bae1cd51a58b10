"""Each finding, on simulated samples: its kind, its ranks, its time and what it cost."""

import pytest
from pytest import approx

import simulated_jobs as jobs
from simulated import EPOCH, of_node
from simulated_jobs import GIB, MIB, Job, during


def only(report, kind, ranks, lost):
    assert [finding["kind"] for finding in report["findings"]] == [kind], report["findings"]
    finding, = report["findings"]
    assert finding["ranks"] == ranks
    assert finding["seconds_lost"] == approx(lost, rel=0.05)
    assert finding["summary"].endswith(".") and finding["advice"] and finding["evidence"]
    return finding


def evidence(finding):
    return {fact["name"]: fact["value"] for fact in finding["evidence"]}


def disturbed(agent=True, ended=True, **task):
    """Rank 1 has half of its CPU from second 5 to 15, and rank 0 waits for it."""
    job = Job(ended=ended, uid=task.pop("owner", 0))
    job["n1"].rank(0, 0, mpi=during(5, 15, 0.55, 0.1) if agent else None)
    job["n2"].rank(1, 2, running=during(5, 15, 0.5, 1), waiting=during(5, 15, 0.5),
                   mpi=0.1 if agent else None)
    job["n2"].thread(812, task.pop("name", "backup"), 2, 0.5, span=(5, 15), **task)
    job["n2"].thread(900, "bystander", 3, 1)
    return job


@pytest.mark.parametrize("agent", [True, False])
def test_a_rank_that_lost_its_cpu_is_interference_and_not_imbalance(collector, agent):
    report = disturbed(agent).report(collector)
    finding = only(report, "interference", [1], 5)
    assert finding["nodes"] == ["n2"]
    assert (finding["from"] - EPOCH, finding["to"] - EPOCH) == (5, 15)
    assert finding["culprit"] == {
        "name": "backup", "pid": 812, "kind": "process", "user": "root", "job": None}
    assert finding["summary"].startswith("rank 1 on n2 lost 5.0 s to `backup` (pid 812) on its core")
    assert [note["code"] for note in report["notes"]] == ["no_trace" if agent else "no_agent"]


def test_a_kernel_thread_is_named(collector):
    job = disturbed(name="ksoftirqd/2", kind=2, family="ksoftirqd")
    finding = only(job.report(collector), "interference", [1], 5)
    assert (finding["culprit"]["name"], finding["culprit"]["kind"]) == ("ksoftirqd/2", "kthread")


def test_two_culprits_each_have_a_finding(collector):
    job = Job()
    job["n1"].rank(0, 0, running=during(0, 12, 0.5, 1), waiting=during(0, 12, 0.5), mpi=None)
    job["n1"].thread(50, "first", 0, 0.5, span=(0, 4))
    job["n1"].thread(51, "second", 0, 0.5, span=(4, 12))
    assert [(f["culprit"]["name"], f["seconds_lost"]) for f in job.report(collector)["findings"]] == [
        ("second", 4), ("first", 2)]


def test_many_small_culprits_add_up(collector):
    job = Job()
    job["n1"].rank(0, 0, running=0.88, waiting=0.12, mpi=None)
    for tid, share in enumerate([0.045, 0.04, 0.035], 50):
        job["n1"].thread(tid, f"agent-{tid}", 0, share)
    finding = only(job.report(collector), "interference", [0], 2.4)
    assert "several tasks, most of all `agent-50`" in finding["summary"]


def test_ranks_that_wander_are_not_blamed_for_an_intruder(collector):
    job = Job()
    for rank in 0, 1:
        job["n1"].rank(rank, lambda second: second % 2, running=0.67, waiting=0.33, mpi=None, affinity="0-1")
    job["n1"].thread(50, "backup", lambda second: 1 - second % 2, 0.66)
    job["n1"].spend(lambda second: 1 - second % 2, 0.34)
    assert only(job.report(collector), "interference", [0, 1], 6.6)["culprit"]["name"] == "backup"


@pytest.mark.parametrize("kind", ["hypervisor", "unseen"])
def test_time_that_no_task_took(collector, kind):
    job = Job()
    job["n1"].rank(0, 1, running=0.7, waiting=0.3 if kind == "unseen" else 0, mpi=None)
    (job["n1"].spend if kind == "unseen" else job["n1"].steal)(1, 0.3)
    report = job.report(collector)
    assert only(report, "interference", [0], 6)["culprit"]["kind"] == kind
    assert report["ranks"][0]["runq_wait"] == approx(6)


def test_a_wait_that_is_counted_late_is_put_where_it_was(collector):
    job = Job()
    job["n1"].rank(0, 0, running=during(5, 10, 0, 1), waiting=during(9, 10, 5), mpi=None)
    job["n1"].thread(50, "realtime", 0, 1, span=(5, 10))
    finding = only(job.report(collector), "interference", [0], 5)
    assert (finding["from"] - EPOCH, finding["to"] - EPOCH) == (5, 10)


def test_a_delay_of_a_rank_with_time_to_spare_costs_nothing(collector):
    job = Job()
    job["n1"].rank(0, 0)
    job["n1"].rank(1, 1, running=0.6, waiting=0.4, mpi=0.5)
    job["n1"].thread(50, "backup", 1, 0.4)
    only(job.report(collector), "imbalance", [0], 6.5)


def test_ranks_on_one_cpu(collector):
    job = Job()
    for rank in 0, 1:
        job["n1"].rank(rank, 0, running=0.5, waiting=0.5, mpi=0.02)
    finding = only(job.report(collector), "cpu_shared", [0, 1], 10)
    assert "2 ranks shared CPU 0" in finding["summary"] and "--bind-to core" in finding["advice"]


@pytest.mark.parametrize("threads, advice", [(2, "--cpus-per-task=2"), (8, "OMP_NUM_THREADS=4")])
def test_too_many_threads(collector, threads, advice):
    job = Job()
    job["n1"].rank(0, 0, running=1 / threads, waiting=1 - 1 / threads, threads=threads, mpi=None)
    assert advice in only(job.report(collector), "cpu_shared", [0], 20 - 20 / threads)["advice"]


def test_more_work(collector):
    job = Job()
    for rank in range(4):
        job["n1"].rank(rank, rank, mpi=0 if rank == 2 else 0.4)
    assert "43% more work" in only(job.report(collector), "imbalance", [2], 6)["summary"]


def test_tasks_that_end_apart_are_imbalance_without_the_agent(collector):
    job = Job()
    job["n1"].rank(0, 0, mpi=None, span=(0, 10))
    job["n1"].rank(1, 1, mpi=None)
    only(job.report(collector), "imbalance", [1], 5)


def test_a_blocked_rank_is_io_bound_and_a_sleeping_one_is_not(collector):
    job = Job()
    job["n1"].rank(0, 0, running=during(0, 10, 0.2, 1), state=during(0, 10, "D", "R"), mpi=0)
    job["n1"].rank(1, 1, mpi=during(0, 10, 0.8))
    job["n1"].counts("disk_write", 50 * MIB)
    report = job.report(collector)
    assert "on a disk" in only(report, "io_bound", [0], 8)["summary"]
    assert (report["ranks"][0]["blocked"], report["ranks"][0]["asleep"]) == approx((8, 0))

    job = Job(id="8")
    job["n2"].rank(0, 0, running=0.2, state="S", mpi=None)
    report = job.report(collector)
    assert report["findings"] == [] and report["ranks"][0]["asleep"] == approx(16)


@pytest.mark.parametrize("span, lost", [((0, 8), 4), ((8, 20), None)])
def test_a_script_that_is_blocked_costs_time_only_while_there_are_no_ranks(collector, span, lost):
    job = Job()
    job["n1"].rank(0, 0, span=(8, 20))
    job["n2"].thread(40, "cp", 1, 0.5, state=lambda second: "RD"[second % 2], span=span, job=jobs.JOB_REF)
    report = job.report(collector)
    if not lost:
        assert report["findings"] == []
        return
    finding = only(report, "io_bound", [], lost)
    assert (finding["launch"], finding["nodes"], finding["to"] - EPOCH) == (None, ["n2"], 8)
    assert "`cp`" in finding["summary"]


def test_io_that_fills_the_cgroup_with_its_cache_is_no_memory_pressure(collector):
    job = Job(seconds=2000)
    job["n1"].rank(0, 0, running=0.4, state="D", faults=lambda second: second % 9 == 0, mpi=None)
    job["n1"].job_level(jobs.MEMORY_LIMIT, GIB)
    job["n1"].job_level(jobs.MEMORY, GIB)
    only(job.report(collector), "io_bound", [0], 1200)


@pytest.mark.parametrize("trouble", ["loss", "full"])
def test_a_bad_link(collector, trouble):
    job = Job()
    for rank in 0, 1:
        job[f"n{rank}"].rank(rank, 0, mpi=during(10, 20, 0.82, 0.1))
        job[f"n{rank}"].counts(jobs.SEGMENTS, 1000)
    if trouble == "loss":
        job["n1"].counts(jobs.RETRANSMITS, during(10, 20, 30))
    else:
        job["n1"].port(10 * MIB, during(10, 20, 9.5 * MIB, 0.1 * MIB))
    finding = only(job.report(collector), "network", [1], 8)
    assert ("again" if trouble == "loss" else "full, at 10 MiB/s") in finding["summary"]


def test_a_link_that_is_full_only_during_exchanges(collector):
    job = Job()
    for rank in 0, 1:
        job[f"n{rank}"].rank(rank, 0, mpi=0.5)
        job[f"n{rank}"].port(10 * MIB, 4.8 * MIB)
    only(job.report(collector), "network", [0, 1], 10)


@pytest.mark.parametrize("counted", [True, False])
def test_a_quota(collector, counted):
    job = Job()
    for rank in 0, 1:
        job["n1"].rank(rank, rank, running=0.6, waiting=0.4)
    if counted:
        job["n1"].job_counts(jobs.THROTTLED, 0.8, jobs.MICRO)
        job["n1"].job_level(jobs.QUOTA, 1200)
    finding = only(job.report(collector), "throttled", [0, 1], 8)
    assert ("of 1.2 CPUs" in finding["summary"]) == counted and "CPUQuota=200%" in finding["advice"]


@pytest.mark.parametrize("cores, nodes, lost, advice", [(4, 1, 10, "ask for 2"), (2, 4, 15, "--nodes=1")])
def test_cores_and_nodes_that_were_not_used(collector, cores, nodes, lost, advice):
    job = Job()
    for rank in 0, 1:
        job["n1"].rank(rank, rank)
    for counter, value in (jobs.CPUS, cores), (jobs.CORES, cores), (jobs.NODES, nodes):
        job["n1"].job_level(counter, value)
    finding = only(job.report(collector), "idle_cores", [], lost)
    assert evidence(finding)["idle_cpu_time"] == approx(20 * (cores * nodes - 2))
    assert advice in finding["advice"]


def test_a_leak_has_the_time_left_to_the_limit(collector):
    job = Job(ended=False)
    job["n1"].rank(0, 0, rss=lambda second: (min(second, 1) * 500 + 10) * MIB)
    job["n1"].rank(1, 1, rss=lambda second: (100 + 10 * second) * MIB)
    job["n1"].job_level(jobs.MEMORY_LIMIT, 2000 * MIB)
    finding = only(job.report(collector), "memory_growth", [1], 0)
    assert (evidence(finding)["growth_rate"], evidence(finding)["time_left"]) == approx((10 * MIB, 120))


def test_paging_at_the_limit_is_memory_pressure_and_not_io(collector):
    job = Job()
    job["n1"].rank(0, 0, running=0.4, state="D", faults=900, mpi=None)
    job["n1"].job_level(jobs.MEMORY_LIMIT, GIB)
    job["n1"].job_level(jobs.MEMORY, GIB)
    assert "--mem=2048M" in only(job.report(collector), "memory_pressure", [0], 12)["advice"]


def test_the_kernel_threads_that_page_for_a_rank_are_no_interference(collector):
    job = Job()
    job["n1"].rank(0, 0, running=0.4, waiting=0.4, state="D", faults=5000, mpi=None)
    job["n1"].thread(9, "kworker/0:1", 0, 0.4, kind=2, family="kworker")
    job["n1"].job_level(jobs.MEMORY_LIMIT, GIB)
    job["n1"].job_level(jobs.MEMORY, GIB)
    only(job.report(collector), "memory_pressure", [0], 12)


def test_a_kernel_thread_is_not_charged_twice(collector):
    job = Job()
    job["n1"].rank(0, 0, running=0.3, waiting=0.6, state="D", faults=1000, mpi=None)
    job["n1"].thread(9, "kworker/0:1", 0, 0.6, kind=2, family="kworker")
    job["n1"].job_level(jobs.MEMORY_LIMIT, GIB)
    job["n1"].job_level(jobs.MEMORY, GIB)
    job["n1"].levels(jobs.of_thread("state", 1000), lambda second: ord("DR"[second >= 10]))
    taken, = (one for one in job.report(collector)["findings"] if one["kind"] == "interference")
    assert evidence(taken)["runq_wait"] == approx(taken["seconds_lost"]) and taken["seconds_lost"] < 6


def test_an_oom_kill_names_the_largest_rank(collector):
    job = Job()
    job["n1"].rank(0, 0)
    job["n1"].rank(1, 1, rss=900 * MIB)
    job["n1"].job_level(jobs.MEMORY_LIMIT, GIB)
    job["n1"].job_counts(jobs.JOB_OOM_KILLS, during(19, 20, 1))
    assert "killed rank 1 on n1" in only(job.report(collector), "memory_pressure", [1], 20)["summary"]


def test_an_oom_kill_that_ended_no_rank_is_told_as_that(collector):
    job = Job()
    job["n1"].rank(0, 0)
    job["n1"].job_counts(jobs.JOB_OOM_KILLS, during(6, 7, 1))
    finding = only(job.report(collector), "memory_pressure", [0], 0)
    assert "a process in the cgroup of rank 0" in finding["summary"] and finding["to"] == EPOCH + 7


def test_a_clean_job_has_no_finding_whatever_goes_on_beside_it(collector):
    job = Job()
    for rank in range(4):
        host = job[f"n{rank // 2}"]
        host.rank(rank, rank % 2, running=0.99, waiting=0.01, rss=during(0, 3, 10 * MIB, 800 * MIB),
                  mpi=lambda second: 0.3 + (second + rank) % 3 / 50)
    for host in job.hosts.values():
        host.thread(50, "neighbour", 3, 1)
        host.counts("disk_write", 500 * MIB)
        host.counts(jobs.SEGMENTS, 10000)
        host.counts(jobs.RETRANSMITS, 1)
        host.counts(jobs.OOM_KILLS, during(19, 20, 1))
        host.counts(jobs.PRESSURE_MEMORY, 0.5, jobs.MICRO)
        host.levels(of_node("mem_used"), 99 * GIB)
        host.levels(of_node("mem_available"), GIB)
        host.job_level(jobs.CPUS, 4)
        host.job_level(jobs.CORES, 2)
    assert job.report(collector)["findings"] == []
