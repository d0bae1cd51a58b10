"""Fails if a name is defined and never used, or used only by tests. Run it in the tree's root.

It counts words, so it misses a name that something else also has. Compilers see to static ones.
"""

import re
import sys
from collections import Counter
from pathlib import Path

PRODUCT = "agent cli collector daemon lib sampler web/src".split()
# These spell out others' interfaces, or are ours to the outside.
INTERFACES = re.compile(r"agent/public/|agent/mpi/abi|/nvml\.h|\.bpf\.c")

NOT_CODE = re.compile(r"""/\*.*?\*/|//[^\n]*|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'""", re.S)
MACRO = re.compile(r"^# *define (\w+)", re.M)
FUNCTION = re.compile(r"^(?!typedef)[a-z][\w *]*?\b(\w+)\(", re.M)
TYPE_BODY = re.compile(r"^(?:struct|union) \w+ \{$(.*?)^\}", re.M | re.S)
MEMBER = re.compile(r"(\w+)(?:\[[^]]*\])*; *$", re.M)
EXPORT = re.compile(r"^export (?:async )?\w+ (\w+)", re.M)
HELPER = re.compile(r"^(?:(?: *def|class) |(?=[A-Z_]+ = ))(\w+)", re.M)
# What pytest and Python's own classes call by name.
CALLED_BY_NAME = re.compile(r"test_|pytest_|__|do_[A-Z]+$|log_message$")


def read(folders, pattern):
    return {path: path.read_text() for folder in folders for path in sorted(Path(folder).rglob(pattern))}


def words(texts):
    return Counter(word for text in texts for word in re.findall(r"\w+", text))


def unused_in_c():
    code = {path: NOT_CODE.sub("", text) for path, text in read(PRODUCT, "*.[ch]").items()}
    uses = words(code.values())
    uses.subtract(name for text in code.values() for name in FUNCTION.findall(text) + MACRO.findall(text))
    joined = "".join(code.values())
    starts, ends = (tuple(re.findall(pasted, joined)) for pasted in (r"(\w+_)##", r"##(_[A-Z]+)\b"))
    for path, text in code.items():
        members = [name for body in TYPE_BODY.findall(text) for name in MEMBER.findall(body)]
        names = MACRO.findall(text) + (FUNCTION.findall(text) if path.suffix == ".h" else [])
        for name in [name for name in names if uses[name] < 1] + [name for name in members if uses[name] < 2]:
            if not (INTERFACES.search(str(path)) or name.startswith(starts) or name.endswith(ends)):
                yield path, name


def unused_in_typescript():
    code = read(PRODUCT, "*.ts")
    uses = words(code.values())
    return [(path, name) for path, text in code.items() for name in EXPORT.findall(text) if uses[name] < 2]


def unused_in_tests():
    code = read(["tests"], "*.py")
    uses = words(code.values())
    for path, text in code.items():
        for name in HELPER.findall(re.sub(r"autouse=True.*\ndef \w+", "", text)):
            if uses[name] < 2 and not CALLED_BY_NAME.match(name):
                yield path, name


if __name__ == "__main__":
    found = [*unused_in_c(), *unused_in_typescript(), *unused_in_tests()]
    sys.exit("\n".join(f"{path}: nothing uses {name}" for path, name in found) or None)
