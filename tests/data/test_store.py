import os
import pickle
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from joblib import Parallel
from PIL import Image

from cxrflow.data import radiograph, store
from cxrflow.data.store import ImageStore, decoding_pool, file_hashes
from cxrflow.data.store.cached import write_cached
from cxrflow.errors import InputError
from cxrflow.identity import folder_identity

PICTURES = np.random.default_rng(0).integers(256, size=(202, 8, 8), dtype=np.uint8)


@pytest.fixture(scope="module")
def paths(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pictures")
    for number, picture in enumerate(PICTURES):
        Image.fromarray(picture).save(folder / f"{number:03d}.png")
    return sorted(folder.iterdir())


@pytest.fixture
def images(tmp_path, monkeypatch):
    monkeypatch.setattr(store, "SHARD_IMAGES", 64)
    return ImageStore(tmp_path / "store", 8)


def spy(monkeypatch, module, name):
    calls, function = [], getattr(module, name)
    monkeypatch.setattr(module, name, lambda *args: calls.append(args[0]) or function(*args))
    return calls


def test_pictures_come_back_in_the_order_asked(images, paths):
    hashes = images.add(paths).file_hash.to_numpy()
    order = np.random.default_rng(1).integers(len(paths), size=300)
    for reader in (ImageStore(images.root, 8), pickle.loads(pickle.dumps(images))):
        assert np.array_equal(reader.take(hashes[order]), PICTURES[order])


def test_one_percent_more_files_hashes_and_decodes_only_those(images, paths, monkeypatch):
    before = images.add(paths[:200])
    hashed, decoded = (
        spy(monkeypatch, file_hashes, "_hash"),
        spy(monkeypatch, decoding_pool, "decode"),
    )
    after = ImageStore(images.root, 8).add(paths)
    assert sorted(hashed) == decoded == paths[200:]
    assert after[:200].equals(before)


def test_a_copy_is_not_decoded_again(images, paths, tmp_path):
    rows = images.add([paths[0], shutil.copy(paths[0], tmp_path / "copy"), paths[0]])
    assert (images.decoded, len(rows), rows.file_hash.nunique()) == (1, 3, 1)


def test_a_file_rewritten_with_its_size_and_mtime_kept_is_noticed(images, tmp_path):
    path = tmp_path / "picture.bmp"
    for picture in PICTURES[:2]:
        Image.fromarray(picture).save(path)
        os.utime(path, (0, 0))
        assert np.array_equal(images.take(images.add([path]).file_hash)[0], picture)


def test_refused_files_keep_their_rows(images, paths, tmp_path):
    (tmp_path / "empty.dcm").touch()
    rows = images.add([tmp_path / "gone.dcm", paths[0], tmp_path / "empty.dcm"])
    assert rows.excluded.tolist() == ["missing_file", "", "empty_file"]
    assert rows.detail[2].startswith("empty.dcm: it is empty")
    assert (rows.width[1], rows.file_format[1]) == (8, "PNG")


def test_a_file_that_exhausts_memory_costs_only_its_own_row(images, paths, monkeypatch):
    read, greedy = radiograph.read_bitmap, paths[1].read_bytes()
    monkeypatch.setattr(
        radiograph,
        "read_bitmap",
        lambda data, *more: np.empty(2**60, np.uint8) if data == greedy else read(data, *more),
    )
    rows = images.add(paths[:3])
    assert rows.excluded.tolist() == ["", "too_large", ""]
    assert rows.detail[1].startswith("001.png: memory ran out")


def test_a_file_that_kills_its_worker_costs_only_its_own_row(paths, monkeypatch):
    def attempt(path, size):
        return os._exit(1) if path.stem == "002" else path.stem

    monkeypatch.setattr(decoding_pool, "TRIAL_SECONDS", -1)
    monkeypatch.setattr(decoding_pool, "WORKERS_FROM_SECONDS", -1)
    monkeypatch.setattr(decoding_pool, "_attempt", attempt)
    monkeypatch.setattr(decoding_pool, "Parallel", lambda **o: Parallel(**o | {"n_jobs": 2}))
    results = [getattr(each, "cause", each) for each in decoding_pool.decode_all(paths[:5], 8)]
    assert results == ["000", "001", "too_large", "003", "004"]


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[500] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize("suffix", ["pixels", "parquet"])
@pytest.mark.parametrize("damage", [os.remove, lambda path: os.truncate(path, 100), flip_a_bit])
def test_a_damaged_shard_is_left_alone_by_a_reader_and_rebuilt_by_ingest(
    images, paths, suffix, damage
):
    hashes, identity = images.add(paths[:128]).file_hash, folder_identity(images.root)
    damage(next(images.folder.glob(f"*.{suffix}")))
    before = contents(images.root)
    with pytest.raises(InputError) as caught:
        ImageStore(images.root, 8).take(hashes)
    assert contents(images.root) == before
    assert caught.value.cause == "stale_store"
    assert folder_identity(images.root) != identity  # So the next `dvc repro` runs ingest.
    identity = folder_identity(images.root)
    images.add(paths[:128])
    assert (images.decoded, folder_identity(images.root)) == (64, identity)
    assert np.array_equal(images.take(hashes), PICTURES[:128])
    assert len(list(images.folder.iterdir())) == 4


def test_a_new_decoder_rebuilds_the_store(images, paths, monkeypatch):
    images.add(paths[:5])
    monkeypatch.setattr(store, "DECODER_VERSION", store.DECODER_VERSION + 1)
    newer = ImageStore(images.root, 8)
    newer.add(paths[:5])
    assert newer.decoded == 5
    assert len(list(images.folder.glob("*.pixels"))) == 1


def as_decoder_2_left_it(images):
    for file in images.folder.glob("*.parquet"):
        rows = pd.read_parquet(file).drop(columns=["issuer", "decoder"])
        schema = pa.schema(field for field in store.SCHEMA if field.name in rows)
        write_cached(pa.Table.from_pandas(rows, schema), file)


def test_migration_decodes_again_only_what_may_differ(images, paths, tmp_path, monkeypatch):
    Image.new("L", (8, 8)).save(blank := tmp_path / "blank.png")
    Image.fromarray(PICTURES[9]).save(tiff := tmp_path / "paged.tiff")
    with monkeypatch.context() as patch:
        patch.setattr(radiograph, "is_blank", lambda square: False)
        before = images.add(files := [blank, tiff, *paths[:5]])
    as_decoder_2_left_it(images)
    (cache := images.folder / "fingerprints").mkdir()
    decoded = spy(monkeypatch, decoding_pool, "decode")
    after = ImageStore(images.root, 8).add(files)
    assert decoded == [blank, tiff] and cache.exists()
    assert after.excluded[0] == "blank_picture"
    pd.testing.assert_frame_equal(after[1:], before[1:])


def test_a_picture_that_changes_replaces_the_old_one_and_its_caches(images, tmp_path, monkeypatch):
    Image.fromarray(PICTURES[0]).save(tiff := tmp_path / "a.tiff")
    with monkeypatch.context() as patch:
        patch.setattr(radiograph, "_squash", lambda pixels, size: PICTURES[1])
        images.add([tiff])
    as_decoder_2_left_it(images)
    (cache := images.folder / "fingerprints").mkdir()
    hashes = images.add([tiff]).file_hash
    assert np.array_equal(ImageStore(images.root, 8).take(hashes), PICTURES[:1])
    assert not cache.exists()


def test_each_size_has_its_own_pictures(images, paths):
    hashes = images.add(paths[:3]).file_hash
    small = ImageStore(images.root, 4)
    small.add(paths[:3])
    expected = PICTURES[:3].reshape(3, 4, 2, 4, 2).mean((2, 4))
    assert np.abs(small.take(hashes) - expected).max() <= 0.5
    assert np.array_equal(images.take(hashes), PICTURES[:3])


def test_workers_give_the_same_store(images, paths, monkeypatch, tmp_path):
    monkeypatch.setattr(decoding_pool, "TRIAL_SECONDS", -1)
    monkeypatch.setattr(decoding_pool, "WORKERS_FROM_SECONDS", -1)
    (tmp_path / "empty").touch()
    rows = images.add([*paths, tmp_path / "empty"])
    assert rows.excluded.iloc[-1] == "empty_file"
    assert np.array_equal(images.take(rows.file_hash[:-1]), PICTURES)


KILLED = """
import os, sys
from pathlib import Path
from cxrflow.data.store import decoding_pool
from cxrflow.data import store
store.SHARD_IMAGES, decoding_pool.TRIAL_SECONDS, decode = 64, 1e9, decoding_pool.decode
decoding_pool.decode = lambda p, n: os.kill(os.getpid(), 9) if p.stem == "150" else decode(p, n)
store.ImageStore(sys.argv[1], 8).add(sorted(Path(sys.argv[2]).iterdir()))
"""


def test_a_killed_run_loses_only_its_last_shard(images, paths):
    assert subprocess.run([sys.executable, "-c", KILLED, images.root, paths[0].parent]).returncode
    hashes = images.add(paths).file_hash
    assert images.decoded == len(paths) - 128
    assert np.array_equal(images.take(hashes), PICTURES)
    assert not list(images.folder.glob(".*"))


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_reading_does_not_grow_resident_memory(tmp_path, paths):
    def resident():
        with open("/proc/self/statm") as file:  # noqa: PTH123
            return int(file.read().split()[1]) * os.sysconf("SC_PAGESIZE")

    large = ImageStore(tmp_path, 512)
    hashes = large.add(paths).file_hash.tolist()
    before = resident()
    for file_hash in hashes:
        large.take([file_hash])
    assert resident() - before < len(hashes) * 512**2 / 10
