"""Files and lazy frames, which are read a batch of rows at a time."""
