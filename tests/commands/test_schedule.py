"""What `schedule` hands to the nodes, and what it will not let scrapyd log."""

import argparse

import pytest

from crawler.base.errors import UserError
from crawler.commands.schedule import Command, _check
from tests.settings.project import project_settings


def handed_on(*words):
    command, parser = Command(), argparse.ArgumentParser()
    command.settings = project_settings(STATE_URL="postgresql://db.test/a", STORE_URL="s3://crawls")
    command.add_options(parser)
    options = parser.parse_args(["--node", "a.test", *words])
    command.process_options(["site"], options)
    _check(options, 1)
    return command._settings(options)


@pytest.mark.parametrize(("option", "value"), [("--fresh", "never"), ("--resume", "always")])
def test_fresh_and_resume_reach_the_nodes(option, value):
    assert handed_on(option)["RUN_RESUME"] == value


@pytest.mark.parametrize(
    "words",
    [
        ("-a", "api_key=hush"),
        ("-a", "url=https://me:hush@a.test/"),
        ("-s", "PROXIES=me:hush@proxy.test:3128"),
        ("-s", "PROXIES=one.test:3128,two.test:3128:me:hush"),
        ("-s", 'DEFAULT_REQUEST_HEADERS={"Cookie": "visit=hush"}'),
    ],
)
def test_a_secret_is_refused_and_not_quoted(words):
    with pytest.raises(UserError, match="to its log") as refusal:
        handed_on(*words)
    assert "hush" not in str(refusal.value)


def test_proxies_without_passwords_are_handed_on():
    proxies = "http://one.test:3128,10.0.0.1:8080"
    assert handed_on("-s", f"PROXIES={proxies}")["PROXIES"] == proxies
