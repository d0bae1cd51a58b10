"""CSV, gzip, /stream, and the limits of the HTTP server."""

import csv
import gzip
import io
import json
import socket
import time

import pytest

from api_rig import WINDOW, bearer, connect, events, make_token, send
from simulated import EPOCH, Node, chunk, job, launch, of_node, of_rank, rank
from support import rankmon, wait_for

LOAD = {of_node("load1"): [None, 100]}


def table(response):
    assert response.headers.get_content_type() == "text/csv"
    return list(csv.DictReader(io.StringIO(response.read().decode())))


def refusal(response, status):
    assert response.status == status
    error = json.load(response)["error"]
    return f"{error['code']}: {error['message']}"


def test_csv_is_what_the_command_prints_and_holds_no_formula(collector):
    Node(collector, "n1").send(chunk({
        of_node("disk_read"): [0, 2048, None, 5000, 5001],
        of_rank("usr", 2, 0): [0, 123456, 123457, None, None],
    }, records=[job(1, '=cmd|"x",\n', 0, 4, name="@sum(1)"), launch(2, 1, 0, 4), rank(2, 0, 0, 4)]))
    rows = table(send(collector, f"query?track=disk_read,task_cpu_usr&format=csv&{WINDOW}"))
    printed = rankmon("query", "disk_read", "task_cpu_usr", "--from", EPOCH, "--to", EPOCH + 10, "--csv",
                      "--url", collector.url).stdout
    assert rows == list(csv.DictReader(io.StringIO(printed)))
    assert [row["value"] for row in rows] == ["2048", "", "1", "12.3456", "0.0001"]
    assert rows[-1]["job"] == "'=cmd|\"x\",\\x0a"
    listed, = table(send(collector, "jobs", headers={"Accept": "text/csv"}))
    assert (listed["name"], listed["nodes"], listed["end"], listed["alias"]) == (
        "'@sum(1)", "n1", str(EPOCH + 4), "")
    assert "xml" in refusal(send(collector, "jobs?format=xml"), 400)
    assert "unknown_node" in refusal(send(collector, "jobs?format=csv&node=n9"), 404)


def test_values_keep_nine_digits_at_any_size(collector):
    rises = [0, 1, 2, 1000, 10**6 + 1, 3 * 10**9 + 2, 10**15 + 1]
    for number, interval in enumerate([0.03, 3, 3000]):
        Node(collector, f"n{number}").send(chunk(
            {of_node("disk_read"): [sum(rises[:i]) for i in range(len(rises) + 1)]}, interval=interval))
        series, = collector.series("disk_read", node=f"n{number}", from_=EPOCH, to=EPOCH + 30000)
        for value, rise in zip(series["v"], rises, strict=True):
            assert abs(value - rise / interval) <= 5e-9 * rise / interval


def test_pages_of_csv_follow_a_header(collector):
    for number in range(3):
        Node(collector, f"n{number}").send(chunk(LOAD))
    for target, column in [("nodes?", "name"), (f"query?track=load1&{WINDOW}&", "node")]:
        first = send(collector, target + "format=csv&limit=2")
        last = send(collector, target + "format=csv&limit=2&cursor=" + first.headers["Rankmon-Next"])
        assert [row[column] for row in table(first) + table(last)] == ["n0", "n1", "n2"]
        assert "Rankmon-Next" not in last.headers


def test_gzip_is_used_when_it_is_accepted(collector):
    plain = send(collector, "tracks").read()
    packed = send(collector, "tracks", headers={"Accept-Encoding": "br, gzip;q=0.5"})
    assert packed.headers["Content-Encoding"] == "gzip"
    body = packed.read()
    assert len(body) < len(plain) / 2 and gzip.decompress(body) == plain
    assert send(collector, "tracks", headers={"Accept-Encoding": "gzip;q=0"}).read() == plain


def points_of(answers):
    """{(track, node): [(time, value, count)]} over several answers."""
    points = {}
    for series in (series for answer in answers for series in answer["series"]):
        points.setdefault((series["track"], series["labels"].get("node")), []).extend(
            zip(series["t"], series["v"], series.get("count", [1] * len(series["t"]))))
    return points


def test_a_stream_gives_each_point_of_the_query_once_and_can_resume(collector, start_daemon):
    for node in "n1", "n2":
        start_daemon(node=node, sources="load,memory")
    for node in "n1", "n2":
        collector.await_samples(node)
    selections = ["track=mem_used,load1", "track=mem_used&reduce=sum", "track=mem_used&step=300ms&agg=max"]
    streams = [events(send(collector, "stream?" + selection)) for selection in selections]
    for selection, stream in zip(selections, streams):
        seen = [next(stream), next(stream)]
        resumed = send(collector, "stream?" + selection, headers={"Last-Event-ID": seen[1]["id"]})
        seen.append(next(events(resumed)))
        answers = [event["data"] for event in seen]
        start, end = answers[0]["from"], answers[-1]["to"]
        whole = json.load(send(collector, f"query?{selection}&from={start - 1}"))
        expected = {key: [point for point in points if start < point[0] <= end]
                    for key, points in points_of([whole]).items()}
        streamed = points_of(answers)
        assert expected and streamed.keys() == expected.keys(), selection
        for key, points in streamed.items():
            times, values, counts = zip(*points)
            assert times == pytest.approx([point[0] for point in expected[key]], abs=0.02, rel=0), selection
            assert values == pytest.approx([point[1] for point in expected[key]], rel=0.01), selection
            assert list(counts) == [point[2] for point in expected[key]], selection


def test_a_stream_waits_for_the_slowest_node_and_ends_with_the_job(collector):
    start = int(time.time()) - EPOCH - 3
    running = [job(1, "7", start)]
    nodes = [Node(collector, name).send(chunk(LOAD, start=start, records=running)) for name in ("n1", "n2")]
    nodes[0].send(chunk(LOAD, start=start + 1, records=[job(1, "7", start, start + 2)]))
    stream = events(send(collector, f"stream?track=load1&reduce=sum&job=7&from={EPOCH + start}"))
    first = next(stream)
    nodes[1].send(chunk(LOAD, start=start + 1, records=[job(1, "7", start, start + 2)]))
    for node in nodes:
        node.send(chunk(LOAD, start=start + 2))
    *rest, last = stream
    assert last["event"] == "end"
    assert points_of(event["data"] for event in [first, *rest]) == {
        ("load1", None): [(EPOCH + start + 1, 2, 2), (EPOCH + start + 2, 2, 2)]}


def test_a_stream_ends_when_its_token_is_revoked_or_the_collector_stops(collector):
    token = make_token(collector)
    revoked, other = (send(collector, "stream?track=load1", headers=each) for each in (bearer(token), {}))
    assert revoked.headers["Content-Type"] == "text/event-stream"
    assert send(collector, f"tokens/{token['id']}", "DELETE").status == 200
    event, = events(revoked)
    assert (event["event"], event["data"]["error"]["code"]) == ("refusal", "bad_token")
    assert "load2" in refusal(send(collector, "stream?track=load2"), 400)
    assert other.status == 200 and collector.stop() == 0


def test_too_many_streams_are_refused_by_name(collector):
    streams = [send(collector, "stream?track=load1") for _ in range(16)]
    assert {stream.status for stream in streams} == {200}
    assert "16 streams" in refusal(send(collector, "stream?track=load1"), 503)
    assert collector.get("health")["status"] == "ok"
    streams.pop().close()
    wait_for(lambda: send(collector, "stream?track=load1").status == 200, "room for a stream")


def test_too_many_connections_are_refused_by_name(collector):
    idle = [connect(collector) for _ in range(64)]
    for connection in idle:
        connection.request("GET", "/api/v1/health")
        assert json.load(connection.getresponse())["status"] == "ok"
    response = send(collector, "health")
    assert response.headers["Retry-After"] and "64 connections" in refusal(response, 503)
    Node(collector, "n1").send(chunk(LOAD))
    idle.pop().close()
    wait_for(lambda: send(collector, "health").status == 200, "room for a connection")


def test_a_body_is_refused_before_it_is_sent(collector):
    for headers, status, words in [({"Content-Length": str(2**40)}, 413, "at most 0 bytes"),
                                   ({"Transfer-Encoding": "chunked"}, 411, "Content-Length")]:
        assert words in refusal(send(collector, "tokens", "POST", headers), status)
    assert send(collector, "tokens", "PUT").headers["Allow"] == "GET, HEAD, POST"
    assert collector.get("tokens")["tokens"] == []


def test_callers_who_do_not_read_hold_up_nothing_and_only_so_much_memory(collector):
    node = Node(collector, "n1").send(chunk({of_node("disk_read"): [0, 10**12 + 1]}, interval=900))
    large = f"query?track=disk_read&step=1ms&from={EPOCH}&to={EPOCH + 900}"
    with socket.create_connection((connect(collector).host, connect(collector).port)) as halting:
        halting.sendall(b"GET /api/v1/health HTTP/1.1\r\nHo")
        unread = [send(collector, large) for _ in range(7)]
        assert unread[0].status == 200
        assert f"{128 * 2**20} bytes" in refusal(unread[-1], 503)
        node.send(chunk(LOAD, start=900))
        assert len(collector.series("load1", from_=EPOCH, to=EPOCH + 1000)) == 1
        assert unread[0].read().endswith(b'"next":null}\n')
        wait_for(lambda: send(collector, large).status == 200, "room for an answer")
        assert collector.stop() == 0
