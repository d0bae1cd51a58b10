"""Bash completion, typed into an interactive bash."""

import os
import pty
import re
import select
import subprocess
from pathlib import Path

import pytest

from support import BIN, PATIENCE, rankmon, rankmon_json, run

COMPLETIONS = BIN.parent / "share/bash-completion/completions"
FRAMEWORK = Path("/usr/share/bash-completion/bash_completion")
# ^A puts in every completion, and ^B prints the line and clears it.
SETUP = r"""
bind '"\C-a": insert-completions'
bind -x '"\C-b": printf "<<%s>>\n" "$READLINE_LINE"; READLINE_LINE='
"""


class Shell:
    def __init__(self, folder, loading):
        (folder / ".rc").write_text(SETUP + loading)
        self.keys, terminal = pty.openpty()
        self.popen = subprocess.Popen(
            ["bash", "--rcfile", ".rc", "-i"], stdin=terminal, stdout=subprocess.PIPE, stderr=terminal,
            cwd=folder, start_new_session=True,
            env={"PATH": f"{BIN}:{os.defpath}", "TERM": "dumb", "HOME": folder, "INPUTRC": os.devnull,
                 "XDG_DATA_DIRS": str(BIN.parent / "share")})
        os.close(terminal)

    def line_after(self, keys):
        os.write(self.keys, f"{keys}\x02".encode())
        printed = b""
        while not printed.endswith(b">>\n"):
            ready = select.select([self.keys, self.popen.stdout], [], [], PATIENCE)[0]
            assert ready, f"bash did not answer {keys!r}"
            said = os.read(ready[0] if ready[0] == self.keys else ready[0].fileno(), 4096)
            printed += b"" if ready[0] == self.keys else said
        return printed.decode()[2:-3]

    def offers(self, line):
        return set(self.line_after(line + "\x01").split()[line.count(" "):])


@pytest.fixture(params=["alone", "with bash-completion"])
def shell(request, tmp_path):
    if request.param != "alone" and not FRAMEWORK.exists():
        pytest.skip("bash-completion is not installed")
    (tmp_path / "a run").mkdir()
    (tmp_path / "trace.json").touch()
    made = Shell(tmp_path, f". {COMPLETIONS}/rankmon" if request.param == "alone" else f". {FRAMEWORK}")
    # bash-completion loads a program's file at the first tab.
    for program in "rankmon", "rankmond", "rankmon-collector":
        assert made.line_after(f"{program} --vers\t") == f"{program} --version "
    yield made
    made.popen.kill()
    made.popen.communicate()
    os.close(made.keys)


def test_every_command_and_flag_is_offered(shell):
    commands = re.findall(r"^  (\S+)", rankmon("--help").stdout, re.M)
    assert shell.offers("rankmon ") == set(commands) > {"run", "attach"}
    for program, *command in [["rankmond"], ["rankmon-collector"]] + [["rankmon", name] for name in commands]:
        listed = re.findall(r"^  (?:-., |    )(--\S+)", run(BIN / program, *command, "--help").stdout, re.M)
        assert shell.offers(" ".join([program, *command, "--"])) == set(listed)


def test_values_and_operands(shell):
    assert shell.offers("rankmon query ") == {track["name"] for track in rankmon_json("tracks")["tracks"]}
    assert shell.offers("rankmon query --agg ") == {"mean", "min", "max"}
    assert shell.offers("rankmon token ") == {"make", "list", "revoke"}
    for typed, added in [
        ("rankmon att", "ach "),
        ("rankmon convert tr", "ace.json "),
        ("rankmon convert x -o tr", "ace.json "),
        ("rankmon convert x --format=o", "tf2 "),
        ("rankmon view a", "\\ run/"),
        ("rankmon view tr", ""),
        ("rankmon query --run=a", "\\ run/"),
        ("rankmon query --url http://head:7461 --json disk_rea", "d "),
        ("rankmon query --job disk_rea", ""),
        ("rankmon token make li", ""),
        ("rankmon nonsense --", ""),
        ("rankmond --config tr", "ace.json "),
        ("rankmon run --interval 1s --no-tr", "ace "),
        ("rankmon run --interval 1s -- rankmon-coll", "ector "),
        ("rankmon run --force rankmon-coll", "ector "),
        ("rankmon run -- ./solver tr", "ace.json "),
        ("rankmon run ./solver --no-tr", ""),
    ]:
        assert shell.line_after(typed + "\t") == typed + added
