"""Masks personal details in an item, before anything is worked out from its fields."""

import hashlib
import json
from typing import TYPE_CHECKING, Any, Self

from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured

from crawler.conf.config import config_of
from crawler.extract.documents import Document
from crawler.frontier.visit import current_visit
from crawler.pipelines.draft import Draft
from crawler.urls.normalization import salted

if TYPE_CHECKING:
    from crawler.extract.text.masking import Mask


class MaskPipeline:
    """Replaces personal details in a draft's fields. It is on only with MASK.

    It follows `ValidatePipeline`, which reads the key, and precedes `DedupePipeline`.
    """

    def __init__(self, mask: "Mask") -> None:
        self._mask = mask

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        if (mask := config_of(crawler).masking) is None:
            raise NotConfigured
        return cls(mask)

    def process_item(self, draft: Draft) -> Draft:
        """A record's key has been read by now, so two records stay two however they are masked."""
        given, draft.fields = draft.fields, self._mask.value(draft.fields)
        if draft.invalid is not None:
            draft.invalid = self._mask.reason(draft.invalid, draft.provenance["final_url"])
        elif draft.key is None and not isinstance(draft.item, Document) and given != draft.fields:
            keep_apart(draft, given)
        return draft


def keep_apart(draft: Draft, fields: dict[str, Any]) -> None:
    """An item with no key is its page plus its fields, and these may now be all alike."""
    given = _digest(fields)
    if (visit := current_visit()) is None:
        draft.url_key = salted(draft.url_key, given)
        return
    alike = visit.result.masked_alike.setdefault(_digest(draft.fields), {})
    if place := alike.setdefault(given, len(alike)):
        draft.url_key = salted(draft.url_key, place)


def _digest(fields: dict[str, Any]) -> bytes:
    return hashlib.blake2b(json.dumps(fields, sort_keys=True).encode(), digest_size=16).digest()
