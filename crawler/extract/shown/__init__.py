"""Reads a product from what its page shows, for shops that have no markup or whose markup errs.

`layout` lays the page out as lines, with the `hints` of each element. `mentions` finds the prices
in them, `own_price` picks the product's own, and `details` reads its stock and its codes.
"""
