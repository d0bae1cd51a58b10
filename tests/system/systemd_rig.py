"""A real systemd as the first process of a container, with the installed units or with dpkg."""

import contextlib
import json
import signal
import time
import uuid
from pathlib import Path

from cgroups import cgroups_v2
from support import BIN, Process, need, run, wait_for

PREFIX = "/opt/rankmon"
CONFIG_FILE = "/etc/rankmon/rankmon.conf"
USERS = {"alice": 61001, "bob": 61002}
# The container has the host's programs, and none of its state, services or network.
BOOT = """
mount -t tmpfs tmpfs /run
mount -t sysfs sysfs /sys
mount -t cgroup2 cgroup2 /sys/fs/cgroup
export SYSTEMD_NSPAWN_UNIFIED_HIERARCHY=1
exec systemd-nspawn --quiet --boot --directory "$0" --machine head "$@" \
    --private-network --register no --keep-unit --link-journal no --resolv-conf off --timezone off \
    --console read-only --capability CAP_PERFMON,CAP_BPF --system-call-filter "perf_event_open bpf"
"""


def write_files(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def make_root(root):
    accounts = {"root": 0, "nobody": 65534, **USERS}
    write_files(root, {
        "etc/os-release": Path("/etc/os-release").read_text(),
        "etc/machine-id": uuid.uuid4().hex + "\n",
        "etc/hosts": "127.0.0.1 localhost head\n",
        "etc/passwd": "".join(f"{name}:x:{uid}:{uid}::/:/bin/sh\n" for name, uid in accounts.items()),
        "etc/group": "".join(f"{name}:x:{uid}:\n" for name, uid in accounts.items()),
        "usr/lib/os-release": "",
    })
    (root / "etc/systemd/system").mkdir(parents=True)
    (root / "etc/systemd/system/default.target").symlink_to("/usr/lib/systemd/system/basic.target")
    for name in "bin", "sbin", "lib", "lib64":
        (root / name).symlink_to(f"usr/{name}")
    run("cp", "-a", "/etc/alternatives", "/etc/ld.so.cache", root / "etc")


def with_installed_units(root):
    """The units are the installed ones, but for the prefix, which the host may have under /home."""
    write_files(root, {
        "etc/systemd/system.conf": f"[Manager]\nDefaultEnvironment=RANKMON_CONFIG={CONFIG_FILE}\n",
        **{f"etc/{folder}/{path.name}": path.read_text().replace(str(BIN.parent), PREFIX)
           for folder in ("sysusers.d", "systemd/system")
           for path in (BIN.parent / "lib" / folder).glob("rankmon*")}})
    (root / "etc/rankmon").mkdir()
    return ["--bind-ro", "/usr", "--bind-ro", f"{BIN.parent}:{PREFIX}"]


def with_dpkg(root):
    """The host's packages count as installed. What dpkg changes goes into folders beside the root."""
    run("cp", "-a", "/etc/ld.so.conf", "/etc/ld.so.conf.d", root / "etc")
    (root / "var/lib/dpkg").mkdir(parents=True)
    # Empty, because they name the host's groups and its packages' hooks.
    write_files(root.parent / "dpkg", {"statoverride": "", "triggers/File": ""})
    # An image for containers has one that forbids every start and stop of a service.
    write_files(root.parent / "usr", {"sbin/policy-rc.d": "#!/bin/sh\n"})
    (root.parent / "usr/sbin/policy-rc.d").chmod(0o755)
    return [f"--overlay={path}:{root.parent / Path(path).name}:{path}" for path in ("/usr", "/var/lib/dpkg")]


class Machine:
    def __init__(self, root, pid):
        self.root, self.pid = root, pid

    def run(self, line, user=None, **options):
        become = ["--setuid", USERS[user], "--setgid", USERS[user]] if user else []
        return run("nsenter", "--target", self.pid, "--all", *become, "env", "-i", "--chdir=/",
                   f"PATH={PREFIX}/bin:/usr/sbin:/usr/bin", f"RANKMON_CONFIG={CONFIG_FILE}",
                   "sh", "-ec", line, **options)

    def show(self, unit, name):
        return self.run(f"systemctl show {unit} --value --property {name}").stdout.strip()

    def journal(self, unit):
        return self.run(f"journalctl --unit {unit} --output cat").stdout

    def ask(self, command, user=None):
        done = self.run(f"rankmon {command} --json", user, check=False)
        return json.loads(done.stdout) if done.returncode == 0 else {}

    def await_samples(self):
        since = time.time()
        wait_for(lambda: any((node["last_seen"] or 0) > since for node in self.ask("nodes").get("nodes", [])),
                 "samples")


def child_named(pid, name):
    return run("pgrep", "--parent", pid, "--exact", name, check=False).stdout.strip()


@contextlib.contextmanager
def booted(folder, furnish=with_installed_units):
    """`furnish` adds to the root, and gives the container's mounts."""
    need("systemd-nspawn")
    root = folder / "root"
    make_root(root)
    with cgroups_v2() as (cgroup,):
        holder = Process(["sh", "-ec", f'echo $$ > {cgroup}/cgroup.procs; exec "$@"', "sh",
                          "unshare", "--mount", "--net", "--cgroup", "--pid", "--fork", "--kill-child",
                          "--mount-proc", "sh", "-ec", BOOT, root, *furnish(root)],
                         folder / "boot.log", stdout=open(folder / "console.log", "w"))

        def first_process():
            assert holder.popen.poll() is None, holder.log
            nspawn = child_named(holder.popen.pid, "systemd-nspawn")
            return nspawn and child_named(nspawn, "systemd")

        try:
            machine = Machine(root, wait_for(first_process, "systemd"))
            wait_for(lambda: machine.run("systemctl is-active basic.target", check=False).returncode == 0,
                     "the container to boot")
            yield machine
        finally:
            holder.stop(signal.SIGKILL)
