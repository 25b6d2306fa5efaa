"""Masks personal details in an item, before anything is worked out from its fields."""

from typing import TYPE_CHECKING, Self

from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured

from crawler.conf.config import config_of
from crawler.pipelines.draft import Draft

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
        draft.fields = self._mask.value(draft.fields)
        if draft.invalid is not None:
            draft.invalid = self._mask.reason(draft.invalid, draft.provenance["final_url"])
        return draft
