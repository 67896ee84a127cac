"""One adapter for each peer. They are run as installed, and skipped if absent."""
