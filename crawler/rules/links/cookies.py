"""Which of the cookies that a followed link sets are kept: those that cannot change other pages.

A link that chooses a language, a currency or a region, or logs out, is fetched without cookies,
since the site may keep the choice in its session. A link that only redirects back, or to the front
page, may have made a choice too, so the listed URL is then asked for a new session.
"""

from collections.abc import Mapping

from crawler.rules.cache.tracking_cookies import is_known_tracker, without_random_parts
from crawler.rules.scope import is_front_page
from crawler.urls.normalization import normalise


def may_last(name: str, value: str, held: Mapping[str, str], url: str, *, needed: bool) -> bool:
    """`held` are the site's cookies so far. `needed`: the site sent us back to the link with it.

    A cookie lasts if it counts visitors, if it renews a session's id, or if the site would not give
    the page without it and it replaces nothing.
    """
    if is_known_tracker(name) or (needed and name not in held):
        return True
    renews = name in held and without_random_parts(held[name]) == without_random_parts(value)
    # A signed cookie looks the same whatever it holds, so a query may have changed it.
    return renews and (needed or "?" not in url)


def leads_back(url: str, target: str, referer: str) -> bool:
    """Whether a link's redirect goes where a switch's does: to no page that the link could mean."""
    to = normalise(target)
    return to != normalise(url) and (to == normalise(referer) or is_front_page(to))
