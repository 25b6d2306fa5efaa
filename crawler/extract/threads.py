"""Finds the posts of a forum thread, and tells them from an article's comments."""

from collections import defaultdict

from crawler.extract import roles
from crawler.extract.outline import Box
from crawler.extract.sieve import Sieve


def posts_of(sieve: Sieve, *, article: bool) -> list[Box]:
    """Empty if the page is no thread. `article` is whether the page calls itself one."""
    kept = sieve.kept()
    whole = kept(sieve.page)
    forum = any(2 * kept(box) > whole for box in sieve.boxes if box.role & roles.FORUM)
    bodies = [box for box in sieve.having(roles.BODY) if not box.role & roles.POST]
    plain = forum or not (article or bodies)
    alike = defaultdict(list)
    for box in sieve.having(roles.POST):
        comment = box.role & roles.COMMENT
        if kept(box) and (forum or not sieve.is_teaser(box)) and (plain or not comment):
            alike[box.kind].append(box)
    groups = [boxes for boxes in alike.values() if forum or boxes[0].end <= boxes[-1].start]
    if not plain:
        # Beside an article, boxes of these names hold other articles, and little of the prose.
        groups = [
            boxes
            for boxes in groups
            if sum(map(kept, boxes)) > 0.8 * whole
            and (len(boxes) > 2 or max(map(kept, boxes)) < 0.8 * whole)
        ]
    return [box for boxes in groups for box in boxes]
