"""Opens the fixtures in tests/fixtures, and compares answers with those that were recorded.

A fixture is an archive of what a version wrote, with that version's answers in answers.json. A
question is a route, a line of `rankmon`, or the path of a JSON file.
"""

import json
import shutil
import subprocess
import time
from pathlib import Path

from api_rig import bearer
from databases import in_database
from engine_rig import OPENER, Engine, configured, member
from simulated import EPOCH
from support import PATIENCE, RANKMON, RANKMOND, fetch, rankmon_json, run, wait_for
from test_kept_findings import await_judged

FIXTURES = Path(__file__).parents[1] / "fixtures"

EVER = "36500d"

# Words for people, which may be improved.
UNPROMISED = {"summary", "advice", "reason", "notes", "evidence", "details"}
# Lists to which a later version may add.
GROWING = {"findings", "finding_kinds", "routines", "call_graph"}


def is_near(recorded, found):
    """To two microseconds in a date, and to seven digits in any other number."""
    return abs(found - recorded) <= 2e-6 + (0 if EPOCH / 2 < recorded < 2 * EPOCH else 1e-7 * abs(recorded))


def differences(recorded, found, path="", growing=False):
    """Yields what `found` lacks or contradicts. It may have further fields."""
    if isinstance(recorded, dict) and isinstance(found, dict):
        for key in recorded.keys() - UNPROMISED:
            yield from differences(recorded[key], found.get(key, "missing"), f"{path}/{key}", key in GROWING)
    elif isinstance(recorded, list) and isinstance(found, list) and growing:
        for item in recorded:
            if item not in found and all(any(differences(item, other)) for other in found):
                yield f"{path} lacks {item}"
    elif isinstance(recorded, list) and isinstance(found, list) and len(recorded) == len(found):
        for index, pair in enumerate(zip(recorded, found)):
            yield from differences(*pair, f"{path}/{index}")
    elif recorded != found and not (isinstance(recorded, float) and isinstance(found, (int, float))
                                    and is_near(recorded, found)):
        yield f"{path} was {recorded!r:.200} and is {found!r:.200}"


class Fixture:
    """A copy in `folder`. Opening it leaves a collector at `url` to answer for it."""

    def __init__(self, folder, background):
        self.folder, self.background = folder, background
        self.url = self.collector = None

    def unpack(self, archive):
        shutil.unpack_archive(archive, self.folder)
        return self

    def read(self, name):
        return json.loads((self.folder / name).read_text())

    def write(self, name, value):
        (self.folder / name).write_text(json.dumps(value))

    def ask(self, question):
        if question.startswith("rankmon "):
            return rankmon_json(*question.split()[1:], cwd=self.folder)
        if question.endswith(".json"):
            return self.read(question)
        token = bearer(self.read("token.json")) if question == "caller" else {}
        status, answer = fetch(f"{self.url}/api/v1/{question}", token)
        assert status == 200, (question, answer)
        return answer

    def differences(self):
        return [difference for question, answer in self.read("answers.json").items()
                for difference in differences(answer, self.ask(question), question)]

    def open(self, name):
        {"store": self.open_store, "spool": self.open_spool, "run": self.open_run, "engine": self.open_engine,
         "outbox": self.open_outbox, "unfinished-run": self.open_unfinished_run}[name]()

    def serve(self, collector):
        self.collector = self.background(collector)
        self.url = collector.url

    def open_store(self):
        # A token lasts a year at most.
        in_database(self.folder / "store/tokens.db", "UPDATE tokens SET expires = ?",
                    (int(time.time()) + 86400) * 10**9)
        self.serve(configured(self.folder, self.folder / "in.sock", retention=EVER, retention_jobs=EVER))

    def start_spooler(self):
        """The spool goes over TLS, so the key is put to use too."""
        self.serve(configured(self.folder, "127.0.0.1:0", keys=self.folder / "keys"))
        address = self.collector.await_message(r"taking samples on (127.0.0.1:\d+)")[1]
        # The node has only the older of the two keys.
        return self.background([RANKMOND, "--collector", address, "--node", "n1", "--sources", "load",
                                "--keys", self.folder / "node-keys", "--state", self.folder / "state"])

    def open_spool(self):
        waiting = list(self.folder.glob("state/*/*.frames"))
        assert waiting
        self.start_spooler()
        wait_for(lambda: not any(path.exists() for path in waiting), "the spool to be sent")

    def open_run(self):
        view = self.background([RANKMON, "view", "--port", 0, self.folder / "run"],
                               stdout=subprocess.PIPE, text=True)
        self.url = view.popen.stdout.readline().strip().rstrip("/")
        assert self.url, view.log

    def open_unfinished_run(self):
        run(RANKMON, "finish", "run", cwd=self.folder)
        self.open_run()

    def start_member(self):
        engine = Engine(self.folder).start()
        self.background(engine.process)
        series = self.read("export.json")
        # A collector reads the journal back only over its retention, so that is moved to an hour ago.
        journal = [one for one in series if "collector" in one["metric"]]
        shift = ((int(time.time()) - 3600) * 1000 - journal[0]["timestamps"][0]) // 64 * 64
        for one in journal:
            one["timestamps"] = [stamp + shift for stamp in one["timestamps"]]
        lines = "".join(json.dumps(one) + "\n" for one in series)
        OPENER.open(f"{engine.url}/api/v1/import", lines.encode(), PATIENCE).close()
        engine.await_shown()
        self.serve(member(engine, self.folder, self.folder / "in.sock", retention_jobs=EVER))

    def open_engine(self):
        self.start_member()
        await_judged(self.collector.catch_up())

    def open_outbox(self):
        engine = Engine(self.folder).start()
        self.background(engine.process)
        self.serve(member(engine, self.folder, self.folder / "in.sock", retention=EVER, retention_jobs=EVER))
        await_judged(self.collector.catch_up())
