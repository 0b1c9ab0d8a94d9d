"""Load a model, predict with it and export it. Only the torch engine imports torch."""
