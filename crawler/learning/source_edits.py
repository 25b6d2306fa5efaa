"""Changes selectors in a spider's source, and leaves every other character as it is."""

import ast
import io
import tokenize
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate

from crawler.extract.fields.declarations import FIELD_OPTIONS
from crawler.extract.fields.selectors import Query
from crawler.learning.from_history import CannotMend
from crawler.learning.source_text import call, literal

_SELECTORS = ("css", "xpath", "json_ld", "json_path")


class SourceFile:
    """A Python file, with the edits that are to be made in it."""

    def __init__(self, data: bytes) -> None:
        self._encoding, _ = tokenize.detect_encoding(io.BytesIO(data).readline)
        self.text = data.decode(self._encoding)
        # The parser counts columns in bytes of UTF-8.
        self._bytes = self.text.encode()
        self._starts = [0, *accumulate(map(len, self._bytes.splitlines(keepends=True)))]
        self._tree = ast.parse(self.text)
        self._edits: list[tuple[int, int, str]] = []
        self._needed: set[str] = set()

    def set_attribute(self, kind: str, name: str, value: str) -> None:
        old = self._statement(kind, name).value
        assert old is not None
        self._edits.append((*self._span(old), literal(value)))

    def set_selectors(
        self, kind: str, name: str, old: Sequence[Query], new: Sequence[Query]
    ) -> None:
        """Edits the field `name` of the class `kind`. `new` extends `old`, or replaces it."""
        statement = self._statement(kind, name)
        calls = sorted(_calls(statement), key=self._span)
        is_assigned = statement.value is not None and (_calls(statement.value) or not calls)
        if not (whole := statement.value if is_assigned else next(iter(calls), None)):
            raise CannotMend(f"its selector is not written in {kind}.{name}")
        prefix = self._source(calls[0].func).rpartition(".")[0] if calls else ""
        prefix += "." * bool(prefix)
        written = {
            word.arg or "": self._source(word.value) for each in calls[:1] for word in each.keywords
        }

        def source_of(query: Query) -> str:
            self._needed |= set() if prefix else {query.language}
            same = {
                k: text
                for k, text in written.items()
                if query.options.get(k) is old[0].options.get(k)
            }
            return prefix + call(query, same)

        kept = [at for at, each in enumerate(new) if any(each is had for had in old)]
        start, end = self._span(whole)
        if not kept and len(old) == len(calls) == 1:
            self._replace(calls[0], new[0], old[0], prefix)
            self._needed |= set() if prefix else {new[0].language}
            before, after = new[:0], new[1:]
        else:
            before, after = (new[: kept[0]], new[kept[-1] + 1 :]) if kept else (new, new[:0])
        self._edits.append((start, start, "".join(f"{source_of(each)} | " for each in before)))
        self._edits.append((end, end, "".join(f" | {source_of(each)}" for each in after)))

    def edited(self) -> str:
        data = self._bytes
        for start, end, text in sorted([*self._edits, *self._imports()], reverse=True):
            data = data[:start] + text.encode() + data[end:]
        return data.decode()

    def edited_bytes(self) -> bytes:
        return self.edited().encode(self._encoding, "backslashreplace")

    def _replace(self, node: ast.Call, query: Query, old: Query, prefix: str) -> None:
        kept = {
            key
            for key, value in old.options.items()
            if key in FIELD_OPTIONS or query.options.get(key) is value
        }
        added = replace(query, options={k: v for k, v in query.options.items() if k not in kept})
        arguments = call(added).partition("(")[2].removesuffix(")")
        self._edits.append((*self._span(node.func), prefix + query.language))
        self._edits.append((*self._span(node.args[0]), arguments))
        parts: list[ast.expr | ast.keyword] = [node.args[-1], *node.keywords]
        for before, word in zip(parts, node.keywords, strict=False):
            if word.arg is not None and word.arg not in kept:
                self._edits.append((self._span(before)[1], self._span(word)[1], ""))

    def _imports(self) -> Iterator[tuple[int, int, str]]:
        imports: list[ast.Import | ast.ImportFrom] = [
            each for each in self._tree.body if isinstance(each, ast.Import | ast.ImportFrom)
        ]
        names = {alias.asname or alias.name for each in imports for alias in each.names}
        if not (missing := sorted(self._needed - names)) or not imports:
            return
        ours = [each for each in imports if getattr(each, "module", "") == "crawler"]
        if ours and "*" not in names:
            for name in missing:
                after = [alias for alias in ours[0].names if alias.name < name]
                start, end = self._span(after[-1] if after else ours[0].names[0])
                yield (end, end, f", {name}") if after else (start, start, f"{name}, ")
        elif not ours:
            at, newline = self._span(imports[-1])[0], "\r\n" if "\r\n" in self.text else "\n"
            yield at, at, f"from crawler import {', '.join(missing)}{newline}"

    def _statement(self, kind: str, name: str) -> ast.Assign | ast.AnnAssign:
        classes = [
            each
            for each in ast.walk(self._tree)
            if isinstance(each, ast.ClassDef) and each.name == kind
        ]
        for each in reversed(classes[-1].body if classes else []):
            if isinstance(each, ast.Assign | ast.AnnAssign):
                target = each.targets[0] if isinstance(each, ast.Assign) else each.target
                if isinstance(target, ast.Name) and target.id == name:
                    return each
        raise CannotMend(f"its selector is not written in the class {kind}")

    def _span(self, node: ast.expr | ast.keyword | ast.alias | ast.stmt) -> tuple[int, int]:
        start = self._starts[node.lineno - 1] + node.col_offset
        return start, self._starts[(node.end_lineno or 1) - 1] + (node.end_col_offset or 0)

    def _source(self, node: ast.expr) -> str:
        start, end = self._span(node)
        return self._bytes[start:end].decode()


def _calls(node: ast.AST) -> list[ast.Call]:
    """Returns the selector calls in a node, less those that are an option of another."""
    if isinstance(node, ast.Call) and ast.unparse(node.func).rpartition(".")[2] in _SELECTORS:
        return [node] * bool(node.args)
    return [each for child in ast.iter_child_nodes(node) for each in _calls(child)]
