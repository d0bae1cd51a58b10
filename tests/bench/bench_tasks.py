"""CPU time of the source tasks beside `pidstat -t`, for a job of many threads at 1 Hz.

The floor reads the process's stat and io, for each of which the kernel visits every thread once.
It gives no thread's own figures, so no target hangs on it.
"""

import collections
import os
import pathlib
import subprocess
import sys
import time

import bare_tick
import measure

SYSTEM_TESTS = pathlib.Path(__file__).parent.parent / "system"
sys.path.insert(0, str(SYSTEM_TESTS))
import frames  # noqa: E402

WARM_UP = 2.5
SECONDS_MOST = 6
DESCRIPTORS = 16
LINEAR = 1.5  # times the cost of a thread among 1,000, which leaves room for noise and caches

Case = collections.namedtuple("Case", "title scan sleeping busy waking target")
CASES = [Case("1,000 sleeping", "proc", 1000, 0, 0, 1 / 20),
         Case("1,000, one busy", "proc", 999, 1, 0, 1 / 10),
         Case("1,000 that all ran", "bpf", 0, 0, 1000, 1 / 20)]


def check_samples(path, case, threads, seconds):
    """A daemon that skipped work would look cheap, so each thread's series must be whole."""
    recording = frames.read(path)
    status = [one for one in recording.records["source"] if one.name == "tasks"][-1]
    whole = [rises for key, rises in recording.rises.items()
             if key[:2] == ("voluntary", frames.THREAD) and len(rises) >= seconds]
    ran = sum(all(rises[-3:-1]) for rises in whole)
    if len(whole) < threads or ran < 0.95 * case.waking:
        raise measure.Failure(f"{len(whole)} threads have a series, and {ran} ran: {status.reason}")


def one_case(case, seconds, folder):
    """Gives milliseconds of CPU time a tick for rankmond, pidstat and the floor, and rankmond's files."""
    threads = case.sleeping + case.busy + case.waking
    output, log = folder / "frames", folder / "crowd.log"
    output.unlink(missing_ok=True)
    (folder / "conf").write_text(f"[daemon]\ntask_scan = {case.scan}\n")
    bare = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"]
    daemon = [*(bare if case.scan == "proc" and os.geteuid() == 0 else []),
              measure.installed("rankmond"), "--config", folder / "conf", "--output", output,
              "--sources", "tasks", "--follow", str(os.getpid()), "--job-id", "bench"]
    crowd = [folder / "crowd", *map(str, [case.sleeping, case.busy, case.waking, 700, 10])]
    with measure.running(crowd, log) as load:
        while load.poll() is None and not log.read_text():
            time.sleep(0.05)
        pidstat = [measure.peer("pidstat", "sysstat"), "-t", "-p", str(load.pid), "1"]
        with measure.running(daemon, folder / "rankmond.log") as ours, \
                measure.running(pidstat, folder / "pidstat.log") as theirs, \
                bare_tick.running(folder, 1, [f"/proc/{load.pid}/stat", f"/proc/{load.pid}/io"]) as floor:
            time.sleep(WARM_UP)
            before = [measure.cpu_seconds(process) for process in (ours, theirs, floor)]
            time.sleep(seconds)
            after = [measure.cpu_seconds(process) for process in (ours, theirs, floor)]
            files = len(os.listdir(f"/proc/{ours.pid}/fd"))
    check_samples(output, case, threads, seconds)
    return *(1000 * (b - a) / seconds for a, b in zip(before, after)), files


def report(title, case, figures, verdict, met):
    ours, theirs, floor, files = figures
    met = met and files <= DESCRIPTORS
    print(f"{title:<20}{case.scan:>5}{ours:13.2f}{theirs:12.1f}{ours / theirs:8.3f}{floor:10.2f}{files:7}"
          f"   {verdict}: {'met' if met else 'MISSED'}", flush=True)
    return met


def run(options, folder):
    subprocess.run([measure.peer("cc", "gcc"), "-O1", "-pthread", "-o", folder / "crowd",
                    SYSTEM_TESTS / "programs" / "crowd.c"], check=True)
    seconds, met = min(options.seconds, SECONDS_MOST), True
    print("threads              scan  rankmond ms  pidstat ms   ratio  floor ms  files   target")
    for case in CASES:
        if case.scan == "bpf" and os.geteuid() != 0:
            print(f"{case.title:<20}{case.scan:>5}  not measured: it needs root")
            continue
        small = one_case(case, seconds, folder)
        met &= report(case.title, case, small, f"ratio {case.target:.2f}",
                      small[0] <= case.target * small[1])
        tenfold = case._replace(sleeping=10 * case.sleeping + 9 * case.busy, waking=10 * case.waking)
        large = one_case(tenfold, seconds, folder)
        growth = large[0] / small[0]
        met &= report("  10,000", case, large, f"{growth:.1f} times the cost, linear",
                      growth <= 10 * LINEAR)
    print(f"Linear is at most {10 * LINEAR:.0f} times. The budget is {DESCRIPTORS} open files.")
    return met
