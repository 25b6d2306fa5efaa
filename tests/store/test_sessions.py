"""Each of a run's workers adds its own changes to the one stored session."""

import pytest

from crawler.run.session import Session
from crawler.store.runs.jobs import Job, Mode, Resume, open_run
from crawler.store.runs.sessions import merged, save_session, stored_session


@pytest.mark.parametrize(
    ("before", "ours", "theirs", "both"),
    [
        ({}, {"a": 1}, {"b": 2}, {"a": 1, "b": 2}),
        ({"a": 1, "b": 1}, {"a": 2, "b": 1}, {"a": 1, "b": 3}, {"a": 2, "b": 3}),
        ({"a": 1, "b": 1}, {"b": 1}, {"a": 1}, {}),
        ({"a": 1}, {"a": 2}, {"a": 3}, {"a": 2}),
        ({"s": {1, 2}}, {"s": {1, 2, 3}}, {"s": {2, 4}}, {"s": {2, 3, 4}}),
        ({}, {"d": {"x": [1]}}, {"d": {"y": [2]}}, {"d": {"x": [1], "y": [2]}}),
    ],
)
def test_both_sides_changes_stand(before, ours, theirs, both):
    assert merged(before, ours, theirs) == both


def test_a_workers_stale_copy_does_not_undo_anothers_change(db, folder):
    run, _ = open_run(db, folder, Job("shop", {}), Mode.CRAWL, Resume.NEVER, 0, 0)

    def worker():
        session, state = Session(stored_session(db, run.id)), {}
        state.update(session.keep("state", lambda: state, state.update) or {})
        return session, state

    def save(session):
        save_session(db, run.id, session.text, session.changes(final=True))

    first, state = worker()
    state.update(a="old", b="old")
    save(first)
    second, other = worker()
    state["a"], other["b"] = "new", "new"
    save(first)
    save(second)
    first.take_in(stored_session(db, run.id))
    assert state == worker()[1] == {"a": "new", "b": "new"}
