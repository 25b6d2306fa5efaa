"""Tells a person who is not watching that a run needs them."""
