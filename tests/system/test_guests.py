"""What a run that the service samples learns of other users' tasks, and how much it may ask for."""

import re
import sys

import pytest

import frames
from api_rig import write_config
from support import PROGRAMS, RANKMOND, needs_root, wait_for
from test_daemon_jobs import node  # noqa: F401 (a fixture)


@needs_root
def test_a_run_that_becomes_root_sees_no_more_of_roots_tasks(tmp_path, open_folder, node):  # noqa: F811
    address, out = open_folder / "agent.sock", tmp_path / "guest"
    out.touch()
    node(f"{RANKMOND} --output out --interval 50ms --sources tasks,agent --agent-socket {address} &")
    wait_for(address.exists, "the socket")
    node(f"yes >/dev/null & echo $! >busy; {sys.executable} {PROGRAMS / 'guest.py'} {address} 65534 >{out} &")
    busy = int(wait_for(lambda: (tmp_path / "busy").exists() and (tmp_path / "busy").read_text(), "a pid"))

    def sampled():
        recording = frames.read(out)
        series = {key[0]: values for key, values in recording.values.items()
                  if key[1:3] == (frames.THREAD, busy)}
        return len(series.get("usr", [])) > 5 and (recording, series)

    recording, series = wait_for(sampled, "samples of the busy task")
    assert {task.name for task in recording.records["task"] if task.tid == busy} == {""}
    assert "rss" in series and not {"read", "write"} & set(series)


def greedy_guest(tmp_path, open_folder, node, story):  # noqa: F811
    address, told = open_folder / "agent.sock", tmp_path / "told"
    config = write_config(tmp_path / "conf", daemon={"run_interval_min": "10ms"})
    node(f"{RANKMOND} --config {config} --output out --sources tasks,agent --agent-socket {address} &")
    wait_for(address.exists, "the socket")
    node(f"{sys.executable} {PROGRAMS / 'greedy-guest.py'} {address} {story} >draft 2>&1; mv draft told")
    wait_for(told.exists, "the guest's end")
    return told.read_text()


@pytest.mark.slow
def test_runs_that_start_too_often_are_refused(tmp_path, open_folder, node):  # noqa: F811
    told = greedy_guest(tmp_path, open_folder, node, "asks")
    assert re.match(r"refused after [1-9]\d*: .* too many runs", told), told


@pytest.mark.slow
def test_a_run_that_takes_no_samples_is_dropped(tmp_path, open_folder, node):  # noqa: F811
    assert greedy_guest(tmp_path, open_folder, node, "hoards") == "dropped\n"
