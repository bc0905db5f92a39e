"""The long-running parts: one file per worker, on one shared loop."""
