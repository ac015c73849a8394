"""A trained network's scores on held-out patients, kept beside its weights."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from cxrflow.atomic import read_json, write_json, writing
from cxrflow.digest import digest_files
from cxrflow.models.classifier import Classifier, count_parameters, share_kept
from cxrflow.models.contents import BATCH
from cxrflow.models.predictor import for_scoring, score
from cxrflow.models.storage import load_network
from cxrflow.progress import progress
from cxrflow.records import Record
from cxrflow.training.examples import Examples
from cxrflow.training.jobs import Job
from cxrflow.training.plan import PhaseDatasets
from cxrflow.training.selection import validation_metrics
from cxrflow.training.workers import Task, Workers

MOST_FEATURES = 800
SCORED = "scored.json"


def score_examples(
    network: Classifier, examples: Examples, label: str, *parts: str
) -> list[np.ndarray]:
    """The named parts of the network's `Reading` of every example."""
    network = for_scoring(network)
    batches = progress(examples.batches(BATCH), label, examples.count_batches(BATCH))
    readings = (score(network, batch.pixels(), batch.boxes) for batch in batches)
    kept = [[getattr(reading, part) for part in parts] for reading in readings]
    return [np.concatenate(each) for each in zip(*kept, strict=True)]


def read_scores(folder: Path, side: str) -> np.ndarray:
    with np.load(folder / f"{side}.npz") as arrays:
        return arrays["scores"]


def read_features(folder: Path, side: str, examples: Examples) -> np.ndarray:
    """The deepest features of as many examples as a t-SNE shows, and NaN for the others."""
    with np.load(folder / f"{side}.npz") as arrays:
        some = arrays["features"]
    features = np.full((len(examples), some.shape[1]), np.nan, some.dtype)
    features[examples.subsample(MOST_FEATURES)] = some
    return features


def train_all(
    jobs: Sequence[Job], lessons: Mapping[str, PhaseDatasets], workers: Workers
) -> Iterator[Record]:
    """Run the jobs in waves: first those that start from no other job, then their children."""
    waiting = list(jobs)
    while waiting:
        keys = {job.key for job in waiting}
        wave = [job for job in waiting if job.start.key not in keys]
        waiting = [job for job in waiting if job.start.key in keys]
        calls = (partial(train_and_score, job, lessons[job.phase]) for job in wave)
        yield from workers.run(list(map(Task, wave, calls)))


def train_and_score(job: Job, lesson: PhaseDatasets) -> Record:
    """Run a job and score its network, each only if not yet done. No test label is read."""
    curves = job.run()
    sides = {"validation": lesson.validation, "test": lesson.test}
    wanted = [examples.pixel_digest for examples in sides.values()]
    file, noted = job.folder / SCORED, job.note(SCORED)
    if noted.get("images") != wanted or noted.get("files") != _hashes(job, sides):
        file.unlink(missing_ok=True)
        network = load_network(Classifier, job.weights)
        for side, examples in sides.items():
            label = f"{job.name}, scoring {side}"
            scores, features = score_examples(network, examples, label, "probabilities", "features")
            with writing(job.folder / f"{side}.npz") as scratch:
                np.savez(
                    scratch, scores=scores, features=features[examples.subsample(MOST_FEATURES)]
                )
        size = {"parameters": count_parameters(network), "share_kept": share_kept(network)}
        write_json(file, {"images": wanted, "files": _hashes(job, sides), "size": size})
    scores = read_scores(job.folder, "validation")
    metrics = validation_metrics(scores, lesson.validation, lesson.task)
    return job.record(curves, metrics, **read_json(file)["size"])


def _hashes(job: Job, sides: Iterable[str]) -> list[str]:
    """Scores that were damaged, or that belong to weights since replaced, are computed again."""
    return [digest_files(file) for file in [job.weights, *(job.folder / f"{s}.npz" for s in sides)]]
