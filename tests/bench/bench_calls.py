"""The time that tracing adds to an 8-byte MPI_Send or MPI_Recv, beside EZTrace.

Each tracer must have every call in its archive. The agent writes its log inside the timed loop.
"""

import os
import pathlib
import re
import shutil
import statistics
import subprocess

import measure

TARGET_RATIO = 1 / 5
PAIRS_A_SECOND = 100000  # the size, for each of --seconds


def output(command, folder):
    environment = dict(os.environ, RANKMON_CONFIG=os.devnull, OMPI_MCA_btl="self",
                       OMPI_ALLOW_RUN_AS_ROOT="1", OMPI_ALLOW_RUN_AS_ROOT_CONFIRM="1")
    done = subprocess.run(command, cwd=folder, env=environment, stdin=subprocess.DEVNULL,
                          capture_output=True, text=True, errors="replace")
    if done.returncode != 0:
        raise measure.Failure(f"{command[0]} failed: {done.stderr}")
    return done.stdout


def check_complete(name, folder, pairs):
    """Counts the messages in the one archive under the folder."""
    events = sum(path.stat().st_size for path in folder.rglob("*.evt"))
    anchor = next(folder.rglob("*.otf2"), None)
    with subprocess.Popen([measure.peer("otf2-print", "otf2-tools"), str(anchor)],
                          stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as printing:
        counted = subprocess.run(["grep", "-c", "-E", "^MPI_(SEND|RECV) "], stdin=printing.stdout,
                                 capture_output=True, text=True)
    if int(counted.stdout) != 2 * pairs:
        raise measure.Failure(f"{name} recorded {counted.stdout.strip()} of {2 * pairs} calls")
    print(f"{name} recorded all {2 * pairs} calls, in {events / 2 / pairs:.0f} bytes each.")


def run(options, folder):
    pairs = PAIRS_A_SECOND * options.seconds
    source = pathlib.Path(__file__).with_name("calls.c")
    output([measure.peer("mpicc.openmpi", "libopenmpi-dev"), "-O2", "-o", "calls", source], folder)
    launch = [measure.peer("mpirun.openmpi", "openmpi-bin"), "-n", "1"]
    program = [folder / "calls", str(pairs)]
    commands = {
        "alone": [*launch, *program],
        "rankmon": [measure.installed("rankmon"), "run", "-o", "out", "--trace-size", "100G", "--",
                    *launch, *program],
        "EZTrace": [*launch, measure.peer("eztrace", "eztrace"), "-t", "openmpi", *program]}
    times = {name: [] for name in commands}
    for turn in range(options.rounds):
        for name, command in commands.items():
            work = folder / name
            work.mkdir()
            times[name].append(float(re.search(r"^ns (\S+)", output(command, work), re.M)[1]))
            if turn == 0 and name != "alone":
                check_complete(name, work, pairs)
            shutil.rmtree(work)
    medians = {name: statistics.median(values) for name, values in times.items()}
    added = {name: median - medians["alone"] for name, median in medians.items()}
    print("   ns a call    median     least      most     added")
    for name, values in times.items():
        print(f"{name:>12}{medians[name]:10.1f}{min(values):10.1f}{max(values):10.1f}"
              f"{added[name]:10.1f}")
    if added["EZTrace"] <= 0:
        raise measure.Failure("the machine is too busy to tell the times apart")
    return measure.verdict("time added, over EZTrace's", added["rankmon"] / added["EZTrace"],
                           TARGET_RATIO)
