"""An extra's install line is that of pyproject.toml."""

import tomllib
from pathlib import Path

import pytest

from crawler.base.extras import EXTRAS

PROJECT = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text("utf-8"))


@pytest.mark.parametrize("name", EXTRAS)
def test_its_line_installs_what_the_extra_holds(name):
    assert list(EXTRAS[name].requirements) == PROJECT["project"]["optional-dependencies"][name]
