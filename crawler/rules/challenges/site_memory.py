"""What one host's answers have taught us about telling its pages from its challenges."""

import hashlib
import json
from dataclasses import dataclass, field
from statistics import median_low
from typing import Self

URLS_TO_PROVE = 3

_SIZES_KEPT = 16
_SIZES_NEEDED = 5
_TEMPLATES_KEPT = 8
# A template is forgotten after this many good pages, so that a wrong lesson fades.
_TEMPLATE_LIFE = 200


def digest(text: str, size: int) -> str:
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=size).hexdigest()


@dataclass
class _Template:
    urls: list[str] = field(default_factory=list)
    age: int = 0


class SiteMemory:
    """The sizes of recent good pages, and recent suspect templates with the URLs they answered."""

    def __init__(self) -> None:
        self._sizes: dict[str, int] = {}
        self._templates: dict[str, _Template] = {}

    @property
    def usual_size(self) -> int | None:
        """In bytes; None until enough different pages have been seen."""
        return median_low(self._sizes.values()) if len(self._sizes) >= _SIZES_NEEDED else None

    def note_page(self, url: str, size: int) -> None:
        key = digest(url, 4)
        is_new = key not in self._sizes
        self._sizes[key] = size
        if not is_new:
            return
        if len(self._sizes) > _SIZES_KEPT:
            del self._sizes[next(iter(self._sizes))]
        for fingerprint, template in list(self._templates.items()):
            template.age += 1
            if template.age > _TEMPLATE_LIFE:
                del self._templates[fingerprint]

    def note_template(self, fingerprint: str, url: str) -> None:
        if fingerprint not in self._templates and len(self._templates) >= _TEMPLATES_KEPT:
            # The oldest of those with the least evidence makes room.
            del self._templates[min(self._templates, key=lambda f: len(self._templates[f].urls))]
        urls = self._templates.setdefault(fingerprint, _Template()).urls
        if (key := digest(url, 4)) not in urls and len(urls) < URLS_TO_PROVE:
            urls.append(key)

    def is_proven(self, fingerprint: str) -> bool:
        template = self._templates.get(fingerprint)
        return template is not None and len(template.urls) >= URLS_TO_PROVE

    def to_json(self) -> str:
        templates = {key: [t.age, *t.urls] for key, t in self._templates.items()}
        return json.dumps({"sizes": self._sizes, "templates": templates}, separators=(",", ":"))

    @classmethod
    def from_json(cls, text: str | None) -> Self:
        """An empty memory where `text` is absent or unreadable: it can all be learned again."""
        memory = cls()
        try:
            stored = json.loads(text or "")
            memory._sizes = {key: int(size) for key, size in stored["sizes"].items()}
            memory._templates = {
                key: _Template([str(url) for url in urls], int(age))
                for key, (age, *urls) in stored["templates"].items()
            }
        except (ValueError, TypeError, KeyError, AttributeError, OverflowError):
            return cls()
        return memory
