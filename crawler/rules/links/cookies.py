"""Which of the cookies that a followed link sets are kept: those that cannot change other pages."""

from collections.abc import Mapping

from crawler.rules.cache.tracking_cookies import is_known_tracker, without_random_parts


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
