"""The URLs, hosts and sources that one change touches, kept in step with each other."""

from collections.abc import Mapping

import numpy as np
from sqlalchemy import Connection

from crawler.policy.progress import PolicyProgress
from crawler.store.graph import batches
from crawler.store.graph.batches import HOSTS, SOURCES, URLS, RowBatch
from crawler.store.graph.records import PLACE, Array, GraphKey, Names, as_kind, places
from crawler.urls.public_suffixes import is_public_suffix

# What a row takes on disk beside its text, with its keys and its share of half-empty pages.
URL_BYTES, HOST_BYTES, SOURCE_BYTES, PAGE_BYTES, REFERRAL_BYTES = 190, 110, 360, 260, 80
SLACK = 1.15


class WorkingSet:
    """Loads the graph's records for some URLs, to be changed in memory and then saved."""

    def __init__(
        self,
        db: Connection,
        progress: PolicyProgress,
        now: float,
        known: Array,
        named: Mapping[GraphKey, Names] | None = None,
    ) -> None:
        """Reads the `known` URLs that still exist, and the `named` ones, adding those if new."""
        self.db, self.progress, self.now = db, progress, now
        self._named = named or {}
        create = places(list(self._named))
        wanted = batches.join([as_kind(known, PLACE), create], PLACE)
        self.urls = RowBatch(db, URLS, wanted, create)
        self.hosts = RowBatch(db, HOSTS, create, create)
        self.sources = RowBatch(db, SOURCES, wanted, create)
        self._url_names = {place.key: names.url for place, names in self._named.items()}
        self._host_names = {place.host: names.host for place, names in self._named.items()}
        self._source_names = {place.source: names.source for place, names in self._named.items()}
        self._count_newcomers()

    def save(self) -> None:
        self.urls.save(url=self._url_names)
        self.hosts.save(name=self._host_names)
        self.sources.save(name=self._source_names)

    def _count_newcomers(self) -> None:
        urls, hosts, sources = self.urls, self.hosts, self.sources
        born = urls.rows[urls.created]
        lengths = np.array([len(self._url_names[key]) for key in born["key"].tolist()])
        urls["born"][urls.created] = urls["viewed_at"][urls.created] = self.now
        urls["size"][urls.created] = URL_BYTES + SLACK * lengths
        hosts.add("urls", hosts.at(born))
        sources.add("urls", sources.at(born))
        sources.add("hosts", sources.at(hosts.rows[hosts.created]))
        names = [self._source_names[id] for id in sources["source"][sources.created].tolist()]
        sources["platform"][sources.created] = [_is_on_platform(name) for name in names]
        self.progress.urls += len(born)
        self.progress.size += int(
            urls["size"][urls.created].sum()
            + HOST_BYTES * hosts.created.sum()
            + SOURCE_BYTES * sources.created.sum()
        )


def _is_on_platform(source: str) -> bool:
    """Registries' own suffixes begin with a short label, as co.uk does. Platforms' do not."""
    suffix = source.partition(".")[2]
    return "." in suffix and len(suffix.partition(".")[0]) > 3 and is_public_suffix(suffix)
