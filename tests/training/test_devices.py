"""What the GPU path relies on, as far as a CPU and PyTorch's `meta` device can show it."""

import numpy as np
import pytest
import torch

from cxrflow import InputError
from cxrflow.models.classifier import Classifier
from cxrflow.models.storage import load_network
from cxrflow.training.augmentation import augment
from cxrflow.training.batches import BatchLoader
from cxrflow.training.fit import Fit
from cxrflow.training.scoring import train_and_score

CPU = torch.device("cpu")


@pytest.fixture
def fit(planner, phase):
    def make(**settings):
        (job,) = planner(fit=settings).jobs([phase], {})
        torch.manual_seed(0)
        return Fit("net", Classifier(job.design), job.train, job.stop, job.settings, 0)

    return make


def batch(fit):
    return next(fit.train_loader.batches(16, fit.network.design.preprocessing))


def runs_out_above(fit, most):
    def check(_, inputs):
        if len(inputs[0]) > most:
            raise torch.OutOfMemoryError

    fit.network.register_forward_pre_hook(check)


def test_a_resident_store_gives_the_same_batches_and_reads_nothing_more(fit, phase):
    examples, preprocessing = phase.train, fit().network.design.preprocessing
    order = np.random.default_rng(0).permutation(len(examples))
    read = list(BatchLoader(examples, CPU, room=40 * 32 * 32 - 1).batches(7, preprocessing, order))
    resident = BatchLoader(examples, CPU, room=10**6)
    reads = examples.store.reads
    torch.testing.assert_close(list(resident.batches(7, preprocessing, order)), read)
    assert examples.store.reads == reads
    assert len(read) == 6


def test_a_step_reads_no_value_back_to_the_host(fit, phase):
    """A tensor on `meta` has no values, so anything that would wait for a GPU raises."""
    one, meta = fit(), torch.device("meta")
    one.network.to(meta)
    one.optimiser = torch.optim.SGD(one.network.parameters(), 0.1)  # `meta` has no fused kernels.
    batches = BatchLoader(phase.train, meta, room=10**6).batches(
        8, one.network.design.preprocessing
    )
    loss = one.step(augment(next(batches), one.settings.augment, 32))
    with pytest.raises(RuntimeError, match="meta"):
        loss.item()


def test_a_batch_too_large_for_memory_is_accumulated_to_the_same_gradient(fit):
    whole, split = (fit(precision="float32") for _ in range(2))  # bfloat16 rounds by batch.
    runs_out_above(split, 5)
    for one in (whole, split):
        one.network.eval()  # Batch norm and dropout aside, the gradients are equal.
        one.step(batch(whole))
    assert (whole.parts, split.parts) == (1, 4)
    gradients = ([p.grad for p in one.network.parameters()] for one in (whole, split))
    torch.testing.assert_close(*gradients, atol=1e-5, rtol=1e-3)


def test_bfloat16_learns_on_any_cpu_and_leaves_float32_weights(planner, phase):
    """A CPU without bfloat16 emulates it."""
    (job,) = planner(fit={"precision": "bfloat16", "epochs": 4}).jobs([phase], {})
    computed = set()

    def note(module, _, output):
        if isinstance(module, torch.nn.Conv2d) and module.training:
            computed.add(output.dtype)

    with torch.nn.modules.module.register_module_forward_hook(note):
        record = train_and_score(job, phase)
    assert torch.bfloat16 in computed
    assert record.metrics["auc_validation"] > 0.95
    assert record.params["precision"] == "bfloat16"
    assert {p.dtype for p in load_network(Classifier, job.weights).parameters()} == {torch.float32}


def test_too_little_memory_for_any_batch_is_a_message(fit):
    one = fit()
    runs_out_above(one, 0)
    with pytest.raises(InputError, match="too little memory"):
        one.step(batch(one))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_on_a_gpu_the_store_is_resident_and_a_step_never_waits(fit):
    one = fit()
    assert one.train_loader.resident[0].is_cuda
    batches = one.train_loader.batches(8, one.network.design.preprocessing)
    one.step(next(batches))
    torch.cuda.set_sync_debug_mode("error")
    try:
        for each in batches:
            one.step(augment(each, one.settings.augment, 32))
    finally:
        torch.cuda.set_sync_debug_mode("default")
