"""Tells whether anything that a function can reach has changed since it was recorded."""

from .snapshot import Snapshot, under_watch
from .watchlist import Unwatchable

__all__ = ["Snapshot", "Unwatchable", "under_watch"]
