"""Feed exports: `-O`, `-o`, FEEDS and the `export` command.

It takes the place of Scrapy's feed exporter. Items are read from the store once their sources have
passed the gates, and each file is put in place by a rename.
"""
