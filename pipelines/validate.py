"""Validates an item, normalises it, and validates it again."""

from itemadapter import ItemAdapter
from pydantic import BaseModel

from crawler.extract.fields.validation import faults, normalised
from crawler.extract.values.json_values import NotAValue, plain, whole_characters
from crawler.extract.values.record_keys import declared_key, reading_faults
from crawler.frontier.visit import current_visit
from crawler.pipelines.draft import Draft


class ValidatePipeline:
    """Fills in a draft's plain `fields` and its key, or the reason why it is invalid.

    Only a pydantic model declares rules. Other items keep their values exactly. An invalid item
    goes on, and is set aside by `WritePipeline`.
    """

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
        draft.key = declared_key(item) if draft.invalid is None else None
        return draft


def _known_faults(item: BaseModel) -> str | None:
    """What went wrong in reading it, which names the selector and the raw text."""
    visit = current_visit()
    known = [fault for faulty, fault in visit.result.faults if faulty is item] if visit else []
    return "; ".join(known + reading_faults(item)) or None
