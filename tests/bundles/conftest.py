import pytest

from tests.bundles.support import Fleet


@pytest.fixture
def fleet(tmp_path, registry, monkeypatch):
    """Commands run in its root."""
    created = Fleet.create(tmp_path, registry.host)
    monkeypatch.chdir(created.root)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "user-cache"))
    return created
