import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


WORKFLOW_TESTS = {"slurm", "workflow"}


@pytest.hookimpl(tryfirst=True)  # before -m selects
def pytest_collection_modifyitems(items):
    """Slow files first, so that no worker is left to finish one alone."""
    for item in items:
        if item.path.parent.name in WORKFLOW_TESTS:
            item.add_marker(pytest.mark.slow)
        if item.get_closest_marker("long") and not os.environ.get("EFFROB_SLOW_TESTS"):
            item.add_marker(pytest.mark.skip(reason="EFFROB_SLOW_TESTS is unset"))
    items.sort(key=lambda item: item.path.parent.name not in WORKFLOW_TESTS)


@pytest.fixture(scope="session")
def shared_data():
    """Real test data, which is not part of the project."""
    if not (folder := os.environ.get("EFFROB_TEST_DATA")):
        pytest.skip("EFFROB_TEST_DATA does not name a folder of real test data")
    return Path(folder).resolve()


@pytest.fixture
def torch_loaded():
    """So that each forked job need not import it again."""
    import torch._dynamo  # noqa: F401

    import effrob.jobs.worker
    import effrob.training.trainer  # noqa: F401
