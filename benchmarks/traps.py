"""What the trap rule costs a page of real documentation, and how near it comes to cutting one.

python benchmarks/traps.py /usr/share/doc/python3.11/html
"""

import sys
import time
from collections import Counter
from pathlib import Path

from crawler.extract.page import Page
from crawler.rules.traps.budgets import Lineage, SourceBudgets
from crawler.rules.traps.novelty import NoveltyCheck, PageSketch
from crawler.rules.traps.seen_text import Seen


def measure(folder: Path) -> None:
    seen, ledger = Seen(), SourceBudgets()
    files = sorted(folder.rglob("*.html"))
    for label, query in (("new pages", ""), ("the same again", "?visit=9f86d081884c7d65")):
        findings: Counter[str] = Counter()
        cpu, size, longest = 0.0, 0, 0
        for file in files:
            url = f"http://docs.example/{file.relative_to(folder)}{query}"
            page = Page(file.read_text("utf-8", "replace"), url)
            # A walk has read these before the rule sees the page.
            content = PageSketch(url, page.title or "", page.main_text, page.links[:5], page)
            began = time.process_time()
            candidate = ledger.candidate(url, Lineage(), None)
            ledger.rule(candidate)
            finding = NoveltyCheck(seen, "docs.example", content, ledger.fruitful).finding(0)
            ledger.record(candidate, finding)
            cpu += time.process_time() - began
            findings[finding.name.lower()] += 1
            size += len(page.html)
            longest = max(longest, *(budget.spent for budget in ledger))
        print(
            f"{label}: {len(files)} of {size / len(files) / 1000:.0f} KB, "
            f"{cpu / len(files) * 1000:.2f} ms each; {dict(findings)}; most spent: {longest}"
        )


if __name__ == "__main__":
    for name in sys.argv[1:]:
        measure(Path(name))
