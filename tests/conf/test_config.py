"""A wrong value or a near-miss name is one clear line, and users' own settings pass."""

import pytest

from crawler.base.errors import UserError
from crawler.conf.config import check
from tests.settings.project import project_settings


def complaint(name, value):
    with pytest.raises(UserError) as caught:
        check(project_settings(**{name: value}))
    assert "\n" not in str(caught.value)
    return str(caught.value)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("DOWNLOAD_DELAY", "fast"),
        ("DOWNLOAD_DELAY", "-1"),
        ("DOWNLOAD_DELAY", "nan"),
        ("CONCURRENT_REQUESTS_PER_DOMAIN", "0"),
        ("AUTOTHROTTLE_TARGET_CONCURRENCY", "0"),
        ("RETRY_TIMES", "1.5"),
        ("RETRY_HTTP_CODES", "500,teapot"),
        ("ROBOTSTXT_OBEY", "no"),
        ("DOWNLOAD_VERIFY_CERTIFICATES", "maybe"),
        ("BOT_NAME", "My Bot"),
        ("CONTACT_URL", "a.test"),
        ("USER_AGENT", "a\r\nb"),
        ("PURPOSE", "training"),
        ("ALLOWED_NETWORKS", "intranet"),
        ("MAX_FAILED_SOURCES", "20"),
        ("DOWNLOAD_SLOTS", '{"a.test": {"delay": -1}}'),
        ("DATA_DIR", ""),
        ("LOG_LEVEL", "LOUD"),
        ("DEPTH_LIMIT", "deep"),
        ("DEPTH_LIMIT", "1.5"),
        ("POLICY_TARGET_RATE", "0"),
        ("HOST_QUOTA", "-1"),
        ("POLICY_TIME_TO_LIVE", "inf"),
        ("POLICY_EXPIRE_AFTER", "-1"),
        ("POLICY_MAX_BYTES", "-1"),
    ],
)
def test_a_wrong_value_is_named_with_its_setting(name, value):
    assert complaint(name, value).startswith(f"setting {name}={value!r}: ")


def test_a_password_in_a_wrong_value_is_not_shown():
    assert "hunter2" not in complaint("DOWNLOAD_DELAY", "postgresql://me:hunter2@db.test/state")


@pytest.mark.parametrize(
    ("name", "meant"),
    [
        ("DOWNLOAD_DEALY", "DOWNLOAD_DELAY"),
        ("download-delay", "DOWNLOAD_DELAY"),
        ("ROBOTS_TXT_OBEY", "ROBOTSTXT_OBEY"),
        ("CONTACT_URI", "CONTACT_URL"),
        ("DATADIR", "DATA_DIR"),
        ("ALLOWED_NETWORK", "ALLOWED_NETWORKS"),
        ("PURPSOE", "PURPOSE"),
    ],
)
def test_a_near_miss_is_refused_with_the_name_that_was_meant(name, meant):
    assert complaint(name, "1") == f"there is no setting {name!r}: did you mean {meant}?"


@pytest.mark.parametrize(
    "name",
    [
        *("DATABASE_URL", "MONGO_URI", "SHOP_PASSWORD", "CONTACT_EMAIL", "DOWNLOAD_DIR"),
        *("STORE_ID", "ZYTE_SMARTPROXY_APIKEY", "IMAGES_STORE", "START_URL", "STORAGE_URL"),
    ],
)
def test_a_users_own_setting_passes(name):
    assert check(project_settings(**{name: "x"})) == check(project_settings())


def test_values_typed_as_text_become_rules():
    slots = '{"slow.test": {"delay": 5}}'
    config = check(
        project_settings(RETRY_ENABLED="0", RETRY_HTTP_CODES="500, 503", DOWNLOAD_SLOTS=slots)
    )
    assert (config.retry.times, config.retry_http_codes) == (0, {500, 503})
    assert (config.pace("slow.test").floor, config.pace("other.test").floor) == (5, 0.1)
