"""`python -m crawler` is the `mannerly` command."""

from crawler.cli import main

main()
