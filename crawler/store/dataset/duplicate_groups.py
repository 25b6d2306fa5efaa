"""Decides which group of duplicates an item joins."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import Connection, bindparam, select, text, update

from crawler.extract.text.minhash import AGREES, NEAR, similarity
from crawler.store.dataset import text_index
from crawler.store.dataset.text_index import MAX_PER_KEY, UNSAVED, IndexedText
from crawler.store.db.database import chunks
from crawler.store.db.schema import IS_CURRENT, items, runs
from crawler.store.runs.jobs import Run
from crawler.store.values.entries import CommitEntry, Dedupe, Item, ItemState, Sketch

# Added to a rank. It outweighs a URL's length, but not its being the canonical one.
_LATECOMER = 100_000
# Less, since the new text may be its own, and then it must go ahead of those that copy it.
_FORMER_MIRROR = _LATECOMER // 2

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
_WAITING = update(items).where(
    items.c.identity == bindparam("of_identity"),
    items.c.run + 0 == bindparam("of_run"),
    items.c.state + "" == ItemState.HELD,
)


@dataclass(slots=True)
class GroupMember:
    group: bytes
    rank: int
    duplicate: bool = False
    copy_group: bytes | None = None
    near_group: bytes | None = None


def join_groups(
    db: Connection, run: Run, batch: Sequence[tuple[CommitEntry, Item]], *, recrawls: bool = False
) -> list[GroupMember]:
    """Judges a batch of items against all that the store has, and against each other.

    Where a run `recrawls`, its having had a group says nothing: it may have had this very page.
    """
    documents = {
        number: _text_of(entry, item, item.sketch)
        for number, (entry, item) in enumerate(batch)
        if item.sketch and item.valid
    }
    index = _Index(db, run.id, list(documents.values()))
    joined = [GroupMember(item.group or item.identity, item.rank) for _, item in batch]
    # A mirror stays one when it is the first to be fetched with its original's new text.
    earlier = {number: index.former_elder(document) for number, document in documents.items()}
    elders = {number: index.place(document) for number, document in documents.items()}
    mode = next((item.sketch.dedupe for _, item in batch if item.sketch), Dedupe.COPIES)
    for number, document in documents.items():
        member, elder = joined[number], elders[number]
        member.group, member.copy_group, member.near_group = _groups_of(document, mode)
        # One source goes first in all the groups of a text's near copies, and so keeps each.
        if _follows(document, elder):
            member.rank += _LATECOMER
        elif _follows(document, earlier[number]):
            member.rank += _FORMER_MIRROR
        if elder is not None and elder.id < document.id:
            elder = elder if mode is Dedupe.NEAR else index.elder_copy(document, elder)
        if elder is not None and elder.id < document.id and mode is not Dedupe.NONE:
            where = {"spider": run.spider, "source": elder.source, "url_key": elder.url_key}
            kept = db.execute(_KEPT_BY_ANOTHER_JOB, {**where, "job": run.job, "rank": member.rank})
            member.duplicate = recrawls or kept.first() is not None
    index.save()
    for moved in index.displaced:
        values = dict(
            zip(("group_key", "copy_group", "near_group"), _groups_of(moved, mode), strict=True)
        )
        db.execute(_WAITING, {"of_run": run.id, "of_identity": moved.identity, **values})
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


def _follows(text: IndexedText, elder: IndexedText | None) -> bool:
    """Whether `elder` is older, and on another source."""
    return elder is not None and elder.id < text.id and elder.source != text.source


def _groups_of(text: IndexedText, mode: Dedupe) -> tuple[bytes, bytes | None, bytes | None]:
    """The one that counts; then those of its copies and its near copies, unless they are that."""
    copies, near = text.copy_key, text.group_key
    group = {Dedupe.COPIES: copies, Dedupe.NEAR: near, Dedupe.NONE: text.identity}[mode]
    return group, None if copies == group else copies, None if near == group else near


def _text_of(entry: CommitEntry, item: Item, sketch: Sketch) -> IndexedText:
    whose = (entry.host.source, item.identity, sketch.corpus, entry.url_key)
    return IndexedText(0, *whose, sketch.digest, sketch.claim, sketch.signature)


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
        self._copies: dict[tuple[bytes, str], set[int]] = {}
        self.displaced: list[IndexedText] = []
        """Those that have had to leave their group of copies to a closer copy."""
        self._last_id = UNSAVED
        self._elders = text_index.elders(db, {text.group_key for text in self._named.values()})

    def former_elder(self, new: IndexedText) -> IndexedText | None:
        """The oldest of the others in its last version's group. Ask before it is placed."""
        old = self._named.get(_name(new))
        return old and self._elder(old.group_key, old)

    def place(self, new: IndexedText) -> IndexedText | None:
        """Gives it its id and its group. Returns the oldest of the group's other members."""
        if old := self._named.get(_name(new)):
            new.id = old.id
        else:
            new.id = self._last_id = self._last_id + 1
        if old and self._same(new):
            new.group_key, new.copy_key = old.group_key, old.copy_key
            self._stored[new.id] = self._named[_name(new)] = new
            return self._elder(new.group_key, new)
        keys = new.lookups()
        rivals = [self._text(id) for id in sorted({id for k in keys for id in self._holders[k]})]
        new.group_key = self._group_for(new, rivals) or self._found_group(new)
        fellows = [each for each in rivals if each.group_key == new.group_key and each.id != new.id]
        new.copy_key = self._copies_for(new, fellows) or self._new_key(new)
        self._copies.get((new.copy_key, new.source), set()).add(new.id)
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

    def _group_for(self, new: IndexedText, rivals: list[IndexedText]) -> bytes | None:
        # Its own old version comes last: that keeps its group for it only if no other has a place.
        rivals.sort(key=lambda rival: (rival.id == new.id, rival.digest != new.digest))
        for rival in rivals:
            if rival.digest == new.digest:
                return rival.group_key
            # Held against the oldest too, or a chain of small edits would join unlike texts.
            if _alike(new, rival) and _alike(new, self._elder(rival.group_key, new) or rival):
                return rival.group_key
        return None

    def _copies_for(self, new: IndexedText, fellows: list[IndexedText]) -> bytes | None:
        """A group of copies has one text of each source: the one that is closest to the others."""
        fellows.sort(key=lambda each: -_closeness(new, each))
        for fellow in fellows:
            if _is_the_same_page(new, fellow) and new.source == fellow.source:
                return fellow.copy_key
        for fellow in fellows:
            if new.source == fellow.source or not _alike(new, fellow):
                continue
            held = [t for t in self._copies_on(fellow.copy_key, new.source) if t.id != new.id]
            if any(_is_the_same_page(new, each) for each in held):
                return fellow.copy_key
            # The one that was there before the fellow stays, as its items may be published.
            if all(
                t.id > fellow.id and _closeness(t, fellow) < _closeness(new, fellow) for t in held
            ):
                self._displace(held, [each for each in fellows if each.copy_key != fellow.copy_key])
                return fellow.copy_key
        return None

    def elder_copy(self, text: IndexedText, elder: IndexedText) -> IndexedText | None:
        """The oldest of its copies on its own source, or on that of its oldest near copy."""
        if elder.copy_key == text.copy_key:
            return elder
        sources = dict.fromkeys((elder.source, text.source))
        copies = (each for name in sources for each in self._copies_on(text.copy_key, name))
        return min(copies, key=lambda each: each.id, default=None)

    def _copies_on(self, group: bytes, source: str) -> list[IndexedText]:
        if (group, source) not in self._copies:
            stored = text_index.copies_on(self._db, group, source)
            self._stored |= {text.id: text for text in stored if text.id not in self._stored}
            fresh = (text for text in self._changed.values() if text.copy_key == group)
            self._copies[group, source] = {text.id for text in (*stored, *fresh)}
        members = map(self._text, sorted(self._copies[group, source]))
        return [each for each in members if (each.copy_key, each.source) == (group, source)]

    def _displace(self, texts: list[IndexedText], others: list[IndexedText]) -> None:
        if texts:
            group = self._copies_for(texts[0], others) or self._new_key(texts[0], b"alone")
        for each in texts:
            each.copy_key, self._changed[each.id] = group, each
            self._copies.get((group, each.source), set()).add(each.id)
        self.displaced += texts

    def _found_group(self, founder: IndexedText) -> bytes:
        self._loaded.add(group := self._new_key(founder))
        return group

    def _new_key(self, founder: IndexedText, salt: bytes = b"") -> bytes:
        """Not the hash of its text: that group may be another's by now, after many edits."""
        seed = b"%d %b%b%b" % (self._run, founder.identity, founder.digest, salt)
        return hashlib.blake2b(seed, digest_size=16).digest()

    def _elder(self, group: bytes, besides: IndexedText) -> IndexedText | None:
        if group not in self._loaded:
            self._loaded.add(group)
            if group not in self._elders:
                self._elders |= text_index.elders(self._db, [group])
            for member in self._elders[group]:
                self._stored.setdefault(member.id, member)
                self._members[group].append(member.id)
        members = (self._text(id) for id in sorted(self._members[group]) if id != besides.id)
        return next((member for member in members if member.group_key == group), None)

    def _text(self, id: int) -> IndexedText:
        return self._changed.get(id) or self._stored[id]


def _alike(one: IndexedText, other: IndexedText) -> bool:
    least = AGREES if one.claim == other.claim and one.id != other.id else NEAR
    return similarity(one.signature, other.signature) >= least


def _is_the_same_page(one: IndexedText, other: IndexedText) -> bool:
    return one.digest == other.digest or (one.claim == other.claim and _alike(one, other))


def _closeness(one: IndexedText, other: IndexedText) -> float:
    return similarity(one.signature, other.signature) + (one.digest == other.digest)
