"""The fingerprint follows what code does, not how it is laid out."""

from types import ModuleType

import pytest

from crawler.extract.fingerprint import fingerprint


def module_of(path, source):
    path.write_text(source, "utf-8")
    module = ModuleType("shop")
    module.__file__ = str(path)
    return module


@pytest.mark.parametrize(
    ("source", "same"),
    [
        ('# The title.\n\ntitle = css(\n    "h1",\n)\n', True),
        ("title = css('h2')\n", False),
        ("title = css('\\ud800')\n", False),
        ("title = css(\n", False),
    ],
)
def test_only_a_change_of_code_changes_it(tmp_path, source, same):
    before = fingerprint([module_of(tmp_path / "before.py", "title = css('h1')\n")])
    assert (fingerprint([module_of(tmp_path / "after.py", source)]) == before) is same


def test_a_module_without_source_is_known_by_its_name():
    assert fingerprint([ModuleType("a")]) == fingerprint([ModuleType("a")])
    assert fingerprint([ModuleType("a")]) != fingerprint([ModuleType("b")])
