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
    """The studies through DVC take longest, so each worker starts on one at once."""
    items.sort(key=lambda item: item.path.name not in ("test_study.py", "test_manual.py"))
