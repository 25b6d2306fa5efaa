"""Every component and its place in the order. None turns off one of Scrapy's."""

_DOWNLOADER = "scrapy.downloadermiddlewares"

# A request goes down this list, and its response comes back up.
DOWNLOADER_MIDDLEWARES = {
    "middlewares.clearance.ClearanceMiddleware": 10,
    "middlewares.scope.ScopeMiddleware": 50,
    "middlewares.httpauth.HttpAuthMiddleware": 300,
    "middlewares.identity.IdentityMiddleware": 500,
    "middlewares.render.ShellMiddleware": 565,
    "middlewares.escrow.EscrowMiddleware": 567,
    "middlewares.usage.RefusalMiddleware": 570,
    "middlewares.redirect.MetaRefreshMiddleware": 580,
    "middlewares.redirect.RedirectMiddleware": 600,
    # A challenge can be a redirect, and a redirect has a latency, so these see it first.
    "middlewares.retry.RetryMiddleware": 602,
    "middlewares.throttle.ThrottleMiddleware": 604,
    "middlewares.gateways.GatewaysMiddleware": 605,
    "middlewares.challenge.ChallengeMiddleware": 606,
    "middlewares.usage.UsageMiddleware": 607,
    "middlewares.screening.ConcealMiddleware": 608,
    "middlewares.decoding.DecodingMiddleware": 609,
    "middlewares.cookies.CookiesMiddleware": 700,
    "middlewares.screening.RestoreMiddleware": 915,
    "middlewares.replay.ReplayMiddleware": 920,
    "middlewares.render.RenderMiddleware": 930,
    "middlewares.proxy.ProxyMiddleware": 935,
    "middlewares.addresses.AddressMiddleware": 940,
    "middlewares.archive.ArchiveMiddleware": 950,
    "middlewares.keys.KeysMiddleware": 960,
    f"{_DOWNLOADER}.cookies.CookiesMiddleware": None,
    f"{_DOWNLOADER}.httpauth.HttpAuthMiddleware": None,
    f"{_DOWNLOADER}.httpcache.HttpCacheMiddleware": None,
    f"{_DOWNLOADER}.httpcompression.HttpCompressionMiddleware": None,
    f"{_DOWNLOADER}.httpproxy.HttpProxyMiddleware": None,
    f"{_DOWNLOADER}.offsite.OffsiteMiddleware": None,
    f"{_DOWNLOADER}.redirect.MetaRefreshMiddleware": None,
    f"{_DOWNLOADER}.redirect.RedirectMiddleware": None,
    f"{_DOWNLOADER}.retry.RetryMiddleware": None,
    f"{_DOWNLOADER}.robotstxt.RobotsTxtMiddleware": None,
    f"{_DOWNLOADER}.useragent.UserAgentMiddleware": None,
}

SPIDER_MIDDLEWARES = {
    "middlewares.start.StartMiddleware": -10,
    "middlewares.errors.ErrorsMiddleware": -5,
    "middlewares.exclusions.ExclusionsMiddleware": 100_000,
    "scrapy.spidermiddlewares.urllength.UrlLengthMiddleware": None,
}

# Users number theirs from 0 to 1000, so theirs run first.
ITEM_PIPELINES = {
    "pipelines.provenance.ProvenancePipeline": 100_010,
    "pipelines.validate.ValidatePipeline": 100_020,
    "pipelines.redact.RedactPipeline": 100_022,
    "pipelines.mask.MaskPipeline": 100_025,
    "pipelines.dedupe.DedupePipeline": 100_030,
    "pipelines.write.WritePipeline": 100_040,
}

consoles = {
    "TELNETCONSOLE_ENABLED": "scrapy.extensions.telnet.TelnetConsole",
    "REMOTE_CONTROL_ENABLED": "scrapy.extensions.remote_control.RemoteControl",
}

EXTENSIONS = {
    "crawler.proxying.choices.Choices": -10,
    "crawler.extensions.run.RunLifecycle": 0,
    "scrapy.extensions.closespider.CloseSpider": None,
    "scrapy.extensions.feedexport.FeedExporter": None,
    "scrapy.extensions.logstats.LogStats": None,
    # The add-on puts a console back if it is asked for. Merely loading one is slow.
    **dict.fromkeys(consoles.values()),
    "scrapy.extensions.spiderstate.SpiderState": None,
    "scrapy.extensions.throttle.AutoThrottle": None,
}

DOWNLOAD_HANDLERS = {
    "http": "crawler.transport.handler.BoundedHandler",
    "https": "crawler.transport.handler.BoundedHandler",
    "data": None,
    "file": None,
    "ftp": None,
    "s3": None,
}

SCHEDULER = "crawler.frontier.scheduler.PacingScheduler"
DOWNLOADER = "crawler.frontier.engine.UnpacedDownloader"
LOG_FORMATTER = "crawler.extensions.logs.PlainFormatter"
