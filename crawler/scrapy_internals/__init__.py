"""Every use of Scrapy's private names, under names of our own.

Where Scrapy has no public way to do a thing, the code elsewhere calls a function or subclasses a
class in this package. So a new Scrapy is checked here alone: `tests/scrapy_internals` pins each
name, and fails if a private name of Scrapy's is used anywhere else.
"""
