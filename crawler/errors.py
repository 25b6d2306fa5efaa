"""The error for a mistake that the user can put right."""


class UserError(Exception):
    """Bad arguments, settings or input: shown as one line, with exit status 2."""
