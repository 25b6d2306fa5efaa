"""Any item's values as JSON holds them, exactly."""

import base64
import json
import math
from collections.abc import Mapping, Set
from datetime import date, time, timedelta
from decimal import Decimal
from enum import Enum
from pathlib import PurePath
from typing import Any
from uuid import UUID

from itemadapter import ItemAdapter
from pydantic import AnyUrl, BaseModel
from pydantic_core import PydanticSerializationError, to_jsonable_python

_DEEPEST = 100
# Python refuses to print an integer of over 4,300 digits.
_MAX_INT_BITS = 14_000


class NotAValue(ValueError):
    """Something in an item that no file format can hold."""


def plain(value: Any, where: str = "", depth: int = 0) -> Any:
    """Decimals become strings, so that no digit is lost, and times become ISO 8601."""
    if isinstance(value, Enum):
        value = value.value
    if isinstance(value, str):
        return whole_characters(value)
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, int) and value.bit_length() < _MAX_INT_BITS:
        return int(value)
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else json.dumps(value)
    if depth > _DEEPEST:
        raise NotAValue(f"{where.partition('.')[0]}: nested over {_DEEPEST} levels deep")
    if isinstance(value, BaseModel):
        return plain(_dumped(value, where), where, depth + 1)
    if isinstance(value, Mapping) or ItemAdapter.is_item(value):
        return _object(value, where, depth)
    if isinstance(value, list | tuple | Set):
        members = [plain(member, where, depth + 1) for member in value]
        return sorted(members, key=json.dumps) if isinstance(value, Set) else members
    if type(value).__module__ == "numpy" and hasattr(value, "tolist"):
        return plain(value.tolist(), where, depth + 1)
    return _scalar(value, where)


def whole_characters(text: str) -> str:
    """Half of a surrogate pair cannot be written as UTF-8."""
    try:
        if not text.isascii():
            text.encode()
    except UnicodeEncodeError:
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return text


def _object(value: Any, where: str, depth: int) -> dict[str, Any]:
    members = {}
    for name, member in _members(value):
        key = _key(name)
        path = f"{where}.{key}" if where else key
        if key in members:
            raise NotAValue(f"{path}: two keys have this name once they are written as text")
        members[key] = plain(member, path, depth + 1)
    return members


def _scalar(value: Any, where: str) -> Any:
    if isinstance(value, Decimal):
        return (
            format(value, "f") if value.is_finite() and abs(value.adjusted()) < 100 else str(value)
        )
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, AnyUrl | PurePath | UUID):
        return whole_characters(str(value))
    if isinstance(value, timedelta):
        return to_jsonable_python(value)
    if isinstance(value, bytes | bytearray):
        try:
            return value.decode()
        except UnicodeDecodeError:
            return {"base64": base64.b64encode(value).decode()}
    # Such as MongoDB's ObjectId. A selector or a response is a spider's mistake.
    is_a_mistake = type(value).__module__.startswith(("builtins", "numpy", "parsel", "scrapy."))
    if any("__str__" in vars(kind) for kind in type(value).__mro__[:-1]) and not is_a_mistake:
        return whole_characters(str(value))
    raise NotAValue(f"{where or 'the item'}: a {type(value).__name__} cannot be stored")


def _key(name: Any) -> str:
    key = plain(name)
    return key if isinstance(key, str) else json.dumps(key)


def _members(value: Any) -> list[tuple[Any, Any]]:
    if not ItemAdapter.is_item(value) or isinstance(value, dict):
        return list(value.items())
    adapter = ItemAdapter(value)
    serializers = {name: adapter.get_field_meta(name).get("serializer") for name in adapter}
    return [(name, s(adapter[name]) if s else adapter[name]) for name, s in serializers.items()]


def _dumped(model: BaseModel, where: str) -> Any:
    try:
        return model.model_dump(mode="json", warnings=False)
    except (PydanticSerializationError, UnicodeError):
        return model.model_dump(warnings=False)
    except ValueError as error:
        raise NotAValue(f"{where or 'the item'}: {error}") from error
