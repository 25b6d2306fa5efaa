"""The defaults, where they are ours or differ from Scrapy's. docs/reference.md explains each."""

# Identity
BOT_NAME = "Mannerly"
CONTACT_URL = None
PURPOSE = None
USER_AGENT = None  # made from the three above
DEFAULT_REQUEST_HEADERS = {
    "Accept": "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8",
    "Accept-Language": "en,*;q=0.5",
}
SIGNING_KEY = None
SIGNATURE_AGENT = None
SIGNATURE_AGENT_FORM = "string"
REFERRER_POLICY = "strict-origin-when-cross-origin"

# Permission and pace
ROBOTSTXT_OBEY = True
NOFOLLOW_OBEY = True
DOWNLOAD_DELAY = 0.1
CONCURRENT_REQUESTS = 128
CONCURRENT_REQUESTS_PER_DOMAIN = 1
AUTOTHROTTLE_ENABLED = True
AUTOTHROTTLE_START_DELAY = 1.0
AUTOTHROTTLE_TARGET_CONCURRENCY = 0.5
AUTOTHROTTLE_MAX_DELAY = 60.0

# Retries and challenges
RETRY_TIMES = 4
RETRY_HTTP_CODES = [500, 502, 503, 504, 520, 521, 522, 523, 524, 408, 429]
RETRY_BACKOFF_BASE = 2.0
RETRY_MAX_ELAPSED = 900.0
BODY_SIZE_FLOOR = 256

# Limits on one response
CONNECT_TIMEOUT = 10.0
DOWNLOAD_TIMEOUT = 60.0
DRIP_WINDOW = 15.0
DOWNLOAD_MAXSIZE = 64 * 2**20
DOWNLOAD_WARNSIZE = 0
DNS_TIMEOUT = 10.0
DNSCACHE_TTL = 300.0

# Proxies. Zyte has settings of its own.
PROXIES = None
PROXIES_FILE = None

# Documents
MAIN_TEXT = "fast"
TEXT_FORMAT = "plain"
DEDUPE = "copies"

# Traps
TRAPS_ENABLED = True
TRAPS_ALLOW: list[str] = []

# What is kept
DENY_DOMAINS: list[str] = []
DENY_DOMAINS_FILE = None
SKIP_WALLED_PAGES = True
SKIP_ACTIONS = True
SKIP_STAND_INS = True
REUSE_READINGS = True
MASK: list[str] = []
RETENTION_DAYS = None
ARCHIVE_RETENTION_DAYS = None

# The crawl policy, for `broad`
POLICY_TARGET_RATE = None
HOST_QUOTA = 10_000
DOMAIN_QUOTA = 100_000
POLICY_TOPIC = ""
POLICY_LANGUAGES: list[str] = []
POLICY_STRENGTHS: dict[str, float] = {}
POLICY_TIME_TO_LIVE = 60.0
POLICY_MIN_REVISIT = 10.0
POLICY_EXPIRE_AFTER = 30 * 86_400.0
POLICY_MAX_BYTES = 0
POLICY_DROP_SUPERSEDED = True

# Rendering
RENDER_TIMEOUT = 30.0
RENDER_MAX_REQUESTS = 100

# Safety. Both consoles run any Python that they are sent.
ALLOWED_NETWORKS: list[str] = []
DOWNLOAD_VERIFY_CERTIFICATES = True
TELNETCONSOLE_ENABLED = False
REMOTE_CONTROL_ENABLED = False

# Runs and gates
RESUME_MAX_IDLE = 20 * 3600.0
MIN_SUCCESS_RATE = 0.97
MAX_FAILED_SOURCES = 0.2
GATES: dict[str, object] = {}
WATCH = None
FEED_PROVENANCE = True
STOP_EARLY = True

# Alerts. E-mail goes by Scrapy's MAIL_* settings.
ALERT_WEBHOOK_URL = None
ALERT_EMAIL_TO: list[str] = []
ALERT_CHALLENGE_RATE = 0.2
METRICS_FILE = None

# The store
DATA_DIR = "data"
FIXTURES_DIR = "fixtures"
FRONTIER_MAX_URLS = 10_000_000
SPOOL_MAX_BYTES = 64 * 2**20
SPOOL_MAX_AGE = 600.0
WORKERS = 1
LEASE_SECONDS = 60.0
STATE_URL = None
STORE_URL = None
DASK_SCHEDULER_ADDRESS = None

# Output
LOG_LEVEL = "INFO"
LOG_FORMAT = "%(asctime)s %(levelname)s: %(message)s"
LOGSTATS_INTERVAL = 15.0
CONCURRENT_ITEMS = 1
WARN_ON_GENERATOR_RETURN_VALUE = False

# Set by the commands and the add-on
REPLACED_COMPONENTS: dict[str, str] = {}
RUN_MODE = "crawl"
RUN_RESUME = "auto"
RUN_JOIN = False
RUN_WORKER_GROUP = None
RUN_WORKER_GROUP_SIZE = 0
RUN_EXTRA_WORKER = False
JOB_ARGUMENTS = None
SCRAPYD_JOB = None
REPARSE_SOURCES: list[str] = []
REPARSE_BEFORE = None
USER_SPIDERS_DIR = None
