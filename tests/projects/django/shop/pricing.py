import os
from functools import cache

from shop.models import Order

__all__ = ["Order", "model"]


@cache
def model():
    return os.getenv("APP_MODEL", "old")
