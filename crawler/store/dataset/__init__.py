"""The stored items: publishing them, grouping their duplicates, and reading them back.

Publishing is one transaction, and the files under `items/` are then written from what the database
says.
"""
