"""Installing Mannerly changes no project, even one whose modules have the names of our folders."""

import json
import subprocess
import textwrap

import pytest

from tests import harness
from tests.harness import TIMEOUT, _environment
from tests.sites import hub

FILES = {
    "scrapy.cfg": "[settings]\ndefault = settings",
    "settings.py": """
        SPIDER_MODULES = ["spiders"]
        ITEM_PIPELINES = {"pipelines.Mark": 1}
        DOWNLOADER_MIDDLEWARES = {"middlewares.Sign": 1}
    """,
    "pipelines.py": """
        class Mark:
            def process_item(self, item):
                return item | {"marked": True}
    """,
    "middlewares.py": """
        class Sign:
            def process_request(self, request):
                request.headers["X-Own"] = "yes"
    """,
    "spiders/__init__.py": "",
    "spiders/site.py": """
        import scrapy

        class Own(scrapy.Spider):
            name = "own"

            async def start(self):
                yield scrapy.Request(self.url)

            def parse(self, response):
                yield {"title": response.css("h1::text").get()}
    """,
}


def scrapy(folder, *arguments):
    command = [harness.BIN / "scrapy", *arguments]
    options = {"capture_output": True, "text": True, "timeout": TIMEOUT, "env": _environment()}
    done = subprocess.run(command, cwd=folder, check=False, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def check_flat_project(folder, server, addon):
    for name, text in FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(textwrap.dedent(text))
    with (folder / "settings.py").open("a") as settings:
        settings.write(f"ADDONS = {{{addon!r}: 0}}" if addon else "")
    assert scrapy(folder, "list") == "own\n"
    [row] = map(
        json.loads,
        scrapy(folder, "crawl", "own", "-a", f"url={server.url}", "-O", "-:jsonl").splitlines(),
    )
    assert (row["marked"], "provenance" in row) == (True, bool(addon))
    assert server.hits("/")[-1].headers["X-Own"] == "yes"
    assert (folder / "data").exists() is bool(addon)


@pytest.mark.parametrize("addon", [None, "crawler.Mannerly"])
@pytest.mark.slow
def test_a_flat_project_keeps_its_own_modules_with_the_add_on_or_without(serve, tmp_path, addon):
    check_flat_project(tmp_path, serve(hub("Flat")), addon)


def test_the_add_on_is_also_found_under_settings(tmp_path):
    code = "import settings.addon, importlib.util as u; print(u.find_spec('spiders'))"
    assert (
        subprocess.check_output([harness.BIN / "python", "-c", code], cwd=tmp_path, text=True)
        == "None\n"
    )


@pytest.mark.slow
def test_a_users_spider_file_may_have_the_name_of_a_built_in_one(serve, mannerly):
    server = serve(hub("Named alike"))
    mannerly.spider(FILES["spiders/site.py"], module="site")
    assert mannerly.run("list").stdout.split() == ["broad", "own", "products", "site"]
    assert mannerly.crawl("own", url=server.url).rows[0]["title"] == "Named alike"


def test_mannerly_does_not_run_a_flat_projects_spider_without_its_settings(mannerly):
    for name, text in FILES.items():
        (mannerly.folder / name).parent.mkdir(exist_ok=True)
        (mannerly.folder / name).write_text(textwrap.dedent(text))
    result = mannerly.run("crawl", "own")
    assert (result.code, len(result.stderr.splitlines())) == (2, 1)
    assert "run `scrapy crawl`" in result.stderr
