"""Reads typed values from text: amounts, money, quantities, dates and countries.

A value is read right or refused, never guessed. `site_conventions` says how one site writes them,
and `json_values` stores any of them exactly.
"""
