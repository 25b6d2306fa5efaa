"""The base classes of per-site spiders: listing, sitemap, API and article.

They do the paging and the reading, so that a site's spider only declares its URLs and fields. Users
import them from `crawler`.
"""
