"""What a look at a site brought back, as plain values."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from crawler.base.outcomes import Outcome, Reason
from crawler.extract.page import Page
from crawler.rules.robots.robots_txt import Robots
from crawler.rules.robots.rsl import UNSTATED, Licensing
from crawler.rules.robots.usage_signals import Usage
from crawler.rules.scope import directory, looks_like_a_file, scope_of
from crawler.rules.sitemaps.parser import Sitemap


@dataclass(frozen=True)
class ProbeResponse:
    """What became of one request."""

    url: str
    outcome: Outcome = Outcome.OK
    reason: Reason = field(default_factory=lambda: Reason(""))
    status: int | None = None
    headers: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """By lower-case name."""
    media_type: str = ""
    page: Page | None = None
    is_shell: bool = False
    usage: Usage = field(default_factory=Usage)
    latency: float | None = None
    nofollow: bool = False
    licensing: Licensing = UNSTATED
    licenses: Sequence[str] = ()
    """As in `provenance.license`."""

    @property
    def arrived(self) -> bool:
        """Whether this is the page itself, and no refusal or error in its place."""
        return self.is_shell or self.outcome in (Outcome.OK, Outcome.UNCHANGED)


@dataclass(frozen=True)
class RobotsFile:
    fetched_at: float
    body: bytes | None
    """None where the site has no rules."""


@dataclass(frozen=True)
class SitemapFile:
    url: str
    kind: str | None = None
    """None where it could not be had, or is no sitemap."""
    pages: int = 0
    dated: int = 0
    in_scope: Sequence[str] = ()
    children: Sequence[str] = ()
    problem: str | None = None
    guessed: bool = False


@dataclass
class SiteEvidence:
    """All that `DoctorSpider` has seen of a site. The checks read nothing else."""

    url: str
    began_at: float = 0.0
    requests: int = 0
    robots: RobotsFile | None = None
    page: ProbeResponse | None = None
    """The last hop of the URL's redirects."""
    revisit: ProbeResponse | None = None
    """To a conditional request for the page."""
    sitemaps: list[SitemapFile] = field(default_factory=list)
    unread: list[str] = field(default_factory=list)
    """Sitemaps that are known of, and were not fetched."""
    target: str | None = None
    """Where the last redirect led."""
    asked_wait: float = 0.0
    """How long from the end of the look the host has asked to be left alone."""

    @property
    def final_url(self) -> str:
        return self.target or self.url

    def rules(self, token: str) -> Robots:
        """The site's robots.txt, which is empty if it has none."""
        return Robots((self.robots and self.robots.body) or b"", token)

    def in_scope(self, urls: Sequence[str]) -> list[str]:
        """Returns the URLs that the `site` spider would crawl from this start URL."""
        links = self.page.page.links if self.page and self.page.page else ()
        scope = directory(scope_of([*dict.fromkeys([self.url, self.final_url])], links))
        return [url for url in urls if url in scope and not looks_like_a_file(url)]

    def read_sitemap(self, url: str, body: bytes, *, guessed: bool = False) -> SitemapFile:
        sitemap = Sitemap(body, url)
        entries = list(sitemap)
        pages = [entry for entry in entries if not entry.is_sitemap]
        return SitemapFile(
            url,
            sitemap.kind,
            pages=len(pages),
            dated=sum(entry.lastmod is not None for entry in pages),
            in_scope=self.in_scope([entry.url for entry in pages]),
            children=[entry.url for entry in entries if entry.is_sitemap],
            problem=sitemap.problem if sitemap.kind else "it is not a sitemap",
            guessed=guessed,
        )
