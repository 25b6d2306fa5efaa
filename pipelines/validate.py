"""Validates an item, normalises it, and validates it again."""

from itemadapter import ItemAdapter
from pydantic import BaseModel

from crawler.extract.products import Product
from crawler.extract.records import Record, faults_of, key_of
from crawler.extract.validation import faults, normalised
from crawler.extract.values import NotAValue, plain, whole_characters
from crawler.frontier.visit import current_visit
from crawler.web.urls import normalise
from pipelines.draft import Draft


class ValidatePipeline:
    """Only a pydantic model declares rules. Other items keep their values exactly."""

    def process_item(self, draft: Draft) -> Draft:
        item = draft.item
        if isinstance(item, BaseModel):
            item, draft.invalid = normalised(item), _known_faults(item) or faults(item)
            if draft.invalid is None and vars(item) != vars(draft.item):
                draft.invalid = faults(item)
        try:
            if not ItemAdapter.is_item(item):
                raise NotAValue(f"a {type(item).__name__} is not an item")
            fields = plain(item)
        except NotAValue as error:
            draft.invalid = draft.invalid or str(error)
            fields = {"repr": whole_characters(f"{item!r:.10000}")}
        draft.fields = fields if isinstance(fields, dict) else {"root": fields}
        # The name is ours. What a spider has put there is kept beside it.
        if (own := draft.fields.pop("provenance", None)) is not None:
            draft.fields["item_provenance"] = own
        draft.key = _key(item) if draft.invalid is None else None
        return draft


def _known_faults(item: BaseModel) -> str | None:
    """What went wrong in reading it, which names the selector and the raw text."""
    visit = current_visit()
    known = [fault for faulty, fault in visit.faults if faulty is item] if visit else []
    return "; ".join(known + (faults_of(item) if isinstance(item, Record) else [])) or None


def _key(item: object) -> str | None:
    if isinstance(item, Product):
        return f"sku:{item.sku}" if item.sku else f"url:{normalise(item.url)}"
    return key_of(item) if isinstance(item, Record) else None
