"""Fetches the published key directory as a verifier would, and checks it against the key."""

import time
from collections.abc import AsyncIterator, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from scrapy import Request, Spider
from scrapy.crawler import AsyncCrawlerRunner

from crawler.base.outcomes import Status
from crawler.base.times import day
from crawler.conf.config import Config
from crawler.conf.signing import signer_of
from crawler.doctor.findings import Finding, Level, quoted
from crawler.doctor.probe import run_probe
from crawler.frontier.visit import Visit
from crawler.signing.agent import DIRECTORY_PATH
from crawler.signing.directory import MEDIA_TYPE, Directory, is_jwk_of, listed_keys, signature_by
from crawler.signing.keys import key_id
from crawler.signing.signer import Signer
from crawler.store.values.entries import CommitEntry

_SOON = 30 * 86400
_MAX_BYTES = 2**20
_PUBLISH = "Publish the directory that `keygen` wrote there: docs/signing.md shows how."
_RENEW = "Run `keygen` with --renew, and serve the file and the headers that it gives."


@dataclass
class Fetched:
    """The directory's response, or else why there is none."""

    directory: Directory | None = None
    failure: str = "its turn or its answer did not come within seconds"


class _DirectorySpider(Spider):
    """Fetches the key directory once, and notes the result in `fetched`."""

    name = "doctor"

    def __init__(self, url: str, fetched: Fetched) -> None:
        super().__init__()
        self._url, self._fetched = url, fetched

    async def start(self) -> AsyncIterator[Request]:
        # The origin is the user's own. A verifier reads no robots.txt and follows no redirect.
        flags = dict.fromkeys(("dont_obey_robotstxt", "dont_redirect"), True)
        # A validator that matches nothing, or else a 304 could bring back last time's headers.
        headers = {"Accept": MEDIA_TYPE, "Accept-Encoding": "identity", "If-None-Match": '"none"'}
        yield Request(
            self._url,
            self.parse,
            errback=self.parse,
            headers=headers,
            meta={**flags, "download_maxsize": _MAX_BYTES},
        )

    def parse(self, response: Any, **_: Any) -> None:
        """Does nothing, since `observe` sees every response and error."""

    def observe(self, visit: Visit, entry: CommitEntry) -> None:
        if visit.queued.page is None:
            return
        if (response := visit.download.response) is None:
            self._fetched.failure = entry.reason or str(visit.download.error)
        elif response.status != 200:
            redirects = ", and verifiers follow no redirect" * (b"Location" in response.headers)
            self._fetched.failure = f"HTTP {response.status}{redirects}"
        else:
            headers = {
                name.decode("latin-1").lower(): b", ".join(values).decode("latin-1")
                for name, values in response.headers.items()
            }
            self._fetched.directory = Directory(response.body, headers)


async def check_signing(runner: AsyncCrawlerRunner, config: Config) -> list[Finding] | Status:
    """Checks the key and its directory. Returns a status if that crashed or was interrupted."""
    if (signer := signer_of(config)) is None or config.signing_key is None:
        return []
    fetched, url = Fetched(), signer.agent + DIRECTORY_PATH
    crawler = await run_probe(runner, config, _DirectorySpider, url, fetched, PURPOSE=None)
    if isinstance(crawler, Status):
        return crawler
    return [*_check_key(signer, config.signing_key), *check_directory(signer, fetched, time.time())]


def _check_key(signer: Signer, path: Path) -> Iterator[Finding]:
    message = f"Requests are signed for {signer.agent}, with the key {key_id(signer.key)}."
    yield Finding("signing", Level.OK, message)
    if path.expanduser().stat().st_mode & 0o077:
        message = f"Other users have access to {quoted(str(path))}, and so could pass for you."
        yield Finding("signing", Level.WARNING, message, "Give it the mode 600, with chmod.")


def check_directory(signer: Signer, fetched: Fetched, now: float) -> Iterator[Finding]:
    url = signer.agent + DIRECTORY_PATH
    if (directory := fetched.directory) is None:
        yield _problem(f"{url} could not be had: {quoted(fetched.failure)}.", _PUBLISH)
        return
    if (listed := listed_keys(directory.body)) is None:
        yield _problem(
            f'{url} is no key directory: it is not JSON with a list of "keys".', _PUBLISH
        )
        return
    if any("d" in jwk for jwk in listed):
        advice = "Take it down, make a new key with `keygen`, and never use this one again."
        yield _problem("The directory gives away a private key.", advice)
    if (jwk := next((jwk for jwk in listed if is_jwk_of(jwk, signer.key)), None)) is None:
        yield _problem(f"{url} does not list this key, so no site can verify us.", _RENEW)
        return
    yield _check_entry(jwk, key_id(signer.key), url, now)
    media_type = directory.headers.get("content-type", "").partition(";")[0].strip().lower()
    if media_type != MEDIA_TYPE:
        message = f"The directory is served as {quoted(media_type) or 'no type'}."
        yield _problem(message, f"Serve it with Content-Type: {MEDIA_TYPE}.")
    yield _check_signature(signer, directory, now)


def _check_entry(jwk: Mapping[str, Any], our_id: str, url: str, now: float) -> Finding:
    begins, ends = jwk.get("nbf"), jwk.get("exp")
    if jwk.get("kid", our_id) != our_id:
        return _problem('The "kid" of this key in the directory is not its thumbprint.', _RENEW)
    if isinstance(ends, int | float) and ends < now:
        return _problem('By its "exp" in the directory, this key has expired.', _RENEW)
    if isinstance(begins, int | float) and begins > now:
        return _problem('By its "nbf" in the directory, this key is not valid yet.', _RENEW)
    return Finding("directory", Level.OK, f"{url} lists this key.")


def _check_signature(signer: Signer, directory: Directory, now: float) -> Finding:
    if (signature := signature_by(signer.key, directory, signer.agent)) is None:
        message = "The directory has no signature by this key, and Cloudflare requires one."
        return Finding("directory", Level.WARNING, message, _RENEW)
    if signature.expires is None:
        return _problem("The directory's signature lacks `created` or `expires`.", _RENEW)
    if signature.expires < now:
        return _problem("The directory's signature has expired.", _RENEW)
    if not signature.is_valid:
        message = "The directory's signature does not hold for this origin, body or time."
        return _problem(message, _RENEW)
    # A server that has the key signs each response, for a few seconds.
    if signature.expires < now + _SOON and signature.lifetime > _SOON:
        message = f"The directory's signature expires on {day(signature.expires)}."
        return Finding("directory", Level.WARNING, message, _RENEW)
    return Finding("directory", Level.OK, "The directory's signature is valid.")


def _problem(message: str, advice: str) -> Finding:
    return Finding("directory", Level.PROBLEM, message, advice)
