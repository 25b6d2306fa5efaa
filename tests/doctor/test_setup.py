"""What doctor makes of our own set-up."""

import os

import pytest
from scrapy import Spider

from crawler.conf.config import check
from crawler.doctor.diagnosis import check_setup
from crawler.doctor.setup import DiskUsage, check_disk
from crawler.spiders.site import SiteSpider
from tests.settings.project import project_settings

CONTACT = "https://crawler.example/contact"
BROWSER = f"Mozilla/5.0 (X11) Chrome/120.0 (+{CONTACT})"


@pytest.fixture
def findings(tmp_path):
    def of(*spiders, **values):
        own = {"DATA_DIR": tmp_path / "data", "FIXTURES_DIR": tmp_path, "CONTACT_URL": CONTACT}
        settings = project_settings(**own | values)
        return check_setup(check(settings), settings, spiders)

    return of


def message(found, name):
    return next(finding.message for finding in found if finding.check == name)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ({}, {}),
        ({"CONTACT_URL": None}, {"contact": "warning"}),
        ({"USER_AGENT": "Mannerly/1"}, {"contact": "warning"}),
        ({"USER_AGENT": BROWSER}, {"user-agent": "problem"}),
        ({"USER_AGENT": f"Mozilla/5.0 (compatible; Mannerly; +{CONTACT})"}, {}),
        ({"USER_AGENT": f"Other (+{CONTACT})"}, {"user-agent": "warning"}),
        ({"DEFAULT_REQUEST_HEADERS": {"User-Agent": BROWSER}}, {"user-agent": "problem"}),
        ({"DOWNLOAD_DELAY": 0}, {"pace": "warning"}),
        ({"CONCURRENT_REQUESTS_PER_DOMAIN": 8}, {"pace": "warning"}),
        ({"AUTOTHROTTLE_ENABLED": False}, {"pace": "warning"}),
        ({"AUTOTHROTTLE_ENABLED": False, "DOWNLOAD_DELAY": 2}, {}),
        ({"DOWNLOAD_SLOTS": {"a.example": {"delay": 0}}}, {"pace": "warning"}),
        ({"DOWNLOAD_MAXSIZE": 0}, {"caps": "warning"}),
        ({"ROBOTSTXT_OBEY": False}, {"guards": "problem"}),
        ({"DOWNLOAD_VERIFY_CERTIFICATES": False}, {"guards": "warning"}),
    ],
)
def test_only_a_setting_that_is_impolite_or_unsafe_is_flagged(findings, values, expected):
    flagged = {f.check: f.level for f in findings(**values) if f.level in ("warning", "problem")}
    flagged.pop("data-dir", None)
    assert flagged == expected


def test_the_caps_are_named_or_their_absence_is(findings):
    assert "No setting limits" in message(findings(), "caps")
    assert "PAGECOUNT=50" in message(findings(CLOSESPIDER_PAGECOUNT=50), "caps")


def test_only_the_users_spiders_without_a_fixture_are_named(findings, tmp_path):
    (tmp_path / "kept" / "home").mkdir(parents=True)
    (tmp_path / "kept" / "home" / "exchange.json").touch()
    own = [type("Own", (Spider,), {"name": name}) for name in ("kept", "bare")]
    assert message(findings(SiteSpider, *own), "fixtures") == "No fixture for bare."


def test_retention_tells_the_size_and_age_and_what_expires(findings, tmp_path):
    file = tmp_path / "data" / "warc" / "old"
    file.parent.mkdir(parents=True)
    file.write_bytes(bytes(2048))
    os.utime(file, (86400, 86400))
    text = message(findings(), "retention")
    assert "2.0 KiB, the oldest file from 1970-01-02. Nothing expires" in text
    assert "over 30 days ago" in message(findings(RETENTION_DAYS=30), "retention")


def test_a_data_dir_below_a_file_is_not_writable(findings, tmp_path):
    (tmp_path / "file").touch(0o755)
    assert "no folder" in message(findings(DATA_DIR=tmp_path / "file" / "data"), "data-dir")


@pytest.mark.parametrize(("free", "level"), [(2**20, "problem"), (2**29, "warning"), (2**31, "ok")])
def test_little_free_space_is_flagged(free, level):
    assert next(check_disk(DiskUsage("data", writable=True, free=free))).level == level
