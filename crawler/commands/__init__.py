"""The subcommands of `mannerly`, one in each module, as Scrapy's COMMANDS_MODULE expects.

A command reads its options and prints the result. The work is done in the layers below.
"""
