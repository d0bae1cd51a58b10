"""A job with more samples than one report reads is judged from stretches of them."""

from pytest import approx

import simulated
import simulated_jobs as jobs
from simulated_jobs import GIB, MIB, Job, during

SECONDS = 4000
CROWD = 51000  # times SECONDS, more than REPORT_TICKS_MAX


def add_crowd(collector, job):
    """Another launch, whose ranks count for the job's size although they have no samples."""
    records = [simulated.job(jobs.JOB_REF, job.id, 0, SECONDS),
               simulated.launch(11, jobs.JOB_REF, 1, SECONDS, size=0, token="crowd"),
               *(simulated.rank(11, number, 1, SECONDS) for number in range(CROWD))]
    simulated.Node(collector, "crowd").send(simulated.chunk({}, records=records)).socket.close()


def test_a_vast_job_is_estimated_and_its_end_is_read(collector):
    job, busy = Job(SECONDS), (1000, 3000)
    job["n1"].rank(0, 0, mpi=during(*busy, 0.55, 0.1), rss=lambda second: (100 + second) * MIB)
    job["n2"].rank(1, 2, running=during(*busy, 0.5, 1), waiting=during(*busy, 0.5), mpi=0.1)
    job["n2"].thread(812, "backup", 2, 0.5, span=busy)
    job["n1"].counts(jobs.ENERGY, 50, jobs.MICRO)
    job["n1"].job_level(jobs.MEMORY_LIMIT, 4 * GIB)
    job["n1"].job_counts(jobs.JOB_OOM_KILLS, during(SECONDS - 1, SECONDS, 1))
    add_crowd(collector, job)
    report = job.report(collector)

    assert "estimated" in [note["code"] for note in report["notes"]]
    assert [(finding["kind"], finding["ranks"]) for finding in report["findings"]] == [
        ("memory_pressure", [0]), ("interference", [1]), ("memory_growth", [0])]
    taken = report["findings"][1]
    assert taken["culprit"]["name"] == "backup"
    assert (taken["seconds_lost"], taken["evidence"][-1]["value"]) == approx((1000, 1000), rel=0.1)
    waiter, victim = report["ranks"][:2]
    assert (waiter["mpi"], victim["runq_wait"], victim["cpu"]) == approx((1300, 1000, 3000), rel=0.1)
    assert report["account"]["cpus"]["seconds"] == approx(7000, rel=0.05)
    assert report["account"]["energy"]["cpu"] == approx(50 * SECONDS, rel=0.01)
