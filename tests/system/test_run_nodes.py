"""`rankmon run` across nodes: on namespaces whose clocks disagree, and under a real Slurm."""

import concurrent.futures
import os
import re
import shutil
import statistics
import time
from pathlib import Path

import pytest

import slurm_rig
from cluster import Cluster, Relay
from run_folders import Archive, manifest
from support import BIN, PROGRAMS, RANKMON, RANKMOND, need, needs_root, rankmon, rankmon_json, run, wait_for

pytestmark = needs_root
SKEW = 300
ROUNDS = 25
# Over TCP, MPICH 4.0 now and then hangs in MPI_Finalize, also without rankmon. So its jobs leave that out.
ENDING = {"openmpi": [], "mpich": ["unfinalized"]}


class Pair:
    """The nodes n1 and n2, whose clocks are all ahead, and a remote shell that forwards no variable."""

    def __init__(self, background, folder):
        self.folder = folder
        self.cluster = Cluster(background, folder, "n1", "n2", ahead={"n2": 1000})
        self.variables = ["-i", f"PATH={os.environ['PATH']}", "TMPDIR=/dev/shm", "RANKMON_CONFIG=/dev/null",
                          "OMPI_ALLOW_RUN_AS_ROOT=1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1",
                          "RANKMON_AGENT_SOCKET=/dev/shm/agent.sock", "UCX_TLS=tcp,self",
                          *self.cluster["n1"].faked_clock()[1:], "FAKETIME_TIMESTAMP_FILE=/dev/shm/clock"]
        self.variables.remove("FAKETIME_NO_CACHE=1")
        for name, seconds in ("n1", 0), ("n2", SKEW):
            run(*self.cluster[name].command("sh", "-c", f"echo +{seconds} > /dev/shm/clock"))
        self.relay = Relay(folder, self.on)
        self.shell = self.relay.shell

    def on(self, node, *words):
        return self.cluster[node].command(*self.variables, *words, cwd=self.folder)

    def mpirun(self, mpi, *flags):
        need(f"mpirun.{mpi}")
        if mpi == "mpich":
            return ["mpirun.mpich", "-launcher", "rsh", "-launcher-exec", self.shell, "-hosts", "n1,n2",
                    "-n", "2"]
        return ["mpirun.openmpi", "--mca", "plm_rsh_agent", self.shell, "--mca", "btl", "tcp,self", "--mca",
                "mpi_yield_when_idle", "1", "--bind-to", "none", "-H", "n1,n2", "-n", "2", *flags]

    def run(self, *words, **options):
        return run(*self.on("n1", RANKMON, "run", "-o", "out", *words), **options)

    def programs(self, node):
        return run(*self.cluster[node].command("pgrep", "-l", "-r", "RSD", "rankmon"), check=False).stdout


@pytest.fixture
def pair(background, open_folder, monkeypatch):
    monkeypatch.chdir(open_folder)
    made = Pair(background, open_folder)
    yield made
    made.relay.close()


def nodes_with(track, folder="out", scope="node"):
    series = rankmon_json("query", track, "--scope", scope, "--run", folder)["series"]
    return {one["labels"]["node"] for one in series if any(value is not None for value in one["v"])}


def assert_on_one_clock(folder, began):
    archive = Archive(folder)
    latencies = archive.latencies()
    assert len(latencies) == 4 * ROUNDS and min(latencies) > 0
    assert statistics.median(latencies) < 1e9
    for rank in 0, 1:
        assert began < archive.last[rank].time / 1e9 < time.time()
    return archive


def assert_both_are_sampled(folder):
    assert [rank["node"] for rank in manifest(folder)["ranks"]] == ["n1", "n2"]
    job, = rankmon_json("jobs", "--run", folder)["jobs"]
    assert (job["name"], job["nodes"]) == (manifest(folder)["name"], ["n1", "n2"])
    assert nodes_with("mem_used", folder) == nodes_with("mpi_time", folder, "rank") == {"n1", "n2"}


@pytest.mark.parametrize("mpi", ["openmpi", "mpich"])
def test_both_nodes_are_traced_and_sampled_on_one_clock(pair, build, mpi):
    began = time.time()
    done = pair.run(*pair.mpirun(mpi, "-x", "OWN=1"), build("run-stories", mpi), "exchange", ROUNDS,
                    *ENDING[mpi], check=not ENDING[mpi])
    assert "warning" not in done.stderr
    assert {"mem_used", "mpi_time"} <= assert_on_one_clock("out", began).metrics
    assert_both_are_sampled("out")
    assert manifest()["name"] == "run-stories"
    far = rankmon_json("nodes", "--run", "out")["nodes"][1]
    assert abs(far["clock_offset"] - SKEW) <= far["clock_error"] + 1e-6 < 0.1
    assert pair.programs("n1") == pair.programs("n2") == ""


@pytest.mark.parametrize("way", ["flag", "variable"])
def test_open_mpi_s_own_list_of_variables_is_kept(pair, build, way):
    flags = ["--mca", "mca_base_env_list", "OWN=1"] if way == "flag" else []
    pair.variables += [] if flags else ["OMPI_MCA_mca_base_env_list=OWN=1"]
    done = pair.run(*pair.mpirun("openmpi", *flags), "sh", "-c", 'echo $OWN; exec "$0" exchange 1',
                    build("run-stories"))
    assert done.stdout == "1\n1\n" and "warning" not in done.stderr
    assert_both_are_sampled("out")


def test_one_daemon_a_node_with_no_rank_s_affinity_or_streams(pair):
    script = ('touch up-$PMI_RANK; until [ $(ls up-* | wc -l) = 4 ]; do sleep 0.05; done;'
              ' [ $PMI_RANK = 1 ] || exit 0; pgrep -c -x rankmond; cd /proc/$(pgrep -x rankmon-node);'
              ' grep Cpus_allowed_list status; readlink fd/0 fd/1; sleep 0.3')
    done = pair.run("--no-trace", "taskset", "-c", min(os.sched_getaffinity(0)), *pair.mpirun("mpich")[:-1],
                    4, "-bind-to", "hwthread", "sh", "-c", script)
    unbound = run("grep", "Cpus_allowed_list", "/proc/self/status").stdout
    assert done.stdout == f"1\n{unbound}/dev/null\n/dev/null\n"
    assert nodes_with("mem_used") == {"n1", "n2"}


SQUATTER = """import signal, socket, sys
held = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
held.bind("\\0" + sys.argv[1][1:])
if sys.argv[2] == "listens":
    held.listen()
signal.pause()
"""


@pytest.mark.parametrize("manner", ["listens", "binds"])
def test_a_node_is_sampled_once_though_another_user_holds_its_election_s_socket(pair, background, manner):
    script = ("\"$@\" 2 sh -c 'grep -o @rankmon-node-.* /proc/net/unix >> seen; true'; mv seen address;"
              ' until [ -e held ]; do sleep 0.05; done; "$@" 4 pgrep -c -r RSD -x rankmond')
    with concurrent.futures.ThreadPoolExecutor() as threads:
        job = threads.submit(pair.run, "--no-trace", "sh", "-c", script, "sh", *pair.mpirun("mpich")[:-1])
        wait_for(lambda: Path("address").exists() and not pair.programs("n2"), "the end of the first step")
        address = Path("address").read_text().split()[0]
        background([*pair.cluster["n2"].in_network(), "setpriv", "--reuid=65534", "/usr/bin/python3", "-c",
                    SQUATTER, address, manner])
        wait_for(lambda: address in pair.cluster["n2"].network("cat", "/proc/net/unix").stdout, "the socket")
        Path("held").touch()
        done = job.result()
    assert done.stdout == 4 * "1\n"
    assert done.stderr.count(f"warning: another program on n2 holds the socket {address}") == 1


def test_messages_alone_line_up_a_node_behind_a_firewall(pair, build):
    need("nft")
    pair.cluster["n1"].network("nft", "-f", "-", input="""table inet firewall {
        chain in { type filter hook input priority 0; meta l4proto udp drop; }
    }""")
    began = time.time()
    done = pair.run(*pair.mpirun("openmpi"), build("run-stories"), "exchange", ROUNDS)
    assert "the clock of n2 is lined up only by its messages" in done.stderr
    assert_on_one_clock("out", began)


def test_a_drift_that_the_round_trips_missed_is_corrected(pair, build):
    began = time.time()
    pair.run("sh", "-ec", '"$@"; cp -r out raw', "sh", *pair.mpirun("openmpi"), build("run-stories"),
             "exchange", ROUNDS)
    for clock in Path("raw").glob(".*/nodes/*.clock"):
        lines = [list(map(int, line.split())) for line in clock.read_text().splitlines()]
        if len(lines) > 1:
            lines[-1][2] += 5_000_000
            lines[0][2] -= 2_000_000
            clock.write_text("".join(" ".join(map(str, line)) + "\n" for line in lines))
    rankmon("finish", "raw")
    assert_on_one_clock("raw", began)


def events_with_an_early_receiver(pair, *command):
    pair.run("sh", "-ec", '"$@"; cp -r out raw', "sh", *pair.mpirun("openmpi"), *command)
    # The receiver's clock is measured a second too early, and said to be that uncertain.
    for clock in Path("raw").glob(".*/nodes/*.clock"):
        lines = [list(map(int, line.split())) for line in clock.read_text().splitlines()]
        if len(lines) > 1:
            clock.write_text("".join(f"{a} {b} {offset + 10**9} {10**9}\n" for a, b, offset, _ in lines))
    rankmon("finish", "raw")
    return Archive("raw").events


@pytest.mark.parametrize("how, between", [("mrecv", 0), ("imrecv", 0), ("irecv", 600)])
def test_a_receive_that_overtakes_a_probed_or_distant_one_comes_after_its_send(pair, build, how, between):
    events = events_with_an_early_receiver(pair, build("run-stories"), "straggle", how, between)
    assert len(events[1, "MpiRecv"]) + len(events[1, "MpiIrecv"]) == 2
    assert events[1, "MpiRecv"][0].time > events[0, "MpiSend"][1].time


def test_receives_that_complete_out_of_order_come_after_their_own_sends(pair, build):
    events = events_with_an_early_receiver(pair, build("run-stories"), "overtake")
    receives = [*reversed(events[1, "MpiIrecv"]), *events[1, "MpiRecv"]]
    assert [receive.time > send.time for send, receive in zip(events[0, "MpiSend"], receives)] == [True] * 3


def test_another_node_writes_its_mapped_logs_back_as_nfs_needs(pair, build):
    spy = pair.folder / "spy.so"
    run("cc", "-shared", "-fPIC", "-o", spy, PROGRAMS / "sync-spy.c")
    pair.variables = [f"{word}:{spy}" if word.startswith("LD_PRELOAD=") else word for word in pair.variables]
    done = pair.run(*pair.mpirun("openmpi"), build("run-stories"), "exchange", 1)
    assert "warning" not in done.stderr
    synced = re.findall(r"/logs/\w+(\S+)", Path("synced").read_text())
    assert sorted(synced) == [".0.events", ".rank"]


def test_a_node_with_the_site_s_service_needs_no_private_daemon(pair, background, build):
    background(pair.on("n2", RANKMOND, "--output", "site.frames"))
    wait_for(lambda: run(*pair.on("n2", "test", "-S", "/dev/shm/agent.sock"), check=False).returncode == 0,
             "the service")
    began = time.time()
    done = pair.run(*pair.mpirun("openmpi"), "sh", "-c", 'pgrep -c -x rankmond; exec "$@"', "sh",
                    build("run-stories"), "exchange", ROUNDS)
    assert done.stdout == "1\n1\n" and "warning" not in done.stderr
    assert_on_one_clock("out", began)
    assert_both_are_sampled("out")


def test_a_job_that_dies_keeps_the_trace_of_both_nodes(pair, build):
    pair.run(*pair.mpirun("mpich"), build("run-stories", "mpich"), "crash", check=False)
    archive = Archive("out")
    assert "signal 11" in archive.ending(0)
    assert len(archive.latencies()) == 20 and 0 < min(archive.latencies()) < 1e9
    assert pair.programs("n2") == ""


@pytest.mark.parametrize("mpi, plugin, narrowed", [
    ("mpich", "pmi2", "SLURM_EXPORT_ENV=UCX_TLS"),
    pytest.param("openmpi", "pmix", "SRUN_EXPORT_ENV=OMPI_MCA_btl_tcp_if_include=lo",
                 marks=pytest.mark.slow),
])
def test_srun_as_an_ordinary_user(open_folder, build, mpi, plugin, narrowed):
    shutil.copytree(BIN.parent, open_folder / "rankmon", ignore=shutil.ignore_patterns("var", "share"))
    shutil.copy(build("run-stories", mpi), open_folder)
    work = open_folder / "work"
    work.mkdir()
    os.chown(work, slurm_rig.USERS["alice"], -1)
    launch = f"srun -N2 -n2 --mpi={plugin} ../run-stories exchange {ROUNDS} {' '.join(ENDING[mpi])}"
    with slurm_rig.cluster(open_folder, open_folder / "none.sock") as cluster:
        began = time.time()
        cluster.run(work, "export UCX_TLS=tcp,self RANKMON_AGENT_SOCKET=none; sbatch -W -N2 -o log --wrap"
                          f" \"{narrowed} ../rankmon/bin/rankmon run -o out --"
                          f" sh -ec '{launch}; {launch}'\""
                          " || { cat log >&2; false; }")
    assert "warning" not in (work / "log").read_text()
    assert_on_one_clock(work / "out", began)
    assert [(rank["launch"], rank["rank"], rank["node"]) for rank in manifest(work / "out")["ranks"]] == [
        (0, 0, "n1"), (0, 1, "n2"), (1, 0, "n1"), (1, 1, "n2")]
    assert len(rankmon_json("jobs", "--run", work / "out")["jobs"]) == 1
    assert len(rankmon_json("query", "mpi_time", "--scope", "rank", "--run", work / "out")["series"]) == 4
