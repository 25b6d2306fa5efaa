"""The reference names every setting and command that there is."""

import pkgutil
import tomllib
from pathlib import Path

import pytest

from crawler import commands
from settings import defaults

ROOT = Path(__file__).parents[2]
REFERENCE = (ROOT / "docs" / "reference.md").read_text("utf-8")
COMMANDS = [module.name for module in pkgutil.iter_modules(commands.__path__)]
SOURCE = Path(defaults.__file__).read_text("utf-8").partition("# Set by the commands")[0]
SETTINGS = [name for name in vars(defaults) if name.isupper() and f"\n{name}" in SOURCE]


@pytest.mark.parametrize("name", SETTINGS + COMMANDS)
def test_it_is_in_the_reference(name):
    assert f"`{name}`" in REFERENCE or f"`{name} " in REFERENCE


def test_every_command_is_offered_to_projects_with_the_add_on():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    assert sorted(project["entry-points"]["scrapy.commands"]) == sorted(COMMANDS)
