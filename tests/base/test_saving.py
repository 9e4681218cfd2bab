"""Saving where a user says: no other kind of file is lost, and the path means what it does in a shell."""

import os
import stat

import numpy as np
import pytest

import phyip
from phyip import checks
from phyip.audited import Row, page
from phyip.cli import main
from phyip.files import atomic
from phyip.store import store_folder


@pytest.fixture(scope="module")
def exam():
    return phyip.examine(np.sin, np.linspace(1, 2, 40)[:, None], {"odd": checks.Symmetric(np.negative)})


@pytest.fixture(params=["examination", "row", "page"])
def save(request, exam):
    row = Row.of(exam, "sine")
    return {"examination": exam.save, "row": row.save, "page": lambda path: page.write([row], path, "")}[request.param]


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    return tmp_path / "home"


def test_only_an_empty_file_or_one_of_the_same_kind_is_replaced(save, tmp_path):
    (mine := tmp_path / "mine.json").write_text('{"format": 1}')
    os.mkfifo(pipe := tmp_path / "pipe")
    for path, reason in {mine: "left as it is", pipe: "not a regular file", tmp_path: "is a folder"}.items():
        with pytest.raises(phyip.InputError, match=reason):
            save(path)
    assert mine.read_text() == '{"format": 1}'
    mine.write_text("")
    save(mine)
    save(mine)
    assert "sine" in mine.read_text() or "odd" in mine.read_text()


def test_a_link_stays_a_link_and_a_private_file_is_never_readable_by_others(tmp_path):
    (file := tmp_path / "file").touch(0o600)
    (link := tmp_path / "link").symlink_to(file)
    with atomic(link) as scratch:
        assert stat.S_IMODE(scratch.stat().st_mode) == 0o600
        scratch.write_text("new")
    assert (link.is_symlink(), file.read_text(), stat.S_IMODE(file.stat().st_mode)) == (True, "new", 0o600)


def test_a_tilde_is_the_home_folder(exam, home, monkeypatch):
    exam.save("~/exam.json")
    Row.of(phyip.Examination.load("~/exam.json"), "sine").save("~/row.json")
    assert Row.load("~/row.json").model == "sine"
    assert main(["table", "~/row.json", "--out=~/page.html"]) == 0
    assert sorted(path.name for path in home.iterdir()) == ["exam.json", "page.html", "row.json"]
    monkeypatch.setenv("PHYIP_STORE", "~/store")
    assert store_folder() == home / "store"
    assert not os.path.exists("~")
