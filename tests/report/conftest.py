"""A made-up store in a folder of its own."""

from contextlib import closing

import pytest

from tests.report.made_up import Store


@pytest.fixture
def store(tmp_path):
    with closing(Store(tmp_path / "data")) as made:
        yield made
