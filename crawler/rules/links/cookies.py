"""Which of the cookies that a followed link sets are kept: those that cannot change other pages."""

import re
from collections.abc import Mapping, Sequence
from urllib.parse import unquote

from crawler.rules.cache.tracking_cookies import is_known_tracker, without_random_parts

_A_CHECK = re.compile(r"cookie|check|verif|session|sso")


def may_last(
    name: str, value: str, held: Mapping[str, str], way: Sequence[str], target: str | None
) -> bool:
    """`held` are the site's cookies so far, and `way` the link with the redirects that it has had.

    A cookie lasts if it counts visitors, if it renews a session's id, or if the site will not give
    the page without it, which it shows by sending us back there. `target` is where it sends us.
    """
    if is_known_tracker(name):
        return True
    renews = name in held and without_random_parts(held[name]) == without_random_parts(value)
    if target is None:
        # A signed cookie looks the same whatever it holds, so a query may have changed it.
        return renews and "?" not in way[-1]
    place, _, query = target.split("/", 3)[3].partition("?")
    first = "/" + way[0].split("/", 3)[3].partition("?")[0]
    leads_back = (
        target in way or (first != "/" and first in unquote(query)) or _A_CHECK.search(place)
    )
    return bool(leads_back) and (renews or name not in held)
