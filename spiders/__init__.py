"""The built-in spiders: `site`, `products` and `broad`.

They are installed as `crawler.spiders`. In a clone, your own spiders may go in this folder too.
`templates/` is what `genspider` writes.
"""
