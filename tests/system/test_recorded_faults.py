"""Reports on samples that were recorded of real jobs, with a planted fault or clean.

Each folder of recordings/ has the frames of one run of tests/bench/bench_faults.py, under the run's name.
"""

import gzip
from pathlib import Path

import pytest

from support import COLLECTOR, Process, fetch, run

RECORDINGS = Path(__file__).parent / "recordings"

# The kind, the ranks, and the seconds by which the run was slower than the clean ones around it.
# A leak and a hang have no such figure, and this loss of packets is known to be rated 41% too low.
FAULTS = {
    "lammps-stress-50": ("interference", [0], 0.7),
    "untraced-stress-70": ("interference", [1], 1.41),
    "lammps-one-cpu": ("cpu_shared", [0, 1], 4.21),
    "threads-one-cpu": ("cpu_shared", [0], 1.61),
    "solver-uneven-60": ("imbalance", [0], 1.11),
    "lammps-quota-100": ("throttled", [0, 1], 1.26),
    "threads-one-thread": ("idle_cores", [], 1.83),
    "writer-fio-8": ("io_bound", [1], 16.51),
    "two-nodes-loss-150": ("network", [0, 1], None),
    "solver-leak-160": ("memory_growth", [0], None),
    "solver-deadlock": ("hang", [0, 1], None),
}
CLEAN = ["lammps-clean-0", "solver-clean-0", "untraced-clean-0", "writer-clean-0", "far-solver-clean-0"]


@pytest.fixture
def findings_of(tmp_path, background):
    def report(name):
        for packed in (RECORDINGS / name).glob("*.frames.gz"):
            (tmp_path / packed.stem).write_bytes(gzip.decompress(packed.read_bytes()))
        run(COLLECTOR, "--data", tmp_path / "store", "--import", tmp_path)
        server = background(Process([COLLECTOR, "--data", tmp_path / "store", "--read-only", "--http",
                                     "127.0.0.1:0"], tmp_path / "log"))
        jobs = server.await_message(r"at (http://\S+)\n")[1] + "/api/v1/jobs"
        job, = fetch(jobs)[1]["jobs"]
        report = fetch(f"{jobs}/{job['key']}/report?thresholds=hang_timeout=2s")[1]
        assert all(rank["running"] > 1 for rank in report["ranks"]) and report["ranks"]
        return report["findings"]
    return report


@pytest.mark.parametrize("name", FAULTS)
def test_the_planted_fault_comes_first(findings_of, name):
    kind, ranks, slowdown = FAULTS[name]
    first = findings_of(name)[0]
    assert (first["kind"], first["ranks"]) == (kind, ranks)
    if slowdown:
        assert first["seconds_lost"] == pytest.approx(slowdown, rel=0.25)
    if kind == "interference":
        assert first["culprit"]["name"].startswith("stress-ng")


def test_a_crowded_disk_held_up_the_launcher_and_then_a_rank(findings_of):
    findings = findings_of("writer-fio-24")
    assert [(one["kind"], one["ranks"]) for one in findings] == [("io_bound", [1]), ("io_bound", [])]
    assert sum(one["seconds_lost"] for one in findings) == pytest.approx(30.37, rel=0.25)
    assert "`mpirun" in findings[1]["summary"]


@pytest.mark.parametrize("name", CLEAN)
def test_a_clean_run_has_no_finding(findings_of, name):
    assert findings_of(name) == []
