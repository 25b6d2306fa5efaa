"""`python -m crawler` is the `mannerly` command."""

from crawler.cli.main import main

main()
