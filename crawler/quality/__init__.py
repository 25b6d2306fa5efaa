"""Gates, and the verdict on a run."""
