"""All that is kept: the state database, the WARC archive and the item files.

`commit` writes a batch of finished pages in one transaction, which is why a kill loses nothing.
`request_queue` is the stored queue, and drops the requests that it has seen; `queue_heads` reads
what comes next in it. `worker` is one process's way in. Nothing here knows of Scrapy.
"""
