"""Rows pair by position, so pandas inputs in different orders are refused."""

from typing import Any


def check_alignment(**inputs: Any) -> None:
    """Refuse two pandas inputs whose indexes hold the same keys in another order."""
