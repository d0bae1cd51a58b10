"""Compares what `rankmon report` says of each recorded run with what was planted in it."""

import dataclasses
import json
import os
import statistics
import subprocess

import measure

COSTLY = 0.1      # of the run's wall time
TOLERANCE = 0.25  # of the measured slowdown
MISSES_MOST = 0.1


@dataclasses.dataclass
class Outcome:
    name: str
    truth: dict
    findings: list
    slowdown: float  # None for a clean run, and for a fault that ends the job or takes no time
    drift: float     # between the clean runs on either side

    @property
    def counts(self):
        return self.slowdown is None or self.slowdown >= COSTLY * self.truth["wall"]

    @property
    def right(self):
        """A link has two ends, and either will do. Every other fault needs exactly its ranks."""
        if not self.truth["kind"] or not self.findings:
            return not self.truth["kind"] and not self.findings
        first, planted = self.findings[0], set(self.truth["ranks"])
        named = set(first["ranks"] or ())
        return first["kind"] == self.truth["kind"] and (
            named == planted or first["kind"] == "network" and bool(named) and named <= planted)

    @property
    def error(self):
        """Of the seconds that findings of the planted kind give, as a share of the slowdown."""
        lost = sum(one["seconds_lost"] or 0 for one in self.findings if one["kind"] == self.truth["kind"])
        return lost / self.slowdown - 1

    def line(self):
        timed = self.slowdown is not None and self.counts
        verdict = ("slight" if not self.counts else "MISSED" if not self.right
                   else "OFF" if timed and abs(self.error) > TOLERANCE else "right")
        planted = f"{self.truth['kind']} {self.truth['ranks']}" if self.truth["kind"] else "nothing"
        found = "; ".join(f"{one['kind']} {one['ranks']} {one['seconds_lost'] or 0:.2f} s"
                          for one in self.findings)
        return (f"{self.name:26} {planted:22} {self.truth['wall']:6.2f} "
                f"{'' if self.slowdown is None else format(self.slowdown, '.2f'):>6} "
                f"{format(self.drift, '.2f') if timed else '':>6} "
                f"{format(self.error, '+.0%') if timed else '':>6} {verdict:7} {found}")


def findings_of(folder, config):
    done = subprocess.run([measure.installed("rankmon"), "report", "--json", folder], capture_output=True,
                          text=True, env=dict(os.environ, RANKMON_CONFIG=str(config)))
    if done.returncode != 0:
        raise measure.Failure(f"no report on {folder}: {done.stderr}")
    return json.loads(done.stdout)["findings"]


def outcomes(recordings, jobs, config):
    for job in jobs:
        runs = json.loads((recordings / f"{job}.json").read_text())
        truths = list(runs.values())
        for at, (name, truth) in enumerate(runs.items()):
            before, after = (next(other["wall"] for other in side if not other["kind"])
                             for side in (truths[at::-1], truths[at:]))
            yield Outcome(name, truth, findings_of(recordings / name, config),
                          truth["wall"] - (before + after) / 2 if truth["slows"] else None,
                          abs(before - after))


def share(name, wrong, most):
    """`wrong` has a truth value for each run."""
    count, runs = sum(wrong), len(wrong)
    return not runs or measure.verdict(f"{name} ({count} of {runs})", count / runs, most)


def score(recordings, jobs, config):
    """Prints a line for each run, and the rates. Gives whether they meet their targets."""
    print(f"{'Run':26} {'Planted':22} {'Wall':>6} {'Lost':>6} {'Drift':>6} {'Error':>6} {'':7} Findings")
    runs = []
    for outcome in outcomes(recordings, jobs, config):
        print(outcome.line(), flush=True)
        runs.append(outcome)
    faults = [run for run in runs if run.truth["kind"] and run.counts]
    errors = [abs(run.error) for run in faults if run.slowdown is not None]
    if errors:
        print(f"Error of seconds lost: median {statistics.median(errors):.0%}, worst {max(errors):.0%}.")
    return all([
        share("Costly faults not first with their kind and ranks", [not run.right for run in faults],
              MISSES_MOST),
        share(f"Seconds lost off by over {TOLERANCE:.0%}", [error > TOLERANCE for error in errors], 0),
        share("Clean runs with a finding", [not run.right for run in runs if not run.truth["kind"]], 0)])
