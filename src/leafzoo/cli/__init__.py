"""The command line. Each command is a thin call into the Python API, and imports what it needs itself."""

from leafzoo.cli.app import main

__all__ = ["main"]
