"""The commands that ask a collector and print its answer."""

import csv
import io
import json
import os
import re
import socket
import time

import pytest

from api_rig import bearer, make_token, write_config
from simulated import (EPOCH, Node, chunk, clocks, data, job, launch, of_node, of_rank, of_thread, rank,
                       record, rising, task)
from support import BIN, RANKMON, assert_refused, needs_root, rankmon, rankmon_json, run, wait_for

WINDOW = ("--from", EPOCH, "--to", EPOCH + 10)
HOSTILE = "=1+1,\"x\"\n\x1b[2J\x9b"


@pytest.fixture
def cluster(collector, monkeypatch):
    Node(collector, "n1").send(chunk({
        of_node("disk_read"): [0, 2048, None, 5000, 5001], of_node("other"): rising(0, 0, 0, 0),
        of_rank("usr", 2, 0): rising(*[500000] * 4), of_thread("usr", 100): rising(*[500000] * 4),
    }, records=[job(1, "7", 0, 4, name=HOSTILE), launch(2, 1, 0, 4), rank(2, 0, 0, 4),
                task(100, HOSTILE, 1, 2, 0), record("source", name="cpu"),
                record("source", name="disk", state=2, reason="gone")]))
    monkeypatch.setenv("RANKMON_URL", collector.url)
    monkeypatch.setenv("TZ", "XXX-2")
    return collector


def words(*arguments):
    return [line.split() for line in rankmon(*arguments).stdout.splitlines()]


def rows(*arguments):
    return list(csv.DictReader(io.StringIO(rankmon(*arguments, "--csv").stdout)))


def test_tables(cluster):
    assert words("nodes")[1] == ["n1", "no", "2024-01-01T02:00:04", "1", "4", "cpu", "disk"]
    assert words("jobs", "7")[1][:5] == ["0", "0", "n1", "100", "solver"]
    assert words("tasks", "n1")[1][:11] == [
        "100", "100", "root", "process", "-", "-", "50.0", "-", "7", "0", "0"]
    assert words("query", "disk_read", "--from", "2024-01-01T02:00", "--to", EPOCH + 10) == [
        ["TIME", "TRACK", "NODE", "VALUE", "UNIT"],
        ["2024-01-01T02:00:01.000", "disk_read", "n1", "2048", "B/s"],
        ["2024-01-01T02:00:03.000", "disk_read", "n1", "-", "B/s"],
        ["2024-01-01T02:00:04.000", "disk_read", "n1", "1", "B/s"]]


def test_json_is_the_routes_answer(cluster):
    assert rankmon_json("nodes") == cluster.get("nodes")
    assert rankmon_json("jobs") == cluster.get("jobs")
    assert rankmon_json("tasks", "n1") == cluster.get("nodes/n1/tasks")
    assert rankmon_json("tasks", "--job", 7, "--rank", 0) == cluster.get("jobs/7/neighbours", rank=0)
    assert rankmon_json("tracks") == cluster.get("tracks")
    assert rankmon_json("query", "disk_read", "task_cpu_usr", "--job", "7", "--rank", "0", "--step",
                        "2s", "--agg", "max") == cluster.get(
        "query", track="disk_read,task_cpu_usr", job="7", rank="0", step="2s", agg="max")


def test_csv_has_plain_numbers_and_empty_gaps(cluster):
    assert [(row["time"], row["node"], row["rank"], row["value"])
            for row in rows("query", "disk_read", *WINDOW)] == [
        (str(EPOCH + 1), "n1", "", "2048"), (str(EPOCH + 3), "n1", "", ""),
        (str(EPOCH + 4), "n1", "", "1")]


def test_a_name_cannot_act_on_a_terminal_or_a_spreadsheet(cluster):
    shown = '=1+1,"x"\\x0a\\x1b[2J\\xc2\\x9b'
    for command in (["jobs"], ["tasks", "n1"]):
        assert shown in rankmon(*command).stdout
        assert rows(*command)[0]["name"] == "'" + shown
        assert rankmon(*command, "--json").stdout.isascii()
    assert rankmon_json("jobs")["jobs"][0]["name"] == HOSTILE
    assert "\x1b" not in rankmon("jobs", HOSTILE, check=False).stderr


def test_a_list_longer_than_a_page_comes_whole(cluster):
    Node(cluster, "n2").send(chunk({}, records=[job(i, f"j{i}", 0, 1) for i in range(1, 2201)]))
    assert len({row["key"] for row in rows("jobs")}) == 2201


def test_the_flag_comes_before_the_variable_and_that_before_the_file(cluster, tmp_path):
    config = tmp_path / "rankmon.conf"
    config.write_text(f"[client]\nurl = {cluster.url}\n")
    by_file = {**os.environ, "RANKMON_CONFIG": str(config), "RANKMON_URL": ""}
    nowhere = {**by_file, "RANKMON_URL": str(tmp_path / "none.sock")}
    assert rankmon_json("nodes", env=by_file)["nodes"]
    assert rankmon("nodes", env=nowhere, check=False).returncode == 1
    assert rankmon_json("nodes", "--url", cluster.url + "/", env=nowhere)["nodes"]


def test_bad_input_gets_one_message(cluster):
    def refused(*arguments):
        return rankmon(*arguments, check=False)

    assert_refused(refused("query", "cpu_user"), 1, "cpu_user", "rankmon tracks")
    assert_refused(refused("query", "cpu_usr", "--node", "n9"), 1, "n9", "rankmon nodes")
    assert_refused(refused("query", "cpu_usr", "--job", "99"), 1, "99", "rankmon jobs")
    assert_refused(refused("query", "cpu_usr", "--from", "noon"), 2, "--from", "noon", "ISO 8601")
    assert_refused(refused("query"), 2, "TRACK")
    assert_refused(refused("tasks", "n9"), 1, "n9")
    assert_refused(refused("tasks", ".."), 1, "..")
    assert_refused(refused("nodes", "--colour"), 2, "--colour", "--help")
    assert_refused(refused("nodes", "--url"), 2, "needs a value")
    assert_refused(refused("nodes", "n1"), 2, "n1")
    assert_refused(refused("nodes", "--json", "--csv"), 2, "--csv")
    assert_refused(refused("nodes", "--url", "ftp://localhost"), 1, "ftp://localhost")
    assert_refused(refused("frobnicate"), 2, "frobnicate", "--help")
    assert_refused(run("sh", "-c", '"$0" nodes >/dev/full', RANKMON, check=False), 1, "cannot write")


def test_doctor_groups_alike_nodes_and_says_what_to_change(collector):
    def doctor(*arguments):
        return rankmon("doctor", "--url", collector.url, *arguments, check=False)

    assert "no node has reported" in doctor().stdout
    now = int(time.time()) - EPOCH
    sources = [record("source", name="cpu"), record("source", name="gpu", state=1, reason="none here")]
    nodes = [Node(collector, f"n{i}").send(chunk({}, start=now, interval=600, records=sources))
             for i in range(6)]
    done = doctor()
    assert done.returncode == 0
    assert ["gpu", "off", "n0,n1,n2,+3", "none", "here"] in map(str.split, done.stdout.splitlines())

    nodes[1].send(chunk({}, start=now, interval=600, records=[
        record("source", name="cpu", state=2, reason="denied; grant it"),
        record("offset", offset=-300 * 10**9, error=1000, **clocks(now))]))
    nodes[2].socket.close()
    wait_for(lambda: not collector.get("nodes/n2")["up"], "n2 to be down")
    done = doctor("--json")
    failing = {check["check"]: check for check in json.loads(done.stdout)["checks"]
               if check["state"] == "failing"}
    assert done.returncode == 1
    assert {name: check["nodes"] for name, check in failing.items()} == {
        "cpu": ["n1"], "clock": ["n1"], "node": ["n2"]}
    assert (failing["cpu"]["reason"], failing["cpu"]["advice"]) == ("denied", "grant it")
    assert (doctor("n0").returncode, doctor("n9").returncode) == (0, 1)
    collector.stop()
    assert "--url" in doctor().stdout


def test_no_collector():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unheard.getsockname()[1]}"
        assert_refused(rankmon("jobs", "--url", url, check=False), 1, url, "rankmon-collector")


def test_the_manual_has_every_command_flag_and_track():
    def page(*names):
        paths = [path for name in names for path in (BIN.parent / "share/man").glob(f"man*/{name}.[1-8]")]
        return "".join(path.read_text() for path in paths).replace("\\-", "-")

    def flags(*command):
        listed = re.findall(r"^  (?:-., |    )(--[a-z-]+)", run(*command, "--help").stdout, re.M)
        assert listed[-2:] == ["--help", "--version"]
        return listed[:-2]

    commands = [line.split()[0] for line in rankmon("--help").stdout.splitlines()
                if line.startswith("  ")]
    assert set(re.findall(r"It Xr rankmon-(\S+) 1", page("rankmon"))) == set(commands)
    for program, *command in ([["rankmond"], ["rankmon-collector"]]
                              + [["rankmon", command] for command in commands]):
        text = page(program, "-".join([program, *command]), *["rankmon-agent"] * (command == ["run"]))
        for word in command + flags(BIN / program, *command):
            assert word.removeprefix("-") in text, f"{program} {command} {word}"
    for track in rankmon_json("tracks")["tracks"]:
        assert track["description"] in page("rankmon-tracks").replace("\n", " ")


def failing_checks(collector):
    checks = rankmon_json("doctor", "--url", collector.url, check=False)["checks"]
    return {check["check"]: check for check in checks if check["state"] == "failing"}


def test_doctor_names_a_node_past_the_limit_on_series(start_collector, start_daemon, tmp_path):
    collector = start_collector("--config", write_config(tmp_path / "conf", collector={"series_limit": 1}))
    start_daemon()
    cut = wait_for(lambda: failing_checks(collector).get("series_limit"), "the failing source")
    assert cut["nodes"] == ["n1"] and "only the first 1 of" in cut["reason"] and "raise" in cut["advice"]


def test_doctor_names_a_refused_node(collector):
    Node(collector, "n1").socket.sendall(data(chunk({of_node("load1"): [None, 1]})[1:]))
    refused = wait_for(lambda: failing_checks(collector).get("refused"), "the refusal")
    assert refused["nodes"] == ["n1"] and "exactly one head" in refused["reason"] and refused["advice"]


@needs_root
def test_doctor_names_a_full_disk_and_a_token_can_still_be_revoked(start_collector, tmp_path):
    store = tmp_path / "store"
    store.mkdir()
    script = 'mount -t tmpfs -o size=1g tmpfs "$0"; exec "$@"'
    collector = start_collector(prefix=["unshare", "--mount", "sh", "-ec", script, store])
    token = make_token(collector)
    assert "collector" not in failing_checks(collector)
    inside = ["nsenter", "--target", collector.popen.pid, "--mount"]
    run(*inside, "mount", "-o", "remount,size=8m", store)
    run(*inside, "dd", "if=/dev/zero", f"of={store}/filler", "bs=1M", "count=9", check=False)
    full = wait_for(lambda: failing_checks(collector).get("collector"), "the full disk")
    assert "disk is full" in full["reason"] and "free" in full["advice"]
    rankmon("token", "revoke", token["id"], "--url", collector.url)
    assert collector.ask("jobs", bearer(token))[0] == 401
