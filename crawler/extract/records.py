"""Records: pydantic models whose fields say where on a page they come from."""

import inspect
import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, TypeVar, cast

from pydantic import (
    BaseModel,
    ConfigDict,
    PrivateAttr,
    PydanticUndefinedAnnotation,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from crawler.base.terminal import printable
from crawler.extract.fields.declarations import Rule, rule_for
from crawler.extract.fields.fault_messages import absence, fault_line
from crawler.extract.fields.reading import Reading, read_field, reason_of
from crawler.extract.fields.selectors import Selection
from crawler.extract.values.json_values import plain
from crawler.extract.values.record_keys import declared_key, reading_faults
from crawler.extract.values.site_conventions import Site

_R = TypeVar("_R", bound="Record")
_WHOLE = ""
_MAX_DEPTH = 30


class DeclarationError(TypeError, ValueError):
    """A mistake in a record's class."""


class _Fault(NamedTuple):
    field: str
    url: str
    line: str


class Record(BaseModel):
    """Subclass it, and give each field a type and a selector."""

    # The schema is built once the fields are checked and have their defaults.
    model_config = ConfigDict(defer_build=True)

    schema_version: ClassVar[int] = 1
    __selections__: ClassVar[dict[str, Selection | None]] = {}
    __rules__: ClassVar[dict[str, Rule]] = {}

    _faults: tuple[_Fault, ...] = PrivateAttr(default=())

    if TYPE_CHECKING:
        copy = json = schema = cast(Any, None)

    def __init_subclass__(cls, version: int | None = None, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        if version is not None:
            if type(version) is not int or version < 1:
                raise DeclarationError(f"{cls.__name__}: version= counts from 1, not {version!r}")
            cls.schema_version = version
        cls.__selections__ = _take_selections(cls)
        # Added last and under names of their own, so that they enclose the user's validators.
        suffix = len(cls.__mro__)
        around_fields = field_validator("*", mode="wrap", check_fields=False)
        setattr(cls, f"_field_{suffix}", around_fields(cast(Any, classmethod(_around_field))))
        around_record = model_validator(mode="wrap")
        setattr(cls, f"_record_{suffix}", around_record(cast(Any, classmethod(_around_record))))

    @classmethod
    def __pydantic_init_subclass__(cls, **keywords: Any) -> None:
        cls.__rules__ = {}
        if not cls.__pydantic_fields_complete__:
            try:
                cls.model_rebuild()
            except PydanticUndefinedAnnotation as error:
                message = f"{cls.__name__}: the type {error.name} must be defined before it"
                raise DeclarationError(message) from None
        for name, info in cls.model_fields.items():
            inline = next((mark for mark in info.metadata if isinstance(mark, Selection)), None)
            try:
                rule = rule_for(name, info, _selection_of(cls, name) or inline, Record)
            except ValueError as error:
                raise DeclarationError(f"{cls.__name__}.{name}: {error}") from None
            cls.__rules__[name] = rule
            if rule.default is not ...:
                info.default = rule.default
            elif rule.optional and info.is_required():
                info.default = None
        cls.model_rebuild(force=True)


class _Withdrawn:
    """Hides a deprecated pydantic method, whose name a field may then have without a warning."""

    def __get__(self, instance: object, owner: type) -> Any:
        raise AttributeError("a Record has only pydantic's model_* methods")


for _name in ("copy", "json", "schema", "dict", "construct", "validate"):
    setattr(Record, _name, _Withdrawn())


def read_record(kind: type[_R], node: Any, site: Site, /, **values: Any) -> _R:
    """Reads a parsel Selector or a JSON value. `values` supply or replace fields.

    Bad data never raises: the field is None, and `faults_of` says why.
    """
    if unknown := values.keys() - kind.model_fields.keys():
        raise TypeError(f"{kind.__name__} has no field {min(unknown)!r}")
    return _read(kind, node, site, values, "")


def faults_of(record: Record) -> list[str]:
    """One line for each thing that is wrong. A field that has since been given a value is not."""
    return [f"{printable(fault.url)}: {fault.line}" for fault in _open_faults(record)]


def _faults_by_page(record: Record) -> list[str]:
    """As `faults_of`, but with one line for a page, so that its URL is said once."""
    return [
        f"{printable(url)}: {'; '.join(fault.line for fault in faults)}"
        for url, faults in groupby(_open_faults(record), lambda fault: fault.url)
    ]


def _open_faults(record: Record) -> Iterator[_Fault]:
    yield from (fault for fault in record._faults if vars(record).get(fault.field) is None)
    for value in vars(record).values():
        for member in value if isinstance(value, list) else [value]:
            if isinstance(member, Record):
                yield from _open_faults(member)


def key_of(record: Record) -> str | None:
    """Returns the record's key, or None if none is declared or a part could not be read."""
    parts = [plain(vars(record).get(n)) for n, rule in record.__rules__.items() if rule.key]
    if not parts or None in parts:
        return None
    if len(parts) == 1 and isinstance(parts[0], str | int):
        return str(parts[0])
    return json.dumps(parts, ensure_ascii=False, separators=(",", ":"))


@dataclass
class _ValidValues:
    """The values that have passed validation, which pydantic discards if another fails."""

    kind: type[Record]
    passed: dict[str, Any] = field(default_factory=dict)


def _take_selections(kind: type[Record]) -> dict[str, Selection | None]:
    """Removes the selectors from the class, where pydantic would take them for defaults."""
    annotations = inspect.get_annotations(kind)
    for name, annotation in annotations.items():
        if isinstance(annotation, Selection):
            raise DeclarationError(
                f"{kind.__name__}.{name}: a field's name hides this type; "
                "rename that field, or write the type as `datetime.date`"
            )
    if "schema_version" in annotations:
        raise DeclarationError(f"{kind.__name__}: write `class {kind.__name__}(Record, version=N)`")
    selections: dict[str, Selection | None] = dict.fromkeys(annotations)
    for name, value in list(vars(kind).items()):
        if isinstance(value, Selection):
            if name not in annotations:
                raise DeclarationError(
                    f"{kind.__name__}.{name}: give it a type, as in `{name}: str`"
                )
            selections[name] = value
            delattr(kind, name)
    return selections


def _selection_of(kind: type[Record], name: str) -> Selection | None:
    for base in kind.__mro__:
        if name in (selections := vars(base).get("__selections__", {})):
            return cast(Selection | None, selections[name])
        if isinstance(value := vars(base).get(name), Selection):
            raise ValueError(f"it comes from {base.__name__}, which must be a Record: {value}")
    return None


def _around_field(kind: type[Record], value: Any, handler: Any, info: ValidationInfo) -> Any:
    name, progress = info.field_name or "", info.context
    reading = isinstance(progress, _ValidValues) and progress.kind is kind
    try:
        value = handler(value)
        if rule := kind.__rules__.get(name):
            rule.check_range(value)
    except Exception as error:
        if reading and not isinstance(error, ValueError):
            raise ValueError(reason_of(error)) from error
        raise
    if reading:
        cast(_ValidValues, progress).passed[name] = value
    return value


def _around_record(kind: type[Record], value: Any, handler: Any, info: ValidationInfo) -> Any:
    """A nested record has met its validators already, when it was read."""
    return (
        value
        if isinstance(info.context, _ValidValues) and isinstance(value, kind)
        else handler(value)
    )


def _read(kind: type[_R], node: Any, site: Site, given: dict[str, Any], path: str) -> _R:
    readings: dict[str, Reading] = {}
    for name, rule in kind.__rules__.items():
        if name in given:
            readings[name] = Reading(given[name], "given by the spider", given[name])
        elif rule.selection:
            nested = partial(_read_nested, rule, f"{path}{name}.")
            readings[name] = read_field(rule, node, site, nested)
    values = {n: r.value for n, r in readings.items() if r.value is not None} | given
    reasons = {name: reading.refusal for name, reading in readings.items() if reading.refusal}
    progress = _ValidValues(kind)
    record: _R | None = None
    try:
        record = kind.model_validate(values, context=progress, by_alias=False, by_name=True)
    except ValidationError as failure:
        for error in failure.errors():
            name = str(error["loc"][0]) if error["loc"] else _WHOLE
            reason = error["msg"].removeprefix("Value error, ")
            if error["type"] == "missing" and len(error["loc"]) == 1:
                reason = absence(readings.get(name))
            reasons.setdefault(name, reason)
    except Exception as failure:
        reasons[_WHOLE] = reason_of(failure)
    if record is None:
        record = _partial(kind, progress.passed, values)
    vars(record).update(dict.fromkeys(reasons.keys() & kind.model_fields.keys()))
    order = [*kind.model_fields, *reasons]
    record._faults = tuple(
        _Fault(
            name,
            site.url,
            fault_line(
                (path + name).rstrip(".") or kind.__name__, readings.get(name), reasons[name]
            ),
        )
        for name in sorted(reasons, key=order.index)
    )
    return record


def _read_nested(rule: Rule, path: str, node: Any, site: Site) -> Record | None:
    if path.count(".") > _MAX_DEPTH:
        raise ValueError(f"records are nested over {_MAX_DEPTH} levels deep")
    return None if node is None or node == {} else _read(rule.record, node, site, {}, path)


def _partial(kind: type[_R], passed: dict[str, Any], values: dict[str, Any]) -> _R:
    held = {}
    for name, info in kind.model_fields.items():
        if name in passed or name in values:
            held[name] = passed.get(name, values.get(name))
        elif info.is_required() or info.default_factory_takes_validated_data:
            held[name] = None
        else:
            held[name] = info.get_default(call_default_factory=True)
    # Not model_construct, which would run the user's model_post_init on fields that are missing.
    record = kind.__new__(kind)
    private = {name: each.get_default() for name, each in kind.__private_attributes__.items()}
    record.__setstate__(
        {
            "__dict__": held,
            "__pydantic_fields_set__": set(values),
            "__pydantic_extra__": None,
            "__pydantic_private__": private,
        }
    )
    return record


declared_key.register(Record, key_of)
reading_faults.register(Record, _faults_by_page)
