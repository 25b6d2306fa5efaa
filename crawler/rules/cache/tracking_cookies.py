"""Tells cookies that only count visitors from those that may change a page."""

import re
from functools import lru_cache

from crawler.urls.parameters import words_in_name

# Of analytics and advertising services, load balancers and CDNs. No site builds a page from these.
_TRACKERS = re.compile(
    r"""
    _ga(_\w+)? | _gid | _gat(_\w+)? | _gcl_\w+ | __utm\w | FPID | FPLC | _fb[pc] | _uet[sv]id
    | _pk_[\w.]+ | _hj\w+ | _cl(ck|sk) | __hs\w+ | hubspotutk | ajs_anonymous_id | AMCVS?_.+
    | s_(cc|ecid|fid|sq|vi) | _ym_\w+ | _shopify_[sy] | sbjs_\w+ | _sp_(id|ses)\.\w+
    | __cf_bm | _cfuvid | __cflb | AWSALB\w* | GCLB | ARRAffinity\w* | BIGipServer.*
    | WMF-Last-Access[\w-]* | WMF-Uniq
    """,
    re.VERBOSE,
)
_TRACKING_WORDS = ("analytic", "recent", "stats", "track", "utm", "viewed", "visit")
_RANDOM_PART = re.compile(r"[\w+/-]{16,}|[0-9A-Fa-f]{8,}")


def is_known_tracker(name: str) -> bool:
    return _TRACKERS.fullmatch(name) is not None


@lru_cache(maxsize=1024)
def is_named_like_tracker(name: str) -> bool:
    """Such as `visitor_id`. This is a guess, good only for a visitor who has not signed in."""
    return any(word.startswith(_TRACKING_WORDS) for word in words_in_name(name))


def without_random_parts(value: str) -> str:
    """What is the same in each new session: all of `EUR`, and nothing of a session id."""
    return _RANDOM_PART.sub("*", value)
