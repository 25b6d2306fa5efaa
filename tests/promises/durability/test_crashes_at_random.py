"""A crawl that is killed at a random moment loses nothing and repeats nothing."""

import random
import time

import pytest

from tests.harness import wait_until
from tests.killer import Plan
from tests.ordeal import KILLS_AT_RANDOM, Ordeal


def kill_at_random(ordeal, chance):
    if chance.random() < 0.4:
        ordeal.attempt(Plan(skip=chance.randrange(150)))
        return
    process = ordeal.start()
    # Counted in requests, so that the time is not all spent on Python's own start.
    enough = ordeal.requests + chance.randrange(1, 20)
    wait_until(lambda: ordeal.requests >= enough or not process.running)
    time.sleep(chance.uniform(0, 0.8))
    process.kill()
    ordeal.ended(process)


@pytest.mark.slow
@pytest.mark.timeout(1800)
def test_a_run_survives_kills_at_random_moments(serve, new_mannerly):
    chance = random.Random(2)
    kills = 0
    while kills < KILLS_AT_RANDOM:
        ordeal = Ordeal(serve, new_mannerly(), longest=120)
        while not ordeal.over and kills + ordeal.kills < KILLS_AT_RANDOM:
            kill_at_random(ordeal, chance)
        ordeal.finish()
        kills += ordeal.kills
    assert kills == KILLS_AT_RANDOM
