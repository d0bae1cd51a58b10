"""The node's sources in a real daemon: against sysstat, on a stand-in for NVML, and pinned."""

import json
import os
import signal
import time
from pathlib import Path

import pytest

from daemon_rig import Daemon
from support import PROGRAMS, RANKMOND, assert_refused, need, rankmon, rankmon_json, run, wait_for

SURVEYS = "infiniband,link,pressure,fs,paging,tcp,numa,energy,daemon,interrupts,frequency,gpu"
WINDOW = 4


def integral(collector, tracks, wanted):
    """The tracks' amount in the samples for whose start and end wanted() holds."""
    return sum((value or 0) * (end - start) for series in collector.series(tracks)
               for start, end, value in zip(series["t"], series["t"][1:], series["v"][1:])
               if wanted(start, end))


def statistics(text):
    return json.loads(text)["sysstat"]["hosts"][0]["statistics"][0]


def test_values_agree_with_mpstat_and_iostat(tmp_path, collector, start_daemon, background):
    for program in "mpstat", "iostat", "stress-ng", "fio":
        need(program)
    start_daemon(sources="cpu,disk,interrupts")
    # Not under tmp_path, which may be in memory.
    written = Path(f"sysstat-{os.getpid()}.tmp").absolute()
    loads = [background(command) for command in (
        ["stress-ng", "--cpu", 1, "--cpu-load", 60, "--timeout", 60, "--temp-path", tmp_path],
        ["fio", "--name=load", f"--filename={written}", "--size=16M", "--rw=write", "--bs=256k",
         "--fdatasync=1", "--rate=16M", "--time_based", "--runtime=60", "--thread"])]
    try:
        wait_for(written.exists, "fio's file")
        collector.await_samples("n1", time.time() + 2)
        began = time.time()
        with open(tmp_path / "cpus", "w") as cpus, open(tmp_path / "disks", "w") as disks:
            peers = [background([*command, "-o", "JSON", WINDOW, 1], stdout=output,
                                env=dict(os.environ, LC_ALL="C"))
                     for command, output in ((["mpstat", "-u", "-I", "CPU"], cpus),
                                             (["iostat", "-dky"], disks))]
        assert [peer.popen.wait() for peer in peers] == [0, 0]
        ended = time.time()
        collector.await_samples("n1", ended + 1.5)
    finally:
        for load in loads:
            load.stop(signal.SIGINT)
        written.unlink(missing_ok=True)

    def assert_agrees(tracks, rate):
        """It lies between the samples that are surely in the peer's window, and all that may be."""
        inner = integral(collector, tracks, lambda a, b: a >= ended - WINDOW and b <= began + WINDOW)
        outer = integral(collector, tracks, lambda a, b: b > began and a < ended)
        assert 0.97 * inner <= rate * WINDOW <= 1.03 * outer, tracks

    cpus, disks = (statistics((tmp_path / name).read_text()) for name in ("cpus", "disks"))
    shares = cpus["cpu-load"][0]
    user = sum(shares[field] for field in ("usr", "nice", "guest", "gnice"))
    assert user > 0
    assert_agrees("cpu_usr", user)
    assert_agrees("cpu_usr,cpu_sys", user + shares["sys"] + shares["irq"] + shares["soft"])
    assert_agrees("interrupts", sum(line["value"] for cpu in cpus["individual-interrupts"]
                                    for line in cpu["intr"]))
    counted = {series["labels"]["device"]
               for series in collector.series("disk_write", scope="device")}
    rate = sum(1024 * disk["kB_wrtn/s"] for disk in disks["disk"] if disk["disk_device"] in counted)
    if rate == 0:
        pytest.skip(f"the CPUs agree, but {written.parent} is not on a local disk")
    assert_agrees("disk_write", rate)


def test_each_source_gives_its_tracks_or_a_reason_and_no_warning(collector, start_daemon):
    daemon = start_daemon(sources=SURVEYS)
    collector.await_samples("n1", time.time() + 2.5)
    states = {source["name"]: source for source in collector.get("nodes/n1")["sources"]}
    tracks = {"pressure": "pressure_cpu", "paging": "page_faults", "tcp": "tcp_retransmits",
              "numa": "numa_free", "daemon": "daemon_rss", "interrupts": "interrupts"}
    for name in SURVEYS.split(","):
        source = states[name]
        assert source["state"] == "ok" or (source["state"] == "off" and source["reason"]), source
        if source["state"] == "ok" and name in tracks:
            wait_for(lambda: collector.series(tracks[name]), tracks[name])
    assert "warning" not in daemon.log

    status = Path(f"/proc/{daemon.popen.pid}/status").read_text()
    resident = 1024 * int(status.split("VmRSS:")[1].split()[0])
    assert collector.series("daemon_rss")[0]["v"][-1] == pytest.approx(resident, rel=0.3)


def test_a_daemon_that_was_stopped_says_how_late_it_is(collector, start_daemon):
    daemon = start_daemon(sources="daemon")
    collector.await_samples("n1")
    daemon.popen.send_signal(signal.SIGSTOP)
    time.sleep(1)  # the fault itself
    daemon.popen.send_signal(signal.SIGCONT)
    collector.await_samples("n1")
    assert max(value or 0 for value in collector.series("daemon_late")[0]["v"]) > 0.5


def test_a_job_gets_the_gpu_that_its_process_uses(tmp_path):
    need("cc")
    run("cc", "-shared", "-fPIC", "-o", tmp_path / "libnvidia-ml.so.1", PROGRAMS / "nvml-stand-in.c")
    gpus = tmp_path / "gpus"
    gpus.write_text("gpu 0 80 4096 250000\ngpu 1 20 0 50000\n")
    # The stand-in does not tell when it has been read, so the job lasts for a few readings.
    rankmon("run", "--no-trace", "-o", tmp_path / "out", "--", "sh", "-c",
            'echo "process 0 $$ 1024 80" >> "$STAND_IN_GPUS"; exec sleep 3',
            env=dict(os.environ, LD_LIBRARY_PATH=tmp_path, STAND_IN_GPUS=gpus))
    expected = {"gpu_use": 50, "gpu_mem": 4096, "gpu_power": 300,
                "job_gpu_use": 80, "job_gpu_mem": 1024, "job_gpu_power": 250}
    answer = rankmon_json("query", *expected, "--run", tmp_path / "out")
    assert {series["track"]: max(value or 0 for value in series["v"])
            for series in answer["series"]} == pytest.approx(expected)


@pytest.mark.parametrize("by_key", [False, True])
def test_every_thread_is_pinned(tmp_path, by_key):
    cpu = max(os.sched_getaffinity(0))
    (tmp_path / "conf").write_text(f"[daemon]\npin = {cpu if by_key else 16383}\n")
    with Daemon(tmp_path, "--output", tmp_path / "frames", "--sources", "cpu,interrupts",
                "--config", tmp_path / "conf", *([] if by_key else ["--pin", cpu])) as daemon:
        threads = os.listdir(f"/proc/{daemon.process.pid}/task")
        assert len(threads) > 1
        assert all(os.sched_getaffinity(int(thread)) == {cpu} for thread in threads)


@pytest.mark.parametrize("cpus, words", [
    ("first", "a list of CPUs"), ("", "pin"), ("3-1", "a list of CPUs"),
    ("16383", "CPU 16383 is not online"), ("{own},16383", "CPU 16383 is not online")])
def test_cpus_that_cannot_be_had_are_refused(tmp_path, cpus, words):
    done = run(RANKMOND, "--output", tmp_path / "frames", "--pin",
               cpus.format(own=min(os.sched_getaffinity(0))), check=False)
    assert_refused(done, 2, words)
