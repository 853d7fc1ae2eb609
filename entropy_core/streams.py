"""Consumption of a generator of snapshots."""

from collections import deque
from collections.abc import Iterable
from typing import TypeVar

Item = TypeVar("Item")


def run_to_end(snapshots: Iterable[Item]) -> Item:
    """Exhaust `snapshots`, and return the last."""
    return deque(snapshots, maxlen=1).pop()
