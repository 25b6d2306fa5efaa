"""A store filled by hand, since crawling ten thousand sources would take too long."""

import json
from dataclasses import asdict
from pathlib import Path

from sqlalchemy import insert

from crawler.gates.run_result import RunResult
from crawler.gates.source_gates import Gate
from crawler.report.page import write_report
from crawler.rules.profiles.profile import Profile
from crawler.store.archive.segments import pack
from crawler.store.db import schema
from crawler.store.db.database import Database
from crawler.store.files.data_folder import Folder
from crawler.store.runs.jobs import Job, Mode, Resume, close_run, open_run

MIDNIGHT = 1_770_000_000
HOSTILE = (
    "</pre></title></style><script>window.ran=1</script>"
    '"><img src="http://127.0.0.1:9/x" onerror="window.ran=1">'
)


def products(how_many, **fields):
    usual = {"brand": "Thistledown", "note": "A narrow steel blade on an ash handle."}
    return [{"name": f"Trowel number {n}", **usual, **fields} for n in range(how_many)]


class Store:
    def __init__(self, root):
        root.mkdir(exist_ok=True)
        self.folder = Folder(root)
        self.database = Database(self.folder.state)
        self._nights = 0

    def close(self):
        self.database.close()

    def night(self, sources, failures=None, *, size=4000, url=None, before_report=None):
        """Takes each source's rows, and the messages of those that fail. Returns the report."""
        now = MIDNIGHT + 86400 * self._nights
        self._nights += 1
        with self.database.write() as db:
            run, _ = open_run(db, self.folder, Job("shop", {}), Mode.CRAWL, Resume.NEVER, 0, now)
            self._fill(db, run, sources, failures or {}, size, url)
            if before_report:
                before_report(db, run)
            run_result = RunResult.begin(run, {}, "finished", 60 + self._nights % 3, now + 60)
            run_result.count(db, run.id, 0.2)
            close_run(db, run.id, run_result.status)
            run_result.write(self.folder)
            return Path(write_report(db, self.folder, run, run_result))

    def _fill(self, db, run, sources, failures, size, url):
        file = db.execute(insert(schema.files), {"path": run.name}).inserted_primary_key[0]
        tables = {name: [] for name in ("run_sources", "pages", "exchanges", "items")}
        shelf = bytearray()
        for source, rows in sources.items():
            passed, own = source not in failures, {"run": run.id, "source": source}
            urls = [url or f"https://{source}/{n}" for n in range(len(rows))]
            gate = Gate("fill", passed, failures.get(source, "all is well"), source)
            profile = Profile.of_rows(zip(rows, urls, strict=True)).to_json()
            verdict = {"passed": passed, "baseline": passed, "gates": json.dumps([asdict(gate)])}
            tables["run_sources"].append(own | verdict | {"profile": profile})
            for n, (row, address) in enumerate(zip(rows, urls, strict=True)):
                key = f"{run.id} {source} {n}".encode()
                data = pack(json.dumps(row | {"provenance": {"final_url": address}}).encode())
                place = {
                    "file": file,
                    "position": len(shelf),
                    "length": len(data),
                    "at": 0,
                }
                shelf += data
                page = own | {"host": source, "key": key, "url": address, "status": 200}
                tables["pages"].append(
                    page
                    | {"url_key": key, "handler": "", "counted": True, "size": size + 300 * (n % 9)}
                    | {"outcome": "invalid" if "invalid" in row else "ok"}
                )
                tables["exchanges"].append(
                    page
                    | place
                    | {"record": key.decode(), "variant": b"", "permission": "", "user_agent": ""}
                    | {"latency": 0.08, "gap": 0.25, "checked_at": 0}
                )
                state = "invalid" if "invalid" in row else "published" if passed else "held"
                keys = ("url_key", "identity", "group_key", "fields_hash", "digest")
                tables["items"].append(
                    own
                    | place
                    | dict.fromkeys(keys, key)
                    | {"spider": "shop", "state": state, "checked_at": 0, "publication": 1}
                )
        (self.folder.root / run.name).write_bytes(shelf)
        for name, rows in tables.items():
            if rows:
                db.execute(insert(getattr(schema, name)), rows)


def hostile_night(store):
    rows = [{"note": HOSTILE, HOSTILE: "a field's name\u202e"}, {"invalid": HOSTILE}]
    failures = {"evil.test": f"{HOSTILE} such as https://evil.test/a."}
    return store.night({"evil.test": rows}, failures, url="javascript:window.ran=1")
