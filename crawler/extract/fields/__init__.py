"""How one field of a record is declared, selected, read and validated.

`selectors` has `css()`, `xpath()` and the others that a spider writes. `crawler.extract.records`
joins fields into a record.
"""
