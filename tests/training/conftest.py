import pytest

from support.training import tiny_zoo


@pytest.fixture
def zoo(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tiny_zoo(tmp_path)


@pytest.fixture
def torch_loaded():
    """So that each forked job need not import it again."""
    import torch._dynamo  # noqa: F401

    import effrob.jobs.worker
    import effrob.training.trainer  # noqa: F401
