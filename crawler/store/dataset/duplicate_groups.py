"""Decides which group of duplicates an item joins."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import Connection, bindparam, select, text

from crawler.extract.text.minhash import AGREES, NEAR, similarity
from crawler.store.dataset import text_index
from crawler.store.dataset.text_index import MAX_PER_KEY, IndexedText
from crawler.store.db.database import chunks
from crawler.store.db.schema import IS_CURRENT, items, runs
from crawler.store.runs.jobs import Run
from crawler.store.values.entries import CommitEntry, Item, ItemState, Sketch

# Added to a rank. It outweighs a URL's length, but not its being the canonical one.
_LATECOMER = 100_000

_IN_RUN = select(items.c.group_key).where(
    items.c.run == bindparam("run"),
    items.c.state != ItemState.INVALID,
    items.c.state != ItemState.SUPERSEDED,
    items.c.group_key.in_(bindparam("groups", expanding=True)),
)
_KEPT_BY_ANOTHER_JOB = (
    select(items.c.id)
    .join(runs, runs.c.id == items.c.run)
    .where(text(IS_CURRENT), runs.c.job != bindparam("job"), items.c.rank <= bindparam("rank"))
    .where(*(items.c[name] == bindparam(name) for name in ("spider", "source", "url_key")))
    .limit(1)
)


@dataclass(slots=True)
class Membership:
    group: bytes
    rank: int
    duplicate: bool = False


def join_groups(
    db: Connection, run: Run, batch: Sequence[tuple[CommitEntry, Item]], *, recrawls: bool = False
) -> list[Membership]:
    """Judges a batch of items against all that the store has, and against each other.

    Where a run `recrawls`, its having had a group says nothing: it may have had this very page.
    """
    documents = {
        number: _text_of(entry, item, item.sketch)
        for number, (entry, item) in enumerate(batch)
        if item.sketch and item.valid
    }
    index = _Index(db, run.id, list(documents.values()))
    joined = [Membership(item.group or item.identity, item.rank) for _, item in batch]
    for number, document in documents.items():
        member, elder = joined[number], index.place(document)
        member.group = document.group_key
        if elder is not None and elder.id < document.id:
            member.rank += _LATECOMER * (elder.source != document.source)
            where = {"spider": run.spider, "source": elder.source, "url_key": elder.url_key}
            kept = db.execute(_KEPT_BY_ANOTHER_JOB, {**where, "job": run.job, "rank": member.rank})
            member.duplicate = recrawls or kept.first() is not None
    index.save()
    if recrawls:
        return joined
    seen = {
        group
        for part in chunks([member.group for member in joined])
        for group in db.scalars(_IN_RUN, {"run": run.id, "groups": part})
    }
    for (_, item), member in zip(batch, joined, strict=True):
        if item.valid:
            member.duplicate |= member.group in seen
            seen.add(member.group)
    return joined


def _text_of(entry: CommitEntry, item: Item, sketch: Sketch) -> IndexedText:
    whose = (entry.host.source, item.identity, sketch.corpus, entry.url_key)
    return IndexedText(0, *whose, sketch.digest, sketch.claim, sketch.signature, b"")


def _name(text: IndexedText) -> tuple[str, bytes, str]:
    return text.source, text.identity, text.corpus


class _Index:
    """As much of the index of texts as one batch needs, with the batch's own changes."""

    def __init__(self, db: Connection, run: int, batch: Sequence[IndexedText]) -> None:
        self._db, self._run = db, run
        names = [{"source": t.source, "identity": t.identity, "corpus": t.corpus} for t in batch]
        self._stored = {text.id: text for text in text_index.find(db, names)}
        self._named = {_name(text): text for text in self._stored.values()}
        keys = {key for text in batch if not self._same(text) for key in text.lookups()}
        self._holders = text_index.holders(db, keys)
        ids = {id for ids in self._holders.values() for id in ids} - self._stored.keys()
        self._stored |= {text.id: text for text in text_index.find(db, [{"id": id} for id in ids])}
        self._changed: dict[int, IndexedText] = {}
        self._members: dict[bytes, list[int]] = defaultdict(list)
        self._loaded: set[bytes] = set()
        self._last_id = text_index.last_id(db) if batch else 0

    def place(self, new: IndexedText) -> IndexedText | None:
        """Gives it its id and its group. Returns the oldest of the group's other members."""
        if old := self._named.get(_name(new)):
            new.id = old.id
        else:
            new.id = self._last_id = self._last_id + 1
        if old and self._same(new):
            new.group_key = old.group_key
            return self._elder(new.group_key, new)
        keys = new.lookups()
        new.group_key = self._group_for(new, keys) or self._found_group(new)
        self._named[_name(new)] = self._changed[new.id] = new
        self._members[new.group_key].append(new.id)
        for key in keys:
            if len(self._holders[key]) < MAX_PER_KEY:
                self._holders[key].append(new.id)
        return self._elder(new.group_key, new)

    def save(self) -> None:
        replaced = [self._stored[id] for id in self._changed if id in self._stored]
        text_index.replace(self._db, replaced, self._changed.values())

    def _same(self, new: IndexedText) -> bool:
        old = self._named.get(_name(new))
        return old is not None and (old.digest, old.claim) == (new.digest, new.claim)

    def _group_for(self, new: IndexedText, keys: set[int]) -> bytes | None:
        rivals = [self._text(id) for id in sorted({id for k in keys for id in self._holders[k]})]
        # Its own old version comes last: that keeps its group for it only if no other has a place.
        rivals.sort(key=lambda rival: (rival.id == new.id, rival.digest != new.digest))
        for rival in rivals:
            if rival.digest == new.digest:
                return rival.group_key
            # Held against the oldest too, or a chain of small edits would join unlike texts.
            if _alike(new, rival) and _alike(new, self._elder(rival.group_key, new) or rival):
                return rival.group_key
        return None

    def _found_group(self, founder: IndexedText) -> bytes:
        """Not the hash of its text: that group may be another's by now, after many edits."""
        seed = b"%d %b%b" % (self._run, founder.identity, founder.digest)
        self._loaded.add(group := hashlib.blake2b(seed, digest_size=16).digest())
        return group

    def _elder(self, group: bytes, besides: IndexedText) -> IndexedText | None:
        if group not in self._loaded:
            self._loaded.add(group)
            for member in text_index.elders(self._db, group):
                self._stored.setdefault(member.id, member)
                self._members[group].append(member.id)
        members = (self._text(id) for id in sorted(self._members[group]) if id != besides.id)
        return next((member for member in members if member.group_key == group), None)

    def _text(self, id: int) -> IndexedText:
        return self._changed.get(id) or self._stored[id]


def _alike(one: IndexedText, other: IndexedText) -> bool:
    least = AGREES if one.claim == other.claim and one.id != other.id else NEAR
    return similarity(one.signature, other.signature) >= least
