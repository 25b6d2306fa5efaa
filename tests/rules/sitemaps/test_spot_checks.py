"""An unchanged lastmod saves a request only where it has earned trust."""

import pytest

from crawler.base.times import moment_of
from crawler.rules.sitemaps.spot_checks import SpotChecks, vouches

DAY = 86400
MAY = "2024-05-01"


@pytest.mark.parametrize(
    ("listed", "stored", "checked", "now", "vouched"),
    [
        (MAY, MAY, "2024-05-10", "2024-05-11", True),
        ("2024-05-11", MAY, "2024-05-10", "2024-05-13", False),
        (None, None, "2024-05-10", "2024-05-11", False),
        (MAY, None, "2024-05-10", "2024-05-11", False),
        ("lately", "lately", "2024-05-10", "2024-05-11", False),
        (MAY, MAY, "2024-05-10", "2024-06-11", False),
        (MAY, MAY, "2024-05-01T09:00", "2024-05-03", False),
        (f"{MAY}T08:00:00Z", f"{MAY}T08:00:00Z", "2024-05-01T09:00", "2024-05-03", True),
    ],
)
def test_a_sitemap_vouches_only_for_what_we_saw_after_its_date(
    listed, stored, checked, now, vouched
):
    assert vouches(listed, stored, moment_of(checked), moment_of(now)) is vouched


@pytest.mark.parametrize(
    ("passed", "lied_at", "luck", "trusted"),
    [
        (3, None, 0.9, False),
        (4, None, 0.9, True),
        (1000, None, 0.01, False),
        (1000, 99 * DAY, 0.9, False),
        (4, 69 * DAY, 0.9, True),
    ],
)
def test_trust_is_earned_still_sampled_and_lost_for_a_month(passed, lied_at, luck, trusted):
    assert SpotChecks(passed).trusts(lied_at, 100 * DAY, luck) is trusted
