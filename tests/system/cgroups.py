"""Cgroups that a test makes below its own, and removes with all that is in them."""

import contextlib
import os
from pathlib import Path

import pytest

from support import wait_for

TOP = "/sys/fs/cgroup"


def remove_cgroup(top):
    with contextlib.suppress(OSError):
        for folder, _, _ in os.walk(top, topdown=False):
            os.rmdir(folder)
    return not top.exists()


def memberships():
    """The test's own cgroup by controller; that of version 2 is under the empty name."""
    return dict(line.split(":", 2)[1:] for line in Path("/proc/self/cgroup").read_text().splitlines())


@contextlib.contextmanager
def made_below(*parents):
    made = [Path(parent, f"rankmon-test-{os.getpid()}") for parent in parents]
    try:
        for cgroup in made:
            cgroup.mkdir()
            for name in "cpuset.cpus", "cpuset.mems":
                if (cgroup / name).exists() and (cgroup.parent / name).exists():
                    (cgroup / name).write_text((cgroup.parent / name).read_text())
        yield made
    finally:
        for cgroup in made:
            wait_for(lambda: remove_cgroup(cgroup), f"{cgroup} to be empty")


def cgroups_v1(*controllers):
    """A context that gives a new cgroup in the hierarchy of each controller."""
    own = memberships()
    if not all(name in own and os.access(f"{TOP}/{name}", os.W_OK) for name in controllers):
        pytest.skip(f"needs writable cgroup v1 hierarchies, one each for {', '.join(controllers)}")
    return made_below(*(f"{TOP}/{name}{own[name]}" for name in controllers))


def cgroups_v2():
    """The same for the one hierarchy of version 2."""
    tops = [top for top in (TOP, f"{TOP}/unified") if os.access(f"{top}/cgroup.subtree_control", os.W_OK)]
    if not tops:
        pytest.skip("needs a writable hierarchy of cgroup v2")
    return made_below(tops[0] + memberships().get("", ""))
