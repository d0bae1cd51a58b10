"""The election of a node's sampler, with a stand-in for the program that the winner starts."""

import shutil
import subprocess

import pytest

from support import BIN, PATIENCE, wait_for

# Its queue is full with the winner alone, and it takes a second to start.
SLOW_NODE = """#!/usr/bin/python3
import os, socket, time
if os.fork():
    os._exit(0)
listener = socket.socket(fileno=0)
listener.listen(0)
with open("starts", "a") as starts:
    print(file=starts)
time.sleep(1)
listener.settimeout(10)
words = []
while len(words) < 2 or words[-1] != words[0]:  # until a second rank joins
    with listener.accept()[0] as rank:
        words.append(rank.recv(1))
"""

# It holds the socket until there is a file "go".
MUTE_NODE = """#!/bin/sh
echo >>starts
exec 3<&0
until [ -e go ]; do sleep 0.1; done &
"""


def rank_with(folder, program):
    """The arguments that start a rank beside that stand-in."""
    library = shutil.copy(next(BIN.parent.glob("lib*/**/librankmon-node.so")), folder)
    (folder / "rankmon-node").write_text(program)
    (folder / "rankmon-node").chmod(0o755)
    return {"args": ["/bin/true"], "cwd": folder,
            "env": {"LD_PRELOAD": library, "RANKMON_JOB": str(folder), "RANKMON_RUN_NODES": str(folder),
                    "RANKMON_RUN_HOST": "another"}}


def test_a_rank_waits_for_a_sampler_whose_queue_is_full(tmp_path):
    rank = rank_with(tmp_path, SLOW_NODE)
    with subprocess.Popen(**rank):
        wait_for((tmp_path / "starts").exists, "the sampler's start")
        subprocess.run(**rank, check=True)
    assert (tmp_path / "starts").read_text() == "\n"
    assert list(tmp_path.glob("*.log")) == []


def test_a_rank_goes_on_without_a_sampler_that_always_fails(tmp_path):
    subprocess.run(**rank_with(tmp_path, "#!/bin/sh\necho >>starts\n"), check=True, timeout=PATIENCE)
    assert (tmp_path / "starts").read_text() == "\n" * 8


@pytest.mark.slow
def test_a_rank_goes_on_without_a_sampler_that_never_answers(tmp_path):
    try:
        subprocess.run(**rank_with(tmp_path, MUTE_NODE), check=True, timeout=PATIENCE)
    finally:
        (tmp_path / "go").touch()
    assert (tmp_path / "starts").read_text() == "\n"
