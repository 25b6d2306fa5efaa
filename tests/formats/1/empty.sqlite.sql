BEGIN TRANSACTION;
CREATE TABLE chores (
	source TEXT NOT NULL, 
	run BIGINT NOT NULL, 
	last_file BIGINT NOT NULL, 
	PRIMARY KEY (source, run)
);
CREATE TABLE commits (
	writer TEXT NOT NULL, 
	number BIGINT NOT NULL, 
	at DOUBLE NOT NULL, 
	PRIMARY KEY (writer)
);
CREATE TABLE complaints (
	address TEXT NOT NULL, 
	host TEXT NOT NULL, 
	at DOUBLE NOT NULL, 
	wait DOUBLE NOT NULL, 
	expires_at DOUBLE NOT NULL, 
	PRIMARY KEY (address, host)
);
CREATE TABLE erased_rules (
	record TEXT NOT NULL, 
	PRIMARY KEY (record)
);
CREATE TABLE exchanges (
	id INTEGER NOT NULL, 
	record TEXT NOT NULL, 
	source TEXT NOT NULL, 
	"key" BLOB NOT NULL, 
	variant BLOB NOT NULL, 
	url TEXT NOT NULL, 
	page BIGINT, 
	at DOUBLE NOT NULL, 
	checked_at DOUBLE NOT NULL, 
	status INTEGER NOT NULL, 
	final BOOLEAN DEFAULT false NOT NULL, 
	run BIGINT NOT NULL, 
	host TEXT NOT NULL, 
	challenged BOOLEAN DEFAULT false NOT NULL, 
	latency DOUBLE, 
	gap DOUBLE NOT NULL, 
	asked DOUBLE, 
	refers_to TEXT, 
	ended TEXT, 
	permission TEXT NOT NULL, 
	user_agent TEXT NOT NULL, 
	file BIGINT NOT NULL, 
	position BIGINT NOT NULL, 
	length BIGINT NOT NULL, 
	PRIMARY KEY (id)
);
CREATE TABLE extractors (
	id INTEGER NOT NULL, 
	spider TEXT NOT NULL, 
	model TEXT NOT NULL, 
	version TEXT NOT NULL, 
	fingerprint TEXT NOT NULL, 
	parts TEXT NOT NULL, 
	changes TEXT NOT NULL, 
	run TEXT NOT NULL, 
	at DOUBLE NOT NULL, 
	PRIMARY KEY (id)
);
CREATE TABLE feeds (
	run BIGINT NOT NULL, 
	path TEXT NOT NULL, 
	publication BIGINT DEFAULT 0 NOT NULL, 
	staged_publication BIGINT DEFAULT 0 NOT NULL, 
	staged_path TEXT, 
	PRIMARY KEY (run, path)
);
CREATE TABLE files (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	path TEXT NOT NULL, 
	length BIGINT DEFAULT 0 NOT NULL, 
	worker TEXT, 
	obsolete BOOLEAN DEFAULT false NOT NULL
);
CREATE TABLE hosts (
	source TEXT NOT NULL, 
	host TEXT NOT NULL, 
	record TEXT NOT NULL, 
	PRIMARY KEY (source, host)
);
CREATE TABLE items (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	run BIGINT NOT NULL, 
	spider TEXT NOT NULL, 
	source TEXT NOT NULL, 
	page BIGINT, 
	url_key BLOB NOT NULL, 
	identity BLOB NOT NULL, 
	group_key BLOB NOT NULL, 
	text_hash BLOB, 
	rank BIGINT DEFAULT 0 NOT NULL, 
	state TEXT NOT NULL, 
	publication BIGINT, 
	in_dataset BOOLEAN DEFAULT false NOT NULL, 
	at DOUBLE NOT NULL, 
	checked_at DOUBLE NOT NULL, 
	fields_hash BLOB NOT NULL, 
	digest BLOB NOT NULL, 
	file BIGINT NOT NULL, 
	position BIGINT NOT NULL, 
	length BIGINT NOT NULL
);
CREATE TABLE leases (
	source TEXT NOT NULL, 
	worker TEXT NOT NULL, 
	wanted_by TEXT, 
	PRIMARY KEY (source)
);
CREATE TABLE migrations (
	number INTEGER NOT NULL, 
	PRIMARY KEY (number)
);
INSERT INTO "migrations" VALUES(1);
CREATE TABLE notes (
	id INTEGER NOT NULL, 
	at DOUBLE NOT NULL, 
	source TEXT, 
	url_key BLOB, 
	"before" DOUBLE, 
	lifted_at DOUBLE, 
	PRIMARY KEY (id)
);
CREATE TABLE pages (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	run BIGINT NOT NULL, 
	source TEXT NOT NULL, 
	host TEXT NOT NULL, 
	"key" BLOB NOT NULL, 
	url_key BLOB NOT NULL, 
	url TEXT NOT NULL, 
	request TEXT, 
	handler TEXT NOT NULL, 
	priority BIGINT DEFAULT 0 NOT NULL, 
	depth BIGINT DEFAULT 0 NOT NULL, 
	counted BOOLEAN DEFAULT false NOT NULL, 
	start BOOLEAN DEFAULT false NOT NULL, 
	forced BOOLEAN DEFAULT false NOT NULL, 
	volatile BOOLEAN DEFAULT false NOT NULL, 
	parent BIGINT, 
	lineage TEXT, 
	outcome TEXT NOT NULL, 
	reason TEXT, 
	attempts BIGINT DEFAULT 0 NOT NULL, 
	not_before DOUBLE DEFAULT 0 NOT NULL, 
	strikes BIGINT DEFAULT 0 NOT NULL, 
	redone BIGINT DEFAULT 0 NOT NULL, 
	status INTEGER, 
	size BIGINT, 
	bounces BOOLEAN DEFAULT false NOT NULL, 
	objection TEXT, 
	doubt TEXT
);
CREATE TABLE pairing (
	mark TEXT NOT NULL, 
	PRIMARY KEY (mark)
);
CREATE TABLE policy_graphs (
	id BIGINT NOT NULL, 
	job TEXT NOT NULL, 
	used_at DOUBLE NOT NULL, 
	progress TEXT NOT NULL, 
	PRIMARY KEY (id)
);
CREATE TABLE policy_hosts (
	source BIGINT NOT NULL, 
	host BIGINT NOT NULL, 
	state BLOB NOT NULL, 
	name TEXT NOT NULL, 
	address TEXT, 
	PRIMARY KEY (source, host)
)
 WITHOUT ROWID

;
CREATE TABLE policy_loans (
	source BIGINT NOT NULL, 
	host BIGINT NOT NULL, 
	"key" BIGINT NOT NULL, 
	state BLOB NOT NULL, 
	PRIMARY KEY (source, host, "key")
)
 WITHOUT ROWID

;
CREATE TABLE policy_pages (
	source BIGINT NOT NULL, 
	host BIGINT NOT NULL, 
	"key" BIGINT NOT NULL, 
	state BLOB NOT NULL, 
	links BLOB NOT NULL, 
	PRIMARY KEY (source, host, "key")
);
CREATE TABLE policy_referrals (
	source BIGINT NOT NULL, 
	target BIGINT NOT NULL, 
	state BLOB NOT NULL, 
	PRIMARY KEY (source, target)
)
 WITHOUT ROWID

;
CREATE TABLE policy_seeds (
	source BIGINT NOT NULL, 
	host BIGINT NOT NULL, 
	"key" BIGINT NOT NULL, 
	state BLOB NOT NULL, 
	PRIMARY KEY (source, host, "key")
)
 WITHOUT ROWID

;
CREATE TABLE policy_sources (
	source BIGINT NOT NULL, 
	state BLOB NOT NULL, 
	name TEXT NOT NULL, 
	PRIMARY KEY (source)
)
 WITHOUT ROWID

;
CREATE TABLE policy_urls (
	source BIGINT NOT NULL, 
	host BIGINT NOT NULL, 
	"key" BIGINT NOT NULL, 
	state BLOB NOT NULL, 
	url TEXT NOT NULL, 
	PRIMARY KEY (source, host, "key")
)
 WITHOUT ROWID

;
CREATE TABLE robots (
	source TEXT NOT NULL, 
	host TEXT NOT NULL, 
	origin TEXT NOT NULL, 
	fetched_at DOUBLE NOT NULL, 
	record TEXT NOT NULL, 
	body BLOB, 
	PRIMARY KEY (source, host, origin)
);
CREATE TABLE run_hosts (
	run BIGINT NOT NULL, 
	source TEXT NOT NULL, 
	host TEXT NOT NULL, 
	listed BOOLEAN DEFAULT false NOT NULL, 
	waiting BOOLEAN DEFAULT false NOT NULL, 
	stirred BOOLEAN DEFAULT false NOT NULL, 
	wake_at DOUBLE DEFAULT 0 NOT NULL, 
	worker TEXT, 
	PRIMARY KEY (run, source, host)
);
CREATE TABLE run_sources (
	run BIGINT NOT NULL, 
	source TEXT NOT NULL, 
	worker TEXT, 
	seeded BOOLEAN DEFAULT false NOT NULL, 
	entangled BOOLEAN DEFAULT false NOT NULL, 
	ripe BOOLEAN DEFAULT false NOT NULL, 
	fetched BIGINT DEFAULT 0 NOT NULL, 
	ledger TEXT, 
	passed BOOLEAN, 
	gates TEXT, 
	profile TEXT, 
	whole BOOLEAN DEFAULT false NOT NULL, 
	complete BOOLEAN DEFAULT false NOT NULL, 
	historic BOOLEAN DEFAULT false NOT NULL, 
	accepted BOOLEAN DEFAULT false NOT NULL, 
	baseline BOOLEAN DEFAULT false NOT NULL, 
	unfiled BIGINT, 
	PRIMARY KEY (run, source)
);
CREATE TABLE runs (
	id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, 
	name TEXT NOT NULL, 
	job TEXT NOT NULL, 
	spider TEXT NOT NULL, 
	arguments TEXT NOT NULL, 
	mode TEXT NOT NULL, 
	started_at DOUBLE NOT NULL, 
	active_at DOUBLE NOT NULL, 
	elapsed DOUBLE DEFAULT 0 NOT NULL, 
	queued BIGINT DEFAULT 0 NOT NULL, 
	publications BIGINT DEFAULT 0 NOT NULL, 
	counters TEXT DEFAULT '{}' NOT NULL, 
	swept TEXT DEFAULT '{}' NOT NULL, 
	session TEXT, 
	ending TEXT, 
	status TEXT, 
	crew TEXT, 
	workers INTEGER DEFAULT 1 NOT NULL, 
	UNIQUE (name)
);
CREATE TABLE text_keys (
	"key" BIGINT NOT NULL, 
	text BIGINT NOT NULL, 
	PRIMARY KEY ("key", text)
)
 WITHOUT ROWID

;
CREATE TABLE texts (
	id INTEGER NOT NULL, 
	source TEXT NOT NULL, 
	identity BLOB NOT NULL, 
	corpus TEXT NOT NULL, 
	url_key BLOB NOT NULL, 
	digest BLOB NOT NULL, 
	claim BLOB NOT NULL, 
	signature BLOB NOT NULL, 
	group_key BLOB NOT NULL, 
	PRIMARY KEY (id)
);
CREATE TABLE urls (
	source TEXT NOT NULL, 
	url_key BLOB NOT NULL, 
	variant BLOB, 
	record TEXT, 
	etag BLOB, 
	last_modified BLOB, 
	checked_at DOUBLE, 
	content_hash TEXT, 
	items_hash BLOB, 
	lastmod TEXT, 
	listed_lastmod TEXT, 
	listed_run BIGINT, 
	PRIMARY KEY (source, url_key)
)
 WITHOUT ROWID

;
CREATE TABLE workers (
	name TEXT NOT NULL, 
	run BIGINT NOT NULL, 
	heartbeat DOUBLE NOT NULL, 
	pulse DOUBLE DEFAULT 0 NOT NULL, 
	lease DOUBLE DEFAULT 60 NOT NULL, 
	stage TEXT DEFAULT 'crawling' NOT NULL, 
	load BIGINT DEFAULT 0 NOT NULL, 
	PRIMARY KEY (name)
);
CREATE INDEX runs_by_job ON runs (job);
CREATE INDEX leases_by_worker ON leases (worker);
CREATE INDEX robots_by_record ON robots (record);
CREATE INDEX unfiled_sources ON run_sources (run) WHERE unfiled IS NOT NULL;
CREATE INDEX ripe_sources ON run_sources (run) WHERE ripe;
CREATE INDEX unclaimed_hosts ON run_hosts (run, wake_at) WHERE waiting AND worker IS NULL;
CREATE INDEX claimed_hosts ON run_hosts (worker) WHERE worker IS NOT NULL;
CREATE INDEX queue ON pages (run, source, host, priority DESC, id) WHERE outcome = 'pending';
CREATE INDEX doubted_pages ON pages (run, host, doubt) WHERE doubt IS NOT NULL;
CREATE UNIQUE INDEX pages_by_key ON pages (run, source, "key");
CREATE INDEX volatile_pages ON pages (run) WHERE volatile;
CREATE INDEX objections ON pages (run, source) WHERE objection IS NOT NULL;
CREATE INDEX spools ON files (worker) WHERE worker IS NOT NULL;
CREATE INDEX files_by_path ON files (path);
CREATE INDEX obsolete_files ON files (id) WHERE obsolete;
CREATE INDEX exchanges_by_run ON exchanges (run, source);
CREATE INDEX exchanges_by_file ON exchanges (file);
CREATE INDEX exchanges_by_age ON exchanges (checked_at);
CREATE UNIQUE INDEX exchanges_by_record ON exchanges (record);
CREATE INDEX exchanges_by_key ON exchanges (source, "key");
CREATE INDEX items_by_age ON items (checked_at);
CREATE INDEX items_by_source ON items (run, source, state);
CREATE INDEX dataset ON items (spider, source, url_key) WHERE in_dataset;
CREATE INDEX items_by_group ON items (run, group_key);
CREATE INDEX items_by_file ON items (file);
CREATE INDEX texts_by_group ON texts (group_key, id);
CREATE UNIQUE INDEX texts_by_name ON texts (source, identity, corpus);
CREATE INDEX extractors_by_spider ON extractors (spider, model);
CREATE INDEX policy_referrals_by_target ON policy_referrals (target);
DELETE FROM "sqlite_sequence";
COMMIT;
