import pytest


@pytest.fixture(autouse=True)
def docker_config(tmp_path, monkeypatch):
    """Where Docker's config is for this test, so that the developer's own logins are never used."""
    monkeypatch.setenv("DOCKER_CONFIG", str(tmp_path))
    return tmp_path / "config.json"
