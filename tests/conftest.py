from pathlib import Path

import pytest
from hypothesis import settings

import cxrflow  # noqa: F401  (switches telemetry off before any test imports MLflow or DVC)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("needs the real radiographs, cases and reference values in ../shared")
    return folder


def pytest_collection_modifyitems(items):
    """The study through DVC takes as long as all the rest, so one worker starts on it at once."""
    items.sort(key=lambda item: item.path.name != "test_study.py")
