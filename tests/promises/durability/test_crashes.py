"""A crawl that is killed at any step of its writing loses nothing and repeats nothing."""

import random

import pytest

from tests.killer import STAGES, Plan
from tests.ordeal import KILLS_AT_STEPS, Ordeal


def test_a_run_survives_a_kill_in_each_stage(serve, mannerly):
    ordeal = Ordeal(serve, mannerly, longest=25)
    plans = [
        Plan(("Worker.commit", "during", "append"), skip=8),
        Plan(("recover", "after", "unlink")),
        Plan(("Sealing.step", "after", "replace")),
        Plan(("write_files", "after", "replace")),
        # The second feed is the one that is added to.
        Plan(("deliver_published", "after", "replace"), skip=1),
    ]
    assert [ordeal.attempt(plan) for plan in plans] == [True] * len(plans)
    ordeal.finish()


@pytest.mark.slow
@pytest.mark.timeout(1800)
def test_a_run_survives_a_kill_at_every_step(serve, new_mannerly):
    """Each process dies at a step where none has died yet, until a whole run finds no such step."""
    chance = random.Random(1)
    struck, kills, exhausted = [], 0, False
    while not exhausted:
        ordeal = Ordeal(serve, new_mannerly())
        while not ordeal.over:
            ordeal.attempt(Plan(spared=(*struck, *ordeal.steps)))
        ordeal.finish()
        struck += ordeal.steps
        kills += ordeal.kills
        exhausted = not ordeal.kills
    assert kills == len(set(struck))
    moments = {(word, step.split()[-2]) for step in struck for word in step.split()}
    assert moments >= {(stage, when) for stage in STAGES for when in ("before", "after")}
    assert {step.split()[-1] for step in struck} == {
        "append",
        "commit",
        "fsync",
        "replace",
        "unlink",
    }

    # The first time that a step is reached, it often has little to lose.
    while kills < KILLS_AT_STEPS:
        ordeal = Ordeal(serve, new_mannerly())
        while not ordeal.over and kills + ordeal.kills < KILLS_AT_STEPS:
            ordeal.attempt(Plan((chance.choice(STAGES[:5]),), skip=chance.randrange(30)))
        ordeal.finish()
        kills += ordeal.kills
    print(f"{kills} kills, at {len(struck)} different steps")
    assert kills >= KILLS_AT_STEPS
