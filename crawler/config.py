"""The settings, checked and typed."""

import difflib
import json
import logging
import os
import re
from dataclasses import replace
from enum import Enum, auto
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal
from weakref import WeakKeyDictionary

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ByteSize,
    ConfigDict,
    Field,
    IPvAnyNetwork,
    ValidationError,
)
from scrapy.crawler import Crawler
from scrapy.settings import SETTINGS_PRIORITIES, BaseSettings, default_settings

from crawler import __version__
from crawler.errors import UserError
from crawler.own_folder import input_file
from crawler.policy.rules import PolicyRules
from crawler.store.folder import BucketAddress, Folder
from crawler.store.runs import Mode, Resume
from crawler.web.domains import Domains, domain_of, read_domains
from crawler.web.pace import PaceRules
from crawler.web.retry import RetryRules
from crawler.web.secrets import redact_text
from crawler.web.urls import absolute

if TYPE_CHECKING:
    from crawler.extract.masking import Mask

FILE_PRIORITY = 25
"""Of mannerly.toml: above the project's settings, and below a spider's own."""

ON_ITS_OWN = {"WORKERS": 1, "STATE_URL": None, "STORE_URL": None}
"""For a crawl that must stay out of the user's own data."""

# Read by Scrapy or by scrapy-zyte-smartproxy, but absent from Scrapy's list of defaults.
_ALSO_KNOWN = {"CONCURRENT_REQUESTS_PER_IP", "META_COPY_WARN_SKIP_KEYS", "SETTINGS_MODULE", "GATES"}
# Read in crawler.proxying, as a message about one must not show its value.
_ALSO_KNOWN |= {"PROXIES", "PROXIES_FILE"}
_ZYTE = [f"ZYTE_SMARTPROXY_{name}" for name in ("APIKEY", "ENABLED", "URL")]
_WHOLE = {"CONCURRENT_ITEMS", "DEPTH_LIMIT", "DEPTH_PRIORITY", "REDIRECT_MAX_TIMES"}
_OTHERS_PREFIXES = ("ZYTE_", "FILES_", "IMAGES_", "MEDIA_", "PLAYWRIGHT_", "AWS_")
# What is typed for one run is more likely a slip than a name in a project's own code.
_NEAR_WHEN_TYPED, _NEAR_IN_CODE = 0.86, 0.92
# Two letters turn a short name into another word: START_URL is no slip for STATE_URL.
_SHORT = 12


def _listed(value: Any) -> Any:
    if isinstance(value, str):
        return [part.strip() for part in value.split(",") if part.strip()]
    return value or []


def _one_or_more(value: Any) -> Any:
    """For values that may hold a comma."""
    return [value] if value and isinstance(value, str) else value or []


def _table(value: Any) -> Any:
    return json.loads(value) if isinstance(value, str) else dict(value or {})


def _token(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_-]+", name):
        raise ValueError("should be one word of letters, digits, - and _, as robots.txt names it")
    return name


def _contact(url: str) -> str:
    plain = url.isascii() and url.isprintable() and not set(url) & set(" ()")
    if not plain or not (absolute(url) or re.fullmatch(r"mailto:[^@]+@[^@]+", url)):
        raise ValueError("should be an http(s) or mailto: URL where site owners can reach you")
    return url


def _webhook(url: str) -> str:
    if not absolute(url):
        raise ValueError("should be an http(s) URL")
    return url


def _domain(text: str) -> str:
    # Or else a file's name would be taken for a domain, and nothing would be denied.
    if "://" not in text and text.lower().endswith((".txt", ".csv", ".tsv", ".list", "/hosts")):
        raise ValueError("should be domains: name a file of them in DENY_DOMAINS_FILE")
    return domain_of(text)


def _log_level(level: str | int) -> str | int:
    if isinstance(level, str) and level not in logging.getLevelNamesMapping():
        raise ValueError("should be DEBUG, INFO, WARNING, ERROR or CRITICAL")
    return level


def _database(url: str) -> str:
    scheme, _, rest = url.strip().partition("://")
    if not re.fullmatch(r"postgres(ql)?(\+\w+)?", scheme.lower()) or not rest:
        raise ValueError("should be like postgresql://user@host/database")
    return f"postgresql://{rest}"


def _bucket(url: str) -> str:
    if not re.fullmatch(r"s3://[a-z0-9][a-z0-9._-]+(/[^?#]*)?", url := url.strip(), re.IGNORECASE):
        raise ValueError("should be like s3://bucket/folder, with the rest in AWS_* settings")
    return url


_Blank = BeforeValidator(lambda value: None if value == "" else value)
_Listed = BeforeValidator(_listed)
_Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]
_Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
_Count = Annotated[int, Field(ge=0)]
_Language = Annotated[str, Field(pattern=r"^[a-zA-Z]{2}$"), AfterValidator(str.lower)]


class Replay(Enum):
    """When the archive answers in place of the site, without the site being asked at all."""

    NEVER = auto()
    FIRST = auto()
    ONLY = auto()


class _Slot(BaseModel):
    delay: _Amount | None = None
    concurrency: Annotated[int, Field(ge=1)] | None = None
    jitter: _Amount | None = None


class Config(BaseModel):
    """Each field is the setting of that name in capitals. The defaults are in `settings`."""

    model_config = ConfigDict(frozen=True)

    bot_name: Annotated[str, AfterValidator(_token)]
    contact_url: Annotated[Annotated[str, AfterValidator(_contact)] | None, _Blank]
    purpose: Annotated[Literal["search", "ai-input", "ai-train"] | None, _Blank]
    user_agent: Annotated[Annotated[str, Field(pattern=r"^[ -~]*$")] | None, _Blank]
    data_dir: Annotated[Path, _Blank]
    fixtures_dir: Path
    log_level: Annotated[str | int, AfterValidator(_log_level)]

    robotstxt_obey: bool
    download_delay: _Amount
    download_delay_jitter: _Amount
    randomize_download_delay: bool
    download_slots: dict[str, _Slot]
    concurrent_requests: _Count
    concurrent_requests_per_domain: Annotated[int, Field(ge=1)]
    autothrottle_enabled: bool
    autothrottle_start_delay: _Amount
    autothrottle_target_concurrency: _Positive
    autothrottle_max_delay: _Amount

    retry_enabled: bool
    retry_times: _Count
    retry_backoff_base: _Amount
    retry_max_elapsed: _Amount
    retry_http_codes: Annotated[frozenset[int], _Listed]

    body_size_floor: _Count
    download_maxsize: _Count
    download_timeout: _Positive
    connect_timeout: _Positive
    drip_window: _Positive
    dns_timeout: _Positive
    dnscache_ttl: _Amount
    allowed_networks: Annotated[tuple[IPvAnyNetwork, ...], _Listed]

    main_text: Literal["fast", "trafilatura"]
    traps_enabled: bool
    traps_allow: Annotated[tuple[re.Pattern[str], ...], BeforeValidator(_one_or_more)]
    retention_days: Annotated[_Positive | None, _Blank]

    deny_domains: Annotated[tuple[Annotated[str, AfterValidator(_domain)], ...], _Listed]
    deny_domains_file: Annotated[Path | None, _Blank]
    skip_walled_pages: bool
    mask: Annotated[frozenset[Literal["email", "phone", "ip"]], _Listed]

    policy_target_rate: Annotated[_Positive | None, _Blank]
    host_quota: Annotated[int, Field(ge=1)]
    domain_quota: Annotated[int, Field(ge=1)]
    policy_topic: str
    policy_languages: Annotated[tuple[_Language, ...], _Listed]
    policy_strengths: Annotated[dict[str, float], BeforeValidator(_table)]
    # A pick may take a commit to reach the frontier. With less, each would expire on the way.
    policy_time_to_live: Annotated[_Amount, Field(ge=1)]
    policy_min_revisit: _Positive
    policy_expire_after: _Positive
    policy_max_bytes: Annotated[ByteSize, Field(ge=0)]
    policy_drop_superseded: bool

    render_timeout: _Positive
    render_max_requests: _Count

    httpcache_enabled: bool
    httpcache_ignore_missing: bool
    httpcache_expiration_secs: _Amount

    max_failed_sources: Annotated[float, Field(ge=0, le=1)]
    min_success_rate: Annotated[float, Field(ge=0, le=1)]
    stop_early: bool
    alert_webhook_url: Annotated[Annotated[str, AfterValidator(_webhook)] | None, _Blank]
    alert_email_to: Annotated[
        tuple[Annotated[str, Field(pattern=r"^[^@\s]+@[^@\s]+$")], ...], _Listed
    ]
    alert_challenge_rate: Annotated[float, Field(ge=0, le=1)]
    metrics_file: Annotated[Path | None, _Blank]
    resume_max_idle: _Amount
    frontier_max_urls: _Count
    spool_max_bytes: Annotated[int, Field(ge=1)]
    spool_max_age: _Positive
    closespider_timeout: _Amount
    closespider_pagecount: _Count
    closespider_itemcount: _Count
    closespider_errorcount: _Count

    workers: Annotated[int, Field(ge=1, le=256)]
    lease_seconds: Annotated[float, Field(ge=4, allow_inf_nan=False)]
    state_url: Annotated[Annotated[str, AfterValidator(_database)] | None, _Blank]
    store_url: Annotated[Annotated[str, AfterValidator(_bucket)] | None, _Blank]
    dask_scheduler_address: Annotated[str | None, _Blank]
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
    run_crew: str | None
    run_crew_size: _Count
    run_mate: bool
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
    def mates(self) -> int:
        """The workers on this machine beside the first."""
        return 0 if self.run_mode is Mode.PROBE else self.workers - 1

    @property
    def crew_size(self) -> int:
        """How many workers are being started for the run, on all machines."""
        return self.run_crew_size or self.mates + 1

    @cached_property
    def denied(self) -> Domains:
        if (path := self.deny_domains_file) is None:
            return Domains(self.deny_domains)
        try:
            data = input_file(path).read_bytes()
        except OSError as error:
            raise _wrong("DENY_DOMAINS_FILE", str(path), error.strerror or str(error)) from None
        return Domains([*self.deny_domains, *read_domains(data, str(path))])

    @cached_property
    def masking(self) -> "Mask | None":
        if not self.mask:
            return None
        from crawler.extract.masking import Mask

        return Mask(self.mask)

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
        len(config.denied)
        _configs[crawler] = config
    return _configs[crawler]


def check(settings: BaseSettings) -> Config:
    """Raises UserError for the first wrong value or near-miss name."""
    _check_names(settings)
    _check_scrapys_types(settings)
    _check_zyte(settings)
    values = {name: settings[name.upper()] for name in Config.model_fields}
    try:
        return Config.model_validate(
            values | {"download_slots": settings.getdict("DOWNLOAD_SLOTS")}
        )
    except ValidationError as error:
        first = error.errors()[0]
        name = str(first["loc"][0]).upper()
        problem = first["msg"].removeprefix("Value error, ").removeprefix("Input ")
        raise _wrong(name, settings[name], problem) from None


def _wrong(name: str, value: object, problem: str) -> UserError:
    if isinstance(value, BaseSettings):
        value = json.dumps(value.copy_to_dict(), default=repr)
    # A webhook's URL is its key.
    value = "..." if name == "ALERT_WEBHOOK_URL" else value
    value = "..." if name == "STATE_URL" else value
    return UserError(f"setting {name}={redact_text(repr(value))}: {problem}")


def _check_zyte(settings: BaseSettings) -> None:
    """A slip in one of these would make a crawl go direct."""
    for name in settings:
        spelling = name.upper().replace("-", "_")
        near = (
            difflib.get_close_matches(spelling, _ZYTE, 1, _NEAR_IN_CODE)
            if "ZYTE" in spelling
            else []
        )
        if near and name not in _ZYTE:
            raise UserError(f"there is no setting {name!r}: did you mean {near[0]}?")


def _check_names(settings: BaseSettings) -> None:
    known = {name for name in dir(default_settings) if name.isupper()} | _ALSO_KNOWN
    known |= {name.upper() for name in Config.model_fields}
    for name in settings:
        if name in known or name.startswith(_OTHERS_PREFIXES):
            continue
        typed = settings.getpriority(name) in (FILE_PRIORITY, SETTINGS_PRIORITIES["cmdline"])
        spelling = name.upper().replace("-", "_")
        cutoff = _NEAR_WHEN_TYPED if typed else _NEAR_IN_CODE
        if typed and len(spelling) < _SHORT:
            near = sorted(other for other in known if _one_slip(spelling, other))
        else:
            near = difflib.get_close_matches(spelling, known, 1, cutoff)
        if near:
            raise UserError(f"there is no setting {name!r}: did you mean {near[0]}?")


def _one_slip(one: str, other: str) -> bool:
    """Whether they differ by at most one letter, or one swap of neighbours."""
    while one and other and one[0] == other[0]:
        one, other = one[1:], other[1:]
    swapped = one[1::-1] + one[2:]
    return other in (one[1:], swapped) or other[1:] in (one, one[1:])


def _check_scrapys_types(settings: BaseSettings) -> None:
    """Scrapy reads many settings only when it needs them, and then fails with a traceback."""
    readers: dict[type, tuple[Any, str]] = {
        bool: (settings.getbool, "should be True, False, 1 or 0"),
        int: (settings.getfloat, "should be a number"),
        float: (settings.getfloat, "should be a number"),
        dict: (settings.getdict, "should be a JSON object"),
    }
    for name, default in vars(default_settings).items():
        if name.isupper() and type(default) in readers and settings[name] is not None:
            read, problem = readers[bool if name.endswith("_ENABLED") else type(default)]
            if name in _WHOLE:
                read, problem = settings.getint, "should be a whole number"
            try:
                read(name)
            except (TypeError, ValueError):
                raise _wrong(name, settings[name], problem) from None
