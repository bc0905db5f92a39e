import pytest

from tagwarden.pipeline.adapters.git.clone import Clone
from tests.support.git import Repository


@pytest.fixture
def origin(tmp_path):
    return Repository(tmp_path / "the fleet", {"bundles/shop.cue": "version: 1\n", "README.md": "Fleet\n"})


@pytest.fixture
def clone(tmp_path, origin):
    return Clone(tmp_path / "clone", origin.path, "main")
