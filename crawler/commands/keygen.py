"""`keygen`: writes a signing key, and the key directory to publish."""

import argparse
import time
from pathlib import Path
from typing import Any

from crawler.base.errors import UserError
from crawler.base.times import day
from crawler.cli.base_command import Reporting
from crawler.redaction.redact import redact_text
from crawler.signing.agent import DIRECTORY_PATH, agent_origin


class Command(Reporting):
    synopsis = "--agent <url> --key <file> --directory <file> [options]"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        add = parser.add_argument
        add("--agent", metavar="URL", help="the origin that will publish the directory")
        add("--key", metavar="FILE", help="where to write the private key; it must be new")
        add("--directory", metavar="FILE", help="where to write the directory, which is public")
        add("--nginx", metavar="FILE", help="also write an nginx location that serves it")
        add("--renew", action="store_true", help="keep the key, and sign the directory again")
        add("--also", metavar="FILE", action="append", help="another key for the directory to list")

    def perform(self, args: list[str], opts: argparse.Namespace) -> None:
        from crawler.signing.directory import LIFETIME
        from crawler.signing.key_files import KeyFiles

        if args or not (opts.agent and opts.key and opts.directory):
            raise UserError("say --agent URL --key FILE --directory FILE, and name nothing else")
        try:
            agent = agent_origin(opts.agent)
        except ValueError as error:
            raise UserError(f"--agent {redact_text(opts.agent)!r} {error}") from None
        files = KeyFiles(
            key=Path(opts.key).expanduser(),
            directory=Path(opts.directory).expanduser(),
            nginx=Path(opts.nginx).expanduser() if opts.nginx else None,
            also=[Path(name).expanduser() for name in opts.also or ()],
        )
        now, url = time.time(), agent + DIRECTORY_PATH
        key_id, directory = files.write(agent, now, renew=opts.renew)
        result = {
            "key": str(files.key),
            "key_id": key_id,
            "agent": agent,
            "directory": str(files.directory),
            "url": url,
            "headers": directory.headers,
            "expires": day(now + LIFETIME),
        }
        self.show(opts, result, _lines(result, files.nginx, renewed=opts.renew))


def _lines(result: dict[str, Any], nginx: Path | None, *, renewed: bool) -> list[str]:
    did = "Kept the key in" if renewed else "Wrote a key, for you alone to read, to"
    key, agent = result["key"], result["agent"]
    return [
        f"{did} {key}. Its id is {result['key_id']}.",
        f"Serve {result['directory']}, byte for byte, at {result['url']} with these headers:",
        "",
        *(f"  {name}: {value}" for name, value in result["headers"].items()),
        "",
        *([f"nginx does so if that server includes {nginx}."] if nginx else []),
        f"They expire on {result['expires']}. Before then, run this again with --renew.",
        f"Set SIGNING_KEY={key} and SIGNATURE_AGENT={agent}, and run `mannerly doctor`.",
    ]
