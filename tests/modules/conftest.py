import tarfile
import uuid

import pytest

from tagwarden.pipeline.adapters.registry.client import Registries
from tagwarden.pipeline.cue import program
from tagwarden.pipeline.formats.timoni.modules.service import Modules
from tests.support.modules import write_module
from tests.support.paths import CORPUS
from tests.support.programs import require


@pytest.fixture(autouse=True)
def _cue_and_a_private_cache(tmp_path, monkeypatch):
    require("cue")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "user-cache"))
    monkeypatch.delenv("TIMONI_KUBE_VERSION", raising=False)


@pytest.fixture
def modules(tmp_path):
    registries = Registries()
    yield Modules(registries, tmp_path / "cache")
    registries.close()


@pytest.fixture
def tiny(modules, tmp_path):
    """`tiny(objects, **options)` is a local module."""
    return lambda *objects, **options: modules.local(
        write_module(tmp_path / uuid.uuid4().hex, *objects, **options)
    )


@pytest.fixture
def repository(registry):
    return f"{registry.host}/modules/{uuid.uuid4().hex}"


@pytest.fixture
def public(tmp_path):
    def unpack(name):
        with tarfile.open(CORPUS / "timoni-modules" / f"{name}.tar.gz") as archive:
            archive.extraction_filter = getattr(tarfile, "data_filter", None)
            archive.extractall(tmp_path / name)
        return tmp_path / name

    return unpack


@pytest.fixture
def evaluations(monkeypatch):
    """The arguments of each cue process that evaluates something."""
    started, run = [], program.run

    def counted(arguments, *more, **options):
        if arguments != ["version"]:
            started.append(arguments)
        return run(arguments, *more, **options)

    monkeypatch.setattr(program, "run", counted)
    return started
