"""Takes a job past the limits of the agent, the checker and the taking of stacks."""

import os
import resource
import shutil
import sys

import pytest

from nested_traces import SENT, Run, compile_program, read_statistics
from run_folders import manifest
from support import PROGRAMS, RANKMON, RANKMOND, mpirun, needs_root, rankmon, rankmon_json, run, wait_for
from test_check import TYPES, checked  # noqa: F401 (a fixture)
from test_daemon_jobs import node  # noqa: F401 (a fixture)
from test_job_stacks import add_job
from test_stacks import pytestmark as needs_perf, sample


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def stories(tmp_path_factory):
    return compile_program(tmp_path_factory.mktemp("limits"), "limit-stories.c")


@pytest.fixture
def rank(build):
    return [*mpirun(1, "mpich"), build("limit-ranks", "mpich")]


def test_long_names_of_a_job_and_a_region_are_cut(tmp_path, stories):
    traced = Run(tmp_path, "--", shutil.copy(stories, tmp_path / ("p" * 200)), "long_name")
    assert traced.main.shape() == "x" * 511
    assert manifest()["name"] == rankmon_json("jobs", "--run", "out")["jobs"][0]["name"] == "p" * 127


@pytest.mark.slow
def test_functions_of_too_many_libraries_have_addresses_for_names(tmp_path, stories):
    run("cc", "-shared", "-fPIC", "-finstrument-functions", "-x", "c", "-o", "0.so", "-",
        input="void work(void) {}")
    for number in range(1, 2049):
        shutil.copy("0.so", f"{number}.so")
    first, last = Run(tmp_path, "--", stories, "libraries", 2049).main.calls
    assert first.name == "work" and "0x" in last.name


def test_calls_on_a_high_descriptor_have_no_records(tmp_path, stories):
    if resource.getrlimit(resource.RLIMIT_NOFILE)[1] <= 65536:
        pytest.skip("the limit on open files is too low")
    traced = Run(tmp_path, "--io", "--", "prlimit", "--nofile=65537:", stories, "descriptors", 65536)
    assert traced.counts()["write"] == 2
    assert [record.bytes_result for thread in traced.threads.values()
            for record in thread.of_kind("IoOperationComplete")] == [1]


@needs_root
@pytest.mark.slow
def test_the_service_samples_only_so_many_runs(tmp_path, open_folder, node):  # noqa: F811
    address = open_folder / "agent.sock"
    node(f"{RANKMOND} --output out --sources tasks,agent --agent-socket {address} &")
    wait_for(address.exists, "the socket")
    for user in range(17):
        out = tmp_path / f"guest-{user}"
        out.touch()
        node(f"{sys.executable} {PROGRAMS / 'guest.py'} {address} {61000 + user} >{out} 2>&1 &")
        assert wait_for(out.read_bytes, "an answer").startswith(b"RKMF") == (user < 16)
    wait_for(lambda: b"refused" in out.read_bytes(), "the refusal")


@needs_root
def test_a_run_offers_the_first_addresses_of_its_host():
    addresses = [f"192.0.2.{number}" for number in range(1, 10)]
    script = "".join(f"ip address add {address}/32 dev lo; " for address in addresses)
    done = run("unshare", "--net", "sh", "-ec", f'ip link set lo up; {script} exec "$@"', "sh",
               RANKMON, "run", "-o", "out", "printenv", "RANKMON_RUN_CLOCK")
    assert done.stdout.strip().split(",")[2:] == addresses[:8]


@needs_perf
def test_a_deep_sample_keeps_its_innermost_frames(stories):
    deep = [text for _, text, *_ in sample(stories, "spins_deep", 300).samples if text.endswith(";spin;")]
    assert deep and all(text.startswith(";[incomplete];descend;") for text in deep)
    assert {text.count(";descend") for text in deep} == {255}


def test_stacks_end_at_their_depth_size_and_generation(tmp_path, stories, collector, background):
    job = background([stories, "rests", 17])
    wait_for(lambda: job.log.count("resting") == 19, "all to rest")
    add_job(collector, {"far": job.popen.pid})
    (tmp_path / "shell").write_text('shift; exec sh -c "$*"\n')
    stacks = rankmon_json("stacks", "x", "--url", collector.url, "--shell", "sh shell")["stacks"]
    assert len({thread["pid"] for stack in stacks for thread in stack["threads"]}) == 1 + 16
    cut = [[frame["function"] for frame in stack["frames"]] for stack in stacks if not stack["whole"]]
    roomy, deep = sorted(cut, key=len)
    assert roomy[-1] == "roomy" and len(deep) == 256


@pytest.mark.slow
def test_calls_from_too_many_sites_are_traced_with_a_warning(rank):
    done = rankmon("run", "-o", "out", "--call-sites", 20, "--", *rank, "branch", 17)
    assert "too many call sites" in done.stderr
    routines = rankmon_json("profile", "out")["routines"]
    assert [each["calls"] for each in routines if each["name"] == "MPI_Barrier"] == [2**17]


@pytest.mark.slow
def test_messages_past_the_rows_of_statistics_count_without_a_peer(rank, tmp_path):
    rankmon("run", "-o", "out", "--stats", "--", *rank, "communicators", 3100)
    rows = read_statistics(tmp_path / "out/statistics")[0].traffic
    sent = {peer: sum(row.count for row in rows if (row.kind, row.peer) == (SENT, peer)) for peer in (0, -1)}
    assert sent == {0: 3072, -1: 28}


@pytest.mark.parametrize("story, within, signature", [
    ("nested_type", 64, TYPES), ("pieces", 2**20, "LOCAL:MEMORY:OVERLAP")])
@pytest.mark.slow
def test_a_type_that_is_too_intricate_goes_unchecked(checked, rank, story, within, signature):  # noqa: F811
    assert [error["signature"] for error in checked(*rank, story, within).errors] == [signature]
    past = checked(*rank, story, within + 2)
    assert (past.returncode, past.errors) == (0, [])


def test_only_so_many_different_errors_are_reported(checked, rank):  # noqa: F811
    run("strip", "--strip-debug", "-o", "stripped", rank[-1])
    done = checked(*rank[:-1], os.path.abspath("stripped"), "errors", 5)
    assert len(done.errors) == 200 and "only the first 200 different errors" in done.stderr
