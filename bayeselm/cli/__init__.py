"""The command line: arguments, commands, and the reading and writing of tables."""

from .app import main

__all__ = ["main"]
