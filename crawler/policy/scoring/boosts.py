"""The boosts: small named rules that each multiply a URL's base weight."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from crawler.base.times import DAY, MAX_SKEW
from crawler.conf.policy_settings import PolicyRules
from crawler.policy.scoring import authority, freshness
from crawler.store.graph.records import Array, FetchState, ramp

_BY_STANDING = {
    FetchState.NEW: 1.0,
    FetchState.GOOD: 1.0,
    FetchState.DUPLICATE: 0.2,
    FetchState.REDIRECT: 0.1,
    FetchState.GONE: 0.02,
    FetchState.FAILING: 0.1,
    FetchState.BARRED: 0.02,
}
_STATUS = np.array([_BY_STANDING[standing] for standing in FetchState])
_TRIES_IF_GONE, _TRIES_IF_FAILING = 2, 6
_LONG_AGO = 365 * DAY


@dataclass(frozen=True)
class UrlEvidence:
    """Some URLs, with all that bears on their weights."""

    urls: Array
    sources: Array
    trash: Array
    """For each of `sources`."""
    source_at: Array
    """For each URL, its row of `sources`."""
    rules: PolicyRules
    now: float
    started_at: float
    usual_authority: float

    @cached_property
    def new(self) -> Array:
        return np.asarray(self.urls["standing"] == FetchState.NEW)

    @cached_property
    def fetched_at(self) -> Array:
        return self.believed(self.urls["fetched_at"])

    def believed(self, times: Array) -> Array:
        """A time that is ahead of now came from a wrong clock, and is taken to be long past."""
        return np.where(times > self.now + MAX_SKEW, self.now - _LONG_AGO, times)

    @cached_property
    def age(self) -> Array:
        return np.where(self.new, 0.0, np.maximum(self.now - self.fetched_at, 0))

    @cached_property
    def unviewed(self) -> Array:
        return np.asarray(np.maximum(self.now - self.urls["viewed_at"], 0))

    @cached_property
    def owed(self) -> Array:
        """Seeds that this run has not fetched."""
        unfetched = self.new | (self.fetched_at < self.started_at)
        return np.asarray(self.urls["seed"] & unfetched & (self.rules.strength("seed") > 0))

    @cached_property
    def aside(self) -> Array:
        return np.asarray((self.urls["aside_for"] == int(self.started_at)) & (self.started_at > 0))

    @cached_property
    def pending_error(self) -> Array:
        """Fine before, failing now, and not yet tried often enough to be believed."""
        failures = self.urls["failures"]
        tries = np.where(
            self.urls["standing"] == FetchState.GONE, _TRIES_IF_GONE, _TRIES_IF_FAILING
        )
        pending = (self.urls["good_at"] > 0) & (failures > 0) & (failures < tries)
        return np.asarray(pending & (self.rules.strength("pending_error") > 0))

    @cached_property
    def change_rate(self) -> Array:
        if not self.rules.strength("change"):
            return np.full(len(self.urls), freshness.USUAL_RATE)
        of_sources = freshness.change_rate(self.sources, freshness.USUAL_RATE)
        prior = np.sqrt(np.clip(of_sources, 1 / (300 * DAY), 1 / DAY) * freshness.USUAL_RATE)
        return freshness.change_rate(self.urls, prior[self.source_at])

    @cached_property
    def usual_gain(self) -> Array:
        return np.where(self.new, 1.0, freshness.gain(freshness.USUAL_RATE, self.age))


def domain_quality(seen: UrlEvidence) -> Array:
    """Lower for text in no language, in unwanted ones or in very many, for a crowd of hosts that
    nobody links to, for a name that a platform hands out free, and for URLs that fail."""
    sources = seen.sources
    pages = sources["pages"] + 2
    quality = (1 - 0.5 * sources["wordless"] / pages) * (1 - 0.95 * sources["foreign"] / pages)
    quality *= 1 - 0.5 * ramp(np.bitwise_count(sources["languages"]).astype(float), 8, 24)
    quality *= 1 - 0.5 * ramp(sources["hosts"] / (1 + sources["vouched_hosts"]), 10, 100)
    quality *= np.where(sources["platform"] & (sources["vouchers"] < 2), 0.7, 1.0)
    quality *= (sources["good"] + 3) / (sources["fetched"] + 3)
    return np.asarray(quality[seen.source_at])


def first_look(seen: UrlEvidence) -> Array:
    """An unseen source comes early, and then the pages nearest to where it was entered.

    Far from the seeds all pages have next to no authority, so nearness goes by their share of
    what the source was brought.
    """
    sources = seen.sources
    fetched = sources["fetched"][seen.source_at]
    brought = (sources["authority"].astype(float) + sources["seeded"])[seen.source_at]
    nearness = np.where(fetched == 0, 1.0, np.sqrt(authority.share_of_source(seen.urls, brought)))
    return np.where(seen.new, 1 + 4 * nearness / (1 + fetched / 32), 1.0)


def seed(seen: UrlEvidence) -> Array:
    """Each run fetches the seeds before all else, however fresh they are."""
    return np.where(seen.owed, 1e6 / seen.usual_gain, 1.0)


def new_viewed(seen: UrlEvidence) -> Array:
    """A link that was seen lately is likelier still to work."""
    return np.where(seen.new, 0.5 + 0.5 / (1 + seen.unviewed / (30 * DAY)), 1.0)


def status(seen: UrlEvidence) -> Array:
    return np.where(seen.pending_error, 1.0, _STATUS[seen.urls["standing"]])


def pending_error(seen: UrlEvidence) -> Array:
    """Counts as nearly a new page, however lately it was tried."""
    sooner = np.maximum(0.3 / np.maximum(seen.urls["failures"], 1) / seen.usual_gain, 2)
    return np.where(seen.pending_error, sooner, 1.0)


def known_viewed(seen: UrlEvidence) -> Array:
    """A page that has been linked to since its last fetch is still in use."""
    return np.where(~seen.new & (seen.unviewed < seen.age), 1.2, 1.0)


def long_unfetched(seen: UrlEvidence) -> Array:
    """Grows without bound, so that every page has its turn in the end."""
    return np.asarray(1 + (seen.age / (120 * DAY)) ** 2)


def change(seen: UrlEvidence) -> Array:
    """The gain at the page's own rate of change, against that at the usual rate."""
    own = freshness.gain(seen.change_rate, seen.age) / seen.usual_gain
    return np.where(seen.new | seen.owed | seen.pending_error, 1.0, own)


BOOSTS: dict[str, Callable[[UrlEvidence], Array]] = {
    boost.__name__: boost
    for boost in (
        domain_quality,
        first_look,
        seed,
        new_viewed,
        status,
        pending_error,
        known_viewed,
        long_unfetched,
        change,
    )
}
