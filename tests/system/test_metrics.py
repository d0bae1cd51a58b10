"""/metrics, read by promtool and by a real Prometheus, with the rules and the dashboard that ship."""

import json
import re
import time
import urllib.parse
from pathlib import Path

import pytest

from api_rig import OTHER, OWNER, PROXIED, bearer, make_token, send
from engine_rig import configured, member
from simulated import EPOCH, Node, chunk, job, launch, of_node, of_rank, rank, rising
from support import BIN, fetch, free_port, need, run, wait_for

SHIPPED = BIN.parent / "share" / "rankmon" / "prometheus"
SOURCE = Path(__file__).parents[2] / "packaging" / "prometheus"
HOSTILE = 'a"b\\c\n} 1\n# TYPE x'


def scrape(collector, headers=None, **parameters):
    response = send(collector, "/metrics?" + urllib.parse.urlencode(parameters), headers=headers)
    text = response.read().decode()
    assert response.status == 200, text
    return text


def values(text, name):
    """By the first label's value."""
    found = re.findall(rf'^{name}{{\w+="((?:[^"\\]|\\.)*)".*}} (\S+)$', text, re.M)
    assert len(found) == len(dict(found))
    return {label: float(value) for label, value in found}


def add_job_node(collector, name, ref, id, first_rank=0, **sighting):
    """Twenty seconds. Its rank uses a quarter of a CPU in the first ten, and half in the others."""
    Node(collector, name).send(chunk({
        of_node("load1"): [None] + [100] * 10 + [200, 400] * 5,
        of_node("disk_read"): rising(*[1000] * 20),
        of_rank("usr", ref + 1, first_rank): rising(*[250000] * 10, *[500000] * 10),
    }, records=[job(ref, id, 0, **sighting), launch(ref + 1, ref, 0), rank(ref + 1, first_rank, 0)]))


def test_a_track_is_its_mean_over_the_last_whole_step_in_base_units(collector):
    add_job_node(collector, "n1", 1, "7")
    for to, load, cpu in (19.9, 1, 0.25), (20, 3, 0.5):
        text = scrape(collector, step="10s", to=EPOCH + to)
        assert values(text, "rankmon_node_load1") == {"n1": pytest.approx(load)}
        assert values(text, "rankmon_node_disk_read_bytes_per_second") == {"n1": 1000}
        assert values(text, "rankmon_job_task_cpu_usr_ratio") == {"7": pytest.approx(cpu)}
        assert f"rankmon_step_end_time_seconds {EPOCH + int(to) // 10 * 10}\n" in text
    assert "rankmon_node_mem_used_bytes" not in text and "rankmon_collector_remote_write_failing 0\n" in text
    assert "rankmon_node_load1" not in scrape(collector, step="10s", to=EPOCH + 40)
    chosen = scrape(collector, step="10s", to=EPOCH + 20, track="load1,load1")
    assert values(chosen, "rankmon_node_load1") and "disk_read" not in chosen


def test_a_job_on_many_nodes_has_one_series_a_track(collector):
    for number in range(70):
        add_job_node(collector, f"n{number}", 1, "7", number)
    text = scrape(collector, step="10s", to=EPOCH + 20)
    assert values(text, "rankmon_job_task_cpu_usr_ratio") == {"7": pytest.approx(35)}
    assert values(text, "rankmon_job_ranks") == {"7": 70}
    assert len(values(text, "rankmon_node_load1")) == text.count("\nrankmon_job_node_info{") == 70


def test_collectors_of_one_engine_each_give_their_own_nodes(engine, background, tmp_path, open_folder):
    both = [background(member(engine, tmp_path / name, open_folder / name)) for name in "ab"]
    for number, collector in enumerate(both):
        add_job_node(collector, f"n{number}", 1, "7", number)
    for number, collector in enumerate(both):
        text = scrape(collector.catch_up(*both), step="10s", to=EPOCH + 20)
        assert values(text, "rankmon_node_load1") == {f"n{number}": pytest.approx(3)}
        assert values(text, "rankmon_job_task_cpu_usr_ratio") == {"7": pytest.approx(0.5)}
        assert values(text, "rankmon_job_ranks") == {"7": 1}
        assert values(text, "rankmon_node_up").keys() == {"n0", "n1"}


def test_a_receiver_that_is_away_shows(background, tmp_path, open_folder):
    collector = background(configured(tmp_path, open_folder / "ingest.sock", write_period="50ms",
                                      remote_write=f"http://127.0.0.1:{free_port()}/api/v1/write"))
    add_job_node(collector, "n1", 1, "7")
    wait_for(lambda: "rankmon_collector_remote_write_failing 1\n" in scrape(collector), "the failure")


def test_past_the_limit_the_smallest_jobs_are_left_out_and_counted(collector):
    node = Node(collector, "n1")
    for first in range(1, 5003, 500):
        node.send(chunk({of_node("load1"): [None, 100]}, start=first // 500,
                        records=[job(ref, f"j{ref}", 0) for ref in range(first, min(first + 500, 5003))]))
    Node(collector, "n2").send(chunk({of_node("load1"): [None, 100]}, records=[job(1, "j5002", 0)]))
    text = scrape(collector, step="1s", to=EPOCH + 1)
    shown = values(text, "rankmon_job_info")
    assert len(shown) == 5000 and "j5002" in shown and "rankmon_jobs_omitted 2\n" in text


def test_a_scraper_sees_the_jobs_that_its_token_may(collector):
    add_job_node(collector, "n1", 1, "mine", uid=OWNER)
    add_job_node(collector, "n2", 1, "theirs", uid=OTHER)
    for headers, jobs in (PROXIED, set()), (bearer(make_token(collector, user=OWNER)), {"mine"}):
        text = scrape(collector, headers, step="10s", to=EPOCH + 20)
        assert set(re.findall(r'job_id="(\w+)"', text)) == jobs
        assert len(values(text, "rankmon_node_load1")) == 2 and "rankmon_jobs_omitted 0\n" in text


@pytest.mark.parametrize("query, words", [
    ("step=soon", "step: "), ("step=11m", "from 1s to 10 minutes"), ("step=0.5s", "from 1s"),
    ("track=mpi_wait", "for each node or job"), ("track=cpu_usr,nope", "'nope'"), ("to=never", "to")])
def test_a_wrong_parameter_is_named(collector, query, words):
    status, answer = fetch(f"{collector.url}/metrics?{query}")
    assert status == 400 and words in answer["error"]["message"]


def test_the_alert_rules_pass_their_tests():
    need("promtool")
    run("promtool", "test", "rules", SOURCE / "alerts-test.yml")
    alerts = re.findall(r"alert: (\w+)", (SHIPPED / "alerts.yml").read_text())
    assert alerts and alerts == re.findall(r"alertname: (\w+)", (SOURCE / "alerts-test.yml").read_text())


def add_busy_node(collector):
    """A node whose job has a hostile name, with every counter, from a minute ago for five more."""
    ticks, start = 360, int(time.time()) - EPOCH - 60
    counters = [*range(1, 13), *range(60, 73), *range(83, 87), 95, 99]
    columns = {of_node(counter): rising(*[10**6] * ticks) for counter in counters}
    columns.update({of_rank(counter, 2, 0): rising(*[10**5] * ticks) for counter in (13, 14, 15, 16, 170)})
    sightings = [job(1, HOSTILE, start, name=HOSTILE.encode() + b"\xff"), launch(2, 1, start),
                 rank(2, 0, start)]
    return Node(collector, "made-up").send(chunk(columns, start=start, records=sightings))


def test_prometheus_scrapes_it_and_answers_every_query_that_ships(collector, start_daemon, background,
                                                                  tmp_path):
    need("prometheus")
    start_daemon()
    node = add_busy_node(collector)
    wait_for(lambda: "n1" in values(scrape(collector, step="1s"), "rankmon_node_cpu_usr_ratio"), "a step")
    checked = run("promtool", "check", "metrics", input=scrape(collector, step="1s"))
    assert checked.stdout + checked.stderr == ""

    (tmp_path / "prometheus.yml").write_text(json.dumps({
        "rule_files": [str(SHIPPED / "alerts.yml")],
        "scrape_configs": [{
            "job_name": "rankmon", "scrape_interval": "1s", "params": {"step": ["1s"]},
            "authorization": {"credentials": make_token(collector, admin="true")["token"]},
            "static_configs": [{"targets": [urllib.parse.urlsplit(collector.url).netloc]}]}]}))
    address = f"127.0.0.1:{free_port()}"
    background(["prometheus", "--config.file", tmp_path / "prometheus.yml", "--web.listen-address", address,
                "--storage.tsdb.path", tmp_path / "tsdb"]).await_message("ready to receive web requests")

    def ask(query):
        status, answer = fetch(f"http://{address}/api/v1/query?" + urllib.parse.urlencode({"query": query}))
        assert status == 200, answer
        return answer["data"]["result"]

    labels = wait_for(lambda: ask("rankmon_job_info"), "a scrape")[0]["metric"]
    assert (labels["job_id"], labels["name"]) == (HOSTILE, HOSTILE + "\ufffd")
    assert float(ask("rankmon_job_task_cpu_usr_ratio")[0]["value"][1]) == pytest.approx(0.1)

    dashboard = json.loads((SHIPPED / "dashboard.json").read_text())
    queries = [target["expr"] for panel in dashboard["panels"] for target in panel.get("targets", [])]
    assert len(queries) > 20
    for query in queries:
        assert ask(re.sub(r"\$(node|job)", "(?s).*", query)), query
    for variable in dashboard["templating"]["list"][1:]:
        name, label = re.fullmatch(r"label_values\((\w+), (\w+)\)", variable["query"]).groups()
        assert label in ask(name)[0]["metric"]
    for name in set(re.findall(r"rankmon_\w+", (SHIPPED / "alerts.yml").read_text())):
        assert ask(name), name
    node.socket.close()
