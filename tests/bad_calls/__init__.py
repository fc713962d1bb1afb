"""A seeded generator of bad calls to every operator. It runs as `python -m bad_calls`."""
