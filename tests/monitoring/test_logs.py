"""The log is short, and shows neither secrets nor a site's control characters."""

import logging
from pprint import pformat

import pytest
from scrapy.settings import Settings

from crawler.monitoring import logs

logger = logging.getLogger(__name__)


@pytest.fixture
def guard(monkeypatch, caplog):
    """Guards the logs for one test only."""
    factory = logging.getLogRecordFactory()
    monkeypatch.setattr(logs, "_secrets", set())
    for name in (*logs._CHATTY, "scrapy.crawler"):
        monkeypatch.setattr(logging.getLogger(name), "filters", [])
    caplog.set_level(logging.DEBUG, "scrapy")
    yield lambda **values: logs.guard_logs(Settings({"LOG_LEVEL": "INFO"} | values))
    logging.setLogRecordFactory(factory)


@pytest.mark.parametrize(
    "text", ["http://me:hunter2@a.test/", "<GET http://a.test/?api_key=hunter2>", "\x1b[2J"]
)
def test_messages_and_tracebacks_are_cleaned(guard, caplog, text):
    guard()
    logger.error("Could not read %s", text, exc_info=ValueError(text))
    assert "Could not read" in caplog.text
    assert "ValueError" in caplog.text
    assert "hunter2" not in caplog.text
    assert "\x1b[2J" not in caplog.text


@pytest.mark.parametrize("name", ["ZYTE_SMARTPROXY_APIKEY", "SHOP_PASSWORD", "HTTPAUTH_PASS"])
def test_the_value_of_a_secret_setting_is_hidden(guard, caplog, name):
    guard(**{name: "hunter2"})
    logger.error("Sent hunter2")
    assert caplog.messages == ["Sent REDACTED"]


def test_a_secret_that_holds_another_is_hidden_whole(guard, caplog):
    secrets = ["hunter2" + "x" * length for length in range(20)]
    guard(**{f"SHOP{n}_PASSWORD": secret for n, secret in enumerate(secrets)})
    logger.error(secrets[-1])
    assert caplog.messages == ["REDACTED"]


@pytest.mark.parametrize(
    ("level", "shown"), [("INFO", ["Trouble"]), ("DEBUG", ["Stats", "Trouble"])]
)
def test_scrapys_chatter_shows_only_when_debugging(guard, caplog, level, shown):
    guard(LOG_LEVEL=level)
    logging.getLogger("scrapy.statscollectors").info("Stats")
    logging.getLogger("scrapy.statscollectors").warning("Trouble")
    assert caplog.messages == shown


def test_the_webhooks_url_is_hidden(guard, caplog):
    guard(ALERT_WEBHOOK_URL="https://hooks.test/T0/B0/key")
    logger.error("Posting to https://hooks.test/T0/B0/key")
    assert caplog.messages == ["Posting to REDACTED"]


@pytest.mark.parametrize("password", ["abc", "back\\slash", "many words " * 20])
def test_the_mail_password_is_hidden_in_scrapys_list_of_settings(guard, caplog, password):
    guard()
    logger.error("%s", pformat({"A": "a" * 80, "MAIL_PASS": password, "MAIL_USER": "me"}))
    assert caplog.messages[0].endswith(" 'MAIL_PASS': REDACTED,\n 'MAIL_USER': 'me'}")
