"""The installed units under a real systemd, set up as docs/deploy.md says."""

import re

import pytest

from support import BIN, need, needs_root, run, wait_for
from systemd_rig import booted

CONFIG = "[daemon]\ncollector = head\ninterval = 100ms\nkeys = {0}\n[collector]\nkeys = {0}\n".format(
    "/etc/rankmon/keys")
SERVICES = ["rankmond", "rankmon-collector"]


@pytest.fixture(scope="module")
def head(tmp_path_factory):
    with booted(tmp_path_factory.mktemp("systemd")) as machine:
        (machine.root / "etc/rankmon/rankmon.conf").write_text(CONFIG)
        for service in SERVICES:
            folder = machine.root / f"etc/systemd/system/{service}.service.d"
            folder.mkdir()
            (folder / "quick.conf").write_text("[Service]\nWatchdogSec=6\nRestartSec=0\nTimeoutAbortSec=1\n")
        machine.run("systemd-sysusers; systemctl daemon-reload; rankmon key head;"
                    " systemctl enable rankmon-collector rankmond;"
                    " systemctl start rankmon-collector.socket rankmond")
        yield machine


@needs_root
def test_a_node_that_connects_starts_the_collector(head):
    head.await_samples()
    assert head.show("rankmon-collector", "ActiveState") == "active"
    sources = {source["name"]: source for source in head.ask("nodes")["nodes"][0]["sources"]}
    assert [name for name, source in sources.items() if source["state"] == "failing"] == []
    assert {sources[name]["state"] for name in ("cpu", "disk", "memory", "tasks", "perf")} == {"ok"}
    assert "CAP_" not in f"{sources['tasks']['reason']} {sources['perf']['reason']}"


@needs_root
def test_the_services_user_finds_the_store_for_a_backup(head):
    head.await_samples()
    head.run(f"mkdir -p {BIN.parent}/var; ln -s /var/lib {BIN.parent}/var; install -d -o rankmon /backup;"
             " setpriv --reuid rankmon env HOME=/ rankmon-collector --backup /backup/today")
    assert (head.root / "backup/today/rankmon.db").exists()


@needs_root
def test_what_talks_to_the_network_has_no_capability(head):
    head.await_samples()
    sockets = head.run("ss -Htnp '( sport = :7460 or dport = :7460 )'").stdout
    pids = set(re.findall(r'"rankmon[^"]*",pid=(\d+)', sockets))
    assert len(pids) == 2
    for pid in pids:
        status = dict(line.split(":", 1) for line in head.run(f"cat /proc/{pid}/status").stdout.splitlines())
        assert [int(status[name], 16) for name in ("CapPrm", "CapEff", "CapAmb")] == [0, 0, 0]
        assert "0" not in status["Uid"].split()


@needs_root
def test_another_users_job_is_sampled_and_only_that_user_sees_it(head):
    need("mpirun.mpich")
    head.run("systemd-run --unit job --uid alice --working-directory /tmp"
             " mpirun.mpich -n 2 sh -c 'head -c 1000000 /dev/zero >/dev/null; exec sleep 1000'")
    job, = wait_for(lambda: head.ask("jobs", "alice").get("jobs"), "the job")
    assert job["user"] == "alice"
    wait_for(lambda: len(head.ask(f"query task_read --scope rank --job {job['key']}", "alice")
                         .get("series", [])) == 2, "the ranks' I/O")
    assert head.ask("jobs", "bob")["jobs"] == []
    head.run("systemctl stop job")


@needs_root
@pytest.mark.parametrize("service", SERVICES)
def test_a_bad_file_keeps_the_old_settings(head, service):
    head.await_samples()
    config, pid = head.root / "etc/rankmon/rankmon.conf", head.show(service, "MainPID")
    config.write_text(CONFIG + "colour = red\n")
    head.run(f"systemctl reload {service}")
    wait_for(lambda: "rankmon.conf:7" in head.journal(service), "the complaint")
    config.write_text(CONFIG)
    head.await_samples()
    assert head.show(service, "MainPID") == pid


@needs_root
def test_a_reload_takes_a_new_interval(head):
    config = head.root / "etc/rankmon/rankmon.conf"
    for text, interval in (CONFIG.replace("100ms", "200ms"), 0.2), (CONFIG, 0.1):
        config.write_text(text)
        head.run("systemctl reload rankmond")
        wait_for(lambda: head.ask("nodes")["nodes"][0]["interval"] == interval, "the interval")


@needs_root
@pytest.mark.parametrize("service, victim", [
    ("rankmond", "$MAIN"), ("rankmond", "$(pgrep --parent $MAIN)"), ("rankmon-collector", "$MAIN")])
@pytest.mark.parametrize("signal", ["KILL", pytest.param("STOP", marks=pytest.mark.slow)])
def test_a_service_comes_back_after_a_kill_and_after_a_hang(head, service, victim, signal):
    head.run(f"systemctl reset-failed {service}")
    head.await_samples()
    pid, barks = head.show(service, "MainPID"), head.journal(service).count("Watchdog timeout")
    head.run(f"MAIN={pid}; kill -{signal} {victim}")
    wait_for(lambda: head.show(service, "MainPID") not in ("0", pid), "a new process")
    head.await_samples()
    assert signal == "KILL" or head.journal(service).count("Watchdog timeout") > barks


@pytest.mark.parametrize("service, most", [("rankmond", 4), ("rankmon-collector", 2)])
def test_a_unit_is_sound_and_hardened(service, most):
    need("systemd-analyze")
    unit = BIN.parent / f"lib/systemd/system/{service}.service"
    verdict = run("systemd-analyze", "verify", "--man=no", "--recursive-errors=no", unit)
    assert verdict.stderr == ""
    report = run("systemd-analyze", "security", "--offline=yes", unit).stdout
    assert float(re.search(r"exposure level for \S+ (\d+\.\d)", report)[1]) < most
