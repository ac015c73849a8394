"""The device and precision are tried, printed and recorded. The GPUs here are mocked."""

import sys

import cloudpickle
import pytest
import torch

from cxrflow import InputError
from cxrflow.models import device
from cxrflow.models.classifier import Classifier
from cxrflow.models.predictor import for_scoring, score
from cxrflow.training.scoring import train_all, train_and_score
from cxrflow.training.settings import ComputeSettings
from cxrflow.training.workers import Workers

pytestmark = pytest.mark.skipif(torch.cuda.is_available(), reason="stands in for a GPU")
OLD_DRIVER = "The NVIDIA driver on your system is too old (found version 11040). Please update it."
NO_KERNEL = "CUDA error: no kernel image is available for execution on the device\nFor debugging"


@pytest.fixture(autouse=True)
def untried():
    """A process tries each device once, and says each thing once."""
    caches = [each for each in vars(device).values() if hasattr(each, "cache_clear")]
    for each in caches:
        each.cache_clear()
    yield
    for each in caches:
        each.cache_clear()


@pytest.fixture
def gpus(monkeypatch):
    """GPUs that are counted, each with the error that it gives when it is used, or None."""
    ones = torch.ones

    def install(*errors):
        def on_gpu(*size, device=None, **more):
            if device and torch.device(device).type == "cuda":
                if error := errors[device.index]:
                    raise RuntimeError(error)
                device = "cpu"
            return ones(*size, device=device, **more)

        monkeypatch.setattr(torch.cuda, "device_count", lambda: len(errors))
        monkeypatch.setattr(torch, "ones", on_gpu)

    return install


def train(planner, phase, cores=1):
    workers = Workers(ComputeSettings(threads=1))
    workers.cores = cores
    return list(train_all(planner.jobs([phase], {}), {"main": phase}, workers))


@pytest.mark.parametrize(
    ("errors", "words"),
    [
        ([OLD_DRIVER] * 2, ["GPU 0, 1 ", "too old", "Update the NVIDIA driver"]),
        ([NO_KERNEL], ["GPU 0 ", "no kernel image", "build of PyTorch that supports"]),
    ],
)
def test_unusable_gpus_give_one_line_and_the_cpu_trains(planner, phase, gpus, capfd, errors, words):
    gpus(*errors)
    # A worker process cannot import conftest.py.
    cloudpickle.register_pickle_by_value(sys.modules[type(phase.train.store).__module__])
    plan = planner(members=2, fit={"epochs": 1, "precision": "float32"})
    records = train(plan, phase, cores=len(errors))  # Two cores train in worker processes.
    printed = capfd.readouterr()
    (line,) = (line for line in printed.err.splitlines() if "GPU" in line)
    assert all(word in line for word in [*words, "so the CPU is used"])
    assert printed.out.count("Training on the CPU in float32.") == 1
    assert [record.params["device"] for record in records] == ["CPU", "CPU"]


def test_scoring_tries_the_gpu_too(planner, phase, gpus, capsys, monkeypatch):
    (job,) = planner().jobs([phase], {})
    network = Classifier(job.design).eval()
    gpus(NO_KERNEL)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    for _ in range(2):
        scores = score(for_scoring(network), phase.test.store.take(["1"]), None).probabilities
    assert scores.sum() == pytest.approx(1)
    assert capsys.readouterr().err.count("no kernel image") == 1


def test_a_gpu_that_works_is_used_beside_one_that_does_not(gpus, capsys):
    gpus(NO_KERNEL, None)
    with torch.inference_mode():
        assert device.usable_gpus() == (1,)
    assert "so another GPU is used" in capsys.readouterr().err


def test_a_gpu_that_torch_does_not_count_is_explained_unless_it_was_hidden(monkeypatch, capsys):
    monkeypatch.setattr("shutil.which", lambda name: name)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert (device.usable_gpus(), capsys.readouterr().err) == ((), "")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    assert device.pick_device().type == "cpu"
    assert "GPU 0 cannot be used" in capsys.readouterr().err


def test_bfloat16_that_fails_its_trial_is_passed_over_or_refused(monkeypatch, capsys):
    def fails(*_):
        raise RuntimeError("could not create a primitive")

    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: True)
    monkeypatch.setattr(torch.nn.functional, "conv2d", fails)
    assert not device.uses_bfloat16(torch.device("cpu"), "auto")
    assert "so float32 is used" in capsys.readouterr().err
    with pytest.raises(InputError, match="precision: auto"):
        device.uses_bfloat16(torch.device("cpu"), "bfloat16")


def test_a_record_keeps_what_trained_the_job_whichever_machine_reads_it(
    planner, phase, monkeypatch, capsys
):
    def machine(bfloat16):
        for name in ("_is_avx512_bf16_supported", "_is_amx_tile_supported"):
            monkeypatch.setattr(torch.cpu, name, lambda: bfloat16)

    whole, broken = (planner(folder).jobs([phase], {})[0] for folder in ("whole", "broken"))
    machine(bfloat16=True)
    store = phase.train.store
    whole.run()
    store.reads, store.kill_at = 0, store.reads - 2
    with pytest.raises(store.Killed):
        broken.run()
    machine(bfloat16=False)
    assert train(planner("whole"), phase)[0].params["precision"] == "bfloat16"
    assert "Training on" not in capsys.readouterr().out
    assert train_and_score(broken, phase).params["precision"] == "bfloat16 and float32"
