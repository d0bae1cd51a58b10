"""A real Slurm for tests: in namespaces with cgroup v1, or in an emulated machine with either."""

import contextlib
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from cgroups import cgroups_v1
from support import BIN, PROGRAMS, RANKMOND, Process, need, run, wait_for

USERS = {"alice": 61001, "bob": 61002}
SLURM = ["munged", "mungekey", "slurmctld", "slurmd", "slurmstepd", "srun", "sbatch", "sinfo", "ip"]
PATH = "/usr/sbin:/usr/bin:/sbin:/bin"


def configure(folder, home, cgroup, **settings):
    """Writes Slurm's files into `folder`, which Slurm will know as `home`."""
    settings = dict(
        ClusterName="trial", SlurmctldHost="head", SlurmUser="root", MailProg="/bin/true",
        StateSaveLocation=f"{home}/state", SlurmdSpoolDir=f"{home}/spool-%n",
        SlurmctldPidFile="/run/slurmctld.pid", SlurmdPidFile="/run/%n.pid",
        ProctrackType="proctrack/cgroup", TaskPlugin="task/cgroup", SelectType="select/cons_tres",
        SlurmdParameters="config_overrides", AuthInfo="cred_expire=5", MessageTimeout=60,
        SchedulerParameters="batch_sched_delay=0,sched_interval=1,bf_interval=1", **settings)
    (folder / "slurm.conf").write_text(
        "".join(f"{key}={value}\n" for key, value in settings.items())
        + "PartitionName=short Nodes=ALL Default=YES State=UP\n")
    (folder / "cgroup.conf").write_text("\n".join(cgroup.split()) + "\n")
    (folder / "hosts").write_text("127.0.0.1 localhost\n10.99.0.1 head n1 n2\n")
    (folder / "passwd").write_text("".join(f"{name}:x:{uid}:{uid}::/:/bin/sh\n"
                                           for name, uid in {"root": 0, **USERS}.items()))


class Cluster:
    """The head node, to run Slurm's commands on."""

    def __init__(self, pid, environment):
        self.pid, self.environment = pid, environment

    def command(self, folder, line, user="alice"):
        return ["nsenter", "--target", self.pid, "--all", "--setuid", USERS[user], "--setgid", USERS[user],
                "env", "-i", f"--chdir={folder}", f"TMPDIR={folder}", f"HOME={folder}",
                *self.environment, "sh", "-c", line]

    def run(self, folder, line, user="alice"):
        return run(*self.command(folder, line, user)).stdout.strip()


@contextlib.contextmanager
def cluster(folder, socket):
    """Two nodes, whose daemons send to that socket."""
    for program in SLURM:
        need(program)
    configure(folder, folder, "CgroupPlugin=cgroup/v1 CgroupAutomount=no",
              SelectTypeParameters="CR_CPU", TmpFS=f"{folder}/spool-%n",  # PMIx needs one a node
              NodeName="n[1-2] Port=[7001-7002] CPUs=4")
    environment = [f"PATH={PATH}", f"SLURM_CONF={folder}/slurm.conf"]
    with cgroups_v1("freezer", "cpuacct", "cpuset") as cgroups:
        enter = "".join(f"echo $$ > {cgroup}/cgroup.procs; " for cgroup in cgroups)
        holder = Process(
            ["sh", "-ec", enter + 'exec "$@"', "sh", "env", *environment, "unshare", "--mount", "--net",
             "--uts", "--ipc", "--cgroup", "--pid", "--fork", "--kill-child", "--mount-proc",
             "sh", PROGRAMS / "slurm-cluster.sh", RANKMOND, "--collector", socket,
             "--interval", "100ms", "--sources", "tasks,cgroup"], folder / "cluster.log", cwd=folder)
        try:
            holder.await_message("(?m)^started$")
            head = Cluster(run("pgrep", "-P", holder.popen.pid).stdout.strip(), environment)
            wait_for(lambda: head.run(folder, "sinfo -h -t idle -o '%D %t'; true") == "2 idle", "the nodes")
            yield head
        finally:
            holder.stop(signal.SIGKILL)


def guest_kernel():
    """Debian's kernel, fetched once and never installed."""
    kept = BIN.parent / "var/cache/rankmon-test-amd64"
    if not list(kept.glob("boot/vmlinuz-*")):
        need("apt-get")
        kept.mkdir(parents=True, exist_ok=True)
        depends = run("apt-cache", "depends", "linux-image-cloud-amd64", check=False).stdout
        names = re.findall(r"Depends: (linux-image\S+)", depends)
        if not names or run("apt-get", "download", names[-1], cwd=kept, check=False, timeout=600).returncode:
            pytest.skip("apt cannot fetch linux-image-cloud-amd64")
        run("sh", "-ec", "dpkg-deb --fsys-tarfile *.deb | tar -x ./boot; rm *.deb", cwd=kept)
    return next(kept.glob("boot/vmlinuz-*"))


def copy_with_libraries(root, files):
    for file in {*map(str, files), *re.findall(r"(/\S+) \(0x", run("ldd", *files, check=False).stdout)}:
        copy = root / file.lstrip("/")
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, copy)


GUEST_INIT = """#!/bin/sh
export PATH={path} SLURM_CONF=/etc/slurm.conf
mount -t proc proc /proc; mount -t sysfs sysfs /sys; mount -t devtmpfs devtmpfs /dev
{cgroups}
chmod 755 /; chmod 1777 /tmp; cd /tmp
hostname head; ip link set lo up; ip address add 10.99.0.1/32 dev lo
mungekey --create --keyfile /run/munge/key
munged --key-file /run/munge/key --seed-file /run/munge/seed --log-file /run/munge/log
slurmctld -D & slurmd -D -N n1 &
exec 3<>/dev/ttyS1; stty raw -echo <&3; : > /run/frames; tail -c +1 -f /run/frames >&3 &
{daemon} --output /run/frames --interval 1s --sources tasks,cgroup &
while read -r line; do eval "$line" </dev/null; done
"""
# For each version of cgroups: the guest's lines that set them up, and Slurm's settings for them.
GUEST_CGROUPS = {
    "v1": ("""mount -t tmpfs tmpfs /sys/fs/cgroup; cd /sys/fs/cgroup
           for name in freezer cpuset cpuacct memory; do
               mkdir $name; mount -t cgroup -o $name cgroup $name
           done""", "CgroupAutomount=no", "jobacct_gather/cgroup"),
    # Without systemd, Slurm makes the scope's cgroup by itself.
    "v2": ("""mount -t cgroup2 cgroup2 /sys/fs/cgroup; cd /sys/fs/cgroup
           mkdir -p system.slice/slurmd.service
           for parent in . system.slice; do
               echo +cpu +cpuset +memory +pids > $parent/cgroup.subtree_control
           done
           echo $$ > system.slice/slurmd.service/cgroup.procs""", "IgnoreSystemd=yes", "jobacct_gather/none"),
}
GUEST_TOOLS = "sh mount mkdir chmod hostname stty tail sleep touch setpriv".split()


def start_guest(background, folder, program, version):
    """One node, made of this machine's programs. Its daemon's frames arrive in folder/frames.

    Gives a function that runs a line in it.
    """
    for needed in [*SLURM, "qemu-system-x86_64", "cpio"]:
        need(needed)
    plugins = [file for file in Path("/usr/lib/x86_64-linux-gnu").glob("slurm-wlm/*.so")
               if "pmix" not in file.name]
    if not plugins:
        pytest.skip("the guest is made of Debian's Slurm for amd64")
    kernel, root = guest_kernel(), folder / "root"
    for name in "proc", "sys", "dev", "tmp", "etc", "run/munge", "usr/bin":
        (root / name).mkdir(parents=True)
    (root / "bin").symlink_to("usr/bin")
    copy_with_libraries(root, [RANKMOND, *plugins, "/lib/x86_64-linux-gnu/libgcc_s.so.1",
                               *(shutil.which(name, path=PATH) for name in SLURM + GUEST_TOOLS + ["true"])])
    shutil.copy(program, root / "usr/bin")
    cgroups, setting, accounting = GUEST_CGROUPS[version]
    configure(root / "etc", "/run", f"CgroupPlugin=cgroup/{version} ConstrainRAMSpace=yes {setting}",
              JobAcctGatherType=accounting,
              SelectTypeParameters="CR_CPU_Memory", NodeName="n1 CPUs=4 RealMemory=400")
    (root / "init").write_text(GUEST_INIT.format(path=PATH, daemon=RANKMOND, cgroups=cgroups))
    (root / "init").chmod(0o755)
    run("sh", "-c", "chmod -R a+rX,go-w .; find . | cpio -o -H newc -R 0:0 > ../initrd", cwd=root)
    guest = background(
        ["sh", "-c", 'exec "$@" >&2', "sh", "qemu-system-x86_64", "-accel", "tcg", "-M", "q35", "-m", "1024",
         "-nodefaults", "-nic", "none", "-display", "none", "-no-reboot", "-serial", "stdio",
         "-serial", f"file:{folder}/frames", "-kernel", kernel, "-initrd", folder / "initrd",
         "-append", "console=ttyS0 panic=-1 quiet mitigations=off cryptomgr.notests no_timer_check nokaslr"],
        stdin=subprocess.PIPE, text=True)
    for message in "slurmctld version", "slurmd started", "Running as primary controller":
        guest.await_message(message)
    return lambda line: print(line, file=guest.popen.stdin, flush=True)
