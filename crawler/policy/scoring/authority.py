"""Authority: PageRank that starts at the seeds and nowhere else.

A page passes on less than it has, and none is made along the way. So however many pages a farm
makes, together they hold a bounded multiple of what honest links gave them.
"""

import numpy as np

from crawler.store.graph.records import Array, FetchState

_DAMPING = 0.85
_EXTERNAL = 3.0
_DRIFT = 0.3
_NEGLIGIBLE = 0.02
_FLOOR = 0.01
_TRACE = 1e-20
_FLOW = 0.15
_FEW, _MAX_INSIDE = 3, 20
_MIN_STANDING = 0.003


def held(urls: Array) -> Array:
    return np.asarray(urls["authority"].astype(float) + urls["seed"])


def to_pass_on(urls: Array, trash: Array) -> Array:
    """A redirect is only another name for its target, so it is damped far less."""
    damping = np.where(urls["standing"] == FetchState.REDIRECT, 0.95, _DAMPING)
    return np.asarray(held(urls) * damping * (1 - trash))


def shared_out(due: Array, page: Array, external: Array) -> Array:
    """Each link's part of what is due from its page. Another source's word counts for more.

    It is never less than a trace, or a long way from the seeds it would round to nothing.
    """
    weights = np.where(external, _EXTERNAL, 1.0)
    parts = due[page] * weights / np.bincount(page, weights)[page]
    return np.asarray(np.maximum(parts, _TRACE * external))


def share_of_source(urls: Array, brought: Array) -> Array:
    """From 0 to 1: each URL's authority against all that came into its source."""
    return np.asarray(np.minimum(urls["authority"] / np.maximum(brought, _TRACE), 1))


def unit(seeds: int, fetched: int) -> float:
    """About the authority of an average fetched page."""
    return max(seeds, 1) / max(fetched, seeds, 1)


def drift(urls: Array, trash: Array, usual: float) -> Array:
    """How far each page's links are from what they are due; 0 where that is too little to mind."""
    error = np.abs(to_pass_on(urls, trash) - urls["passed"])
    matters = urls["linking"] & (error > _DRIFT * urls["passed"] + _NEGLIGIBLE * usual)
    return np.where(matters, error, 0.0)


def factor(urls: Array, sources: Array, source_at: Array, usual: float) -> Array:
    """Early on, authority says mostly how near the seeds are, so backlinks are counted too.

    A source can make any number of those, and of URLs. So backlinks count only up to a few for
    each source in good standing that links to it, and its standing is spread over its URLs.
    """
    vouchers = sources["vouchers"] + sources["seeded"]
    standing = np.clip((1 + vouchers) / (3.0 + sources["urls"]), _MIN_STANDING, 1)[source_at]
    limit = _FEW * vouchers[source_at]
    outside = np.minimum(urls["outside"], limit)
    inside = np.minimum(urls["backlinks"] - urls["outside"], np.minimum(limit, _MAX_INSIDE))
    flow = (_FLOOR + held(urls) / usual) ** _FLOW
    return np.asarray(flow * np.sqrt((1 + outside) * standing) * (1 + outside + inside))
