"""The steps that take an item from a spider to the journal."""
