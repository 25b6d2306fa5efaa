"""The defaults are safe, and are those of the contract."""

import pytest

from crawler import __version__
from crawler.conf.config import check
from tests.settings.project import project_settings


@pytest.fixture(scope="module")
def defaults():
    return project_settings()


@pytest.mark.parametrize(
    ("name", "value"),
    {
        "TELNETCONSOLE_ENABLED": False,
        "REMOTE_CONTROL_ENABLED": False,
        "DOWNLOAD_VERIFY_CERTIFICATES": True,
        "ROBOTSTXT_OBEY": True,
        "ALLOWED_NETWORKS": [],
        "DOWNLOAD_DELAY": 0.1,
        "CONCURRENT_REQUESTS": 128,
        "CONCURRENT_REQUESTS_PER_DOMAIN": 1,
        "AUTOTHROTTLE_ENABLED": True,
        "AUTOTHROTTLE_START_DELAY": 1,
        "AUTOTHROTTLE_TARGET_CONCURRENCY": 0.5,
        "AUTOTHROTTLE_MAX_DELAY": 60,
        "RETRY_TIMES": 4,
        "RETRY_BACKOFF_BASE": 2,
        "RETRY_MAX_ELAPSED": 900,
        "BODY_SIZE_FLOOR": 256,
        "DOWNLOAD_MAXSIZE": 64 * 2**20,
        "RESUME_MAX_IDLE": 20 * 3600,
    }.items(),
)
def test_a_default_is_as_promised(defaults, name, value):
    assert defaults[name] == value


def test_only_http_and_https_can_be_fetched(defaults):
    handlers = defaults.getwithbase("DOWNLOAD_HANDLERS")
    assert {scheme for scheme, handler in handlers.items() if handler} == {"http", "https"}


def test_a_users_pipelines_add_to_ours_and_run_first(defaults):
    order = project_settings(ITEM_PIPELINES={"mine.Mine": 1000}).getwithbase("ITEM_PIPELINES")
    assert min(order, key=order.get) == "mine.Mine"
    assert set(order) > set(defaults.getwithbase("ITEM_PIPELINES")) != set()


@pytest.mark.parametrize(
    ("values", "header"),
    [
        ({}, f"Mannerly/{__version__}"),
        (
            {"BOT_NAME": "Own", "CONTACT_URL": "https://a.test/", "PURPOSE": "search"},
            f"Own/{__version__} (+https://a.test/; purpose=search)",
        ),
        ({"USER_AGENT": "Other/1"}, "Other/1"),
    ],
)
def test_the_crawler_names_itself(values, header):
    assert check(project_settings(**values)).identity == header
