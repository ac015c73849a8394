from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from cxrflow import InputError
from cxrflow.models.classifier import Classifier
from cxrflow.models.storage import load_network
from cxrflow.training.augmentation import augment
from cxrflow.training.batches import Batch, BatchLoader
from cxrflow.training.examples import Examples
from cxrflow.training.fit import Fit
from cxrflow.training.jobs import Start
from cxrflow.training.losses import LOSSES, ClassCounts
from cxrflow.training.scoring import train_and_score
from cxrflow.training.settings import Augmentation, ComputeSettings, SegmentSettings, TuneSettings
from cxrflow.training.trials import summarise
from cxrflow.training.tuning import search
from cxrflow.training.workers import Workers

CPU = torch.device("cpu")
ALL = torch.get_num_threads()  # so that jobs run in this process, one at a time


def only_job(planner, phase):
    (job,) = planner.jobs([phase], {})
    return job


def test_a_network_learns_and_a_finished_job_is_not_run_again(planner, phase):
    job = only_job(planner(fit={"epochs": 6}), phase)
    record = train_and_score(job, phase)
    assert record.metrics["auc_validation"] > 0.95
    reads = phase.train.store.reads
    assert train_and_score(job, phase) == record
    assert phase.train.store.reads == reads


@pytest.mark.parametrize("optimiser", ["sgd", "adam", "adamw"])
@pytest.mark.parametrize(
    "damaged", [None, lambda whole: whole[:999], lambda whole: whole[:-4] + b"1234"]
)
def test_a_run_killed_mid_epoch_ends_with_the_weights_of_an_unbroken_one(
    planner, phase, optimiser, damaged
):
    store, fit = phase.train.store, {"optimiser": optimiser}
    whole, broken = (only_job(planner(folder, fit=fit), phase) for folder in ("whole", "broken"))
    curves, reads = whole.run(), store.reads
    store.reads, store.kill_at = 0, reads - 2
    with pytest.raises(store.Killed):
        broken.run()
    assert not broken.weights.exists()
    if damaged:
        (file := broken.folder / "checkpoint.safetensors").write_bytes(damaged(file.read_bytes()))
    store.reads, store.kill_at = 0, None
    assert broken.run() == curves
    assert broken.weights.read_bytes() == whole.weights.read_bytes()
    assert store.reads == (reads if damaged else 2 + (reads - 2) // 3)


def test_the_epoch_with_the_lowest_held_out_loss_is_kept(planner, phase):
    job = only_job(planner(fit={"epochs": 20, "patience": 2, "schedule": "constant"}), phase)
    job = replace(job, stop=replace(job.stop, targets=~job.stop.targets))
    losses = [epoch["loss_stop"] for epoch in job.run()]
    assert len(losses) == np.argmin(losses) + 3 < 20
    network = load_network(Classifier, job.weights)
    images, targets, _ = next(BatchLoader(job.stop, CPU).batches(99, job.design.preprocessing))
    kept = torch.nn.functional.cross_entropy(network(images), targets).item()
    assert kept == pytest.approx(min(losses), abs=0.03)


def test_the_last_epoch_can_be_kept_in_place_of_the_best(planner, phase):
    job = only_job(planner(fit={"epochs": 4, "keep": "last"}), phase)
    job = replace(job, stop=replace(job.stop, targets=~job.stop.targets))
    losses = [epoch["loss_stop"] for epoch in job.run()]
    images, targets, _ = next(BatchLoader(job.stop, CPU).batches(99, job.design.preprocessing))
    kept = torch.nn.functional.cross_entropy(load_network(Classifier, job.weights)(images), targets)
    assert kept.item() == pytest.approx(losses[-1], abs=0.03) and losses[-1] > min(losses) + 0.1


def test_frozen_blocks_keep_their_weights_and_statistics_and_the_rest_learn(planner, phase):
    job = only_job(planner(fit={"freeze": 4}), phase)
    torch.manual_seed(job.seed)
    before = Classifier(job.design).state_dict()
    assert train_and_score(job, phase).metrics["auc_validation"] > 0.95
    after = load_network(Classifier, job.weights).state_dict()
    moved = {
        name.split(".")[2]
        for name in after
        if "blocks" in name and (after[name] != before[name]).any()
    }
    assert moved == {"layer2"}


def test_a_backbone_with_random_weights_is_never_frozen(planner, phase):
    plan = planner(fit={"freeze": 4})
    backbone = plan.settings.backbones[0].model_copy(update={"weights": "random"})
    job = plan.job("one", "member", phase, backbone, plan.initial(backbone), {})
    assert job.settings.freeze is None


def test_any_damaged_file_of_a_finished_job_is_made_again(planner, phase):
    job = only_job(planner(), phase)
    record = train_and_score(job, phase)
    for file in list(job.folder.iterdir()):
        file.write_bytes((whole := file.read_bytes())[:50])
        assert train_and_score(job, phase) == record
        assert file.read_bytes() == whole


def test_a_loss_that_is_not_finite_stops_with_a_message(planner, phase):
    job = only_job(planner(fit={"optimiser": "sgd", "learning_rate": 1e30}), phase)
    with pytest.raises(InputError, match="Lower `learning_rate`"):
        job.run()
    assert not job.weights.exists()


def test_a_budget_gives_a_larger_cohort_fewer_epochs(planner, phase):
    job = only_job(planner(fit={"epochs": 9, "budget": 120}), phase)
    network = Classifier(job.design)
    assert Fit("", network, phase.train, job.stop, job.settings, 0).epochs == 3
    assert Fit("", network, phase.train[np.arange(8)], job.stop, job.settings, 0).epochs == 9


def test_one_more_member_leaves_the_other_jobs_as_they_were(planner, phase):
    phases = [replace(phase, name="first"), replace(phase, after="first")]
    two, three = (planner(members=count).jobs(phases, {}) for count in (2, 3))
    assert [job.kind for job in three] == ["pretraining", "member", "member", "member"]
    assert [job.key for job in two] == [job.key for job in three[:3]]
    assert {job.start.key for job in three[1:]} == {three[0].key}
    assert len({tuple(job.stop.files) for job in three[1:]}) == 3


def test_a_change_to_an_earlier_phase_changes_the_jobs_after_it(planner, phase):
    phases = [replace(phase, name="first"), replace(phase, after="first")]
    before = planner().jobs(phases, {})
    after = planner(per_phase={"first": {"epochs": 9}}).jobs(phases, {})
    assert not {job.key for job in before} & {job.key for job in after}


def test_another_revision_of_the_pretrained_weights_changes_every_job(planner, phase):
    phases = [replace(phase, name="first"), replace(phase, after="first")]

    def keys(revision):
        plan = replace(planner(), initial=lambda _: Start("imagenet", revision, "imagenet"))
        return {job.key for job in plan.jobs(phases, {})}

    assert keys("one") == keys("one") and not keys("one") & keys("other")


@pytest.mark.parametrize("option", [{"freeze": 4}, {"class_weights": True}])
def test_the_unet_refuses_options_that_only_classifiers_use(option):
    with pytest.raises(ValueError, match="Extra inputs"):
        SegmentSettings(fit=option)


def test_the_baseline_is_uncut_and_skips_pretraining_and_the_search(planner, phase):
    phases = [replace(phase, name="first"), replace(phase, after="first")]
    tuned = {"resnet18": {"cut": "layer3", "dropout": 0.1, "learning_rate": 0.5}}
    first, member, baseline = planner(baseline=True).jobs(phases, tuned)
    assert (member.design.cut, member.design.dropout) == ("layer3", 0.1)
    assert (first.settings.learning_rate, member.settings.learning_rate) == (0.5, 0.001)
    assert (baseline.design.cut, baseline.design.head, baseline.start.name) == (
        None,
        "pool",
        "random",
    )


def test_the_learning_curve_trains_on_nested_shares_of_the_patients(planner, phase):
    _, small, large = planner(learning_curve=[0.8, 0.4]).jobs([phase], {})
    small, large = ({*job.train.patients, *job.stop.patients} for job in (small, large))
    assert (len(small), len(large)) == (8, 16)
    assert small < large


@given(
    st.lists(st.tuples(st.integers(0, 30), st.integers(0, 2)), min_size=4),
    st.floats(0.01, 0.99),
    st.integers(0, 99),
)
def test_an_early_stopping_sample_shares_no_patient_with_training(rows, share, seed):
    patients, classes = np.array([*rows, *[(40 + i, i % 3) for i in range(12)]]).T
    examples = Examples(None, patients, patients, patients, np.eye(3, dtype=bool)[classes])
    stops = examples.sample_patients(share, seed)
    assert not set(patients[stops]) & set(patients[~stops])
    assert set(classes[stops]) == set(classes[~stops]) == {0, 1, 2}


def test_a_killed_search_goes_on_and_finds_what_an_unbroken_one_does(planner, phase):
    settings = TuneSettings(trials=5, epochs=2, search=["dropout", "cut", "learning_rate"])
    store = phase.train.store

    def run(folder):
        plan = planner(folder)
        return list(search(plan, phase, settings, Workers(ComputeSettings(threads=ALL))))

    whole, reads = run("whole"), store.reads
    assert whole[0].params["searched"] == {"dropout": 0.3, "cut": "layer2", "learning_rate": 0.001}
    assert {record.params["state"] for record in whole} == {"complete", "pruned"}
    best = min(whole, key=lambda record: record.metrics["loss_validation"])
    assert summarise(whole)["resnet18"]["best"] == best.params["searched"]
    store.reads, store.kill_at = 0, reads - 1
    with pytest.raises(store.Killed):
        run("broken")
    store.reads, store.kill_at = 0, None
    assert run("broken") == whole
    assert store.reads < reads / 4


def test_masks_move_with_their_images():
    torch.manual_seed(0)
    images = torch.zeros(8, 1, 64, 64)
    images[..., 10:30, 5:25] = 1
    settings = Augmentation(turn=30, shift=5, zoom=0.2, flip=True)
    moved, _, masks = augment(Batch(images, torch.zeros(8, 0), images.clone()), settings, 64)
    assert ((moved > 0.5) != (masks > 0.5)).float().mean() < 0.002
    assert (masks != images).float().mean() > 0.05


def test_a_shift_is_in_pixels():
    torch.manual_seed(0)
    images = torch.zeros(200, 1, 33, 33)
    images[..., 16, 16] = 1
    moved = augment(Batch(images, torch.zeros(200, 2)), Augmentation(shift=5), 33).images
    columns = (moved.sum(dim=2)[:, 0] * torch.arange(33)).sum(dim=1) - 16
    assert 4.7 < columns.abs().max() <= 5


@pytest.mark.parametrize(
    ("task", "expected"),
    [
        ("binary", -(np.log(0.8) + np.log(0.2)) / 2),
        # The sigmoids are 4/9 and 1/6, and the positives weigh 1/3 and 3.
        ("multilabel", -np.log([4 / 9, 5 / 9, *[1 / 6, 5 / 6] * 3]).mean()),
    ],
)
def test_class_weights_make_each_class_count_alike(task, expected):
    batch = Batch(torch.zeros(4, 1, 1, 1), torch.eye(2)[[0, 0, 0, 1]])
    logits, counts = torch.tensor([[0.8, 0.2]] * 4).log(), ClassCounts(batch.labels.sum(dim=0), 4)
    assert LOSSES[task](logits, batch, counts).item() == pytest.approx(expected)


def test_the_mask_loss_ignores_pixels_marked_so():
    masks = torch.tensor([[[[1.0, 0.0, -1.0]]]])

    def loss(*logits):
        batch = Batch(masks, torch.zeros(1, 0), masks)
        return LOSSES["segmentation"](torch.tensor([[[logits]]]), batch, None)

    assert max(loss(20.0, -20.0, -20.0), loss(20.0, -20.0, 20.0)) < 1e-6
    assert loss(-20.0, -20.0, 0.0) == pytest.approx(20 / 3 + 0.5)
