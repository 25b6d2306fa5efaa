"""The reference says what the code has: nothing more, and nothing less."""

import json
import re
import tomllib
from dataclasses import fields
from fractions import Fraction
from pathlib import Path
from pkgutil import resolve_name

import pytest

from crawler.base.errors import REFUSED
from crawler.base.outcomes import Outcome, Skip, Status
from crawler.conf.config import Config
from crawler.conf.policy_settings import STRENGTHS
from crawler.extract.documents import Document
from crawler.extract.structured.product_record import Product
from crawler.gates.run_result import RunResult
from crawler.gates.source_gates import Gate
from crawler.gates.thresholds import DEFAULTS
from crawler.pipelines import provenance
from crawler.settings import defaults
from crawler.store.queries import past_runs
from crawler.store.queries.conflicts import Conflict
from crawler.store.queries.gaps import Gap
from crawler.store.queries.policy_counts import PolicyCounts
from crawler.store.queries.tallies import Problem
from crawler.store.queries.trap_cuts import Trap
from crawler.store.runs import jobs
from crawler.store.runs.versions import Version
from tests.docs.commands import COMMANDS, WALK_ARGUMENTS, own_options, parser_of
from tests.manual import PAGES, ROOT, spans
from tests.settings.project import project_settings

REFERENCE = PAGES["reference"]
SETTINGS = REFERENCE.rows("Setting", "Default")
SET_BY_COMMANDS = Path(defaults.__file__).read_text("utf-8").partition("# Set by the commands")[2]
# scrapyd's users give the first three, and scrapy-playwright reads the others.
ALSO_DOCUMENTED = {"RUN_MODE", "RUN_RESUME", "RUN_JOIN"}
ALSO_DOCUMENTED |= {"PLAYWRIGHT_LAUNCH_OPTIONS", "PLAYWRIGHT_ABORT_REQUEST"}

KiB, MiB, HOUR, DAY = 2**10, 2**20, 3600, 86_400
UNITS = {"": 1, "s": 1, "hours": HOUR, "days": DAY, "KiB": KiB, "MiB": MiB, "GiB": 2**30}
NUMBER = r"(\d[\d,]*(?:\.\d+)?)(?: (s|hours|days|KiB|MiB|GiB)\b)?"

# For each row of the table of limits, what its figures are, in order.
LIMITS = {
    "A body, before or after decompression": [],
    "HTML": ["extract.page:MAX_HTML_BYTES", "extract.page:MAX_TAGS"],
    "A PDF": [f"extract.pdf.reading:MAX_PDF_{what}" for what in ("BYTES", "SECONDS", "MEMORY")],
    "A body of a type that the spider does not want": ["downloader.memory_budget:SMALL_BODY"],
    "A response's head": ["downloader.http_parser:MAX_HEAD"],
    "Interim (1xx) responses": ["downloader.http_parser:MAX_INTERIM_RESPONSES"],
    "A body's speed": ["downloader.timeouts:DRIP_BYTES"],
    "Compression": ["rules.decompression:MAX_CODINGS"],
    "Missing intermediate certificates": [
        "middlewares.intermediates:_MAX_FETCHES",
        "middlewares.intermediates:_MAX_BYTES",
    ],
    "Redirects": ["REDIRECT_MAX_TIMES", "middlewares.redirect:_MAX_VISITS"],
    "A link's URL": ["URLLENGTH_LIMIT"],
    "Links that `broad` notes from a page": ["policy.page_content:MAX_LINKS"],
    "A line of a URL list": ["inputs.url_lists:MAX_LINE"],
    "robots.txt": ["rules.robots.lines:MAX_BYTES"],
    "`tdmrep.json`": ["rules.robots.tdmrep:MAX_BYTES"],
    "RSL licences": ["rules.robots.rsl:MAX_BYTES", "rules.robots.rsl:MAX_DOCUMENTS"],
    "Other licences of a page": ["rules.robots.license_links:MAX_URLS"],
    "A sitemap": [
        "rules.sitemaps.parser:MAX_URLS",
        "rules.sitemaps.parser:MAX_BYTES",
        "base_spiders.sitemap_reading:_DEEPEST_INDEX",
    ],
}
# Figures in running text: the page, its words with {} for the figure, and the constant.
FIGURES = [
    ("README", "bodies up to {}", "DOWNLOAD_MAXSIZE"),
    ("README", "HTML up to {}", "extract.page:MAX_HTML_BYTES"),
    ("reference", "bodies over {} share", "downloader.memory_budget:SMALL_BODY"),
    ("reference", "share {} while they arrive", "downloader.memory_budget:BODY_BUDGET"),
    ("reference", "up to {} sources", "gates.run_result:_MAX_SOURCES_SHOWN"),
    ("reference", "up to {} [records that jumped]", "gates.run_result:_MAX_RECORDS_SHOWN"),
    ("quality", "unless {} crawls find", "store.dataset.removal:MAX_REFUSALS"),
    ("changes", "the first {} of those", "monitoring.alerts.data_changes:_MAX_LISTED"),
    ("spiders", "{} empty pages in a row", "base_spiders.api:_MAX_EMPTY_PAGES"),
    ("signing", "and lasts {}", "signing.signer:LIFETIME"),
    ("politeness", "after {} refusals in a row", "rules.throttling.refusals:_IN_A_ROW"),
    ("politeness", "again when it is {} old", "rules.robots.robots_txt:MAX_AGE"),
    ("politeness", "more than {} redirects", "rules.robots.robots_txt:MAX_REDIRECTS"),
    ("politeness", "or nothing in {}", "frontier.robots_cache:_TIMEOUT"),
    ("politeness", "stops asking after {}", "doctor.probe:_DEADLINE"),
    ("politeness", "{} challenges in a row", "rules.throttling.circuit_breaker:_CHALLENGES"),
    ("politeness", "{} errors in a row", "rules.throttling.circuit_breaker:_ERRORS"),
    ("politeness", "{} bad pages with no item", "rules.throttling.circuit_breaker:_BAD_PAGES"),
    (
        "politeness",
        "it takes {}, since",
        "rules.throttling.circuit_breaker:_BAD_PAGES_BEYOND_DOUBT",
    ),
    ("politeness", "at most {} letters", "rules.challenges.page_features:_SPARSE"),
    ("politeness", "unchecked for over {}", "rules.sitemaps.spot_checks:_MONTH"),
    ("site-owners", "again every {}", "rules.robots.robots_txt:MAX_AGE"),
    ("quality", "from {} sources up", "gates.run_status:_MANY_SOURCES"),
    ("quality", "up to {} baselines", "gates.judging:_HISTORY"),
    ("quality", "the {} fullest fields", "rules.profiles.field_profiles:MAX_FIELDS"),
    ("quality", "a sample of at most {} rows", "rules.profiles.profile:SAMPLE"),
    ("documents", "and have a similarity of at least {}", "extract.text.minhash:AGREES"),
    ("documents", "Their similarity is at least {}", "extract.text.minhash:NEAR"),
    ("permissions", "a run of over {} URLs", "erasure.reports:_MAX_URLS_REPORTED"),
    ("policy", "blocks of {} URLs", "policy.scan:BLOCK"),
    ("policy", "From {} its links vouch", "policy.scoring.trash:SUSPECT"),
    ("policy", "From {} it gets one fetch", "policy.scoring.trash:CONDEMNED"),
    ("deploying", "PostgreSQL {} or later", "store.db.postgres:_OLDEST"),
    ("deploying", "at most {} characters", "monitoring.alerts.webhook:_MAX_LENGTH"),
    ("deploying", "one try and {} seconds", "monitoring.alerts.outbox:_TIMEOUT"),
    ("deploying", "end the process {} times", "frontier.robots_and_limits:MAX_CRASHES"),
    ("deploying", "over {} ahead of the clock", "base.times:MAX_SKEW"),
    ("deploying", "A rest is {}", "rules.proxies.rotation:_FIRST_REST"),
    ("architecture", "up to {} hosts", "frontier.active_hosts:MAX_HOSTS"),
]
# A user meets none of these: no page is lost to the pool's, and URLLENGTH_LIMIT is far lower.
UNSTATED = {
    "feeds.data_card_facts:MAX_NAMED",
    "policy.scoring.trash:MAX_LOCATED",
    "rules.profiles.quantiles:MAX_URL_LENGTH",
    "store.dataset.text_index:MAX_PER_KEY",
    "store.graph.records:MAX_GRAPHS",
    "downloader.connection_pool:MAX_IDLE_CONNECTIONS",
    "downloader.connection_pool:MAX_IDLE_SECONDS",
    "rules.redirect_pages:MAX_NOTICE",
    "rules.sitemaps.loose_xml:MAX_TEXT",
    "urls.normalization:MAX_LENGTH",
}


@pytest.fixture(scope="module")
def settings():
    return project_settings()


def named(rows):
    """The names in the first column. One that is there twice is in the list twice."""
    return sorted(name for row in rows for name in spans(row[0]))


def keys(kind):
    return [field.name for field in fields(kind)]


def amount(digits, unit):
    return float(digits.replace(",", "")) * UNITS[unit or ""]


def constant(name, settings):
    if ":" not in name:
        return settings[name]
    return resolve_name(name if name.startswith("middlewares") else f"crawler.{name}")


def test_the_settings_are_those_that_mannerly_sets_or_checks():
    ours = {name for name in vars(defaults) if name.isupper()}
    ours |= {name.upper() for name in Config.model_fields}
    internal = set(re.findall(r"^\w+", SET_BY_COMMANDS, re.MULTILINE))
    assert named(SETTINGS) == sorted((ours - internal) | ALSO_DOCUMENTED)


def is_default(stated, value, row):
    if stated == "none":
        return not value and value is not False
    if stated in ("on", "off"):
        return value is (stated == "on")
    if stated == "these":
        return spans(row[2]) == [f"{name}: {text}" for name, text in value.items()]
    if number := re.fullmatch(NUMBER, stated):
        return not isinstance(value, bool) and amount(*number.groups()) == value
    return stated == f"`{value if isinstance(value, str) else json.dumps(value)}`"


def test_each_setting_has_the_default_that_is_stated(settings):
    wrong = {}
    for row in SETTINGS:
        names, stated = spans(row[0]), re.findall(r"`[^`]+`|\w(?:(?!, ).)*", row[1])
        stated *= len(names) if len(stated) == 1 else 1
        for name, text in zip(names, stated, strict=True):
            if not is_default(text, settings[name], row):
                wrong[name] = (text, settings[name])
    assert wrong == {}


def stated_commands():
    rows = REFERENCE.rows("Command", "Does", "Options")
    return [(span.split()[0], options) for row, _, options in rows for span in spans(row)]


def test_the_commands_are_those_that_there_are():
    assert sorted(name for name, _ in stated_commands()) == COMMANDS


@pytest.mark.parametrize(("name", "cell"), stated_commands(), ids=lambda text: text.split()[0])
def test_a_command_has_the_options_that_are_stated(name, cell):
    stated = {span.split()[0] for span in spans(cell) if span.startswith("-")}
    assert stated <= parser_of(name)._option_string_actions.keys()
    assert [names for names in own_options(name) if not stated & set(names)] == []


def test_every_command_is_offered_to_projects_with_the_add_on():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    assert sorted(project["entry-points"]["scrapy.commands"]) == COMMANDS


def test_the_built_in_spiders_have_the_arguments_and_fields_that_are_stated():
    spiders = {spans(row[0])[0]: row for row in REFERENCE.rows("Spider", "Walks", "Yields")}
    assert spiders.keys() == WALK_ARGUMENTS.keys()
    stated = {re.match(r"-a (\w+)=", span)[1] for span in named(REFERENCE.rows("Argument"))}
    assert stated == set().union(*WALK_ARGUMENTS.values())
    assert named(PAGES["products"].rows("Field", "Value")) == sorted(Product.model_fields)
    assert named(PAGES["documents"].rows("Field", "Value")) == sorted(Document.model_fields)


def test_the_outcomes_and_the_reasons_for_skipping_are_those_that_there_are():
    assert named(REFERENCE.rows("Outcome")) == sorted(Outcome)
    assert named(REFERENCE.rows("Reason")) == sorted(Skip)


def test_the_statuses_and_their_exit_codes_are_those_that_there_are():
    stated = {name.strip("`"): int(code) for name, code, _ in REFERENCE.rows("Status", "Exit")}
    assert stated == {status: status.exit_code for status in Status} | {"": REFUSED}
    more = [past_runs.RUNNING, past_runs.KILLED, past_runs.ACCEPTED, jobs.ABANDONED]
    assert named(REFERENCE.rows("Status", "Meaning")) == sorted(more)


def test_the_keys_of_provenance_are_those_that_items_have():
    assert named(REFERENCE.rows("In `provenance`")) == sorted(provenance._KEYS)


def test_the_keys_of_run_json_are_those_that_it_has():
    rows = REFERENCE.rows("In `run.json`")
    assert named(rows) == sorted(keys(RunResult))
    inner = {"gates": Gate, "problems": Problem, "traps": Trap, "versions": Version}
    inner |= {"gaps": Gap, "conflicts": Conflict}
    for name, kind in (inner | {"policy": PolicyCounts}).items():
        [text] = [text for key, text in rows if key == f"`{name}`"]
        assert spans(re.search(r"`\w+`(, `\w+`)+", text)[0]) == keys(kind)


def test_the_drift_gates_have_the_thresholds_that_are_stated():
    rows = PAGES["quality"].rows("Name", "Default")
    assert {row[0].strip("`"): float(Fraction(row[1])) for row in rows} == DEFAULTS


def test_the_factors_of_the_policy_are_those_that_there_are():
    # `slow_start` has a strength but is no factor, and `age` is a factor with no strength.
    assert {*named(PAGES["policy"].rows("Factor")), "slow_start"} == {*STRENGTHS, "age"}


def test_the_metrics_are_those_that_are_written():
    source = (ROOT / "crawler" / "monitoring" / "metrics.py").read_text("utf-8")
    written = re.findall(r'Gauge\(\s*"(\w+)"', source)
    assert named(PAGES["deploying"].rows("Name", "Label")) == sorted(written)


def test_the_limits_are_the_constants_in_the_code(settings):
    stated = {
        what: [amount(*number) for number in re.findall(NUMBER, limit)]
        for what, limit, _ in REFERENCE.rows("What", "Limit")
    }
    assert stated == {
        what: [constant(name, settings) for name in names] for what, names in LIMITS.items()
    }


@pytest.mark.parametrize(("page", "words", "name"), FIGURES)
def test_a_figure_in_the_text_is_the_constant_in_the_code(page, words, name, settings):
    text = " ".join(PAGES[page].prose.split()).replace(" five ", " 5 ")
    found = re.findall(re.escape(words).replace(r"\{\}", NUMBER), text)
    assert {amount(*number) for number in found} == {constant(name, settings)}


def test_every_public_maximum_in_the_code_is_stated():
    package = ROOT / "crawler"
    maxima = {
        f"{'.'.join(file.relative_to(package).with_suffix('').parts)}:{name}"
        for file in package.rglob("*.py")
        for name in re.findall(r"^MAX_\w+", file.read_text("utf-8"), re.MULTILINE)
    }
    stated = {name for names in LIMITS.values() for name in names} | {row[2] for row in FIGURES}
    assert maxima - stated == UNSTATED
