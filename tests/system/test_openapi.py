"""openapi.json against what the routes really answer."""

import csv
import io
import json
import re

import pytest

from api_rig import OWNER, ROUTES, WINDOW, add_secret_job, add_secret_trace, events, make_token, send
from simulated import Node
from support import fetch
from test_kept_findings import await_judged, story

jsonschema = pytest.importorskip("jsonschema")


def closed(schema):
    """The description lets objects grow. Here a field that it lacks is a fault."""
    if not isinstance(schema, dict):
        return schema
    inner = {key: closed(value) for key, value in schema.items()}
    return {**inner, "additionalProperties": False} if "required" in schema else inner


def check(answer, schema):
    jsonschema.Draft202012Validator.check_schema(schema)
    jsonschema.Draft202012Validator(closed(schema)).validate(answer)


def operation_of(description, route):
    method, path = route.split()
    return description["paths"][path][method.lower()]


def check_route(collector, description, route, target, body=None):
    content = operation_of(description, route)["responses"]["200"]["content"]
    response = send(collector, target, route.split()[0], body=body)
    assert response.status == 200, (route, response.read())
    media = content.get(response.headers["Content-Type"]) or content[response.headers.get_content_type()]
    if response.headers.get_content_maintype() == "text" and not media.get("x-item-schema"):
        assert response.read().decode(), route
        return
    if "x-item-schema" in media:
        answers = [event["data"] for event in events(response) if "event" not in event]
        schema = media["x-item-schema"]
    else:
        answers, schema = [json.load(response)], media["schema"]
    assert answers, route
    for answer in answers:
        check(answer, schema)
    if "text/csv" in content:
        rows = list(csv.reader(io.StringIO(
            send(collector, target, headers={"Accept": "text/csv"}).read().decode())))
        assert len(rows) > 1, f"{route} has an empty list here, so its items go unchecked"
        assert len({len(row) for row in rows}) == 1, route


def test_every_route_answers_as_described(collector):
    add_secret_job(collector)
    Node(collector, "n2").send(story("hurt", 0, taken=0.5)())
    await_judged(collector)
    description = collector.get("openapi.json")
    token = make_token(collector, user=OWNER)["id"]
    trace = add_secret_trace(collector)
    check_route(collector, description, "GET /api/v1/query",
                f"query?track=task_cpu_usr&scope=thread&reduce=sum&by=node,tid,rank&step=1s&{WINDOW}")
    for route, visit in ROUTES.items():
        check_route(collector, description, route, visit.target.format(token=token, trace=trace), visit.body)


def test_a_real_daemons_node_is_as_described(collector, start_daemon):
    start_daemon()
    collector.await_samples("n1")
    description = collector.get("openapi.json")
    for route, target in [("nodes", "nodes"), ("nodes/{name}/anchors", "nodes/n1/anchors"),
                          ("health", "health"), ("query", "query?track=cpu_usr&scope=cpu"),
                          ("query", "query?track=net_io,mem_used")]:
        check_route(collector, description, f"GET /api/v1/{route}", target)


def test_every_route_takes_the_described_parameters_and_refuses_as_described(collector):
    description = collector.get("openapi.json")
    refusal = description["components"]["responses"]["Refusal"]["content"]["application/json"]["schema"]
    for path, methods in description["paths"].items():
        for method, operation in methods.items():
            names = {place: [each["name"] for each in operation["parameters"] if each["in"] == place]
                     for place in ("path", "query")}
            assert names["path"] == re.findall(r"{(\w+)}", path)
            url = collector.url + re.sub("{.*}", "x", path)
            status, answer = fetch(url + "?colour=1", method=method.upper())
            check(answer, refusal)
            assert status == 400
            assert answer["error"]["message"].endswith("takes " + (", ".join(names["query"]) or "none"))
