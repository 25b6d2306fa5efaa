"""Gives an item its identity and its group. The store then decides which are duplicates."""

import hashlib
import json

from crawler.extract.documents import Document
from crawler.extract.similarity import normal_text
from crawler.extract.values import whole_characters
from crawler.web.urls import host_of, normalise, source_of
from pipelines.draft import Draft

_NOT_CANONICAL = 1_000_000


class DedupePipeline:
    def process_item(self, draft: Draft) -> Draft:
        draft.fields_hash = _hash("fields", json.dumps(draft.fields, sort_keys=True))
        if isinstance(draft.item, Document) and draft.invalid is None:
            _identify_document(draft)
        elif draft.key is not None:
            key = whole_characters(draft.key)
            draft.identity = draft.group_key = _hash(f"key of {draft.provenance['source']}", key)
            draft.rank = len(draft.provenance["final_url"] or "")
        else:
            draft.identity = draft.group_key = _hash(draft.url_key.hex(), draft.fields_hash.hex())
        return draft


def _identify_document(draft: Draft) -> None:
    url = normalise(draft.fields["url"])
    # The page's own key, since the URL that is shown may have had a secret taken out of it.
    own = draft.url_key.hex() if url == normalise(draft.provenance["final_url"] or "") else url
    draft.identity = draft.group_key = _hash("url", own)
    if not (text := normal_text(draft.fields["text"])):
        return
    draft.group_key = _hash("text", text)
    canonical = draft.provenance["canonical_url"]
    same_site = canonical and source_of(host_of(canonical)) == draft.provenance["source"]
    claimed = normalise(canonical) if same_site else url
    draft.claim = _hash("url", claimed)
    # The one exported is the canonical page, or else the one with the shortest URL.
    draft.rank = len(draft.fields["url"]) + (0 if claimed == url else _NOT_CANONICAL)


def _hash(kind: str, text: str) -> bytes:
    return hashlib.blake2b(f"{kind}:{text}".encode(), digest_size=16).digest()
