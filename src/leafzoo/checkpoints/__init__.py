"""Checkpoint folders, their cards, the zoo's catalogue and the Hub. Nothing here imports torch."""
