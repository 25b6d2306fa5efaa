"""Reads the public test sets, which live beside the project and may be absent."""

import base64
import gzip
import json
import os
from pathlib import Path

import pytest

ROOT = Path(os.environ.get("MANNERLY_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))


def cases(name):
    """The cases of one set, each with its bytes under "bytes"; skips the test if it is absent."""
    index = ROOT / name / "cases.jsonl"
    if not index.exists():
        pytest.skip(f"the public set {name!r} is not at {ROOT}")
    found = [json.loads(line) for line in index.read_text(encoding="utf-8").split("\n") if line]
    return [{**case, "bytes": _bytes(index.parent, case)} for case in found]


def _bytes(folder, case):
    if "file" in case:
        data = (folder / case["file"]).read_bytes()
        return gzip.decompress(data) if case["file"].endswith(".html.gz") else data
    if "body_base64" in case:
        return base64.b64decode(case["body_base64"])
    return case.get("body", "").encode()
