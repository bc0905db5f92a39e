import gzip
import io
import tarfile

import pytest

from tagwarden.pipeline.adapters.registry import archives
from tagwarden.pipeline.adapters.registry.archives import pack, unpack
from tagwarden.pipeline.domain.errors import InvalidInput

FILES = {"values.cue": b"a: 1\n", "templates/größe.cue": b"", "deep/" + "n" * 200: b"\0\xff"}


def layer(*entries):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for name, kind in entries:
            entry = tarfile.TarInfo(name)
            entry.type, entry.linkname, entry.mode = kind, "..", 0o4777
            archive.addfile(entry)
    return buffer.getvalue()


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_packing_is_reproducible_and_unpacks_to_the_same_files(tmp_path):
    data = pack(FILES)
    assert data == pack(dict(reversed(FILES.items())))
    with tarfile.open(fileobj=io.BytesIO(data)) as archive:
        assert {(entry.mtime, entry.uid, entry.uname) for entry in archive} == {(0, 0, "")}
    unpack(data, tmp_path / "new")
    assert contents(tmp_path / "new") == FILES


def test_links_devices_and_modes_are_left_behind(tmp_path):
    others = [("out", tarfile.SYMTYPE), ("hard", tarfile.LNKTYPE), ("pipe", tarfile.FIFOTYPE)]
    unpack(layer(("./", tarfile.DIRTYPE), *others, ("out/file", tarfile.REGTYPE)), tmp_path / "in")
    assert sorted(str(path.relative_to(tmp_path)) for path in tmp_path.rglob("*")) == [
        "in",
        "in/out",
        "in/out/file",
    ]
    assert not (tmp_path / "in/out/file").stat().st_mode & 0o4111


@pytest.mark.parametrize("name", ["../file", "a/../../file", "{outside}/file"])
def test_a_path_that_leaves_the_folder_is_refused_before_anything_is_written(tmp_path, name):
    with pytest.raises(InvalidInput, match=r"app:1: .* is outside the package"):
        unpack(pack({"+first": b"", name.format(outside=tmp_path): b""}), tmp_path / "in", "app:1")
    assert contents(tmp_path) == {}


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"", "corrupt"),
        (b"plain text", "corrupt"),
        (gzip.compress(b"not a tar file" * 100), "corrupt"),
        (pack(FILES)[:-20], "corrupt"),
        (layer(("a", tarfile.REGTYPE), ("a/b", tarfile.REGTYPE)), "corrupt"),
        (layer(("sparse", tarfile.GNUTYPE_SPARSE)), "corrupt"),
        (pack({"n" * 300: b""}), "corrupt"),
        (pack({"big": bytes(2 << 20)}), "too-large"),
        (pack({str(number): b"" for number in range(101)}), "too-large"),
        (layer(*((f"{number}/a/b/c", tarfile.REGTYPE) for number in range(30))), "too-large"),
        (pack({"a/" * 70 + "b": b""}), "too-large"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_or_oversized_layer_is_refused(tmp_path, monkeypatch, data, reason):
    monkeypatch.setattr(archives, "MAX_UNPACKED", 1 << 20)
    monkeypatch.setattr(archives, "MAX_ENTRIES", 100)
    with pytest.raises(InvalidInput) as caught:
        unpack(data, tmp_path)
    assert caught.value.problems[0].reason == reason
