"""Reads the README and the docs: their blocks, commands and links.

An indented block holds commands, or settings if it starts with a [section]. Anything else is fenced,
and names its language. Any block that starts with the prompt `$ ` holds commands, and their output.
"""

import functools
import re
import textwrap
from collections import namedtuple
from pathlib import Path

from support import run

SOURCE = Path(__file__).parents[2]
PAGES = sorted(str(path.relative_to(SOURCE)) for path in [*SOURCE.glob("*.md"), *SOURCE.glob("docs/*.md")])
BLOCK = re.compile(r"^```(?P<language>\w*)\n(?P<fenced>.*?)^```$"
                   r"|(?<=\n\n)(?P<indented>(?:\n?    [^\n]*\n)+)", re.M | re.S)

Block = namedtuple("Block", "language text")


def read(page):
    return (SOURCE / page).read_text()


def blocks(text):
    for found in BLOCK.finditer(text):
        body = found["fenced"] or textwrap.dedent(found["indented"])
        language = found["language"] or ("ini" if re.match(r"\[\w+\]", body) else "sh")
        yield Block("sh" if body.startswith("$ ") else language, body)


def prose(text):
    return BLOCK.sub("", text)


@functools.lru_cache(maxsize=None)
def is_whole(command):
    return not command.endswith("\\\n") and not run("bash", "-n", input=command, check=False).stderr


def commands(text):
    """Each command of the page in turn. A loop or a here-document is one."""
    found = []
    for block in blocks(text):
        if block.language != "sh":
            continue
        lines, command = block.text.splitlines(keepends=True), ""
        if lines[0].startswith("$ "):
            lines = [line[2:] for line in lines if line.startswith("$ ")]
        for line in lines:
            command += line
            if command.strip() and is_whole(command):
                found.append(command.strip())
                command = ""
        assert not command.strip(), f"if this is no command, fence its block as ```text:\n{command}"
    return found


def fill(text, placeholders):
    """`placeholders` maps a pattern to its text, or to a function that is asked only if it occurs."""
    for pattern, value in placeholders.items():
        if re.search(pattern, text):
            filling = str(value() if callable(value) else value)
            text = re.sub(pattern, lambda _: filling, text)
    return text


def script(lines):
    """For bash. It shows each command, and ends at the first that fails."""
    return "set -eux -o pipefail\n" + "\n".join(lines) + "\n"


def links(text):
    return re.findall(r"\]\((?!\w+://)([^)]+)\)", prose(text))


def anchors(text):
    """As GitHub makes them from the headings."""
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
            for heading in re.findall(r"^#+ (.*)", prose(text), re.M)}


def quoted(text):
    """What stands between backticks."""
    return [" ".join(span.split()) for span in re.findall(r"`([^`]+)`", prose(text))]
