import re
from pathlib import Path

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from lossprint.store.layout import file_in, folder_name, page_above


@given(st.text(), st.text())
@example("a b", "a-b")
@example("Host", "host")
@example("..", "-rf")
@example("a--b", "a" * 300)
def test_folder_names_are_harmless_and_distinct(first, second):
    name = folder_name(first)
    assert re.fullmatch(r"[a-z0-9][a-z0-9._-]{0,71}", name)
    assert "--" not in name  # It parts the two hosts of a path.
    assert (name == folder_name(second)) == (first == second)


def test_an_ordinary_host_name_is_its_own_folder_name():
    assert folder_name("node-1.example.org") == "node-1.example.org"


@pytest.fixture
def store(tmp_path):
    for name in ("campaigns/a/index.html", "campaigns/a/paths/p/report.html", "studies/r/s/report.html", ".hidden"):
        (tmp_path / "store" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "store" / name).touch()
    (tmp_path / "store-secret").touch()
    (tmp_path / "store/link").symlink_to(tmp_path / "store-secret")
    (tmp_path / "store/loop").symlink_to(tmp_path / "store/loop")
    return tmp_path / "store"


def test_only_visible_files_inside_the_store_are_found(store):
    assert file_in(store, "campaigns/a/index.html") == store / "campaigns/a/index.html"
    for name in ("../store-secret", f"{store}-secret", "link", "loop", ".hidden", "campaigns", "a\0b", "x" * 5000):
        assert file_in(store, name) is None


def test_the_nearest_page_above_a_name_is_inside_the_store(store):
    (store.parent / "index.html").touch()
    assert page_above(store, "campaigns/a/paths/p/exports/x") == Path("campaigns/a/paths/p/report.html")
    assert page_above(store, "campaigns/a/" + "x/" * 5000) == Path("campaigns/a/index.html")
    for name in ("campaigns/b/x", "../x", f"{store}/campaigns/a/x", "a\0b"):
        assert page_above(store, name) is None
