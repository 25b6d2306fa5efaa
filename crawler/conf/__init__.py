"""Checks the settings, and gives them to the rest of the code as one typed `Config`.

A wrong value or a misspelt name stops the command with one line. The defaults are in the top-level
`settings/` folder.
"""
