"""What earlier versions wrote opens whole, and what a later one wrote is refused and left alone."""

import shutil

import pytest

import frames
from api_rig import bearer
from databases import in_database
from fixture_rig import FIXTURES, Fixture, differences
from support import COLLECTOR, Collector, assert_refused, fetch, rankmon, run, wait_for

VERSIONS = sorted(path.name for path in FIXTURES.iterdir() if path.name.isdigit())
NEWER = 200


@pytest.fixture
def unpacked(open_folder, background):
    def unpack(name, version="1"):
        return Fixture(open_folder, background).unpack(FIXTURES / version / f"{name}.tar.xz")
    return unpack


@pytest.mark.parametrize("name", ["store", "spool", "run", "unfinished-run",
                                  pytest.param("engine", marks=pytest.mark.slow),
                                  pytest.param("outbox", marks=pytest.mark.slow)])
@pytest.mark.parametrize("version", VERSIONS)
def test_it_gives_the_answers_that_it_gave(unpacked, version, name):
    fixture = unpacked(name, version)
    fixture.open(name)
    assert fixture.differences() == []


@pytest.mark.parametrize("version", VERSIONS)
def test_a_runs_archive_is_imported_with_its_findings(unpacked, version):
    fixture = unpacked("run", version)
    shutil.rmtree(fixture.folder / "run/store/traces")
    rankmon("import", "run", cwd=fixture.folder)
    assert "mpi_error" in [one["kind"] for one in fixture.ask("rankmon report run")["findings"]]


def test_answers_may_gain_but_not_lose_or_change():
    old = {"t": [1704067200.5], "v": [1e6, None], "findings": [{"kind": "hang", "summary": "stuck"}]}
    assert not any(differences(old, {**old, "more": 1, "findings": [{"kind": "new"}, {"kind": "hang"}]}))
    for change in ({"t": [1704067200.501]}, {"v": [1e6 + 1, None]}, {"v": [1e6, 0]}, {"v": [1e6]},
                   {"v": [1e6, None, 1]}, {"findings": [{"kind": "new"}]}):
        assert any(differences(old, {**old, **change}))
    assert any(differences({"launch": None}, {}))


def contents(paths):
    return {path: path.read_bytes() for path in paths if path.is_file()}


def flip(path, offset, bits=1):
    data = bytearray(path.read_bytes())
    data[offset] ^= bits
    path.write_bytes(data)


def in_second_word(data):
    return 4


def in_second_frame(data):
    """The version of the first frame, a HELLO, never changes."""
    return frames.HEADER.size + frames.HEADER.unpack_from(data)[3] + 4


def made_newer(fixture, pattern, offset=in_second_word):
    """Raises the version in those files, and gives their contents."""
    for path, data in contents(fixture.folder.glob(pattern)).items():
        path.write_bytes(data[:offset(data)] + bytes([NEWER]) + data[offset(data) + 1:])
    found = contents(fixture.folder.glob(pattern))
    assert found
    return found


def raise_database(path):
    in_database(path, f"PRAGMA user_version = {NEWER}")


@pytest.mark.parametrize("name, store", [("store", "store"), ("run", "run/store")])
def test_a_newer_store_is_refused_in_every_use(unpacked, name, store):
    folder = unpacked(name).folder
    raise_database(folder / store / "rankmon.db")
    before = contents(folder.rglob("*"))
    writing = ["--listen", folder / "in.sock"] if name == "store" else ["--import", "/dev/null"]
    for flags in writing, ["--read-only"], ["--backup", "copy"]:
        done = run(COLLECTOR, "--data", store, "--http", "127.0.0.1:0", *flags, check=False, cwd=folder)
        assert_refused(done, 1, f"format {NEWER}", "upgrade")
    assert contents(before) == before


def test_newer_tokens(unpacked, background):
    fixture = unpacked("store")
    raise_database(fixture.folder / "store/tokens.db")
    before = contents(fixture.folder.glob("store/tokens.db*"))
    collector = background(Collector(fixture.folder, fixture.folder / "in.sock"))
    for method, headers in ("GET", bearer(fixture.read("token.json"))), ("GET", {}), ("POST", {}):
        status, answer = fetch(f"{collector.url}/api/v1/tokens", headers, method)
        assert status == 500 and "newer format; upgrade" in answer["error"]["message"]
    assert collector.stop() == 0
    assert contents(before) == before


def test_a_newer_imported_trace(unpacked):
    fixture = unpacked("store")
    before = made_newer(fixture, "store/traces/*/*")
    fixture.open_store()
    for route in "timeline", "profile":
        status, answer = fetch(f"{fixture.url}/api/v1/jobs/7/{route}")
        assert status == 409 and "newer format; upgrade" in answer["error"]["message"]
    assert fixture.collector.stop() == 0
    assert contents(before) == before


def test_a_damaged_imported_trace_is_refused(unpacked):
    fixture = unpacked("store")
    path, = fixture.folder.glob("store/traces/*/*")
    flip(path, 60)
    fixture.open_store()
    for route in "timeline", "profile":
        status, answer = fetch(f"{fixture.url}/api/v1/jobs/7/{route}")
        assert (status, answer["error"]["code"]) == (409, "damaged_trace")


@pytest.mark.parametrize("backed_up, place, bits", [
    (False, b"climate", 1), (True, b"climate", 1), (False, b"\x04@  ", 4)], ids=["name", "backup", "header"])
def test_a_changed_bit_in_the_database_is_refused(unpacked, backed_up, place, bits):
    folder = unpacked("store").folder
    if backed_up:
        run(COLLECTOR, "--data", "store", "--backup", "copy", cwd=folder)
    path = folder / ("copy" if backed_up else "store") / "rankmon.db"
    flip(path, path.read_bytes().index(place), bits)
    done = run(COLLECTOR, "--data", path.parent, "--backup", "again", check=False, cwd=folder)
    assert_refused(done, 1, "rankmon.db", "malformed")


def test_an_emptied_database_does_not_take_the_samples_along(unpacked, background):
    folder = unpacked("store").folder
    (folder / "store/rankmon.db").write_bytes(b"")
    before = contents(folder.glob("store/samples/*"))
    done = run(COLLECTOR, "--data", "store", "--http", "127.0.0.1:0", "--listen", folder / "in.sock",
               check=False, cwd=folder)
    assert_refused(done, 1, "is empty", "restore")
    assert contents(before) == before != {}
    for path in before:
        path.unlink()
    (folder / "store/samples/lost+found").mkdir()
    assert background(Collector(folder, folder / "in.sock")).get("nodes")["nodes"] == []


def test_a_newer_spool_holds_up_no_samples(unpacked):
    fixture = unpacked("spool")
    before = made_newer(fixture, "state/*/*.frames", in_second_frame)
    daemon = fixture.start_spooler()
    daemon.await_message(f"left as it is: .*version {NEWER} .*upgrade")
    fixture.collector.await_samples("n1")
    assert daemon.stop() == 0
    assert contents(before) == before


def test_a_newer_run_folder_is_refused_by_every_command(unpacked):
    fixture = unpacked("unfinished-run")
    fixture.write("run/run.json", {**fixture.read("run/run.json"), "format": NEWER})
    before = contents(fixture.folder.rglob("*"))
    for line in "finish run", "view run", "report run", "query load1 --run run", "stacks run":
        done = rankmon(*line.split(), check=False, cwd=fixture.folder)
        assert_refused(done, 1, f"format {NEWER}", "upgrade")
    assert contents(fixture.folder.rglob("*")) == before


@pytest.mark.parametrize("name, command", [("statistics", "profile"), ("annex", "import")])
def test_a_newer_file_beside_an_archive(unpacked, name, command):
    fixture = unpacked("run")
    made_newer(fixture, f"run/{name}")
    before = contents(fixture.folder.rglob("*"))
    done = rankmon(command, "run", check=False, cwd=fixture.folder)
    assert done.returncode == 1 and f"run/{name}" in done.stderr and "upgrade" in done.stderr
    assert contents(fixture.folder.rglob("*")) == before


@pytest.mark.parametrize("pattern, offset", [("logs/*.rank", in_second_word),
                                             ("nodes/*.frames", in_second_frame)])
def test_newer_raw_data_of_a_run_is_kept(unpacked, pattern, offset):
    fixture = unpacked("unfinished-run")
    made_newer(fixture, f"run/.rankmon-work/{pattern}", offset)
    before = contents(fixture.folder.glob("run/.rankmon-work/*/*"))
    done = rankmon("finish", "run", check=False, cwd=fixture.folder)
    assert done.returncode == 1 and "upgrade" in done.stderr and "the raw data is kept" in done.stderr
    assert contents(before) == before


@pytest.mark.slow
def test_a_newer_journal(unpacked):
    fixture = unpacked("engine")
    lines = fixture.read("export.json")
    for line in lines:
        if line["metric"]["__name__"] == "rankmon_raw_journal" and line["metric"]["lane"] == "0":
            line["values"] = [value if stamp % 64 else NEWER
                              for stamp, value in zip(line["timestamps"], line["values"])]
    fixture.write("export.json", lines)
    fixture.start_member()
    wait_for(lambda: f"format {NEWER} of the journal" in (fixture.ask("health")["engine"]["reason"] or ""),
             "the refusal")
    assert fixture.ask("jobs")["jobs"] == []
