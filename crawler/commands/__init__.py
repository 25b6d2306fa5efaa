"""The subcommands of `mannerly`, one in each module, as Scrapy's COMMANDS_MODULE expects.

A command reads its options and prints the result. The work is done in the layers below.

Plain `scrapy` and scrapyd load every one of these modules at each start. So a command imports what
is slow to load only when it runs.
"""
