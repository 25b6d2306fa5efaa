"""A fingerprint of the code that fills an item."""

import ast
import hashlib
import inspect
from collections.abc import Iterable
from types import ModuleType


def fingerprint(modules: Iterable[ModuleType]) -> str:
    """Changes with the modules' code, but not with their comments or layout."""
    digest = hashlib.sha256()
    for module in modules:
        try:
            digest.update(
                ast.unparse(ast.parse(inspect.getsource(module))).encode(errors="replace")
            )
        except (OSError, SyntaxError, TypeError):
            digest.update(module.__name__.encode())
    return digest.hexdigest()[:16]
