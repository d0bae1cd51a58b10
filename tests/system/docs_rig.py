"""The host that the docs speak of, in namespaces: a collector on its usual ports, a daemon, and a job."""

import functools
import json
import os
import shutil
import signal
import subprocess
import time

import pytest

import manual
from cluster import children
from daemon_rig import UNSHARE
from otf2_traces import write_trace
from support import BIN, PROGRAMS, Process, need, run, wait_for
from trace_files import call

NODE, HEAD, RANKS = "n001", "head.example.org", 4
BOOT = f"""mount -t tmpfs tmpfs /run; mount -t tmpfs tmpfs /dev/shm; mkdir /run/munge /run/rankmon
for name in hosts passwd group; do mount --bind etc/$name /etc/$name; done
hostname {NODE}; ip link set lo up; echo ready >&2; read -r _"""
FILES = {
    "etc/hosts": f"127.0.0.1 localhost {NODE} {HEAD}\n",
    "etc/passwd": "root:x:0:0::/:/bin/sh\nrankmon:x:0:0::/:/bin/sh\nada:x:61001:61001::/:/bin/sh\n",
    "etc/group": "root:x:0:\nhpcadmin:x:61000:\n",
    "etc/rankmon/rankmon.conf": """[daemon]
interval = 100ms
state = {0}/state
[collector]
data = {0}/store
https = 0.0.0.0:7462
certificate = {0}/etc/rankmon/head.pem
certificate_key = {0}/etc/rankmon/head.key
""",
    "etc/prometheus/rankmon.token": "",
    ".curlrc": "fail-with-body\nsilent\nshow-error\ncacert = {0}/etc/rankmon/head.pem\n",
}
# until_it_says PATTERN COMMAND...: for a command that a reader ends with Ctrl-C.
UNTIL_IT_SAYS = """until_it_says() {
    : >said; "${@:2}" >>said 2>&1 &
    (set +x; until grep -q "$1" said; do kill -0 $! || { cat said; exit 1; }; sleep 0.02; done)
    kill $!; wait $! || [ $? = 143 ]
}"""


class Site:
    def __init__(self, folder):
        for program in "ip", "curl", "openssl", "munged", "mpicc":
            need(program)
        if run(*UNSHARE, "--net", "true", check=False).returncode:
            pytest.skip("needs root, or user namespaces")
        self.folder = folder
        for name, text in FILES.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text.format(folder))
        self.holder = Process([*UNSHARE, "--net", "--uts", "--ipc", "--pid", "--mount-proc", "--kill-child",
                               "sh", "-ec", BOOT], folder / "boot.log", stdin=subprocess.PIPE, cwd=folder)

    def close(self):
        self.holder.stop(signal.SIGKILL)

    def bash(self, *lines, cwd=None):
        """Gives the output. That goes through a file, so what the lines leave running holds no pipe."""
        self.holder.await_message("ready")
        cwd = cwd or self.folder
        user = ["--user", "--preserve-credentials"] if os.geteuid() else []
        (cwd / "script").write_text(manual.script([UNTIL_IT_SAYS, *lines]))
        done = run("nsenter", "--target", *children(self.holder.popen.pid), *user, "--net", "--uts", "--ipc",
                   "--pid", "--mount", "env", "-i", f"--chdir={cwd}", f"HOME={self.folder}",
                   f"PATH={BIN}:/usr/sbin:/usr/bin:/sbin:/bin", f"TMPDIR={self.folder}",
                   f"RANKMON_CONFIG={self.folder}/etc/rankmon/rankmon.conf",
                   "OMPI_MCA_rmaps_base_oversubscribe=1", "OMPI_MCA_hwloc_base_binding_policy=none",
                   *(f"{name}={value}" for name, value in os.environ.items() if name.startswith("OMPI_")),
                   "sh", "-c", "bash script >stdout 2>>stderr; echo $?")
        out, said = ((cwd / name).read_text(errors="replace") for name in ("stdout", "stderr"))
        assert done.stdout == "0\n", f"{said[-3000:]}\n{out[-1000:]}"
        return out

    def ask(self, command):
        return json.loads(self.bash(f"rankmon {command} --json"))

    def start(self, lines):
        """`lines` start the collector and the daemon. The job then runs for as long as the site."""
        shutil.copy(PROGRAMS / "gated-allreduce.c", self.folder / "solver.c")
        self.bash("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 90"
                  f" -subj /CN={HEAD} -addext subjectAltName=DNS:{HEAD}"
                  " -keyout etc/rankmon/head.key -out etc/rankmon/head.pem",
                  "cp etc/rankmon/head.pem etc/rankmon/site-ca.pem",
                  "mungekey --create --keyfile /run/munge/key",
                  "munged --force --key-file /run/munge/key --seed-file /run/munge/seed"
                  " --pid-file /run/munge/pid --log-file /run/munge/log",
                  *lines, "mpicc -g solver.c -o solver",
                  "until rankmon doctor; do [ $(jobs -r | wc -l) = 2 ]; sleep 0.1; done",
                  f"mpirun -n {RANKS} ./solver &")
        listed, = wait_for(lambda: self.ask("jobs")["jobs"], "the job")
        self.job = listed["id"]
        wait_for(lambda: len(self.ask(f"jobs {self.job}")["ranks"]) == RANKS, "its ranks")
        self.write_traces(time.time(), [rank["pid"] for rank in self.ask(f"jobs {self.job}")["ranks"]])

    def write_traces(self, start, pids):
        """Of the job, as Score-P and PyTorch write them."""
        write_trace(self.folder / "scorep-run", [NODE] * RANKS, int(start * 1e9), int((start + 0.3) * 1e9),
                    pids=pids)
        (self.folder / "profiles").mkdir()
        for rank in range(RANKS):
            (self.folder / f"profiles/rank{rank}.json").write_text(json.dumps(
                {"distributedInfo": {"rank": rank}, "traceEvents": [call("step", start * 1e6, 200000)]}))
        wait_for(lambda: self.ask("nodes")["nodes"][0]["last_seen"] > start + 0.3, "samples of the traces")

    def furnish(self, folder):
        """Gives a reader's folder the files that the docs name. The file `stop` keeps their jobs short."""
        (folder / "build").mkdir()
        (folder / "stop").touch()
        for name in "solver", "solver.c":
            shutil.copy(self.folder / name, folder)
        for name in "scorep-run", "profiles":
            shutil.copytree(self.folder / name, folder / name)
        (folder / "build/ring").symlink_to(folder / "solver")
        (folder / "build/local").symlink_to(BIN.parent)

    @functools.cached_property
    def run_folder(self):
        folder = self.folder / "earlier"
        folder.mkdir()
        self.furnish(folder)
        self.bash(f"rankmon run -o out -- mpirun -n {RANKS} ./solver", cwd=folder)
        return folder / "out"

    def ended_job(self):
        self.bash("mpirun -n 1 sh -c 'until rankmon jobs --state running --search sh | grep -qw sh;"
                  " do sleep 0.1; done'")
        return wait_for(lambda: self.ask("jobs --state ended --search sh")["jobs"], "its end")[0]["key"]

    def retired_node(self):
        self.bash("rankmond --node old --sources load --agent-socket none &",
                  "until rankmon nodes | grep -w old; do sleep 0.1; done", "kill $!; wait $!")
        wait_for(lambda: not all(node["up"] for node in self.ask("nodes")["nodes"]), "it to be down")
        return "old"

    def token(self):
        return self.ask("token make")["id"]
