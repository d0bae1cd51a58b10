"""The account of a report, its route, and the command that prints it."""

import csv
import io
import json
import subprocess
import sys

from pytest import approx

import simulated_jobs as jobs
from simulated_jobs import GIB, MIB, Job
from support import RANKMON, assert_refused, mpirun, needs_root, rankmon, rankmon_json, run
from test_findings import disturbed

WIDTH, HEIGHT = 100, 24
STATES = "running", "runq_wait", "blocked", "asleep"


def assert_adds_up(rank):
    assert rank["mpi"] + rank["outside_mpi"] == approx(rank["wall"], abs=1e-5)
    assert sum(rank[key] for key in STATES) == approx(rank["wall"], abs=1e-5)


def test_the_account(collector):
    job = Job()
    job["n1"].rank(0, 0, running=0.5, waiting=0.2, state="S", mpi=0.2, rss=300 * MIB)
    job["n1"].rank(1, 1, mpi=0.6)
    for counter, value in {jobs.CPUS: 2, jobs.GPUS: 2, jobs.MEMORY_LIMIT: GIB, jobs.GPU_USE: 5000,
                           jobs.GPU_POWER: 100000}.items():
        job["n1"].job_level(counter, value)
    job["n1"].counts(jobs.ENERGY, 50, jobs.MICRO)
    report = job.report(collector)
    assert report["job"]["id"] == "7"
    assert report["account"] == {
        "wall": 20, "launch": 0, "load_balance": 0.75, "communication_efficiency": 0.8,
        "parallel_efficiency": 0.6, "cpus": {"given": 2, "allowed": 2, "used": 1.5, "seconds": 30},
        "memory": {"given": GIB, "peak": 400 * MIB},
        "gpus": {"given": 2, "used": 0.5, "memory_peak": None}, "energy": {"cpu": 1000, "gpu": 2000}}
    first = report["ranks"][0]
    assert [first[key] for key in ("wall", "mpi", *STATES)] == approx([20, 4, 10, 4, 0, 6], abs=1e-4)
    for rank in report["ranks"]:
        assert_adds_up(rank)


def test_time_without_samples_is_in_mpi_as_much_as_the_rest(collector):
    job = Job(seconds=200)
    job["n1"].rank(0, 0, mpi=0.5)
    for values in job["n1"].columns.values():
        values[100:] = [None] * 101
    report = job.report(collector)
    assert (report["ranks"][0]["wall"], report["ranks"][0]["mpi"]) == approx((200, 100), rel=0.02)
    assert "gaps" in [note["code"] for note in report["notes"]]


def test_each_launch_is_judged_by_itself(collector):
    job = Job(seconds=30)
    for rank in 0, 1:
        job["n1"].rank(rank, rank, span=(0, 20))
        job["n1"].rank(rank, rank, span=(20, 30), launch=1, mpi=0.5 * rank)
    report = job.report(collector)
    assert [(f["kind"], f["launch"], f["ranks"]) for f in report["findings"]] == [("imbalance", 1, [0])]
    assert [launch["load_balance"] for launch in report["launches"]] == [1, 0.75]
    assert (report["account"]["launch"], report["account"]["load_balance"]) == (0, 1)
    assert "imbalance in launch 1: 2.5 s lost" in rankmon("report", "--url", collector.url, 7).stdout


def test_a_running_job_has_its_report_so_far(collector):
    report = disturbed(ended=False).report(collector)
    assert report["job"]["end"] is None and report["account"]["wall"] == 20
    assert report["findings"][0]["kind"] == "interference"
    assert "running" in [note["code"] for note in report["notes"]]


@needs_root
def test_another_users_process_is_named_only_to_an_admin(collector):
    disturbed(owner=4242, uid=4243, name="secret-plan").send(collector)
    ask = ["report", "--url", collector.url, "--json", 7]
    assert "secret-plan" in rankmon(*ask).stdout
    seen = run("setpriv", "--reuid=4242", "--regid=4242", "--clear-groups",
               "curl", "-s", "--noproxy", "*", f"{collector.url}/api/v1/jobs/7/report").stdout
    assert "secret-plan" not in seen
    assert json.loads(seen)["findings"][0]["culprit"] == {
        "name": None, "pid": 812, "kind": "process", "user": None, "job": None}


def test_thresholds_come_from_the_configuration_and_the_caller(tmp_path, start_collector):
    (tmp_path / "conf").write_text("[findings]\nlost_share = 30%\n")
    collector = start_collector("--config", tmp_path / "conf")
    assert disturbed().report(collector)["findings"] == []
    assert rankmon_json("report", "--url", collector.url, "--thresholds", "lost_share=20%", 7)["findings"]
    for wrong, words in ("lost_share=20", "0% to 100%"), ("lost=1", "lost_share, lost_time"):
        status, answer = collector.ask("jobs/7/report", thresholds=wrong)
        assert status == 400 and words in answer["error"]["message"]
        assert words in rankmon("report", "--thresholds", wrong, 7, check=False).stderr


def test_the_text_fits_a_screen_and_all_gives_the_rest(collector):
    job = Job(ended=False)
    for rank in range(120):
        host, cpu = job[f"n{rank // 4}"], rank % 4
        host.rank(rank, cpu, running=0.5 if rank % 7 == 0 else 1, waiting=0.5 if rank % 7 == 0 else 0,
                  mpi=0.1 if rank % 7 == 0 or rank == 5 else 0.8,
                  rss=lambda second: (100 + 10 * second) * MIB)
        if rank % 7 == 0:
            host.thread(50 + cpu, f"\x1b[2Jhog-{rank % 3}", cpu, 0.5)
    count = len(job.report(collector, thresholds="lost_share=1%")["findings"])
    ask = ["report", "--url", collector.url, "--thresholds", "lost_share=1%", 7]
    lines = rankmon(*ask).stdout.splitlines()
    assert count >= 4 and len(lines) <= HEIGHT and max(map(len, lines)) <= WIDTH
    assert any("(mean of 120)" in line for line in lines) and any(line.startswith("Also: ") for line in lines)
    whole = rankmon(*ask, "--all").stdout
    assert f"\n{count}. " in whole and "\x1b" not in whole and "\\x1b[2Jhog" in whole
    rows = csv.DictReader(io.StringIO(rankmon(*ask, "--csv").stdout))
    assert [int(row["rank"]) for row in rows] == list(range(120))


def test_what_is_no_job_or_no_run_is_refused(tmp_path, collector):
    assert_refused(rankmon("report", "--url", collector.url, "99", check=False), 1, "no job '99'")
    assert_refused(rankmon("report", tmp_path, check=False), 1, tmp_path)
    assert rankmon("report", check=False).returncode == 2


def test_run_ends_with_the_report_of_its_folder(tmp_path, build):
    out = tmp_path / "out"
    said = run(RANKMON, "run", "-o", out, "--interval", "20ms", "--",
               *mpirun(2), build("barrier-wait")).stderr
    text = rankmon("report", out).stdout
    assert "load balance" in text and said.endswith(text)
    report = rankmon_json("report", out)
    assert [rank["rank"] for rank in report["ranks"]] == [0, 1] and report["launches"][0]["traced"]
    for rank in report["ranks"]:
        assert_adds_up(rank)
    assert "<html" in (out / "report.html").read_text()
    assert rankmon("report", "--html", "-", out).stdout.count("<html") == 1


def test_the_page_has_the_callers_thresholds(collector):
    disturbed().send(collector)
    ask = ["report", "--url", collector.url, "--html", "-", 7]
    assert "`backup`" in rankmon(*ask).stdout
    assert "`backup`" not in rankmon(*ask, "--thresholds", "lost_share=30%").stdout


def test_the_page_and_the_view_of_a_run_have_its_thresholds(tmp_path, background):
    out = tmp_path / "out"
    said = run("env", "SLURM_JOB_ID=5", "SLURM_CPUS_ON_NODE=64", RANKMON, "run", "-o", out, "--interval",
               "20ms", "--thresholds", "idle_time=100ms", "--", "sleep", "0.4").stderr
    assert "idle_cores" in said and "the job had work for" in (out / "report.html").read_text()
    assert "the job had work for" in rankmon("report", "--html", "-", out).stdout
    assert "the job had work for" not in rankmon("report", "--html", "-", "--thresholds", "idle_time=1h",
                                                 out).stdout
    view = background([RANKMON, "view", "--port", 0, out], stdout=subprocess.PIPE, text=True)
    url = view.popen.stdout.readline().strip()
    ask = ["report", "--url", url, rankmon_json("jobs", "--url", url)["jobs"][0]["key"]]
    assert "idle_cores" in rankmon(*ask).stdout
    assert "idle_cores" not in rankmon(*ask, "--thresholds", "idle_time=1h").stdout


def test_a_process_that_its_parent_leaves_unreaped_is_counted_once(tmp_path):
    # As mpirun leaves the ranks that it has killed.
    story = """if True:
        import os, time
        child = os.fork()
        while child == 0 and time.process_time() < 0.5:
            pass
        if child:
            os.waitid(os.P_PID, child, os.WEXITED | os.WNOWAIT)
            time.sleep(0.2)
        os._exit(0)"""
    run(RANKMON, "run", "-o", tmp_path / "out", "--", "sh", "-c", '"$@"; sleep 0.3', "sh",
        sys.executable, "-c", story)
    assert 0.45 < rankmon_json("report", tmp_path / "out")["account"]["cpus"]["seconds"] < 0.9
