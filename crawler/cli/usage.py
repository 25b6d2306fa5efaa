"""The texts of `--help` and `--version`, with each command's description and example."""

import argparse
from collections.abc import Iterable
from typing import TYPE_CHECKING

from crawler import __version__
from crawler.base.errors import UserError
from crawler.base.terminal import did_you_mean

if TYPE_CHECKING:
    from scrapy.commands import ScrapyCommand

GROUPS = {
    "Crawl": {
        "demo": "Crawl a bundled practice site, to see how it all works",
        "doctor": "Check this set-up, and a site before you crawl it",
        "keygen": "Write a key to sign requests with, and the directory to publish",
        "crawl": "Run a spider, or resume its unfinished run",
        "runspider": "Run the spider in a Python file, as `crawl` does",
        "reparse": "Run a spider again on the archive, with no request",
    },
    "Get the data": {
        "export": "Write a spider's current dataset to a file or a database",
        "diff": "List the records that a run has changed",
        "changes": "Write the upserts and deletions since a cursor",
        "history": "List the versions of one record",
        "graph": "Write the link graph or the scores of `broad`",
    },
    "Look into a run": {
        "runs": "List past runs",
        "report": "Write a run's HTML report",
        "explain": "Say why a URL was or was not fetched or kept",
        "accept": "Publish a failed run whose data is right after all",
        "verify": "Check every published item against the archive",
    },
    "Write a spider": {
        "list": "List the spiders",
        "learn": "Write a spider from the values that you see on one page",
        "repair": "Mend a spider's selectors after its site has changed",
        "genspider": "Write a new spider from a template",
        "shell": "Try selectors on a page",
        "parse": "Show what a spider makes of a page",
        "fetch": "Print a page",
        "view": "Open a page in a browser, as the crawler got it",
        "fixture": "Save a page with its expected items",
        "check": "Replay the saved pages, and show what differs",
    },
    "Keep the data": {
        "backup": "Copy the data folder, also during a crawl",
        "forget": "Erase a domain, a URL or all before a date",
        "import": "Add WARC files to the archive, for `reparse`",
        "move": "Copy the data folder into PostgreSQL and S3",
    },
    "Deploy": {
        "pack": "Prepare this folder for scrapyd-deploy",
        "schedule": "Run a job on scrapyd nodes, and wait for it",
    },
}
EXAMPLES = {
    "crawl": "crawl site -a url=https://docs.example/guide/ -O pages.jsonl",
    "doctor": "doctor https://shop.example/",
    "keygen": "keygen --agent https://you.example --key signing.pem --directory directory.json",
    "reparse": "reparse site -a url=https://docs.example/guide/ -O pages.jsonl",
    "export": "export site -O corpus/ --language en",
    "diff": "diff products --field price --min-change 10%%",
    "changes": "changes site --after 1042 -O changes.jsonl",
    "history": "history products https://shop.example/p/1",
    "explain": "explain https://shop.example/p/1",
    "accept": "accept last",
    "genspider": "genspider -t listing books https://shop.example/books/",
    "learn": "learn books https://shop.example/ --page https://shop.example/b/1 price=8.99",
    "repair": "repair books --write",
    "fixture": "fixture books https://shop.example/books/1",
    "backup": "backup backups/monday",
    "forget": "forget shop.example --yes",
    "import": "import guide.warc.gz",
    "schedule": "schedule site -a url=https://docs.example/ --node a.example:6800",
}
_IN_THE_OVERVIEW = ("doctor", "crawl", "export", "explain")


def description_of(command: str) -> str:
    return next((group[command] for group in GROUPS.values() if command in group), "")


def overview() -> str:
    lines = [
        f"Mannerly {__version__}: a crawler that is a good guest and loses nothing.",
        "",
        "Usage: mannerly <command> [options] [arguments]",
    ]
    for group, commands in GROUPS.items():
        lines += ["", f"{group}:", *(f"  {name:<11}{does}" for name, does in commands.items())]
    lines += ["", "Examples:", *(f"  mannerly {EXAMPLES[name]}" for name in _IN_THE_OVERVIEW)]
    lines += [
        "",
        "`mannerly <command> --help` lists a command's options. Scrapy's other commands, such as",
        "`settings`, work too.",
    ]
    return "\n".join(lines)


def version(*, verbose: bool) -> str:
    """`verbose` adds the versions of Scrapy, its libraries and Python."""
    lines = [f"Mannerly {__version__}"]
    if verbose:
        from scrapy.utils.versions import get_versions

        lines += [f"{name} {number}" for name, number in get_versions()]
    return "\n".join(lines)


def unknown(name: str, commands: Iterable[str]) -> UserError:
    hint = did_you_mean(name, commands) or "`mannerly --help` lists them"
    return UserError(f"there is no command {name!r}: {hint}")


def brand(command: "ScrapyCommand", name: str) -> None:
    """Has the command's help say `mannerly` where Scrapy's says `scrapy`, and give an example."""
    add_options = command.add_options

    def add_options_and_usage(parser: argparse.ArgumentParser) -> None:
        add_options(parser)
        parser.usage = f"mannerly {name} {command.syntax()}"
        if name in EXAMPLES:
            parser.usage += f"\n\n  For example: mannerly {EXAMPLES[name]}"

    vars(command)["add_options"] = add_options_and_usage
