"""Callbacks that compute finish in order, and callbacks that wait hold nobody up."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from crawler.frontier.parse_slots import ParseSlots


def run(pages, size=100_000):
    """Each page is a list of functions that give something to await. Returns each step's page."""
    parse_slots, steps = ParseSlots(), []

    async def read(page):
        parse_slot = parse_slots.new(size)
        for step in page:
            await parse_slots.take(parse_slot)
            steps.append(parse_slot.number)
            await step()
        parse_slots.give_back(parse_slot)

    async def read_all():
        await asyncio.wait_for(asyncio.gather(*map(read, pages)), 30)

    # This thread's loop is the reactor's.
    with ThreadPoolExecutor() as thread:
        thread.submit(asyncio.run, read_all()).result()
    return steps


def test_the_first_of_many_long_pages_is_done_before_the_fifth_begins():
    steps = run([[lambda: asyncio.sleep(0)] * 100] * 50)
    assert len(steps) == 5000
    assert steps[: steps.index(4)].count(0) == 100


def test_pages_that_wait_for_each_other_all_get_a_turn():
    assert sorted(run([[asyncio.Barrier(50).wait] * 3] * 50)) == sorted([*range(50)] * 3)


def test_short_pages_go_in_step():
    steps = run([[lambda: asyncio.sleep(0)] * 3] * 20, size=2000)
    assert steps == [*range(20)] * 3
