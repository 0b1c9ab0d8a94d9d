"""One file for each published dataset. The registry finds the ``DATASET`` that each defines."""
