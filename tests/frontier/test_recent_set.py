"""What was seen lately is remembered, in bounded memory."""

from hypothesis import given, settings
from hypothesis import strategies as st

from crawler.frontier.recent_set import RecentSet


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.integers(1, 5), st.lists(st.integers(0, 20)))
def test_it_knows_the_last_generation_and_at_most_two(size, values):
    recent = RecentSet(size)
    for number, value in enumerate(values):
        known = value in recent
        assert not known or value in values[:number]
        assert recent.add(value) is not known
        assert all(late in recent for late in values[: number + 1][-size:])
        assert sum(other in recent for other in range(21)) <= 2 * size


def test_what_keeps_coming_back_is_never_forgotten():
    recent = RecentSet(3)
    recent.add("menu")
    for page in range(50):
        recent.add(page)
        assert not recent.add("menu")
