"""Every run leaves a report, and `report` writes it again from the store."""

import json
from pathlib import Path

from parsel import Selector

from tests.sites import error, page

BARRED = {"/b": error(403), "/c": error(403)}


def test_a_failed_run_names_its_report_and_the_command_writes_the_same_again(mannerly, serve):
    site = serve({"/": page("Home", ["/a", "/b", "/c"]), "/a": page("A")} | BARRED)
    crawl = mannerly.crawl("site", url=f"{site.url}/")
    path = mannerly.data / "runs" / crawl.run_id / "report.html"
    written = path.read_text("utf-8")
    assert crawl.code == 3
    assert str(path) in crawl.output
    assert f"mannerly accept {crawl.run_id}" in crawl.output
    assert "2 refused" in Selector(written).css("#verdict").get()

    path.unlink()
    again = mannerly.run("report", "--json")
    assert Path(json.loads(again.stdout)["report"]).read_text("utf-8") == written
