import json

import pytest

from tagwarden.pipeline.domain.errors import NotFound
from tagwarden.pipeline.formats.timoni.bundles.loading import load_files
from tagwarden.pipeline.formats.timoni.bundles.updater import apply_changes, plan_updates
from tests.support.paths import CASES

FOLDERS = sorted((CASES / "bundle-updates").iterdir())


class Published:
    def __init__(self, repositories):
        self.repositories = {url.removeprefix("oci://"): tags for url, tags in repositories.items()}

    def tags(self, repository):
        if repository not in self.repositories:
            raise NotFound(repository)
        return list(self.repositories[repository])

    def resolve(self, repository, tag):
        return self.repositories[repository][tag]


def as_saved_on_windows(data):
    return b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n")


@pytest.mark.parametrize("save", [bytes, as_saved_on_windows])
@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_a_bundle_is_updated_as_its_case_expects(folder, save, tmp_path):
    case = json.loads((folder / "case.json").read_text())
    expect = case["expect"]
    after = {
        path.relative_to(folder / "after"): path for path in (folder / "after").rglob("*") if path.is_file()
    }
    for name in after:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(save((folder / name).read_bytes()))

    files = load_files(tmp_path, case["files"])
    plan = plan_updates(files, Published(case["tags"]), case["level"])

    assert [change.to_json() for change in plan.changes] == expect["changes"]
    assert plan.skipped == expect["skipReasons"]
    assert {error.reason for error in plan.errors} == ({expect["errorKind"]} if expect["error"] else set())
    written = {} if plan.errors else apply_changes(files, plan.changes)[0].changed_since(files)
    for name, path in after.items():
        assert written.get(str(name), (tmp_path / name).read_bytes()) == save(path.read_bytes())
