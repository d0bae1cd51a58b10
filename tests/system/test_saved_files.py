"""Keys, credentials, certificates and lists as people save them. test-config.c has the configuration."""

import os
import re

import pytest

from api_rig import make_token, write_config
from simulated import EPOCH, Node, chunk, of_node
from support import COLLECTOR, RANKMON, RANKMOND, assert_refused, rankmon, run, wait_for
from test_credentials import make_certificate
from test_link import SECRET
from test_remote_write import forwarding, receiver  # noqa: F401 (fixtures)

# Each makes a file of one line. All of them mean the same.
SAVINGS = {
    "no last newline": "{}",
    "Windows": "\ufeff{}\r\n",
    "comments": "# for n1\r\r\t{}  # since May ; really\r; end\r",
    "quotes": '\n"{}" \n\n',
    "single quotes": "'{}' ; kept\n",
}


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(path, text, encoding="utf-8"):
    path.write_bytes(text.encode(encoding))
    path.chmod(0o600)
    return path


@pytest.mark.parametrize("saving", SAVINGS)
def test_a_key_is_the_same_however_it_is_saved(tmp_path, saving):
    path = save(tmp_path / "n1.key", SAVINGS[saving].format(SECRET.upper()))
    rankmon("key", "--keys", tmp_path, "--rotate", "n1")
    assert path.read_text().splitlines()[2:] == [SECRET]


@pytest.mark.parametrize("saving", SAVINGS)
def test_credentials_are_the_same_however_saved(receiver, forwarding, tmp_path, saving):  # noqa: F811
    receiver.script = lambda has_samples: 204
    path = save(tmp_path / "credentials", SAVINGS[saving].format("Bearer a#b="))
    Node(forwarding(receiver.url, remote_write_credentials=path), "n1").send(
        chunk({of_node("load1"): [None, 100]}))
    assert wait_for(lambda: receiver.taken, "the samples")[0][3]["Authorization"] == "Bearer a#b="


@pytest.mark.parametrize("text, encoding, words", [
    ("Bearer secret", "utf-16", "credentials:1: this is not plain text"),
    ("# wrapped by base64\nBasic secret\nsecret\n", "utf-8", "credentials:3: credentials are one line"),
    ("Authorization: Bearer secret", "utf-8", "credentials:1:"),
    ('\nBearer "secret"', "utf-8", "credentials:2:"),
    ("", "utf-8", "credentials:1:")])
def test_other_credentials_are_refused_with_their_line(tmp_path, text, encoding, words):
    write_config(tmp_path / "conf", collector={
        "remote_write": "http://127.0.0.1:1/",
        "remote_write_credentials": save(tmp_path / "credentials", text, encoding)})
    done = run(COLLECTOR, "--config", "conf", "--data", "data", "--listen", "./in.sock", "--http",
               "127.0.0.1:0", check=False)
    assert_refused(done, 1, words)
    assert "secret" not in done.stderr


def test_certificates_from_windows_and_a_token_from_a_file(tmp_path, start_collector):
    files = make_certificate(tmp_path, "site")
    for path in files.values():
        save(path, "\ufeff" + path.read_text().replace("\n", "\r\n").rstrip())
    config = write_config(tmp_path / "conf", collector={"HTTPS": "127.0.0.1:0", **files},
                          client={"ca": f"'{files['certificate']}'  # our own"})
    collector = start_collector("--config", config)
    url = collector.await_message(r"(https://\S+)\n")[1]
    token = make_token(collector, name="kept")["token"]

    def listed(variable):
        return rankmon("token", "list", "--url", url, check=False,
                       env={**os.environ, "RANKMON_CONFIG": str(config), "RANKMON_TOKEN": variable})

    assert "kept" in listed(f"\ufeff {token}\r\n").stdout
    for wrong in f'"{token}"', f"{token} # mine":
        assert_refused(listed(wrong), 1, "RANKMON_TOKEN holds more than a token")


def test_a_json_trace_in_utf_16_is_told_as_that(tmp_path):
    save(tmp_path / "t.json", '[{"ph": "X", "name": "f", "ts": 0, "dur": 1}]', "utf-16")
    assert_refused(rankmon("profile", "t.json", check=False), 1, "line 1", "UTF-16")


def test_a_host_list_may_be_the_content_of_a_file(collector):
    for name in "n1", "n2", "gpu":
        Node(collector, name).send(chunk({of_node("load1"): [None, 100]}))
    window = {"from_": EPOCH, "to": EPOCH + 1}
    for hosts in "n[1-2], gpu", "\ufeffn1\r\nn2\r\ngpu\r\n":
        assert len(collector.series("load1", node=hosts, **window)) == 3
    status, answer = collector.ask("query", track="load1", node='n[1-2],"gpu"', **window)
    assert status == 400 and """'"gpu"' is not a node name""" in answer["error"]["message"]


@pytest.mark.parametrize("section, line", [
    ("daemon", "sources = fan"), ("daemon", "counters = flop"), ("daemon", "pin = first"),
    ("daemon", "collector = head:port"), ("collector", "http = head:port"),
    ("collector", "https = head:port"), ("collector", "certificate = none.pem\nhttps = 127.0.0.1:0"),
    ("client", "url = ftp://localhost")])
def test_a_value_that_fails_only_when_it_is_used_has_its_line_too(tmp_path, section, line):
    http = "" if line.startswith("http ") else "http = 127.0.0.1:0"
    save(tmp_path / "conf", f"[{section}]\r\n\r\n{line}\r\n[collector]\r\n{http}")
    command = {"daemon": [RANKMOND, "--state", "state"], "client": [RANKMON, "nodes"],
               "collector": [COLLECTOR, "--data", "data", "--listen", "./in.sock"]}[section]
    done = run(*command, env={**os.environ, "RANKMON_CONFIG": "conf"}, check=False)
    assert done.returncode > 0 and re.fullmatch(r"\S+ error: conf:3: .*\n", done.stderr)
