"""Whether a sitemap's unchanged `lastmod` may save a request.

Sitemaps can be wrong, so each run fetches the first four such pages of a host, and then one in
twenty. If one has changed, the skipped pages are fetched, and the host's `lastmod` is ignored for
30 days.
"""

from dataclasses import dataclass

from crawler.base.times import MAX_SKEW
from crawler.rules.sitemaps.lastmod import lastmod_end

_FIRST_CHECKS = 4
_LATER_SHARE = 0.05
_MONTH = 30 * 86400.0


def vouches(listed: str | None, stored: str | None, checked_at: float, now: float) -> bool:
    """Whether the sitemap says that the page is as it was when we last checked it."""
    if listed is None or listed != stored or not -MAX_SKEW <= now - checked_at <= _MONTH:
        return False
    end = lastmod_end(listed)
    # A bare date also covers edits made later on that day: look once more when the day is over.
    return end is not None and not checked_at < end <= now


@dataclass(slots=True)
class SpotChecks:
    """In each run, a host earns trust by pages that were fetched although vouched for."""

    passed: int = 0

    def trusts(self, lied_at: float | None, now: float, luck: float) -> bool:
        if lied_at is not None and now - lied_at < _MONTH:
            return False
        return self.passed >= _FIRST_CHECKS and luck >= _LATER_SHARE
