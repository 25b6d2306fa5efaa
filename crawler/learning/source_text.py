"""Writes selectors and whole spiders as Python. A site's text only ever stands in a string."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from crawler.extract.fields.selectors import Query
from crawler.learning.from_example import FieldChoice
from crawler.learning.routes import SiteRoute

_WIDTH = 100


@dataclass
class Plan:
    """All that a learned spider declares."""

    route: SiteRoute
    conventions: dict[str, str] = field(default_factory=dict)
    fields: list[FieldChoice] = field(default_factory=list)


def literal(value: Any) -> str:
    if not isinstance(value, str):
        return repr(value)
    if "\\" in value and value.isprintable() and '"' not in value and not value.endswith("\\"):
        return f'r"{value}"'
    return json.dumps(value, ensure_ascii=False) if value.isprintable() else ascii(value)


def call(query: Query, written: Mapping[str, str] = {}) -> str:
    """Writes a selector as Python. `written` has the source of the options that the user gave."""
    scope = {"json_ld": "type", "json_path": "within"}.get(query.language)
    is_usual = query.scope in (None, "Product", "script[type='application/json']")
    options = {} if not scope or is_usual else {scope: literal(query.scope)}
    options |= {name: written.get(name) or literal(value) for name, value in query.options.items()}
    arguments = [literal(query.text)] * (query.language != "page_url")
    arguments += (f"{name}={value}" for name, value in options.items())
    return f"{query.language}({', '.join(arguments)})"


def spider_source(name: str, plan: Plan) -> str:
    spider = "".join(part.capitalize() for part in re.findall("[A-Za-z0-9]+", name))
    spider = spider if spider[:1].isalpha() else f"Site{spider}"
    types = {choice.rule.type_name for choice in plan.fields}
    has_its_url = "rows" not in plan.route.attributes and all(
        each.rule.name != "url" for each in plan.fields
    )
    names = {
        plan.route.base,
        "Record",
        *(types & {"Money", "Url"}),
        *(["Url", "page_url"] * has_its_url),
    }
    names |= {query.language for choice in plan.fields for query in choice.queries}
    names |= {"Key" for choice in plan.fields if choice.rule.key}
    modules = {"date": "import datetime", "Decimal": "from decimal import Decimal"}
    imports = [line for kind, line in modules.items() if kind in types]
    attributes = plan.route.attributes | plan.conventions
    lines = [
        *([*imports, ""] if imports else []),
        f"from crawler import {', '.join(sorted(names))}",
        *("", "", "class Item(Record):"),
        *map(_field, plan.fields),
        *["    url: Url = page_url()"] * has_its_url,
        *("", "", f"class {spider}Spider({plan.route.base}):", f"    name = {literal(name)}"),
        _start_urls([*map(literal, plan.route.start_urls)]),
        *(f"    {attribute} = {literal(value)}" for attribute, value in attributes.items()),
        "    record = Item",
    ]
    return "\n".join(lines) + "\n"


def _start_urls(urls: list[str]) -> str:
    parted = "".join(f"        {url},\n" for url in urls)
    return (
        f"    start_urls = [{urls[0]}]" if len(urls) == 1 else f"    start_urls = [\n{parted}    ]"
    )


def _field(choice: FieldChoice) -> str:
    rule = choice.rule
    kind = "datetime.date" if rule.type_name == "date" else rule.type_name
    kind = f"Key[{kind}]" if rule.key else f"{kind} | None" if rule.optional else kind
    return _assignment(f"    {rule.name}: {kind} = ", [call(query) for query in choice.queries])


def _assignment(prefix: str, calls: Sequence[str]) -> str:
    line = prefix + " | ".join(calls)
    parted = "\n        | ".join(calls)
    return line if len(line) <= _WIDTH or len(calls) == 1 else f"{prefix}(\n        {parted}\n    )"
