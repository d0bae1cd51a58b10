"""Plants faults in real jobs, and scores what `rankmon report` says of them.

A fault's true cost is its run's wall time less the mean of the same job's clean runs just before
and after it. Run as a program, this keeps the recordings or scores kept ones.
"""

import argparse
import dataclasses
import json
import pathlib
import shutil
import signal
import subprocess
import sys
import tempfile

import measure
from faults import cases, score, stage

# A deadlock is not left to spin for the default minute.
CONFIG = "[findings]\nhang_timeout = 2s\n"
# The faults between two clean runs. LAMMPS's time drifts with the CPU's speed, and the solver's does not.
STRIDES = {"lammps": 1, "solver": 4}


def write_config(folder):
    (folder / "rankmon.conf").write_text(CONFIG)
    return folder / "rankmon.conf"


def among_clean_runs(faults, stride):
    for number, at in enumerate(range(0, len(faults) + stride, stride)):
        yield cases.Fault(f"clean-{number}", None, (), {}, slows=False)
        yield from faults[at:at + stride]


def record_job(nodes, job, recordings):
    setup, faults = cases.JOBS[job]
    runs = {}
    for fault in among_clean_runs(faults, STRIDES[setup.program]):
        name = f"{job}-{fault.name}"
        manifest = nodes.record(dataclasses.replace(setup, **fault.changes), recordings / name)
        if manifest["exit_status"] != 0 and (fault.slows or not fault.kind):
            raise measure.Failure(f"{name} failed: {(recordings / (name + '.log')).read_text()}")
        runs[name] = dict(kind=fault.kind, ranks=fault.ranks, slows=fault.slows,
                          wall=manifest["end"] - manifest["start"])
        print(f"{name}: {runs[name]['wall']:.2f} s", file=sys.stderr, flush=True)
    (recordings / f"{job}.json").write_text(json.dumps(runs, indent=1))


def record(recordings, jobs, folder):
    with stage.Stage(folder) as nodes:
        for job in jobs:
            record_job(nodes, job, recordings)


def remake(recordings, jobs):
    for job in jobs:
        for name in json.loads((recordings / f"{job}.json").read_text()):
            shutil.rmtree(recordings / name)
            shutil.copytree(recordings / f"{name}.raw", recordings / name)
            subprocess.run([measure.installed("rankmon"), "finish", recordings / name], check=True,
                           capture_output=True)


def run(options, folder):
    recordings = folder / "recordings"
    recordings.mkdir()
    record(recordings, cases.JOBS, folder)
    return score.score(recordings, cases.JOBS, write_config(folder))


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("action", choices=["record", "remake", "score"],
                        help="remake makes the run folders again from their raw data, with this build")
    parser.add_argument("recordings", type=pathlib.Path, help="a folder")
    parser.add_argument("jobs", nargs="*", metavar="JOB", help="of: " + ", ".join(cases.JOBS))
    options = parser.parse_args()
    recordings, jobs = options.recordings.resolve(), options.jobs or list(cases.JOBS)
    for job in jobs:
        if job not in cases.JOBS:
            parser.error(f"unknown job '{job}'; the jobs are {', '.join(cases.JOBS)}")
        if options.action == "record" and any(recordings.glob(f"{job}-*")):
            parser.error(f"{recordings} has runs of {job} already; choose another folder")
        if options.action != "record" and not (recordings / f"{job}.json").exists():
            parser.error(f"{recordings} has no runs of {job}; record them, or name the jobs that it has")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with tempfile.TemporaryDirectory(prefix="rankmon-bench-") as folder:
        if options.action == "score":
            return 0 if score.score(recordings, jobs, write_config(pathlib.Path(folder))) else 1
        if options.action == "remake":
            return remake(recordings, jobs)
        recordings.mkdir(parents=True, exist_ok=True)
        return record(recordings, jobs, pathlib.Path(folder))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except measure.Failure as failure:
        sys.exit(str(failure))
