"""A cluster made of namespaces: nodes with a host name, a network, processes and clocks of their own.

    cluster = Cluster(background, open_folder, "n1", "n2")    # needs root
    collector = cluster.start_collector()                     # on the node "head"
    daemon = cluster.start_daemon("n1", "--interval", "100ms")
    run(*cluster["n1"].command("hostname"))

No packet leaves it. Everything in it ends with the test.
"""

import glob
import contextlib
import json
import os
import shlex
import signal
import socket
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from support import COLLECTOR, PROGRAMS, RANKMON, RANKMOND, Collector, Process, need, run, wait_for

NETWORK = "10.98.0"

# A node's first process: it sets the node up, and then only adopts and reaps orphans.
BOOT = """echo "$0" > /proc/sys/kernel/hostname
cd /sys/fs/cgroup; mount -t sysfs sysfs /sys
[ -z "$2" ] || mount --no-canonicalize --rbind . /sys/fs/cgroup
cd /; mount -t tmpfs tmpfs /dev/shm; mount --bind "$1" /etc/hosts
ip link set lo up; echo ready >&2; read -r _"""

# The HTTP socket is made out here and handed over, so that the test reaches it over loopback.
HAND_OVER = 'exec 3<&0 </dev/null; LISTEN_PID=$$ LISTEN_FDS=1 LISTEN_FDNAMES=http exec "$@"'


def children(pid):
    try:
        return [int(word) for word in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]
    except (FileNotFoundError, ProcessLookupError):
        return []


class OnNode:
    """Makes a Process of one that runs on a node, where nsenter stands between the test and it."""

    def send_signal(self, number):
        pids = wait_for(lambda: self.popen.poll() is not None or children(self.popen.pid), "its start")
        for pid in [] if pids is True else pids:
            os.kill(pid, number)

    def stop(self, number=signal.SIGTERM):
        self.send_signal(number)
        return super().stop(0)


class NodeProcess(OnNode, Process):
    pass


class NodeCollector(OnNode, Collector):
    def __init__(self, cluster, *flags):
        self.data = cluster.folder / "store"
        self.url = "http://127.0.0.1:%d" % cluster.http.getsockname()[1]
        line = cluster["head"].command("sh", "-c", HAND_OVER, "sh", COLLECTOR, "--data", self.data,
                                       "--listen", "head", "--keys", cluster.keys, *flags)
        Process.__init__(self, line, cluster.folder / "collector.log", stdin=cluster.http)
        self.await_message(r"at http://\S+\n")


class Node:
    """`ahead` is how many seconds its monotonic clock is ahead of this machine's."""

    def __init__(self, cluster, name, address, ahead):
        self.name, self.address = name, address
        self.clock_file = cluster.folder / f"{name}.clock"
        self.clocks = ["--time"] if ahead else []
        shift = [*self.clocks, "--monotonic", ahead, "--boottime", ahead] if ahead else []
        holder = cluster.background(
            ["unshare", "--net", "--uts", "--ipc", "--pid", "--mount-proc", "--kill-child", *shift,
             "sh", "-ec", BOOT, name, cluster.folder / "hosts", "cgroups" * cluster.cgroups],
            stdin=subprocess.PIPE)
        holder.await_message("ready")
        self.pid, = children(holder.popen.pid)

    def command(self, *words, cwd="/"):
        """The line that runs `words` on this node. With cwd=None it starts in the root folder."""
        return ["nsenter", "--target", self.pid, "--net", "--uts", "--ipc", "--mount", "--pid",
                *self.clocks, "env", *([f"--chdir={cwd}"] if cwd else []), *words]

    def in_network(self):
        """Words to put before a command that needs only this node's network."""
        return ["nsenter", "--target", self.pid, "--net"]

    def network(self, *words, **options):
        return run(*self.in_network(), *words, **options)

    def set_clock(self, seconds):
        """Sets or steps the wall clock of all that runs under faked_clock(), to that far ahead."""
        draft = self.clock_file.with_suffix(".new")
        draft.write_text(f"{seconds:+f}\n")
        draft.replace(self.clock_file)

    def faked_clock(self):
        """Words to put before a command, so that it sees the wall clock of set_clock()."""
        found = glob.glob("/usr/lib*/**/faketime/libfaketimeMT.so.1") + glob.glob(
            "/usr/lib*/faketime/libfaketimeMT.so.1")
        if not found:
            pytest.skip("libfaketime is not installed")
        timers = self.clock_file.with_name("true-timers.so")
        if not timers.exists():
            run("cc", "-shared", "-fPIC", "-o", timers, PROGRAMS / "true-timers.c")
        return ["env", f"LD_PRELOAD={timers}:{found[0]}", f"FAKETIME_TIMESTAMP_FILE={self.clock_file}",
                "FAKETIME_NO_CACHE=1", "FAKETIME_DONT_FAKE_MONOTONIC=1",
                "FAKETIME_FORCE_MONOTONIC_FIX=0", "ASAN_OPTIONS=verify_asan_link_order=0"]

    def partition(self):
        """Drops every packet to and from the other nodes, without a word to either side."""
        need("nft")
        self.network("nft", "-f", "-", input="""table inet partition {
            chain in { type filter hook input priority 0; iifname "hsn0" drop; }
            chain out { type filter hook postrouting priority 0; oifname "hsn0" drop; }
        }""")

    def heal(self):
        self.network("nft", "delete", "table", "inet", "partition")


class Cluster:
    """The node "head" and the named ones, on a bridge. `ahead` maps names to Node's `ahead`.

    `folder` is seen by all nodes. `shell` is a stand-in for ssh, as launchers want one.
    With `cgroups`, the nodes see this machine's.
    """

    def __init__(self, background, folder, *names, ahead=None, cgroups=False):
        need("ip")
        self.background, self.folder, self.cgroups = background, folder, cgroups
        self.keys, self.shell = folder / "keys", folder / "remote-shell"
        self.http, self.started = None, 0
        addresses = {name: f"{NETWORK}.{number}" for number, name in enumerate(["head", *names], 1)}
        (folder / "hosts").write_text("127.0.0.1 localhost\n" + "".join(
            f"{address} {name}\n" for name, address in addresses.items()))
        self.nodes = {name: Node(self, name, address, (ahead or {}).get(name))
                      for name, address in addresses.items()}
        self.wire()
        self.write_shell()

    def __getitem__(self, name):
        return self.nodes[name]

    def wire(self):
        head, *others = self.nodes.values()
        lines = ["link add hsn0 type bridge"]
        for number, node in enumerate(others):
            lines += [f"link add port{number} type veth peer name hsn0 netns {node.pid}",
                      f"link set port{number} master hsn0 up"]
        head.network("ip", "-batch", "-", input="\n".join(lines))
        for node in self.nodes.values():
            node.network("ip", "-batch", "-",
                         input=f"address add {node.address}/24 dev hsn0\nlink set hsn0 up")

    def write_shell(self):
        """A process cannot enter another node's PID namespace, so launch from out here, on no node."""
        cases = "".join(
            f"{name}) exec {shlex.join(map(str, node.command(cwd=None)))} --chdir=\"$PWD\" sh -c \"$*\";;\n"
            for name, node in self.nodes.items())
        self.shell.write_text('#!/bin/sh\nwhile [ "${1#-}" != "$1" ]; do shift; done\n'
                              f'node=$1; shift\ncase $node in\n{cases}esac\nexit 255\n')
        self.shell.chmod(0o755)

    def launcher(self, *words):
        """The line that runs a launcher with the head's name and network, from where `shell` works."""
        return ["nsenter", "--target", self["head"].pid, "--net", "--uts", "unshare", "--mount",
                "sh", "-ec", 'mount --bind "$0" /etc/hosts; exec "$@"', self.folder / "hosts", *words]

    def start(self, name, *words, **options):
        """Runs a command on a node, in the background."""
        self.started += 1
        return self.background(NodeProcess(self[name].command(*words),
                                           self.folder / f"{name}-{self.started}.log", **options))

    def start_collector(self, *flags):
        """Each call gets the same store and `url`. The first makes the keys of all nodes."""
        if not self.http:
            self.http = socket.create_server(("127.0.0.1", 0))
            run(RANKMON, "key", "--keys", self.keys, *self.nodes)
        return self.background(NodeCollector(self, *flags))

    def start_daemon(self, name, *flags):
        """It sends to the head over TLS, and has a faked clock if set_clock() came before."""
        node = self[name]
        return self.start(name, *(node.faked_clock() if node.clock_file.exists() else []), RANKMOND,
                          "--collector", "head", "--keys", self.keys,
                          "--state", self.folder / f"state-{name}", *flags)


class Relay:
    """`shell` is a stand-in for ssh that works from a node. `on(node, *words)` gives the line to run."""

    def __init__(self, folder, on):
        self.on, self.shell = on, folder / "relay"
        self.shell.write_text(f'#!/bin/sh\nunset LD_PRELOAD\nexec {sys.executable} -S '
                              f'{PROGRAMS}/relay-shell.py {folder}/relay.sock "$@"\n')
        self.shell.chmod(0o755)
        self.listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self.listener.bind(f"{folder}/relay.sock")
        self.listener.listen()
        threading.Thread(target=self.serve, daemon=True).start()

    def serve(self):
        try:
            connection, _ = self.listener.accept()
        except OSError:
            return
        threading.Thread(target=self.serve, daemon=True).start()
        with connection:
            message, streams, _, _ = socket.recv_fds(connection, 1 << 16, 3)
            node, *words = json.loads(message)
            shell = subprocess.Popen(list(map(str, self.on(node, "sh", "-c", " ".join(words)))),
                                     **dict(zip(("stdin", "stdout", "stderr"), streams)))
            for stream in streams:
                os.close(stream)
            with contextlib.suppress(BrokenPipeError):
                connection.send(str(shell.wait() % 256).encode())

    def close(self):
        self.listener.shutdown(socket.SHUT_RDWR)
        self.listener.close()
