import os

CURRENCY = os.getenv("CURRENCY", "EUR")
