import pytest

from support.training import tiny_zoo


@pytest.fixture
def zoo(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tiny_zoo(tmp_path)
