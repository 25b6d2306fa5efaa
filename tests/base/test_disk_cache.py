"""What is cached is made once, and a cache that cannot be used costs only time."""

import sys

import pytest

from crawler.base.disk_cache import cached


@pytest.fixture
def made(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "prefix", sys.base_prefix)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    return []


def get(made):
    return cached("name", lambda: made.append(1) or b"the bytes")[:9]


def test_it_is_made_once(made, tmp_path):
    assert (get(made), get(made), made) == (b"the bytes", b"the bytes", [1])
    assert [file.name for file in (tmp_path / "mannerly").iterdir()] == ["name"]


@pytest.mark.parametrize("length", [0, 3, 12])
def test_a_copy_that_was_cut_short_is_made_again(made, tmp_path, length):
    get(made)
    file = tmp_path / "mannerly" / "name"
    file.write_bytes(file.read_bytes()[:length])
    assert (get(made), get(made), made) == (b"the bytes", b"the bytes", [1, 1])


def test_with_nowhere_to_keep_it_it_is_made_each_time(made, tmp_path):
    (tmp_path / "mannerly").write_text("a file in the folder's place")
    assert (get(made), get(made), made) == (b"the bytes", b"the bytes", [1, 1])
