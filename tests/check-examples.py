"""Compiles the examples of CONTRIBUTING.md with their rows. In the tree's root, give it a compiler's line."""

import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

EXAMPLE = re.compile(r"^```c\n(.*?)^```\n\n```text\n(.*?)^```", re.M | re.S)


def with_row(text, row):
    """Puts it before the last line that starts as it does."""
    start = re.match(r'[A-Z]+[_(]|\{"', row)[0]
    *_, last = re.finditer(rf"^ *{re.escape(start)}", text, re.M)
    return f"{text[:last.start()]}{row}\n{text[last.start():]}"


def changed_files(code, rows):
    """The first row names the new file."""
    (listing, new), *rows = [line.split(maxsplit=1) for line in rows.splitlines()]
    assert f"\t{Path(new).parent}/" in Path(listing).read_text(), f"{listing} lists no file like {new}"
    return {new: code, **{path: with_row(Path(path).read_text(), row) for path, row in rows}}


def main():
    examples = EXAMPLE.findall(Path("CONTRIBUTING.md").read_text())
    assert examples
    for example in examples:
        with tempfile.TemporaryDirectory() as top:
            for name, text in changed_files(*example).items():
                Path(top, name).parent.mkdir(parents=True, exist_ok=True)
                Path(top, name).write_text(text)
            if subprocess.call([*shlex.split(sys.argv[1]), "-iquote", top, "-iquote", f"{top}/lib",
                                *sys.argv[2:], "-Werror", "-fsyntax-only", *Path(top).rglob("*.c")]):
                sys.exit("an example in CONTRIBUTING.md no longer compiles")


if __name__ == "__main__":
    main()
