CREATE TABLE public.chores (
    source text NOT NULL COLLATE pg_catalog."C",
    run bigint NOT NULL,
    last_file bigint NOT NULL
);
CREATE TABLE public.commits (
    writer text NOT NULL COLLATE pg_catalog."C",
    number bigint NOT NULL,
    at double precision NOT NULL
);
CREATE TABLE public.complaints (
    address text NOT NULL COLLATE pg_catalog."C",
    host text NOT NULL COLLATE pg_catalog."C",
    at double precision NOT NULL,
    wait double precision NOT NULL,
    expires_at double precision NOT NULL
);
CREATE TABLE public.erased_rules (
    record text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE public.exchanges (
    id bigint NOT NULL,
    record text NOT NULL COLLATE pg_catalog."C",
    source text NOT NULL COLLATE pg_catalog."C",
    key bytea NOT NULL,
    variant bytea NOT NULL,
    url text NOT NULL COLLATE pg_catalog."C",
    page bigint,
    at double precision NOT NULL,
    checked_at double precision NOT NULL,
    status integer NOT NULL,
    final boolean DEFAULT false NOT NULL,
    run bigint NOT NULL,
    host text NOT NULL COLLATE pg_catalog."C",
    challenged boolean DEFAULT false NOT NULL,
    latency double precision,
    gap double precision NOT NULL,
    asked double precision,
    refers_to text COLLATE pg_catalog."C",
    ended text COLLATE pg_catalog."C",
    permission text NOT NULL COLLATE pg_catalog."C",
    user_agent text NOT NULL COLLATE pg_catalog."C",
    file bigint NOT NULL,
    "position" bigint NOT NULL,
    length bigint NOT NULL
);
CREATE SEQUENCE public.exchanges_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.exchanges_id_seq OWNED BY public.exchanges.id;
CREATE TABLE public.extractors (
    id bigint NOT NULL,
    spider text NOT NULL COLLATE pg_catalog."C",
    model text NOT NULL COLLATE pg_catalog."C",
    version text NOT NULL COLLATE pg_catalog."C",
    fingerprint text NOT NULL COLLATE pg_catalog."C",
    parts text NOT NULL COLLATE pg_catalog."C",
    changes text NOT NULL COLLATE pg_catalog."C",
    run text NOT NULL COLLATE pg_catalog."C",
    at double precision NOT NULL
);
CREATE SEQUENCE public.extractors_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.extractors_id_seq OWNED BY public.extractors.id;
CREATE TABLE public.feeds (
    run bigint NOT NULL,
    path text NOT NULL COLLATE pg_catalog."C",
    publication bigint DEFAULT 0 NOT NULL,
    staged_publication bigint DEFAULT 0 NOT NULL,
    staged_path text COLLATE pg_catalog."C"
);
CREATE TABLE public.files (
    id bigint NOT NULL,
    path text NOT NULL COLLATE pg_catalog."C",
    length bigint DEFAULT 0 NOT NULL,
    worker text COLLATE pg_catalog."C",
    obsolete boolean DEFAULT false NOT NULL
);
CREATE SEQUENCE public.files_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.files_id_seq OWNED BY public.files.id;
CREATE TABLE public.hosts (
    source text NOT NULL COLLATE pg_catalog."C",
    host text NOT NULL COLLATE pg_catalog."C",
    record text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE public.items (
    id bigint NOT NULL,
    run bigint NOT NULL,
    spider text NOT NULL COLLATE pg_catalog."C",
    source text NOT NULL COLLATE pg_catalog."C",
    page bigint,
    url_key bytea NOT NULL,
    identity bytea NOT NULL,
    group_key bytea NOT NULL,
    text_hash bytea,
    rank bigint DEFAULT 0 NOT NULL,
    state text NOT NULL COLLATE pg_catalog."C",
    publication bigint,
    in_dataset boolean DEFAULT false NOT NULL,
    at double precision NOT NULL,
    checked_at double precision NOT NULL,
    fields_hash bytea NOT NULL,
    digest bytea NOT NULL,
    file bigint NOT NULL,
    "position" bigint NOT NULL,
    length bigint NOT NULL
);
CREATE SEQUENCE public.items_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.items_id_seq OWNED BY public.items.id;
CREATE TABLE public.leases (
    source text NOT NULL COLLATE pg_catalog."C",
    worker text NOT NULL COLLATE pg_catalog."C",
    wanted_by text COLLATE pg_catalog."C"
);
CREATE TABLE public.migrations (
    number integer NOT NULL
);
CREATE SEQUENCE public.migrations_number_seq
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.migrations_number_seq OWNED BY public.migrations.number;
CREATE TABLE public.notes (
    id bigint NOT NULL,
    at double precision NOT NULL,
    source text COLLATE pg_catalog."C",
    url_key bytea,
    before double precision,
    lifted_at double precision
);
CREATE SEQUENCE public.notes_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.notes_id_seq OWNED BY public.notes.id;
CREATE TABLE public.pages (
    id bigint NOT NULL,
    run bigint NOT NULL,
    source text NOT NULL COLLATE pg_catalog."C",
    host text NOT NULL COLLATE pg_catalog."C",
    key bytea NOT NULL,
    url_key bytea NOT NULL,
    url text NOT NULL COLLATE pg_catalog."C",
    request text COLLATE pg_catalog."C",
    handler text NOT NULL COLLATE pg_catalog."C",
    priority bigint DEFAULT 0 NOT NULL,
    depth bigint DEFAULT 0 NOT NULL,
    counted boolean DEFAULT false NOT NULL,
    start boolean DEFAULT false NOT NULL,
    forced boolean DEFAULT false NOT NULL,
    volatile boolean DEFAULT false NOT NULL,
    parent bigint,
    lineage text COLLATE pg_catalog."C",
    outcome text NOT NULL COLLATE pg_catalog."C",
    reason text COLLATE pg_catalog."C",
    attempts bigint DEFAULT 0 NOT NULL,
    not_before double precision DEFAULT 0 NOT NULL,
    strikes bigint DEFAULT 0 NOT NULL,
    redone bigint DEFAULT 0 NOT NULL,
    status integer,
    size bigint,
    bounces boolean DEFAULT false NOT NULL,
    objection text COLLATE pg_catalog."C",
    doubt text COLLATE pg_catalog."C"
);
CREATE SEQUENCE public.pages_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.pages_id_seq OWNED BY public.pages.id;
CREATE TABLE public.pairing (
    mark text NOT NULL COLLATE pg_catalog."C"
);
CREATE TABLE public.policy_graphs (
    id bigint NOT NULL,
    job text NOT NULL,
    used_at double precision NOT NULL,
    progress text NOT NULL
);
CREATE TABLE public.policy_hosts (
    source bigint NOT NULL,
    host bigint NOT NULL,
    state bytea NOT NULL,
    name text NOT NULL,
    address text
);
CREATE TABLE public.policy_loans (
    source bigint NOT NULL,
    host bigint NOT NULL,
    key bigint NOT NULL,
    state bytea NOT NULL
);
CREATE TABLE public.policy_pages (
    source bigint NOT NULL,
    host bigint NOT NULL,
    key bigint NOT NULL,
    state bytea NOT NULL,
    links bytea NOT NULL
);
CREATE TABLE public.policy_referrals (
    source bigint NOT NULL,
    target bigint NOT NULL,
    state bytea NOT NULL
);
CREATE TABLE public.policy_seeds (
    source bigint NOT NULL,
    host bigint NOT NULL,
    key bigint NOT NULL,
    state bytea NOT NULL
);
CREATE TABLE public.policy_sources (
    source bigint NOT NULL,
    state bytea NOT NULL,
    name text NOT NULL
);
CREATE TABLE public.policy_urls (
    source bigint NOT NULL,
    host bigint NOT NULL,
    key bigint NOT NULL,
    state bytea NOT NULL,
    url text NOT NULL
);
CREATE TABLE public.robots (
    source text NOT NULL COLLATE pg_catalog."C",
    host text NOT NULL COLLATE pg_catalog."C",
    origin text NOT NULL COLLATE pg_catalog."C",
    fetched_at double precision NOT NULL,
    record text NOT NULL COLLATE pg_catalog."C",
    body bytea
);
CREATE TABLE public.run_hosts (
    run bigint NOT NULL,
    source text NOT NULL COLLATE pg_catalog."C",
    host text NOT NULL COLLATE pg_catalog."C",
    listed boolean DEFAULT false NOT NULL,
    waiting boolean DEFAULT false NOT NULL,
    stirred boolean DEFAULT false NOT NULL,
    wake_at double precision DEFAULT 0 NOT NULL,
    worker text COLLATE pg_catalog."C"
);
CREATE TABLE public.run_sources (
    run bigint NOT NULL,
    source text NOT NULL COLLATE pg_catalog."C",
    worker text COLLATE pg_catalog."C",
    seeded boolean DEFAULT false NOT NULL,
    entangled boolean DEFAULT false NOT NULL,
    ripe boolean DEFAULT false NOT NULL,
    fetched bigint DEFAULT 0 NOT NULL,
    ledger text COLLATE pg_catalog."C",
    passed boolean,
    gates text COLLATE pg_catalog."C",
    profile text COLLATE pg_catalog."C",
    whole boolean DEFAULT false NOT NULL,
    complete boolean DEFAULT false NOT NULL,
    historic boolean DEFAULT false NOT NULL,
    accepted boolean DEFAULT false NOT NULL,
    baseline boolean DEFAULT false NOT NULL,
    unfiled bigint
);
CREATE TABLE public.runs (
    id bigint NOT NULL,
    name text NOT NULL COLLATE pg_catalog."C",
    job text NOT NULL COLLATE pg_catalog."C",
    spider text NOT NULL COLLATE pg_catalog."C",
    arguments text NOT NULL COLLATE pg_catalog."C",
    mode text NOT NULL COLLATE pg_catalog."C",
    started_at double precision NOT NULL,
    active_at double precision NOT NULL,
    elapsed double precision DEFAULT 0 NOT NULL,
    queued bigint DEFAULT 0 NOT NULL,
    publications bigint DEFAULT 0 NOT NULL,
    counters text DEFAULT '{}'::text NOT NULL COLLATE pg_catalog."C",
    swept text DEFAULT '{}'::text NOT NULL COLLATE pg_catalog."C",
    session text COLLATE pg_catalog."C",
    ending text COLLATE pg_catalog."C",
    status text COLLATE pg_catalog."C",
    crew text COLLATE pg_catalog."C",
    workers integer DEFAULT 1 NOT NULL
);
CREATE SEQUENCE public.runs_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.runs_id_seq OWNED BY public.runs.id;
CREATE TABLE public.text_keys (
    key bigint NOT NULL,
    text bigint NOT NULL
);
CREATE TABLE public.texts (
    id bigint NOT NULL,
    source text NOT NULL COLLATE pg_catalog."C",
    identity bytea NOT NULL,
    corpus text NOT NULL COLLATE pg_catalog."C",
    url_key bytea NOT NULL,
    digest bytea NOT NULL,
    claim bytea NOT NULL,
    signature bytea NOT NULL,
    group_key bytea NOT NULL
);
CREATE SEQUENCE public.texts_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.texts_id_seq OWNED BY public.texts.id;
CREATE TABLE public.urls (
    source text NOT NULL COLLATE pg_catalog."C",
    url_key bytea NOT NULL,
    variant bytea,
    record text COLLATE pg_catalog."C",
    etag bytea,
    last_modified bytea,
    checked_at double precision,
    content_hash text COLLATE pg_catalog."C",
    items_hash bytea,
    lastmod text COLLATE pg_catalog."C",
    listed_lastmod text COLLATE pg_catalog."C",
    listed_run bigint
);
CREATE TABLE public.workers (
    name text NOT NULL COLLATE pg_catalog."C",
    run bigint NOT NULL,
    heartbeat double precision NOT NULL,
    pulse double precision DEFAULT 0 NOT NULL,
    lease double precision DEFAULT 60 NOT NULL,
    stage text DEFAULT 'crawling'::text NOT NULL COLLATE pg_catalog."C",
    load bigint DEFAULT 0 NOT NULL
);
ALTER TABLE ONLY public.exchanges ALTER COLUMN id SET DEFAULT nextval('public.exchanges_id_seq'::regclass);
ALTER TABLE ONLY public.extractors ALTER COLUMN id SET DEFAULT nextval('public.extractors_id_seq'::regclass);
ALTER TABLE ONLY public.files ALTER COLUMN id SET DEFAULT nextval('public.files_id_seq'::regclass);
ALTER TABLE ONLY public.items ALTER COLUMN id SET DEFAULT nextval('public.items_id_seq'::regclass);
ALTER TABLE ONLY public.migrations ALTER COLUMN number SET DEFAULT nextval('public.migrations_number_seq'::regclass);
ALTER TABLE ONLY public.notes ALTER COLUMN id SET DEFAULT nextval('public.notes_id_seq'::regclass);
ALTER TABLE ONLY public.pages ALTER COLUMN id SET DEFAULT nextval('public.pages_id_seq'::regclass);
ALTER TABLE ONLY public.runs ALTER COLUMN id SET DEFAULT nextval('public.runs_id_seq'::regclass);
ALTER TABLE ONLY public.texts ALTER COLUMN id SET DEFAULT nextval('public.texts_id_seq'::regclass);
INSERT INTO public.commits VALUES ('c0657139d5fe87aa', 6743099751439784859, 1798602336.4428995);
INSERT INTO public.migrations VALUES (1);
SELECT pg_catalog.setval('public.exchanges_id_seq', 1, false);
SELECT pg_catalog.setval('public.extractors_id_seq', 1, false);
SELECT pg_catalog.setval('public.files_id_seq', 1, false);
SELECT pg_catalog.setval('public.items_id_seq', 1, false);
SELECT pg_catalog.setval('public.migrations_number_seq', 1, false);
SELECT pg_catalog.setval('public.notes_id_seq', 1, false);
SELECT pg_catalog.setval('public.pages_id_seq', 1, false);
SELECT pg_catalog.setval('public.runs_id_seq', 1, false);
SELECT pg_catalog.setval('public.texts_id_seq', 1, false);
ALTER TABLE ONLY public.chores
    ADD CONSTRAINT chores_pkey PRIMARY KEY (source, run);
ALTER TABLE ONLY public.commits
    ADD CONSTRAINT commits_pkey PRIMARY KEY (writer);
ALTER TABLE ONLY public.complaints
    ADD CONSTRAINT complaints_pkey PRIMARY KEY (address, host);
ALTER TABLE ONLY public.erased_rules
    ADD CONSTRAINT erased_rules_pkey PRIMARY KEY (record);
ALTER TABLE ONLY public.exchanges
    ADD CONSTRAINT exchanges_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.extractors
    ADD CONSTRAINT extractors_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.feeds
    ADD CONSTRAINT feeds_pkey PRIMARY KEY (run, path);
ALTER TABLE ONLY public.files
    ADD CONSTRAINT files_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.hosts
    ADD CONSTRAINT hosts_pkey PRIMARY KEY (source, host);
ALTER TABLE ONLY public.items
    ADD CONSTRAINT items_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.leases
    ADD CONSTRAINT leases_pkey PRIMARY KEY (source);
ALTER TABLE ONLY public.migrations
    ADD CONSTRAINT migrations_pkey PRIMARY KEY (number);
ALTER TABLE ONLY public.notes
    ADD CONSTRAINT notes_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.pages
    ADD CONSTRAINT pages_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.pairing
    ADD CONSTRAINT pairing_pkey PRIMARY KEY (mark);
ALTER TABLE ONLY public.policy_graphs
    ADD CONSTRAINT policy_graphs_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.policy_hosts
    ADD CONSTRAINT policy_hosts_pkey PRIMARY KEY (source, host);
ALTER TABLE ONLY public.policy_loans
    ADD CONSTRAINT policy_loans_pkey PRIMARY KEY (source, host, key);
ALTER TABLE ONLY public.policy_pages
    ADD CONSTRAINT policy_pages_pkey PRIMARY KEY (source, host, key);
ALTER TABLE ONLY public.policy_referrals
    ADD CONSTRAINT policy_referrals_pkey PRIMARY KEY (source, target);
ALTER TABLE ONLY public.policy_seeds
    ADD CONSTRAINT policy_seeds_pkey PRIMARY KEY (source, host, key);
ALTER TABLE ONLY public.policy_sources
    ADD CONSTRAINT policy_sources_pkey PRIMARY KEY (source);
ALTER TABLE ONLY public.policy_urls
    ADD CONSTRAINT policy_urls_pkey PRIMARY KEY (source, host, key);
ALTER TABLE ONLY public.robots
    ADD CONSTRAINT robots_pkey PRIMARY KEY (source, host, origin);
ALTER TABLE ONLY public.run_hosts
    ADD CONSTRAINT run_hosts_pkey PRIMARY KEY (run, source, host);
ALTER TABLE ONLY public.run_sources
    ADD CONSTRAINT run_sources_pkey PRIMARY KEY (run, source);
ALTER TABLE ONLY public.runs
    ADD CONSTRAINT runs_name_key UNIQUE (name);
ALTER TABLE ONLY public.runs
    ADD CONSTRAINT runs_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.text_keys
    ADD CONSTRAINT text_keys_pkey PRIMARY KEY (key, text);
ALTER TABLE ONLY public.texts
    ADD CONSTRAINT texts_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.urls
    ADD CONSTRAINT urls_pkey PRIMARY KEY (source, url_key);
ALTER TABLE ONLY public.workers
    ADD CONSTRAINT workers_pkey PRIMARY KEY (name);
CREATE INDEX claimed_hosts ON public.run_hosts USING btree (worker) WHERE (worker IS NOT NULL);
CREATE INDEX dataset ON public.items USING btree (spider, source, url_key) WHERE in_dataset;
CREATE INDEX doubted_pages ON public.pages USING btree (run, host, doubt) WHERE (doubt IS NOT NULL);
CREATE INDEX exchanges_by_age ON public.exchanges USING btree (checked_at);
CREATE INDEX exchanges_by_file ON public.exchanges USING btree (file);
CREATE INDEX exchanges_by_key ON public.exchanges USING btree (source, key);
CREATE UNIQUE INDEX exchanges_by_record ON public.exchanges USING btree (record);
CREATE INDEX exchanges_by_run ON public.exchanges USING btree (run, source);
CREATE INDEX extractors_by_spider ON public.extractors USING btree (spider, model);
CREATE INDEX files_by_path ON public.files USING btree (path);
CREATE INDEX items_by_age ON public.items USING btree (checked_at);
CREATE INDEX items_by_file ON public.items USING btree (file);
CREATE INDEX items_by_group ON public.items USING btree (run, group_key);
CREATE INDEX items_by_source ON public.items USING btree (run, source, state);
CREATE INDEX leases_by_worker ON public.leases USING btree (worker);
CREATE INDEX objections ON public.pages USING btree (run, source) WHERE (objection IS NOT NULL);
CREATE INDEX obsolete_files ON public.files USING btree (id) WHERE obsolete;
CREATE UNIQUE INDEX pages_by_key ON public.pages USING btree (run, source, key);
CREATE INDEX policy_referrals_by_target ON public.policy_referrals USING btree (target);
CREATE INDEX queue ON public.pages USING btree (run, source, host, priority DESC, id) WHERE (outcome = 'pending'::text);
CREATE INDEX ripe_sources ON public.run_sources USING btree (run) WHERE ripe;
CREATE INDEX robots_by_record ON public.robots USING btree (record);
CREATE INDEX runs_by_job ON public.runs USING btree (job);
CREATE INDEX spools ON public.files USING btree (worker) WHERE (worker IS NOT NULL);
CREATE INDEX texts_by_group ON public.texts USING btree (group_key, id);
CREATE UNIQUE INDEX texts_by_name ON public.texts USING btree (source, identity, corpus);
CREATE INDEX unclaimed_hosts ON public.run_hosts USING btree (run, wake_at) WHERE (waiting AND (worker IS NULL));
CREATE INDEX unfiled_sources ON public.run_sources USING btree (run) WHERE (unfiled IS NOT NULL);
CREATE INDEX volatile_pages ON public.pages USING btree (run) WHERE volatile;
