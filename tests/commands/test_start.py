"""A command loads only what it needs."""


def test_listing_runs_loads_nothing_of_a_crawl(mannerly):
    result = mannerly.run("runs", env={"PYTHONPROFILEIMPORTTIME": "1"})
    loaded = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "crawler.store.queries.past_runs" in loaded
    assert not loaded & {"crawler.frontier.frontier", "crawler.erasure.eraser", "numpy", "jinja2"}
