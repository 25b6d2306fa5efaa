"""The web's rules as pure code: no I/O, with time and randomness passed in."""
