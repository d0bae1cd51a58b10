"""The Debian packages under a real systemd. `make check-packages` builds them and runs this."""

import os
import re
import shutil
from pathlib import Path

import pytest

import manual
from support import need, needs_root, run
from systemd_rig import CONFIG_FILE, booted, with_dpkg

pytestmark = pytest.mark.slow
NAMES = ["rankmon-daemon", "rankmon-collector", "rankmon"]
SERVICES = ["rankmond", "rankmon-collector"]
UNITS = [*SERVICES, "rankmon-collector.socket"]
KEPT = "find /etc/rankmon -type f -printf '%p %U %G %m ' -exec sha256sum {} ';' | sort"

# The container is its own only node. What the guide sends there goes below /node.
AROUND_THE_GUIDE = """ssh() { [ "$1" = head ]; "${@:2:$#-2}" "/node${!#}"; }
scp() { cp "${@:1:$#-1}" "/node${3#head:}"; }
echo '127.0.0.1 head.example.org' >>/etc/hosts
mkdir -p /etc/apt /var/cache/apt /var/lib/apt/lists /var/log/apt; cd /old
printf 'APT::Get::Assume-Yes true;' >/etc/apt/apt.conf; printf fail >~/.curlrc
openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -config /dev/null \\
    -subj /CN=head.example.org -keyout site.key -out site.pem"""


@pytest.fixture(scope="module")
def packages():
    folder = os.environ.get("RANKMON_TEST_PACKAGES")
    if not folder:
        pytest.skip("'make check-packages' builds the packages and tests them")
    return {name: next(Path(folder).glob(f"{name}_*.deb")) for name in NAMES}


def field(package, name):
    return run("dpkg-deb", "--field", package, name).stdout.strip()


def copy_as_next_version(package, to):
    version, tree = field(package, "Version"), to / "tree"
    run("dpkg-deb", "--raw-extract", package, tree)
    control = tree / "DEBIAN/control"
    control.write_text(re.sub(f"(Version: |= ){re.escape(version)}", r"\g<0>+1", control.read_text()))
    run("dpkg-deb", "-Znone", "--build", tree, to)
    shutil.rmtree(tree)


@pytest.fixture
def head(packages, tmp_path):
    """A host without rankmon. The packages are in /old, and with a higher version in /new."""
    with booted(tmp_path, with_dpkg) as machine:
        for folder in "old", "new":
            (machine.root / folder).mkdir()
        for package in packages.values():
            shutil.copy(package, machine.root / "old")
            copy_as_next_version(package, machine.root / "new")
        machine.run(f"dpkg --purge {' '.join(NAMES)}")
        yield machine


def states(head):
    return {head.show(unit, "ActiveState") for unit in UNITS}


def samples(head):
    """Without their times, which each new measurement of the node's clock may move a little."""
    series, = head.ask("query mem_used --from -1h")["series"]
    return series["v"]


def test_lintian_finds_no_error(packages):
    need("lintian")
    run("lintian", "--allow-root", "--fail-on", "error", *packages.values(), timeout=None)


def test_a_node_needs_only_the_daemons_libraries_and_nobody_an_mpi(packages):
    needed = {name: field(package, "Depends") for name, package in packages.items()}
    assert not re.search("curl|jansson|libdw|httpd|rankmon|sqlite|trace-format", needed["rankmon-daemon"])
    assert not re.search("rankmon|trace-format", needed["rankmon-collector"])
    assert "mpi" not in needed["rankmon"]


def test_each_service_has_the_manual_of_its_settings_and_tracks(packages):
    for name in NAMES[:2]:
        files = run("dpkg-deb", "--contents", packages[name]).stdout
        assert "man5/rankmon.conf.5" in files and "man7/rankmon-tracks.7" in files


@needs_root
def test_an_admin_follows_the_guide(head):
    commands = manual.commands(manual.read("docs/deploy.md"))
    guide = manual.fill(manual.script([AROUND_THE_GUIDE, *commands]), {r"n\[001-128\]|n\{001..128\}": "head"})
    (head.root / "guide").write_text(guide)
    head.run("HOME=/old bash /guide")
    assert head.run("cd /node/etc/rankmon; find . -type f | sort").stdout.split() == [
        "./keys/head.key", "./rankmon.conf"]
    head.run(f"echo 'ca = /etc/rankmon/head.pem' >>{CONFIG_FILE}")
    head.await_samples()
    assert states(head) == {"active"}
    assert ":7462" in head.run("ss -Htln").stdout


@needs_root
def test_install_upgrade_and_removal_keep_the_data_and_the_keys(head):
    head.run("dpkg --install /old/*.deb")
    assert states(head) == {"inactive"}
    assert {head.show(unit, "UnitFileState") for unit in UNITS} == {"disabled"}

    head.run(f"printf '[daemon]\\ncollector = head\\ninterval = 100ms\\n' >{CONFIG_FILE}; rankmon key head;"
             " systemctl enable --now rankmon-collector rankmond")
    kept = head.run(KEPT).stdout
    assert "keys/head.key" in kept
    for _ in range(3):
        head.await_samples()
    before = samples(head)
    assert any(before)

    def assert_nothing_is_lost():
        head.await_samples()
        assert states(head) == {"active"}
        assert samples(head)[:len(before)] == before
        assert head.run(KEPT).stdout == kept

    pids = {head.show(service, "MainPID") for service in SERVICES}
    head.run("dpkg --install /new/*.deb")
    assert_nothing_is_lost()
    assert not pids & {head.show(service, "MainPID") for service in SERVICES}
    assert {head.show(unit, "UnitFileState") for unit in UNITS} == {"enabled"}

    for action in "remove", "purge":
        head.run(f"dpkg --{action} {' '.join(NAMES)}")
        assert states(head) == {"inactive"}
        assert head.run("pgrep rankmon || :; ss -Htln; find /usr/bin -name 'rankmon*'").stdout == ""
        head.run("dpkg --install /new/*.deb; systemctl enable --now rankmon-collector rankmond")
        assert_nothing_is_lost()


@needs_root
@pytest.mark.parametrize("name, service", zip(NAMES, SERVICES))
def test_a_service_runs_from_its_package_alone(head, name, service):
    head.run(f"dpkg --install /old/{name}_*.deb; systemctl start {service}")
    assert head.show(service, "ActiveState") == "active"
    head.run(f"systemctl stop {service}; dpkg --install /new/{name}_*.deb")
    assert head.show(service, "ActiveState") == "inactive"


@needs_root
def test_a_user_traces_a_job_and_links_a_program_with_no_service(head):
    need("mpicc.mpich")
    shutil.copy(Path(__file__).parents[2] / "examples/ring.c", head.root)
    head.run("dpkg --install /old/*.deb")
    head.run("cd /tmp; mpicc.mpich -include rankmon.h -o ring /ring.c $(pkg-config --cflags --libs rankmon);"
             " rankmon run -o out -- mpirun.mpich -n 2 ./ring", "alice")
    assert "MPI_Init" in {routine["name"] for routine in head.ask("profile /tmp/out", "alice")["routines"]}
    assert head.ask("query cpu_usr --run /tmp/out", "alice")["series"]
