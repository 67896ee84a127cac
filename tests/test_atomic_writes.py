import errno
import os
import stat

import pytest

import modelavg as mv
from modelavg._files import check_writable, write_atomically


def test_text_is_utf8_with_its_own_line_ends(tmp_path):
    write_atomically(tmp_path / "out", "é\n")
    assert (tmp_path / "out").read_bytes() == b"\xc3\xa9\n"
    assert os.listdir(tmp_path) == ["out"]


def test_permissions_are_those_of_an_ordinary_write(tmp_path):
    plain, new, private = (tmp_path / name for name in ("plain", "new", "private"))
    plain.touch()
    private.touch(0o600)
    write_atomically(new, b"1")
    write_atomically(private, b"1")
    assert new.stat().st_mode == plain.stat().st_mode
    assert stat.S_IMODE(private.stat().st_mode) == 0o600


def test_a_link_stays_a_link(tmp_path):
    (tmp_path / "link").symlink_to("real")
    write_atomically(tmp_path / "link", "new")
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "real").read_text() == "new"


def test_a_pipe_stays_a_pipe(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with open(os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write_atomically(tmp_path / "pipe", "new")
        assert reader.read() == b"new"


def test_a_full_disk_leaves_the_old_file(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    (tmp_path / "out").write_text("old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(mv.InputError, match="no space left"):
        write_atomically(tmp_path / "out", "new")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(
    ("name", "cause"), [("", "is a folder"), ("new/", "is a folder"), ("no/out", "does not exist")]
)
@pytest.mark.parametrize("attempt", [check_writable, lambda path: write_atomically(path, "")])
def test_an_unwritable_place_is_explained(tmp_path, attempt, name, cause):
    with pytest.raises(mv.InputError, match=cause):
        attempt(f"{tmp_path}/{name}")
    assert not os.listdir(tmp_path)
