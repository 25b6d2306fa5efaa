"""Describes the code that fills an item, part by part, so that a change can be named."""

import ast
import inspect
import json
import sys
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from importlib.resources import files
from importlib.resources.abc import Traversable
from types import ModuleType

from crawler.base.user_folder import BUILT_IN_SPIDERS, is_our_module
from crawler.extract.readings import digest
from crawler.redaction.credentials import is_secret_name
from crawler.redaction.redact import redact_text

_OURS = "Mannerly's own extraction"
_EXTRACTING_PACKAGES = ("base_spiders", "extract")
READING_PACKAGES = ("base", "urls", "redaction", "extract", "rules")
READING_LIBRARIES = (
    *("ada-url", "chardetng-py", "cssselect", "jmespath", "lxml", "numpy", "parsel", "py3langid"),
    *("publicsuffixlist", "pycountry", "pydantic", "pypdfium2", "rensa", "scrapy", "trafilatura"),
    *("stringzilla", "turbohtml", "w3lib", "webencodings"),
)
# These say where a spider goes, and not what it makes of a page.
_NOT_EXTRACTION = frozenset({"name", "start_urls", "allowed_domains", "custom_settings"})
_MAX_SHOWN = 200
OF_THE_TEXT = (_OURS, "MAIN_TEXT", "TEXT_FORMAT")
"""The parts that decide how a document's text is worded."""


def describe_code(spider: type, model: type, method: str = "fast") -> dict[str, str]:
    """The declarations and functions of their modules. Comments and layout do not count.

    Mannerly's own code is one part, known by a digest, so that none of its names is stored.
    """
    classes = [*spider.__mro__, *model.__mro__]
    modules = {module for kind in classes if (module := inspect.getmodule(kind))}
    parts = {}
    for module in modules:
        package = module.__name__.partition(".")[0]
        if is_our_module(module.__name__):
            parts[_OURS] = _our_code()
        elif package not in ("abc", "builtins", "pydantic", "scrapy", "typing"):
            parts |= dict(_parts_of(module, classes))
    if method == "trafilatura" and hasattr(model, "holds_main_text"):
        parts["MAIN_TEXT"] = f"{method} {version(method)}"
    elif method == "markdown" and hasattr(model, "holds_main_text"):
        parts["TEXT_FORMAT"] = method
    return dict(sorted(parts.items()))


def fingerprint(parts: Mapping[str, str]) -> str:
    return digest(json.dumps(parts, sort_keys=True).encode())


def changes(old: Mapping[str, str], new: Mapping[str, str]) -> list[str]:
    told = [f"{name} was removed" for name in old if name not in new]
    for name, value in new.items():
        is_code = value.startswith("code ")
        if name not in old:
            told.append(f"{name} was added" + ("" if is_code else f": {value}"))
        elif old[name] != value:
            told.append(
                f"{name} was changed" + ("" if is_code else f" from {old[name]} to {value}")
            )
    return told


@cache
def _our_code() -> str:
    """A digest of every file that has a say in what our own code makes of a page."""
    ours = [files("crawler") / package for package in _EXTRACTING_PACKAGES]
    ours += [files("crawler.spiders") / f"{name.split('.')[-1]}.py" for name in BUILT_IN_SPIDERS]
    return f"code {digest(b''.join(_sources(ours)))}"


@cache
def reading_code() -> str:
    """A digest of the code, the libraries and the Python that have a say in a page's readings."""
    others = {*READING_PACKAGES, "middlewares", "pipelines"} - {*_EXTRACTING_PACKAGES}
    ours = [files("crawler") / name for name in others]
    versions = [sys.version_info[:3], _our_code(), *map(_version, READING_LIBRARIES)]
    return digest(b"".join([*_sources(ours), ascii(versions).encode()]))


def _version(library: str) -> str | None:
    try:
        return version(library)
    except PackageNotFoundError:
        return None


def _sources(places: Iterable[Traversable]) -> Iterator[bytes]:
    for place in sorted(places, key=lambda place: place.name):
        if place.is_dir():
            yield from _sources(place.iterdir())
        elif place.name.endswith((".py", ".npz")):
            yield place.read_bytes()


def _parts_of(module: ModuleType, classes: list[type]) -> Iterator[tuple[str, str]]:
    try:
        statements = ast.parse(inspect.getsource(module)).body
    except (OSError, SyntaxError, TypeError):
        return
    for statement in statements:
        if not isinstance(statement, ast.ClassDef):
            yield from _part("", statement)
            continue
        kind = getattr(module, statement.name, None)
        # Another spider that shares the file has no part in this one's items.
        if kind in classes or not hasattr(kind, "custom_settings"):
            for member in statement.body:
                yield from _part(f"{statement.name}.", member)


def _part(prefix: str, statement: ast.stmt) -> Iterator[tuple[str, str]]:
    if isinstance(statement, ast.Assign | ast.AnnAssign):
        target = statement.targets[0] if isinstance(statement, ast.Assign) else statement.target
        name = ast.unparse(target)
        text = ast.unparse(statement).removeprefix(name).lstrip(":= ")
        if name in _NOT_EXTRACTION and isinstance(statement, ast.Assign):
            return
        # Settings and keys live beside selectors, and this text is stored and shown.
        plain = isinstance(statement, ast.AnnAssign) or isinstance(
            statement.value, ast.Constant | ast.Call
        )
        if plain and prefix and len(text) <= _MAX_SHOWN and not _may_be_secret(name):
            yield prefix + name, redact_text(text)
        else:
            yield prefix + name, _code(statement)
    elif isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef):
        if ast.get_docstring(statement) is not None:
            statement.body = statement.body[1:]
        yield f"{prefix}{statement.name}()", _code(statement)


def _may_be_secret(name: str) -> bool:
    return is_secret_name(name) or any(
        word in name.lower() for word in ("key", "pass", "auth", "cookie")
    )


def _code(statement: ast.stmt) -> str:
    return f"code {digest(ast.unparse(statement).encode(errors='replace'))}"
