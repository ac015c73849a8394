from dataclasses import replace

import numpy as np
import pytest

from cxrflow.training.lungs import by_cropper, unet_job
from cxrflow.training.settings import SegmentSettings
from cxrflow.training.workers import without_idle_cores


@pytest.fixture
def folded(phase):
    train = replace(phase.train, folds=phase.train.patients.astype(int) % 3 + 1)
    return replace(phase, train=train, validation=train)


def test_no_network_or_parent_of_it_sees_the_fold_that_it_scores(planner, phase, folded):
    public = replace(phase, name="public", train=phase.test)
    own = replace(folded, name="own", after="public")
    later = replace(public, name="later", after="own")
    plan = replace(planner(members=2, baseline=True, learning_curve=[0.5]), folds=3)
    jobs = plan.jobs([public, own, later, replace(folded, after="later")], {})
    assert [job.fold for job in jobs] == [0, *[1, 2, 3] * 6]
    by_key = {job.key: job for job in jobs}
    for job in jobs[1:]:
        scored, ancestor = folded.of_fold(job.fold).validation.patients, job
        assert len(scored)
        while ancestor:
            assert not np.isin(scored, [*ancestor.train.patients, *ancestor.stop.patients]).any()
            ancestor = by_key.get(ancestor.start.key)


def test_no_fold_is_cropped_by_a_unet_that_saw_it(folded, tmp_path):
    examples = folded.train
    jobs = {fold: unet_job(examples, SegmentSettings(), tmp_path, fold) for fold in range(4)}
    parts = list(by_cropper(jobs, examples))
    assert sum(rows for _, rows in parts).tolist() == [1] * len(examples)
    for job, rows in parts:
        assert not np.isin(examples.patients[rows], [*job.train.patients, *job.stop.patients]).any()


@pytest.mark.parametrize(
    ("jobs", "slots", "most", "at_once"), [(5, 2, 9, 3), (4, 2, 9, 2), (5, 4, 9, 5), (5, 2, 2, 2)]
)
def test_the_last_wave_leaves_no_core_idle_if_memory_allows(jobs, slots, most, at_once):
    assert without_idle_cores(jobs, slots, most) == at_once
