"""The findings that a collector keeps of ended jobs, and the lists that are made from them."""

import csv
import itertools
import sqlite3
from contextlib import closing

import pytest

from api_rig import (OTHER, OWNER, add_secret_job, add_secret_trace, bearer, make_token, reload, send,
                     write_config)
from frames import CPU
from simulated import EPOCH, Node, chunk, job, launch, of_rank, of_thread, rank, rising, task
from support import assert_refused, rankmon, rankmon_json, wait_for

LENGTH = 10
ALL = {"from_": EPOCH - 1, "to": EPOCH + 1000}
refs = itertools.count(10, 2)


def story(name, start, taken=0, ranks=1, uid=OWNER, intruder="backup", leak=0, ends=True):
    """Gives records(first, last), which are those seconds of a job.

    Root's `intruder` takes that share of the CPU of rank 0, which grows by `leak` MiB a second.
    """
    ref = next(refs)

    def records(first=0, last=LENGTH, intruder_job=0):
        def share(part):
            return rising(*[round(part * 10**6)] * LENGTH)[first:last + 1]

        def level(value):
            return [value] * (last - first + 1)

        end = start + LENGTH if ends and last == LENGTH else None
        columns = {of_thread("usr", 900): share(taken), of_thread("last_cpu", 900): level(0),
                   of_thread("state", 900): level(ord("R"))}
        sightings = [job(ref, name, start, end, uid=uid, account="Climate" if leak else ""),
                     launch(ref + 1, ref, start, end, size=ranks)]
        for number in range(ranks):
            lost = 0 if number else taken
            for counter, part in ("usr", 1 - lost), ("sys", 0), ("wait", lost):
                columns[of_rank(counter, ref + 1, number)] = share(part)
                columns[of_thread(counter, 100 + number)] = share(part)
            columns[of_thread("last_cpu", 100 + number)] = level(number)
            columns["cpu_idle", CPU, number, 0, ""] = share(0)
            columns[of_thread("state", 100 + number)] = level(ord("R"))
            columns[of_rank("rss", ref + 1, number)] = [100 + leak * t << 20 for t in range(first, last + 1)]
            sightings += [rank(ref + 1, number, start, end),
                          task(100 + number, "solver", ref, ref + 1, number, uid=uid, role=1,
                               affinity=str(number))]
        if intruder_job:
            sightings.append(job(intruder_job, "neighbour", start, end, uid=OTHER))
        return chunk(columns, start + first, records=[*sightings, task(900, intruder, intruder_job)])
    return records


def await_judged(collector):
    wait_for(lambda: all(one["findings"] is not None for one in collector.get("jobs", state="ended")["jobs"]),
             "the findings of all ended jobs")
    wait_for(lambda: not rows(collector, "verdicts_due"), "the queue to be empty")


def rows(collector, table):
    with closing(sqlite3.connect(f"file:{collector.data}/rankmon.db?mode=ro", uri=True)) as db:
        return db.execute(f"SELECT * FROM {table}").fetchall()


def ids(collector, **parameters):
    return [one["id"] for one in collector.get("jobs", **parameters)["jobs"]]


def paged(collector, route, key, **parameters):
    found, cursor = [], {}
    while cursor.get("cursor", True):
        page = collector.get(route, limit=1, **parameters, **cursor)
        found, cursor = found + page[key], {"cursor": page["next"]}
    return found


@pytest.fixture
def week(collector):
    n1, n2, n3 = (Node(collector, name) for name in ("n1", "n2", "n3"))
    n1.send(story("wide", 0, 0.2, ranks=4)()).send(story("hurt", 20, 0.5, intruder="scan")())
    n1.send(story("theirs", 40, 0.4, uid=OTHER)()).send(story("clean", 60)())
    n2.send(story("once", 80, 0.3)()).send(story("leaky", 100, leak=100)())
    n3.send(story("running", 120, 0.5, ends=False)())
    await_judged(collector)
    return collector


def test_jobs_are_listed_filtered_and_sorted_by_findings(week):
    hurt, (reported,) = week.get("jobs/hurt"), week.get("jobs/hurt/report")["findings"]
    assert hurt["findings"] == [{key: reported[key] for key in ("kind", "seconds_lost", "summary")}]
    assert {one["id"]: (one["finding_kinds"], one["seconds_lost"], one["waste"])
            for one in week.get("jobs")["jobs"]} == {
        "wide": (["interference"], 2, 8), "hurt": (["interference"], 5, 5),
        "theirs": (["interference"], 4, 4), "clean": ([], 0, 0), "once": (["interference"], 3, 3),
        "leaky": (["memory_growth"], 0, 0), "running": (None, None, None)}

    by_loss = ["hurt", "theirs", "once", "wide"]
    for parameters, expected in [
            (dict(sort="lost", finding="interference"), by_loss),
            (dict(sort="waste", min_waste="4s"), ["wide", "hurt", "theirs"]),
            (dict(sort="lost", finding="any"), [*by_loss, "leaky"]),
            (dict(min_lost="3500ms"), ["theirs", "hurt"]),
            (dict(finding="hang,memory_growth"), ["leaky"]),
            (dict(finding="none"), ["clean"]),
            (dict(state="running"), ["running"]),
            (dict(sort="waste", user=OWNER, node="n1", from_=EPOCH + 15), ["hurt", "clean"]),
            (dict(search="cLIM"), ["leaky"]), (dict(search="ur"), ["hurt"]), (dict(search="%"), [])]:
        assert ids(week, **parameters) == expected, parameters
    for order in "start", "lost", "waste":
        assert paged(week, "jobs", "jobs", sort=order) == week.get("jobs", sort=order)["jobs"]
    assert ids(week, sort="lost")[-1] == "running"

    top = list(csv.DictReader(rankmon("jobs", "--url", week.url, "--sort", "waste", "--limit", 2,
                                      "--csv").stdout.splitlines()))
    assert [(row["id"], float(row["waste"]), row["finding_kinds"]) for row in top] == [
        ("wide", 8, "interference"), ("hurt", 5, "interference")]
    flags = "--finding any --min-lost 3s --min-waste 4s --state ended --search HU".split()
    assert rankmon_json("jobs", "--url", week.url, *flags)["jobs"] == week.get("jobs", search="hurt")["jobs"]


def test_slow_nodes_and_who_sees_what(week):
    n1 = {"name": "n1", "jobs": 3, "jobs_run": 4, "seconds_lost": 11, "last": EPOCH + 50,
          "kinds": ["interference"], "culprits": ["backup", "scan"]}
    assert week.get("slow-nodes", **ALL)["nodes"] == [n1]
    assert week.get("slow-nodes")["nodes"] == []
    assert week.get("slow-nodes", from_=EPOCH + 15, to=EPOCH + 99)["nodes"][0]["seconds_lost"] == 9
    assert [(one["name"], one["jobs"]) for one in paged(week, "slow-nodes", "nodes", min_jobs=1, **ALL)] == [
        ("n1", 3), ("n2", 1)]
    assert rankmon("slow-nodes", "--url", week.url, "--from", EPOCH, "--finding", "memory_growth",
                   "--min-jobs", 1).stdout.splitlines()[1].split()[:3] == ["n2", "1", "2"]

    owner = bearer(make_token(week, user=OWNER))
    assert week.ask("slow-nodes", owner, **ALL)[1]["nodes"] == [
        {**n1, "jobs": 2, "jobs_run": 3, "seconds_lost": 7, "last": EPOCH + 30, "culprits": []}]
    own = week.ask("jobs", owner, finding="interference", sort="lost")[1]["jobs"]
    assert [one["id"] for one in own] == ["hurt", "once", "wide"]
    reported, = week.ask("jobs/hurt/report", owner)[1]["findings"]
    assert own[0]["findings"][0]["summary"] == reported["summary"]
    assert "scan" not in str(own) and "scan" in str(week.get("jobs/hurt"))

    assert send(week, "jobs/theirs", "DELETE").status == 200
    assert week.get("slow-nodes", **ALL)["nodes"][0]["jobs"] == 2


def test_bad_filters_are_refused(collector):
    for command, flag, value, words in [
            ("jobs", "--finding", "slow", "memory_growth"), ("jobs", "--finding", "any,hang", "'any'"),
            ("jobs", "--finding", "hang,", "not a kind"),
            ("jobs", "--sort", "lost,waste", "start,lost,waste"),
            ("jobs", "--state", "run", "running,ended"), ("jobs", "--min-lost", "5", "unit"),
            ("jobs", "--limit", "0", "from 1"), ("slow-nodes", "--finding", "none", "not a kind"),
            ("slow-nodes", "--min-jobs", "0", "from 1")]:
        assert_refused(rankmon(command, "--url", collector.url, flag, value, check=False), 1, words)
    assert_refused(rankmon("jobs", "7", "--sort", "lost", check=False), 2, "no filter")


def await_loss(collector, name, seconds):
    wait_for(lambda: collector.get(f"jobs/{name}")["seconds_lost"] == seconds, f"a loss of {seconds} s")


def test_findings_follow_backfill_and_thresholds_and_outlive_samples(start_collector, tmp_path):
    config = write_config(tmp_path / "conf")
    collector = start_collector("--config", config)
    records = story("7", 0, 0.3)
    node = Node(collector, "n1").send(records(6, LENGTH))
    await_judged(collector)
    assert 0 < collector.get("jobs/7")["seconds_lost"] < 3
    node.send(records(0, 6), backfill=True)
    await_loss(collector, 7, 3)

    write_config(config, findings={"lost_share": "40%"})
    reload(collector)
    await_loss(collector, 7, 0)
    collector.stop()
    write_config(config)
    collector = start_collector("--config", config)
    await_loss(collector, 7, 3)

    kept, before = collector.get("jobs"), rows(collector, "verdicts")
    retention = {"retention": "1s", "retention_jobs": "36500d"}
    write_config(config, collector=retention)
    reload(collector)
    wait_for(lambda: not collector.series("task_cpu_usr", job=7), "the samples to go")
    write_config(config, collector=retention, findings={"lost_share": "40%"})
    reload(collector)
    wait_for(lambda: rows(collector, "verdicts") != before, "the job to be judged again")
    assert collector.get("jobs") == kept

    assert send(collector, "jobs/7", "DELETE").status == 200
    assert not any(rows(collector, table) for table in ("verdicts", "verdict_findings", "verdict_nodes"))


def test_a_deleted_job_is_not_named_in_the_findings_of_another(collector):
    Node(collector, "n1").send(story("7", 0, 0.5, intruder="secret")(intruder_job=1))
    await_judged(collector)
    assert "secret" in str(collector.get("jobs/7"))
    assert send(collector, "jobs/neighbour", "DELETE").status == 200
    await_judged(collector)
    assert "secret" not in str(collector.get("jobs/7"))
    assert collector.get("jobs/7")["seconds_lost"] == 5


def test_an_import_has_its_job_judged_again(collector):
    def turns():
        return dict(rows(collector, "sqlite_sequence"))["verdicts_due"]

    add_secret_job(collector)
    await_judged(collector)
    before = turns()
    add_secret_trace(collector)
    assert turns() > before
    await_judged(collector)
