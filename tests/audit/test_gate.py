import numpy as np
import pandas as pd
import pytest

from cxrflow.audit import gate
from cxrflow.audit.finding import Finding
from cxrflow.audit.settings import GateSettings
from cxrflow.evaluation.scored import Scored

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
        gate.check_against_staged(candidate, k * truth + noise, "1", SETTINGS).verdict
        for k in (0.5, 1, 1.5)
    ]
    assert verdicts == ["pass", "pass", "fail"]
    for count in (0, 6):
        few = gate.check_against_staged(
            candidate.take(np.arange(count)), noise[:count], "1", SETTINGS
        )
        assert (few.verdict, f"only {count} " in few.figure) == ("fail", True)
