import os
import stat

import pytest

from motiond.models.files import replace_file, replacing


def test_a_failure_on_the_way_leaves_the_old_file_and_no_other(tmp_path):
    (path := tmp_path / "a.csv").write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing(path) as file:
        file.write("half")
        raise KeyboardInterrupt
    with pytest.raises(FileExistsError):
        replace_file(path, b"new", overwrite=False)
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "old"


def test_the_content_is_synced_before_it_gets_its_name_and_the_name_after(tmp_path, monkeypatch):
    path, synced = tmp_path / "a", []
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.append((os.fstat(descriptor).st_ino, path.exists())))
    replace_file(path, b"new")
    assert synced == [(path.stat().st_ino, False), (tmp_path.stat().st_ino, True)]


def test_links_permissions_and_pipes_stay_what_they_are(tmp_path):
    (usual := tmp_path / "usual").touch()
    replace_file(path := tmp_path / "a", b"old")
    assert path.stat().st_mode == usual.stat().st_mode
    path.chmod(0o640)
    (link := tmp_path / "link").symlink_to(path)
    replace_file(link, b"new")
    assert link.is_symlink() and path.read_bytes() == b"new" and stat.S_IMODE(path.stat().st_mode) == 0o640

    os.mkfifo(pipe := tmp_path / "pipe")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        replace_file(pipe, b"through")
        assert reader.read() == b"through"


def test_an_error_names_the_file_that_was_asked_for(tmp_path):
    with pytest.raises(FileNotFoundError) as error:
        replace_file(tmp_path / "missing/a", b"")
    assert error.value.filename == str(tmp_path / "missing/a")
