"""The item pipelines, installed as `crawler.pipelines`.

They run after the user's own. An item gets its provenance, is validated, masked and given an
identity, and is then handed over to be committed with its page.
"""
