"""Jobs show only to their owner and to admins, on every route."""

import grp
import json
import os
import pwd
import socket
import sys

import pytest

from api_rig import (OTHER, OWNER, PROXIED, ROUTES, WINDOW, add_secret_job, add_secret_trace, bearer,
                     make_token, path_of, reload, send, write_config)
from support import needs_root, run


@pytest.fixture
def with_job(collector):
    add_secret_job(collector)
    return collector


def walk(collector, caller, *flags, changes=True, **options):
    """Asks every route with curl, as JSON and as CSV, and judges each answer by its row."""
    operations = {f"{method.upper()} {path}": operation
                  for path, methods in collector.get("openapi.json")["paths"].items()
                  for method, operation in methods.items()}
    assert not operations.keys() - ROUTES.keys(), "add a row to ROUTES that says who may see this route"
    token = make_token(collector, user=OWNER, name="secret-token")["id"]
    trace = add_secret_trace(collector)
    for route, visit in ROUTES.items():
        method = route.split()[0]
        if method != "GET" and not changes:
            continue
        expected = visit.outcomes[caller]
        body = ["--data-binary", visit.body] if visit.body else []
        for media in operations[route]["responses"]["200"]["content"]:
            done = run("curl", "-q", "-sS", "--noproxy", "*", "-X", method, "-H", f"Accept: {media}", *body,
                       "-w", "%{stderr}%{http_code}", *flags,
                       collector.url + path_of(visit.target.format(token=token, trace=trace)), **options)
            assert int(done.stderr) == (200 if expected == "secret" else expected), (route, done.stdout)
            if expected == "secret" or caller in ("stranger", "other"):
                assert ("secret-" in done.stdout) == (expected == "secret"), (route, done.stdout)


def header_flags(headers):
    return [word for name, value in headers.items() for word in ("-H", f"{name}: {value}")]


@pytest.mark.parametrize("caller", ["stranger", pytest.param("other", marks=needs_root),
                                    pytest.param("owner", marks=needs_root), "admin"])
def test_every_route_by_the_sockets_owner(with_job, caller):
    walk(with_job, caller, *header_flags(PROXIED if caller == "stranger" else {}),
         user={"other": OTHER, "owner": OWNER}.get(caller))


@pytest.mark.parametrize("caller, powers", [("other", {"user": OTHER}), ("owner", {"user": OWNER}),
                                            ("admin", {"admin": "true"})])
def test_every_route_by_token(with_job, caller, powers):
    walk(with_job, caller, *header_flags({**PROXIED, **bearer(make_token(with_job, **powers))}),
         changes=False)


def test_an_admins_token_changes_nothing(with_job):
    scraper = bearer(make_token(with_job, admin="true"))
    owners = make_token(with_job, user=OWNER)["id"]
    trace = add_secret_trace(with_job)
    for route, visit in ROUTES.items():
        if not route.startswith("GET"):
            target = visit.target.format(token=owners, trace=trace)
            response = send(with_job, target, route.split()[0], scraper)
            assert response.status in (403, 404), route
    assert len(with_job.get("jobs")["jobs"]) == 1 and len(with_job.get("tokens")["tokens"]) == 2


@needs_root
def test_the_admin_group_sees_all_from_the_reload_on(start_collector, tmp_path):
    member = pwd.getpwnam("nobody")
    config = write_config(tmp_path / "rankmon.conf", collector={"admin_group": "no-such-group"})
    collector = start_collector("--config", config)
    add_secret_job(collector)
    check_view(curl(collector, user=member.pw_uid), False)
    assert "admin_group" in curl(collector, user=member.pw_uid)("caller")["reason"]
    write_config(config, collector={"admin_group": grp.getgrgid(member.pw_gid).gr_name})
    reload(collector)
    check_view(curl(collector, user=OTHER), False)
    walk(collector, "admin", user=member.pw_uid)


def test_loopback_and_strangers_can_be_shut_out(start_collector, tmp_path):
    config = write_config(tmp_path / "rankmon.conf")
    collector = start_collector("--config", config)
    add_secret_job(collector)
    token = bearer(make_token(collector, user=OWNER))
    write_config(config, collector={"trust_loopback": "no"})
    reload(collector)
    check_view(curl(collector), False)
    write_config(config, collector={"trust_loopback": "no", "strangers": "no"})
    reload(collector)
    for route, visit in ROUTES.items():
        target = visit.target.format(token="0", trace="0")
        assert send(collector, target, route.split()[0]).status == (200 if route == "GET /" else 401), route
    check_view(curl(collector, *header_flags(token)), True)


def check_view(get, sees_the_job):
    """`get` gives the parsed answer of a path."""
    answers = [get(path) for path in (
        "health", "jobs", "nodes", "nodes/n1/tasks", f"query?track=load1&{WINDOW}",
        f"query?track=load1&rank=0&{WINDOW}", f"query?track=task_cpu_usr&{WINDOW}",
        f"query?track=task_cpu_usr&reduce=sum&{WINDOW}",
        f"query?track=task_cpu_usr&scope=thread&{WINDOW}")]
    health, jobs, _, tasks, load, *of_jobs, threads = answers
    assert ("secret" in json.dumps(answers)) == sees_the_job
    assert health["jobs"] == len(jobs["jobs"]) == sees_the_job
    assert len(load["series"]) == 1, "node tracks are for everyone"
    assert [len(answer.get("series", [])) for answer in of_jobs] == [sees_the_job] * 3
    assert len(threads["series"]) == (3 if sees_the_job else 1)
    assert [each["name"] for each in tasks["tasks"]] == [
        *(["secret-rank", "secret-editor"] if sees_the_job else [None, None]), "kswapd0"]
    for path in ("jobs/secret-id", "query?track=load1&job=secret-id", "nodes/n1/tasks?job=secret-id",
                 "jobs/secret-id/neighbours?rank=0"):
        assert get(path).get("error", {}).get("code") == (None if sees_the_job else "unknown_job")


def curl(collector, *flags, **options):
    return lambda path: json.loads(run("curl", "-q", "-sS", "--noproxy", "*", *flags,
                                       f"{collector.url}/api/v1/{path}", **options).stdout)


def test_the_collectors_own_user_sees_everything(with_job):
    check_view(curl(with_job), True)
    check_view(curl(with_job, "-H", "Host: localhost:8000", "-H", "Origin: http://localhost:8000"),
               True)


@needs_root
@pytest.mark.parametrize("uid", [OWNER, OTHER])
def test_a_user_sees_their_own_jobs_only(with_job, uid):
    check_view(curl(with_job, user=uid), uid == OWNER)


@pytest.mark.parametrize("header", ["Host: rebound.example", "Host: 127.0.0.1.example",
                                    "Origin: http://other.example", "X-Forwarded-For: unknown",
                                    "Via: 1.1 proxy", "Origin: null", "Sec-Fetch-Site: cross-site",
                                    "Authorization: Basic eDp5", "x-forwarded-user: x"])
def test_a_request_made_for_somebody_else_is_nobodys(with_job, header):
    check_view(curl(with_job, "-H", header), False)


def test_a_caller_who_has_finished_sending_is_still_known(with_job):
    with socket.create_connection(("127.0.0.1", int(with_job.url.rsplit(":", 1)[1]))) as caller:
        caller.sendall(b"GET /api/v1/jobs HTTP/1.0\r\n\r\n")
        caller.shutdown(socket.SHUT_WR)
        assert b"secret-job" in caller.makefile("rb").read()


@needs_root
def test_another_user_cannot_send_samples_or_read_the_store(with_job):
    connect = ("import socket, sys; s = socket.socket(socket.AF_UNIX); s.connect(sys.argv[1]);"
               "print(s.recv(500))")
    assert "only root" in run(sys.executable, "-c", connect, with_job.socket, user=OTHER,
                              cwd="/").stdout
    assert all(os.stat(path).st_mode & 0o077 == 0 for path in with_job.data.iterdir())
