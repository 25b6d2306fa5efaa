"""A statistical profile of one source in one run: fill rates, values and sizes.

It takes a few kilobytes, and is stored so that the drift gates can compare later runs with it.
"""
