"""Finds past runs, and says what became of each."""

from sqlalchemy import Connection, select

from crawler.errors import UserError
from crawler.store.database import storable
from crawler.store.runs import Mode, Run, load_run
from crawler.store.schema import runs

LAST = "last"

_IN_HISTORY = runs.c.mode != Mode.PROBE


def find_run(db: Connection, text: str) -> Run:
    """The run that the user means by its id, a unique prefix of that, or `last`."""
    newest = select(runs.c.id, runs.c.name).where(_IN_HISTORY).order_by(runs.c.id.desc())
    if text == LAST:
        found = db.execute(newest.limit(1)).all()
        if not found:
            raise UserError("this data folder has no runs yet")
    else:
        begins = runs.c.name.startswith(storable(text), autoescape=True)
        found = db.execute(newest.where(begins).limit(2)).all() if text else []
    if not found:
        raise UserError(f"no run has the id {text!r}; `mannerly runs` lists them")
    if len(found) > 1:
        raise UserError(
            f"{text!r} begins the ids of several runs, such as {found[0].name} and "
            f"{found[1].name}; give more of it"
        )
    return load_run(db, found[0].id)
