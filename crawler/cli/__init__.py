"""The `mannerly` command, and what all its subcommands share.

`main` starts Scrapy's command line with our settings, `spider_loader` finds the user's spiders, and
`entry_points` offers our commands to `scrapy` in a project that has the add-on.
"""
