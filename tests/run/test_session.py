"""Cookies and spider.state are saved when they change, and never fail a commit."""

import json
from itertools import count
from types import SimpleNamespace

import pytest

from crawler.run.session import Session


def test_what_was_saved_comes_back_with_its_types():
    first, state = Session(None), {"seen": {(1, b"\0")}}
    assert first.keep("state", lambda: state) is None
    assert Session(first.changes(final=True)).keep("state", dict) == state


def test_nothing_is_saved_until_something_changes():
    session, state = Session(None), {}
    session.keep("state", lambda: state)
    session.changes(final=True)
    assert session.changes(final=True) is None
    state["page"] = 2
    assert Session(session.changes(final=True)).keep("state", dict) == {"page": 2}


def test_a_part_that_cannot_be_stored_is_told_once_and_spares_the_others(caplog):
    session = Session(None)
    session.keep("state", object)
    session.keep("cookies", lambda: ["a=1"])
    stored = session.changes(final=True)
    session.changes(final=True)
    assert Session(stored).keep("cookies", list) == ["a=1"]
    assert caplog.text.count("state will not survive") == 1


def test_a_part_that_no_longer_fits_is_dropped_with_a_warning(caplog):
    stored = json.dumps({"state": '{"$": "object", "v": ["gone:Item", {}]}'})
    assert Session(stored).keep("state", dict) is None
    assert "no longer fits" in caplog.text


@pytest.mark.parametrize(("size", "each_time"), [(10, True), (200_000, False)])
def test_only_a_large_session_is_saved_less_often_and_always_at_the_end(
    monkeypatch, size, each_time
):
    ticks = count()
    monkeypatch.setattr("crawler.run.session.time", SimpleNamespace(monotonic=ticks.__next__))
    session = Session(None)
    session.keep("state", lambda: ["x" * size, next(ticks)])
    saved = [session.changes(final=final) is not None for final in (False, False, True)]
    assert saved == [True, each_time, True]
