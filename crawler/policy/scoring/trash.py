"""The trash score: how much a source looks like a link farm, from 0 to 1."""

from collections.abc import Callable

import numpy as np

from crawler.store.graph.records import Array, ramp

SUSPECT = 0.4
"""From here on, a source's links vouch for nobody."""

CONDEMNED = 0.75
"""From here on, a source's URLs are not worth fetching."""

MAX_LOCATED = 100
"""Addresses are counted in 64 bits, which tell no more apart than this."""


def sprawl(new: Array, obscure: Array, links: Array, hosts: Array) -> Array:
    """How far each page is a list of more hosts, from 0 to 1.

    `new` counts its links to hosts that nobody had named, and `obscure` those to hosts that are
    unfetched and that nobody vouches for. `hosts` is how many its own source has.
    """
    links = np.maximum(links, 1)
    by_new = ramp(new, 0.5, 2) * ramp(new / links, 0.15, 0.4)
    by_obscure = ramp(obscure, 2, 4) * ramp(obscure / links, 0.35, 0.6) * ramp(hosts, 10, 20)
    return np.asarray(np.maximum(by_new, by_obscure))


def breeds(sources: Array) -> Array:
    """Whether each source's pages are mostly lists of sources that nobody else had named."""
    strangers = sources["strangers"]
    many = (strangers >= 3 * sources["pages"]) & (strangers >= 0.4 * sources["links"])
    return np.asarray(many & (sources["pages"] > 0) & ~sources["seeded"])


def _a_page(sources: Array, total: str, doubt: float) -> Array:
    """A mean over pages, held back by `doubt` clean ones so that a few pages prove little."""
    return np.asarray(sources[total] / (sources["pages"] + doubt))


def _closed(sources: Array) -> Array:
    return 1 - ramp(sources["external"] / np.maximum(sources["links"], 1), 0.0, 0.04)


def _addresses(sources: Array) -> Array:
    """Many referring sources on few addresses. One whose address is unknown is not counted."""
    free = 64 - np.bitwise_count(sources["addresses"]).astype(float)
    distinct = np.maximum(-64 * np.log(np.maximum(free, 0.5) / 64), 1)
    located = sources["located"]
    known = np.minimum(located, MAX_LOCATED)
    share = located / np.maximum(sources["referrers"], 1)
    return np.asarray(0.6 * ramp(known / distinct, 3, 12) * share)


def _hosts(sources: Array) -> Array:
    """Hosts without end. On a platform only the directory lists hosts, and each has its own pages.

    A farm that hides its new hosts among other links is still one that names them on every page,
    links to nobody else, and has few that anybody else links to.
    """
    unvouched = sources["hosts"] / (1 + sources["vouched_hosts"])
    hidden = ramp(_a_page(sources, "growth", 2), 0.5, 0.8) * ramp(unvouched, 1.5, 4)
    return np.asarray(
        np.maximum(ramp(_a_page(sources, "sprawl", 2), 0.35, 0.75), hidden * _closed(sources))
    )


def _links(sources: Array) -> Array:
    return 0.4 * ramp(_a_page(sources, "links", 2), 200, 800)


def _internal(sources: Array) -> Array:
    return 0.2 * _closed(sources) * ramp(sources["links"], 100, 1000)


def _duplicates(sources: Array) -> Array:
    return 0.8 * ramp(_a_page(sources, "duplicates", 5), 0.3, 0.9)


SIGNS: dict[str, Callable[[Array], Array]] = {
    "referrers on few addresses": _addresses,
    "endless hosts": _hosts,
    "links a page": _links,
    "only internal links": _internal,
    "duplicates": _duplicates,
}
LINEAGE = "endless domains"


def lineage(sources: Array, sponsors: Array, grandsponsors: Array) -> Array:
    """A farm that gives each page a domain of its own is judged by family.

    One source that lists strangers is a directory. If those list more strangers in turn, the
    family is a farm, and so is a member that has not been seen and that nobody else vouches for.
    A sponsor may be an honest site with links on its front page, so it may show a second page.
    """
    unheard = (sources["fetched"] == 1) & (sources["urls"] > 1) & (sources["looked"] > 0)
    by_family = _family(sponsors, grandsponsors) * ((sources["vouchers"] == 0) & ~sources["seeded"])
    by_itself = np.where(unheard, 0.0, _family(sources, sponsors))
    return np.where(sources["pages"] > 0, by_itself, by_family)


def _family(sources: Array, sponsors: Array) -> Array:
    inherited = breeds(sponsors) * np.maximum(_brood(sponsors), ramp(sources["generation"], 1, 3))
    return np.asarray(breeds(sources) * np.maximum(_brood(sources), inherited))


def _brood(sources: Array) -> Array:
    return ramp(sources["bred"] / (sources["looked"] + 1.5), 0.35, 0.7)


def score(sources: Array, by_lineage: Array) -> Array:
    """The chance that any sign is right, were they independent."""
    clean = 1 - by_lineage
    for sign in SIGNS.values():
        clean = clean * (1 - sign(sources))
    return np.asarray(1 - clean)


def factor(trash: Array) -> Array:
    return np.asarray(np.maximum(1 - trash, 0.01) ** 3)
