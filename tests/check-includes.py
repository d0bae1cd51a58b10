"""Fails if an include runs against the direction in docs/architecture.md. Run it in the tree's root."""

import re
import sys
from pathlib import Path

MAY_INCLUDE = {
    "lib/base": "",
    "lib/wire": "base",
    "lib/timeline": "base",
    "lib/trace": "base",
    "lib/analysis": "base trace",
    "agent": "base wire trace",
    "sampler": "base wire trace",
    "daemon": "base wire",
    "collector": "base wire timeline analysis web",
    "cli": "base wire timeline trace analysis web",
}


def wrong_includes(folder):
    allowed = {Path(folder).name, *MAY_INCLUDE[folder].split()}
    for path in sorted(Path(folder).rglob("*.[ch]")):
        for number, line in enumerate(path.read_text().splitlines(), 1):
            included = re.match(r'\s*#\s*include\s+"([^"/]+)/', line)
            if included and included[1] not in allowed:
                yield f"{path}:{number}: {folder} must not include from {included[1]}"


def main():
    faults = [f"{folder} is not in {sys.argv[0]}" for folder in Path("lib").iterdir()
              if folder.is_dir() and str(folder) not in MAY_INCLUDE]
    faults += [fault for folder in MAY_INCLUDE for fault in wrong_includes(folder)]
    sys.exit("\n".join(faults) or None)


if __name__ == "__main__":
    main()
