"""The kinds of value that a setting may have, each with what is said of a wrong one."""

import json
import logging
import re
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from crawler.inputs.domain_lists import domain_of
from crawler.redaction.credentials import is_key_material
from crawler.signing.agent import agent_origin
from crawler.urls.normalization import absolute


def _listed(value: Any) -> Any:
    if isinstance(value, str):
        return [part.strip() for part in value.split(",") if part.strip()]
    return value or []


def _one_or_more(value: Any) -> Any:
    """Makes a list without splitting text, for values that may hold a comma."""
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


def _key_file(value: Any) -> Any:
    if is_key_material(str(value)):
        raise ValueError("should name the key's file, and not be the key")
    return value


def _domain(text: str) -> str:
    # Or else a file's name would be taken for a domain, and nothing would be denied.
    if "://" not in text and text.lower().endswith((".txt", ".csv", ".tsv", ".list", "/hosts")):
        raise ValueError("should be domains: name a file of them in DENY_DOMAINS_FILE")
    return domain_of(text)


def _deny_list(value: Any) -> Any:
    """An unset shell variable must not lift the list."""
    if isinstance(value, str) and not _listed(value):
        raise ValueError("is empty: to deny nothing, say none")
    return None if isinstance(value, str) and value.lower() == "none" else value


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


Blank = BeforeValidator(lambda value: None if value == "" else value)
DenyList = BeforeValidator(_deny_list)
Listed = BeforeValidator(_listed)
OneOrMore = BeforeValidator(_one_or_more)
Table = BeforeValidator(_table)

Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Share = Annotated[float, Field(ge=0, le=1)]
Count = Annotated[int, Field(ge=0)]
AtLeastOne = Annotated[int, Field(ge=1)]

Language = Annotated[str, Field(pattern=r"^[a-zA-Z]{2}$"), AfterValidator(str.lower)]
HeaderValue = Annotated[str, Field(pattern=r"^[ -~]*$")]
Email = Annotated[str, Field(pattern=r"^[^@\s]+@[^@\s]+$")]
Token = Annotated[str, AfterValidator(_token)]
Domain = Annotated[str, AfterValidator(_domain)]
ContactUrl = Annotated[str, AfterValidator(_contact)]
KeyFile = Annotated[Path, BeforeValidator(_key_file)]
AgentOrigin = Annotated[str, AfterValidator(agent_origin)]
WebhookUrl = Annotated[str, AfterValidator(_webhook)]
DatabaseUrl = Annotated[str, AfterValidator(_database)]
BucketUrl = Annotated[str, AfterValidator(_bucket)]
LogLevel = Annotated[str | int, AfterValidator(_log_level)]
