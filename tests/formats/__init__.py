"""Data that each released format wrote, and the tests that every later one opens it whole."""
