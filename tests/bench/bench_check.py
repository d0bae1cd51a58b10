"""The slowdown of LAMMPS and hpcc under `rankmon run --check`, and that neither gives an error.

The job is timed from its launcher's start to its end. Judging and writing the trace come after.
"""

import json
import os
import pathlib
import statistics
import subprocess
import time

import lammps
import measure

TARGET = 2
LAMMPS_STEPS = int(os.environ.get("BENCH_CHECK_STEPS", 300))
HPCC_ORDER = int(os.environ.get("BENCH_CHECK_ORDER", 1000))
HPCC_INPUT = pathlib.Path("/usr/share/doc/hpcc/examples/_hpccinf.txt")
STAMPED = ["sh", "-c", 'date +%s.%N >times && "$@" && date +%s.%N >>times', "sh"]
ENVIRONMENT = dict(os.environ, RANKMON_CONFIG=os.devnull, RANKMON_AGENT_SOCKET="none")


def seconds(command, folder, checked):
    """Of the job, and of all that was run."""
    wrapper = [measure.installed("rankmon"), "run", "--check", "--force", "-o", "out", "--"]
    start = time.monotonic()
    done = subprocess.run([*(wrapper if checked else []), *STAMPED, *command], cwd=folder, text=True,
                          stdin=subprocess.DEVNULL, capture_output=True, env=ENVIRONMENT)
    whole = time.monotonic() - start
    if done.returncode != 0:
        raise measure.Failure(f"{command[-1]} gave {done.returncode}: {done.stderr[-2000:]}")
    first, last = map(float, (folder / "times").read_text().split())
    return last - first, whole


def assert_checked(folder):
    """A run that missed the job would look cheap, and clean."""
    report = subprocess.run([measure.installed("rankmon"), "report", "--json", folder / "out"],
                            capture_output=True, text=True, env=ENVIRONMENT).stdout
    if "distorts" not in report or len(json.loads(report)["ranks"]) != 2:
        raise measure.Failure("the report is not that of two checked ranks")


def compare(name, command, folder, rounds):
    runs = {False: [], True: []}
    for pair in range(rounds):
        for checked in (False, True) if pair % 2 else (True, False):
            runs[checked].append(seconds(command, folder, checked))
    assert_checked(folder)
    alone, checked = (statistics.median(job for job, _ in runs[key]) for key in (False, True))
    whole = statistics.median(whole for _, whole in runs[True])
    print(f"{name}: medians of {rounds} runs are {alone:.2f} s alone and {checked:.2f} s checked, "
          f"without an error; with its results, `run` takes {whole:.2f} s.")
    return measure.verdict(f"{name}, times slower", checked / alone, TARGET)


def run(options, folder):
    melt = lammps.command(folder, LAMMPS_STEPS)
    hpcc = [*melt[:melt.index("-n") + 2], measure.peer("hpcc", "hpcc")]
    lines = HPCC_INPUT.read_text().splitlines()
    lines[5], lines[10] = f"{HPCC_ORDER} Ns", "1 Ps"
    (folder / "hpccinf.txt").write_text("\n".join(lines) + "\n")
    return all([compare("LAMMPS", melt, folder, options.rounds),
                compare("hpcc", hpcc, folder, options.rounds)])
