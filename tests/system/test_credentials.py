"""Tokens, MUNGE and HTTPS, and what `rankmon doctor` says when they fail."""

import http.server
import json
import os
import socket
import ssl
import threading

import pytest

from api_rig import OTHER, OWNER, add_secret_job, bearer, make_token, reload, send, write_config
from cluster import NETWORK, Cluster
from support import (COLLECTOR, RANKMON, assert_refused, need, needs_root, rankmon, rankmon_json, run,
                     wait_for)


def with_token(token):
    return {**os.environ, "RANKMON_TOKEN": token}


def test_a_token_is_made_listed_and_revoked_and_only_its_hash_is_kept(start_collector):
    collector = start_collector()
    add_secret_job(collector)
    made = rankmon("token", "make", "--admin", "--name", "grafana", "--expires", "2h", "--url", collector.url)
    secret = made.stdout.strip()
    assert collector.stop() == 0
    for path in collector.data.rglob("*"):
        assert path.is_dir() or secret[-32:].encode() not in path.read_bytes()

    url = ("--url", start_collector().url)
    listed, = rankmon_json("token", "list", *url)["tokens"]
    assert listed["id"] in made.stderr and "token" not in listed
    assert (listed["name"], listed["admin"]) == ("grafana", True)
    assert round(listed["expires"] - listed["created"]) == 7200
    assert "grafana" in rankmon("token", "list", *url).stdout
    assert len(rankmon_json("jobs", *url, env=with_token(secret))["jobs"]) == 1
    assert_refused(rankmon("token", "make", *url, env=with_token(secret), check=False), 1, "another")
    rankmon("token", "revoke", listed["id"], *url)
    assert_refused(rankmon("jobs", *url, env=with_token(secret), check=False), 1, "revoked", "token make")
    assert_refused(rankmon("token", "revoke", listed["id"], *url, check=False), 1, "rankmon token list")


def test_a_token_expires_and_an_admins_plain_one_sees_only_their_own(collector):
    add_secret_job(collector)
    assert collector.ask("jobs", bearer(make_token(collector))) == (200, {"jobs": [], "next": None})
    brief = bearer(make_token(collector, expires="50ms"))
    wait_for(lambda: collector.ask("jobs", brief)[0] == 401, "the token to expire")
    assert "expired" in collector.ask("jobs", brief)[1]["error"]["message"]
    assert len(collector.get("tokens")["tokens"]) == 1
    for wrong in "Bearer", "Bearer x", "bearer " + "a" * 5000, "Munge x":
        response = send(collector, "jobs", headers={"Authorization": wrong})
        assert response.status == 401 and response.headers["WWW-Authenticate"], "the socket must not count"


def test_bad_wishes_for_a_token_get_one_message(collector):
    for words, status, word in [
            (["make", "--expires", "400d"], 1, "366d"), (["make", "--expires", "5"], 1, "unit"),
            (["make", "--user", "no-such-user"], 1, "no-such-user"), (["make", "--name", "n" * 64], 1, "63"),
            (["make", "--admin", "--user", "5"], 1, "maker"), (["revoke"], 2, "an id"), (["mend"], 2, "make"),
            (["list", "--admin"], 2, "make")]:
        assert_refused(rankmon("token", *words, "--url", collector.url, check=False), status, word)
    assert_refused(rankmon("jobs", "--url", collector.url, env=with_token("a\r\nVia: b"), check=False), 1,
                   "RANKMON_TOKEN")
    ids = [make_token(collector)["id"] for _ in range(100)]
    assert_refused(rankmon("token", "make", "--url", collector.url, check=False), 1, "100 tokens")
    first = collector.get("tokens", limit=60)
    last = collector.get("tokens", cursor=first["next"])
    assert [each["id"] for each in first["tokens"] + last["tokens"]] == ids


@needs_root
def test_a_user_makes_tokens_only_for_themselves(collector):
    for wish in "admin=true", f"user={OWNER}":
        answer = run("curl", "-q", "-sS", "--noproxy", "*", "-X", "POST",
                     f"{collector.url}/api/v1/tokens?{wish}", user=OTHER).stdout
        assert json.loads(answer)["error"]["code"] == "not_admin"


def make_certificate(folder, name, days=90):
    """A self-signed one, for loopback and the first namespace node."""
    need("openssl")
    run("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes",
        "-subj", f"/CN={name}", "-addext", f"subjectAltName=IP:127.0.0.1,IP:{NETWORK}.1", "-days", days,
        "-keyout", folder / f"{name}.key", "-out", folder / f"{name}.pem")
    return {"certificate": folder / f"{name}.pem", "certificate_key": folder / f"{name}.key"}


@pytest.fixture
def munge_socket(open_folder, background):
    need("munged")
    key, path = open_folder / "munge.key", open_folder / "munge.sock"
    key.write_bytes(os.urandom(128))
    key.chmod(0o600)
    background(["munged", "--foreground", "--force", "--socket", path, "--key-file", key,
                "--pid-file", open_folder / "munge.pid", "--seed-file", open_folder / "munge.seed"])
    wait_for(lambda: path.exists() and run("munge", "-n", "-S", path, check=False).returncode == 0, "munged")
    return path


class Site:
    """A collector with HTTPS that does not trust loopback, and one file that also configures its clients."""

    def __init__(self, folder, start_collector, *flags, host="127.0.0.1", prefix=(), **keys):
        self.certificate = make_certificate(folder, "site")
        self.keys = {"https": f"{host}:0", "trust_loopback": "no", **self.certificate, **keys}
        self.config = write_config(folder / "rankmon.conf", collector=self.keys)
        self.collector = start_collector("--config", self.config, *flags, prefix=prefix)
        self.url = self.collector.await_message(r"(https://\S+)\n")[1]
        self.client = {"url": self.url, "ca": self.certificate["certificate"], "collector_user": os.geteuid(),
                       "munge_socket": keys.get("munge_socket", folder / "no-munged")}
        self.env = {**os.environ, "RANKMON_CONFIG": str(self.config)}
        self.configure()

    def configure(self, **client):
        write_config(self.config, collector=self.keys, client={**self.client, **client})

    def verdict(self, check, *flags, prefix=()):
        """What `rankmon doctor` says of that check."""
        done = run(*prefix, RANKMON, "doctor", "--json", *flags, env=self.env, check=False)
        found, = (each for each in json.loads(done.stdout)["checks"] if each["check"] == check)
        return f"{found['state']}: {found['reason']}; {found['advice']}"

    def curl(self, route, *flags, prefix=(), url=None):
        return json.loads(run(*prefix, "curl", "-q", "-sS", "--noproxy", "*", "--cacert", self.client["ca"],
                              *flags, f"{url or self.url}/api/v1/{route}").stdout)


@pytest.fixture
def site(open_folder, start_collector, munge_socket):
    return Site(open_folder, start_collector, munge_socket=munge_socket)


def test_the_command_proves_itself_with_munge(site):
    add_secret_job(site.collector)
    assert site.curl("jobs")["jobs"] == []
    assert len(rankmon_json("jobs", env=site.env)["jobs"]) == 1
    assert len(rankmon_json("jobs", "--url", site.url + "/", env=site.env)["jobs"]) == 1
    assert "by munge" in site.verdict("credentials")
    secret = rankmon("token", "make", "--user", OWNER, env=site.env).stdout.strip()
    assert site.curl("jobs/7", "--oauth2-bearer", secret)["uid"] == OWNER

    site.configure(collector_user=OTHER)
    assert "collector_user" in site.verdict("credentials")
    site.configure(munge_socket=site.config.parent / "none.sock")
    assert "start munged" in site.verdict("credentials")
    done = rankmon("jobs", env=site.env)
    assert "secret" not in done.stdout and "start munged" in done.stderr


def test_a_credential_is_good_once_and_only_if_made_for_rankmon(site, munge_socket):
    def header(payload, **options):
        made = run("munge", "-S", munge_socket, "-s", payload, **options)
        return "Authorization: Munge " + made.stdout.strip()

    once = header("rankmon")
    assert site.curl("caller", "-H", once)["uid"] == os.geteuid()
    assert "replayed" in site.curl("caller", "-H", once)["error"]["message"].lower()
    assert "another service" in site.curl("caller", "-H", header("slurm"))["error"]["message"]
    ended = run("curl", "-q", "-sS", "--noproxy", "*", "-H", header("rankmon"),
                f"{site.collector.url}/api/v1/stream?track=load1&from=-11s&to=-9s").stdout
    assert "event: end" in ended, "a stream decodes its credential once"
    if os.geteuid() == 0:
        add_secret_job(site.collector)
        for uid, count in (OWNER, 1), (OTHER, 0):
            assert len(site.curl("jobs", "-H", header("rankmon", user=uid))["jobs"]) == count


def test_a_credential_goes_to_the_configured_collector_only_and_is_for_its_user(site, munge_socket):
    heard = []

    class Listener(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            heard.append(self.headers["Authorization"])
            self.send_error(404)

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*site.certificate.values())
    with http.server.HTTPServer(("127.0.0.1", 0), Listener) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        url = f"https://127.0.0.1:{server.server_port}"
        rankmon("jobs", "--url", url, env=site.env, check=False)
        rankmon("jobs", env={**site.env, "RANKMON_URL": url}, check=False)
        site.configure(url=url, collector_user=OTHER)
        rankmon("jobs", env=site.env, check=False)
        server.shutdown()
    assert heard[:2] == [None, None]
    decoded = run("unmunge", "-S", munge_socket, input=heard[2].removeprefix("Munge "), check=False)
    assert decoded.returncode != 0 and "Unauthorized" in decoded.stderr


def test_the_certificate_is_checked_and_replaced_without_a_restart(open_folder, start_collector):
    site = Site(open_folder, start_collector)
    assert site.verdict("certificate").startswith("ok")
    port = int(site.url.rsplit(":", 1)[1])
    with ssl.create_default_context(cafile=site.client["ca"]).wrap_socket(
            socket.create_connection(("127.0.0.1", port)), server_hostname="127.0.0.1") as kept:
        renewed = make_certificate(open_folder, "renewed", days=3)
        site.keys["certificate"] = renewed["certificate"]
        site.configure()
        assert "its own key" in reload(site.collector)
        assert site.verdict("certificate").startswith("ok")
        site.keys.update(renewed)
        site.configure()
        reload(site.collector)
        kept.sendall(b"GET /api/v1/health HTTP/1.0\r\n\r\n")
        assert b" 200 " in kept.recv(100)
    assert "ca in [client]" in site.verdict("certificate")
    assert_refused(rankmon("nodes", env=site.env, check=False), 1, "certificate", site.url)
    site.configure(ca=renewed["certificate"])
    assert "renew it" in site.verdict("certificate")
    wrong_port = site.collector.url.replace("http", "https")
    assert "does not speak TLS" in site.verdict("certificate", "--url", wrong_port)
    assert site.collector.stop() == 0


def test_https_needs_a_certificate_that_can_be_read(tmp_path):
    for keys, word in [({}, "certificate_key"), ({"certificate": tmp_path / "none.pem"}, "none.pem")]:
        config = write_config(tmp_path / "rankmon.conf", collector={"https": "127.0.0.1:0", **keys})
        assert_refused(run(COLLECTOR, "--config", config, "--data", tmp_path / "store", "--http",
                           "127.0.0.1:0", "--listen", tmp_path / "in.sock", check=False), 1, word)


@needs_root
def test_no_credential_crosses_a_network_in_the_clear_unless_that_is_configured(
        open_folder, start_collector, background, munge_socket):
    cluster = Cluster(background, open_folder, "login")
    address = cluster["head"].address
    here, there = cluster["head"].in_network(), cluster["login"].in_network()
    site = Site(open_folder, start_collector, "--http", f"{address}:0", host=address, prefix=here,
                munge_socket=munge_socket, trust_loopback="yes")
    plain = site.collector.url
    for place in there, here:
        assert site.curl("caller", "-H", "Host: localhost", url=plain, prefix=place)["user"] is None
    secret = run(*there, RANKMON, "token", "make", env=site.env).stdout.strip()
    assert site.curl("caller", "--oauth2-bearer", secret, prefix=there)["proof"] == "token"

    site.configure(url=plain)
    assert "in the clear" in site.verdict("credentials", prefix=there)
    assert_refused(run(*there, RANKMON, "jobs", env={**site.env, "RANKMON_TOKEN": secret}, check=False), 1,
                   "RANKMON_TOKEN", "insecure_plain_credentials")
    site.configure(url=plain, insecure_plain_credentials="yes")
    assert "[collector]" in site.verdict("credentials", prefix=there)
    site.keys["insecure_plain_credentials"] = "yes"
    site.configure(url=plain, insecure_plain_credentials="yes")
    reload(site.collector)
    assert "by munge" in site.verdict("credentials", prefix=there)
