import shutil

import numpy as np
import pandas as pd
import pytest

from cxrflow import InputError
from cxrflow.audit import gate
from cxrflow.audit.ledger import count_judged
from cxrflow.audit.settings import GateSettings
from cxrflow.stats.finding import Finding
from cxrflow.stats.scored import Scored
from cxrflow.tracking import staging
from cxrflow.tracking.store import Tracker

SETTINGS = GateSettings()


def test_a_failed_audit_refuses_and_one_not_checked_does_not():
    findings = [Finding("a", "A", "pass", ""), Finding("b", "B", "not checked", "")]
    assert gate.check_audits(findings).verdict == "pass"
    failed = gate.check_audits([*findings, Finding("c", "Lungs hidden", "fail", "", "Look.")])
    assert (failed.verdict, "lungs hidden" in failed.figure, failed.advice) == (
        "fail",
        True,
        "Look.",
    )


@pytest.mark.parametrize(("low", "verdict"), [(0.61, "pass"), (0.59, "fail"), (None, "fail")])
def test_the_floor_is_for_the_lower_limit(low, verdict):
    assert gate.check_floor({"value": 0.95, "low": low}, SETTINGS).verdict == verdict


def test_a_candidate_worse_than_staging_or_not_comparable_is_refused():
    truth = (np.arange(200) % 2 == 1)[:, None]
    noise = np.random.default_rng(0).normal(size=truth.shape)
    candidate = Scored(
        "binary", ("no", "yes"), truth, truth + noise, np.arange(200), pd.DataFrame(truth)
    )
    verdicts = [
        gate.check_rival(candidate, k * truth + noise, "1", SETTINGS).verdict for k in (0.5, 1, 1.5)
    ]
    assert verdicts == ["pass", "pass", "fail"]
    for count in (0, 6):
        few = gate.check_rival(candidate.take(np.arange(count)), noise[:count], "1", SETTINGS)
        assert (few.verdict, f"only {count} " in few.figure) == ("fail", True)


def test_a_test_set_counts_each_candidate_once_even_as_it_grows(tmp_path):
    def count(candidate, start, stop):
        return count_judged(
            tmp_path / "dvc",
            tmp_path / "spare",
            candidate,
            [f"{n:012}" for n in range(start, stop)],
        )

    assert [count("a", 0, 100), count("a", 0, 100), count("b", 0, 100)] == [1, 1, 2]
    assert count("c", 5, 400) == 3
    assert count("d", 390, 600) == 1
    for lost in ("dvc", "spare"):
        shutil.rmtree(tmp_path / lost)
        assert count(None, 0, 100) == 3


def test_a_rollback_holds_every_other_model_even_if_it_is_registered_again(tmp_path, monkeypatch):
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    tracker = Tracker("study", tmp_path / "mlflow.db", tmp_path / "mlruns")
    tracker.client.create_registered_model("study")

    def register(candidate):
        tags = {staging.CANDIDATE: candidate}
        return str(tracker.client.create_model_version("study", str(tmp_path), tags=tags).version)

    for candidate in "ab":
        staging.promote(tracker, register(candidate))
    refused = register("c")
    with pytest.raises(InputError, match="Name one of 1"):
        staging.roll_back(tracker, refused)
    assert staging.roll_back(tracker, None) == str(staging.staged(tracker).version) == "1"
    later = [register("b"), register("d")]
    held = [
        staging.is_held(staging.versions(tracker), version)
        for version in ["1", "2", refused, *later]
    ]
    assert held == [False, True, True, True, False]
    with pytest.raises(InputError, match="Name one of 2"):
        staging.roll_back(tracker, None)
    staging.roll_back(tracker, "2")
    assert [staging.is_held(staging.versions(tracker), version) for version in "12"] == [
        True,
        False,
    ]
