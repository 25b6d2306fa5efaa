"""The settings, checked and typed."""

import os
import re
from dataclasses import replace
from enum import Enum, auto
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal
from weakref import WeakKeyDictionary

from pydantic import BaseModel, ByteSize, ConfigDict, Field, IPvAnyNetwork, ValidationError
from scrapy.crawler import Crawler
from scrapy.settings import SETTINGS_PRIORITIES, BaseSettings

from crawler import __version__
from crawler.base.user_folder import input_file
from crawler.conf.policy_settings import PolicyRules
from crawler.conf.types import (
    AgentOrigin,
    Amount,
    AtLeastOne,
    Blank,
    BucketUrl,
    ContactUrl,
    Count,
    DatabaseUrl,
    DenyList,
    Domain,
    Email,
    HeaderValue,
    KeyFile,
    Language,
    Listed,
    LogLevel,
    OneOrMore,
    Positive,
    Share,
    Table,
    Token,
    WebhookUrl,
)
from crawler.conf.typos import check_names, check_scrapys_types, wrong
from crawler.inputs.domain_lists import Domains, read_domains
from crawler.rules.retries import RetryRules
from crawler.rules.throttling.host_delay import PaceRules
from crawler.store.files.data_folder import Folder
from crawler.store.files.interface import BucketAddress
from crawler.store.runs.jobs import Mode, Resume
from crawler.store.values.entries import Dedupe

if TYPE_CHECKING:
    from crawler.extract.text.masking import Mask

FILE_PRIORITY = 25
"""Of mannerly.toml: above the project's settings, and below a spider's own."""

ON_ITS_OWN = {"WORKERS": 1, "STATE_URL": None, "STORE_URL": None}
"""For a crawl that must stay out of the user's own data."""


class Replay(Enum):
    """When the archive answers in place of the site, without the site being asked at all."""

    NEVER = auto()
    FIRST = auto()
    ONLY = auto()


class _Slot(BaseModel):
    delay: Amount | None = None
    concurrency: AtLeastOne | None = None
    jitter: Amount | None = None


class Config(BaseModel):
    """Each field is the setting of that name in capitals. The defaults are in `settings`."""

    model_config = ConfigDict(frozen=True)

    bot_name: Token
    contact_url: Annotated[ContactUrl | None, Blank]
    purpose: Annotated[Literal["search", "ai-input", "ai-train"] | None, Blank]
    user_agent: Annotated[HeaderValue | None, Blank]
    signing_key: Annotated[KeyFile | None, Blank]
    signature_agent: Annotated[AgentOrigin | None, Blank]
    signature_agent_form: Literal["string", "dictionary"]
    data_dir: Annotated[Path, Blank]
    fixtures_dir: Path
    log_level: LogLevel

    robotstxt_obey: bool
    robotstxt_user_agent: Annotated[str | None, Blank]
    nofollow_obey: bool
    download_delay: Amount
    download_delay_jitter: Amount
    randomize_download_delay: bool
    download_slots: dict[str, _Slot]
    concurrent_requests: Count
    concurrent_requests_per_domain: AtLeastOne
    autothrottle_enabled: bool
    autothrottle_start_delay: Amount
    autothrottle_target_concurrency: Positive
    autothrottle_max_delay: Amount

    retry_enabled: bool
    retry_times: Count
    retry_backoff_base: Amount
    retry_max_elapsed: Amount
    retry_http_codes: Annotated[frozenset[int], Listed]

    body_size_floor: Count
    download_maxsize: Count
    download_timeout: Positive
    connect_timeout: Positive
    drip_window: Positive
    dns_timeout: Positive
    dnscache_ttl: Amount
    allowed_networks: Annotated[tuple[IPvAnyNetwork, ...], Listed]

    main_text: Literal["fast", "trafilatura"]
    text_format: Literal["plain", "markdown"]
    dedupe: Dedupe
    traps_enabled: bool
    traps_allow: Annotated[tuple[re.Pattern[str], ...], OneOrMore]
    retention_days: Annotated[Positive | None, Blank]
    feed_provenance: bool
    archive_retention_days: Annotated[Positive | None, Blank]

    deny_domains: Annotated[tuple[Domain, ...], Listed, DenyList]
    deny_domains_file: Annotated[Path | None, DenyList]
    skip_walled_pages: bool
    skip_actions: bool
    skip_stand_ins: bool
    reuse_readings: bool
    mask: Annotated[frozenset[Literal["email", "phone", "ip"]], Listed]

    policy_target_rate: Annotated[Positive | None, Blank]
    host_quota: AtLeastOne
    domain_quota: AtLeastOne
    policy_topic: str
    policy_languages: Annotated[tuple[Language, ...], Listed]
    policy_strengths: Annotated[dict[str, float], Table]
    # A pick may take a commit to reach the frontier. With less, each would expire on the way.
    policy_time_to_live: Annotated[Amount, Field(ge=1)]
    policy_min_revisit: Positive
    policy_expire_after: Positive
    policy_max_bytes: Annotated[ByteSize, Field(ge=0)]
    policy_drop_superseded: bool

    render_timeout: Positive
    render_max_requests: Count

    httpcache_enabled: bool
    httpcache_ignore_missing: bool
    httpcache_expiration_secs: Amount

    max_failed_sources: Share
    min_success_rate: Share
    stop_early: bool
    alert_webhook_url: Annotated[WebhookUrl | None, Blank]
    alert_email_to: Annotated[tuple[Email, ...], Listed]
    alert_challenge_rate: Share
    metrics_file: Annotated[Path | None, Blank]
    resume_max_idle: Amount
    frontier_max_urls: Count
    spool_max_bytes: AtLeastOne
    spool_max_age: Positive
    closespider_timeout: Amount
    closespider_pagecount: Count
    closespider_itemcount: Count
    closespider_errorcount: Count

    workers: Annotated[int, Field(ge=1, le=256)]
    lease_seconds: Annotated[float, Field(ge=4, allow_inf_nan=False)]
    state_url: Annotated[DatabaseUrl | None, Blank]
    store_url: Annotated[BucketUrl | None, Blank]
    dask_scheduler_address: Annotated[str | None, Blank]
    aws_endpoint_url: str | None
    aws_region_name: str | None
    aws_access_key_id: str | None
    aws_secret_access_key: str | None
    aws_session_token: str | None
    aws_verify: bool | str | None = Field(union_mode="left_to_right")

    # The commands set these.
    user_spiders_dir: Path | None
    run_mode: Mode
    run_resume: Resume
    run_join: bool
    run_worker_group: str | None
    run_worker_group_size: Count
    run_extra_worker: bool
    """This process is one of those that the first worker has started for WORKERS."""
    job_arguments: dict[str, str] | None
    scrapyd_job: str | None
    reparse_sources: tuple[str, ...]
    reparse_before: float | None

    @cached_property
    def folder(self) -> Folder:
        return Folder(self.data_dir.expanduser().absolute(), self.state_url, self._bucket_address)

    @property
    def _bucket_address(self) -> BucketAddress | None:
        if self.store_url is None:
            return None
        bucket, *parts = filter(None, self.store_url.split("/")[1:])
        options: dict[str, Any] = {
            "aws_access_key_id": self.aws_access_key_id,
            "aws_secret_access_key": self.aws_secret_access_key,
            "aws_session_token": self.aws_session_token,
        }
        # boto3 would find these by itself, but not on a Dask worker.
        if not self.aws_access_key_id:
            options = {name: os.environ.get(name.upper()) for name in options}
        endpoint = os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")
        options["endpoint_url"] = self.aws_endpoint_url or endpoint
        options |= {"region_name": self.aws_region_name, "verify": self.aws_verify}
        given = {name: value for name, value in options.items() if value not in (None, "")}
        return BucketAddress(bucket, "".join(f"{part}/" for part in parts), given)

    @property
    def processes(self) -> int:
        """How many workers this machine starts besides the first."""
        return 0 if self.run_mode is Mode.PROBE else self.workers - 1

    @property
    def group_size(self) -> int:
        """How many workers are being started for the run, on all machines."""
        return self.run_worker_group_size or self.processes + 1

    @cached_property
    def denied(self) -> Domains:
        if (path := self.deny_domains_file) is None:
            return Domains(self.deny_domains)
        try:
            data = input_file(path).read_bytes()
        except OSError as error:
            raise wrong("DENY_DOMAINS_FILE", str(path), error.strerror or str(error)) from None
        return Domains([*self.deny_domains, *read_domains(data, str(path))])

    @cached_property
    def masking(self) -> "Mask | None":
        if not self.mask:
            return None
        from crawler.extract.text.masking import Mask

        return Mask(self.mask)

    @cached_property
    def robots_token(self) -> str:
        """The name that is looked for in robots.txt and in robots tags (RFC 9309 section 2.2.1)."""
        agent = self.robotstxt_user_agent or ""
        named = re.search(r"compatible; *([\w-]+)", agent) or re.match(r"\s*([\w-]+)", agent)
        return named[1] if named else self.bot_name

    @property
    def obeys_nofollow(self) -> bool:
        return self.nofollow_obey and self.robotstxt_obey

    @property
    def historic(self) -> bool:
        """Whether the run reads an old part of the archive, and so says nothing of a site today."""
        return self.reparse_before is not None

    @cached_property
    def replay(self) -> Replay:
        cached = self.httpcache_enabled
        if self.run_mode is Mode.REPARSE or (cached and self.httpcache_ignore_missing):
            return Replay.ONLY
        return Replay.FIRST if cached else Replay.NEVER

    @cached_property
    def identity(self) -> str:
        """The User-Agent header."""
        about = [f"+{self.contact_url}"] if self.contact_url else []
        about += [f"purpose={self.purpose}"] if self.purpose else []
        comment = f" ({'; '.join(about)})" if about else ""
        return self.user_agent or f"{self.bot_name}/{__version__}{comment}"

    @cached_property
    def retry(self) -> RetryRules:
        times = self.retry_times if self.retry_enabled else 0
        return RetryRules(times, self.retry_backoff_base, self.retry_max_elapsed)

    @cached_property
    def policy(self) -> PolicyRules:
        return PolicyRules(
            target_rate=self.policy_target_rate,
            host_quota=self.host_quota,
            domain_quota=self.domain_quota,
            topic=self.policy_topic,
            languages=self.policy_languages,
            max_bytes=self.policy_max_bytes,
            time_to_live=self.policy_time_to_live,
            min_revisit=self.policy_min_revisit,
            expire_after=self.policy_expire_after,
            strengths=self.policy_strengths,
        )

    @property
    def longest_wait(self) -> float:
        """How long a run waits for the user's code while no request is under way."""
        return self.retry_max_elapsed + self.download_timeout

    def pace(self, host: str) -> PaceRules:
        if (slot := self.download_slots.get(host)) is None:
            return self._pace
        own = {"floor": slot.delay, "concurrency": slot.concurrency, "jitter": slot.jitter}
        changes: dict[str, Any] = {name: v for name, v in own.items() if v is not None}
        return replace(self._pace, **changes)

    @cached_property
    def _pace(self) -> PaceRules:
        return PaceRules(
            floor=self.download_delay,
            adaptive=self.autothrottle_enabled,
            start_delay=self.autothrottle_start_delay,
            target_concurrency=self.autothrottle_target_concurrency,
            max_delay=self.autothrottle_max_delay,
            jitter=self.download_delay_jitter if self.randomize_download_delay else 0.0,
            step=self.retry_backoff_base,
            concurrency=self.concurrent_requests_per_domain,
        )


_configs: WeakKeyDictionary[Crawler, Config] = WeakKeyDictionary()


def config_of(crawler: Crawler) -> Config:
    if crawler not in _configs:
        config = check(crawler.settings)
        # Read now, so that a bad list begins no run. Commands that fetch nothing never read it.
        _ = config.denied
        _configs[crawler] = config
    return _configs[crawler]


def check(settings: BaseSettings) -> Config:
    """Raises UserError for the first wrong value or near-miss name."""
    typed_at = (FILE_PRIORITY, SETTINGS_PRIORITIES["cmdline"])
    check_names(settings, map(str.upper, Config.model_fields), typed_at)
    check_scrapys_types(settings)
    values = {name: settings[name.upper()] for name in Config.model_fields}
    try:
        return Config.model_validate(
            values | {"download_slots": settings.getdict("DOWNLOAD_SLOTS")}
        )
    except ValidationError as error:
        first = error.errors()[0]
        name = str(first["loc"][0]).upper()
        problem = first["msg"].removeprefix("Value error, ").removeprefix("Input ")
        raise wrong(name, settings[name], problem) from None
