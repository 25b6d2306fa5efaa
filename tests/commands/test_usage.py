"""The command calls itself `mannerly`, groups what it can do, and knows its version."""

import shlex

import pytest

from crawler import __version__
from crawler.cli import usage
from crawler.commands import runs
from tests.docs.commands import COMMANDS, parser_of


def test_the_overview_has_each_command_once():
    listed = [name for group in usage.GROUPS.values() for name in group]
    assert sorted(listed) == sorted([*COMMANDS, "list"])


def test_a_command_describes_itself_as_the_overview_does():
    assert runs.Command().short_desc() == usage.GROUPS["Look into a run"]["runs"]


@pytest.mark.parametrize("name", usage.EXAMPLES)
def test_an_example_uses_only_options_that_its_command_has(name):
    command, *words = shlex.split(usage.EXAMPLES[name])
    _, rest = parser_of(name).parse_known_args(words)
    assert (command, [word for word in rest if word.startswith("-")]) == (name, [])


@pytest.mark.parametrize("arguments", [[], ["--help"], ["help"]], ids=str)
def test_the_help_is_ours(mannerly, arguments):
    result = mannerly.run(*arguments, DATA_DIR=None)
    assert (result.code, result.stdout) == (0, usage.overview() + "\n")


@pytest.mark.parametrize("argument", ["--version", "version"])
def test_the_version_is_ours(mannerly, argument):
    assert mannerly.run(argument, DATA_DIR=None).stdout == f"Mannerly {__version__}\n"


@pytest.mark.parametrize("name", ["crawl", "list"])
def test_a_commands_help_names_mannerly(mannerly, name):
    assert f"  mannerly {name}" in mannerly.run(name, "--help").stdout


def test_a_misspelt_command_is_one_line(mannerly):
    result = mannerly.run("crwal")
    assert result.code == 2
    assert result.stderr == "mannerly: there is no command 'crwal': did you mean crawl?\n"
