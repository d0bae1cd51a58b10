"""The soak's verdicts can fail."""

import importlib
from pathlib import Path

import pytest


@pytest.fixture
def soak(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "failures")
    return importlib.import_module("soak")


@pytest.mark.parametrize("key, each_round", [("KiB", 20), ("descriptors", 0.05), ("threads", 0.05)])
def test_a_slow_rise_is_growth_and_a_warm_up_or_a_peak_is_not(soak, key, each_round):
    def faults(held):
        return soak.growth("daemon", [{"KiB": 0, "descriptors": 0, "threads": 0, key: held(round)}
                                      for round in range(120)])

    assert faults(lambda round: min(round, 30) * 100 + (round % 7 == 0) * 5000) == []
    fault, = faults(lambda round: int(round * each_round))
    assert key in fault
    assert faults(lambda round: int(max(round - 80, 0) * 2 * each_round))


@pytest.mark.parametrize("acknowledged, stored, faults", [
    ([1, 2], [1, 2, 3], 0), ([1, 2], [1, 3], 1), ([1, 2], [1, 2, 2], 1), ([], [], 1)])
def test_each_acknowledged_tick_must_be_stored_once(soak, acknowledged, stored, faults):
    assert len(list(soak.losses("n1", acknowledged, stored))) == faults
