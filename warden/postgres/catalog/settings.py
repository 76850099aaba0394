"""Compares two spellings of a setting's value."""

import re

from warden.postgres.catalog.names import spellings
from warden.postgres.catalog.records import Catalog

_LISTS_OF_NAMES = ("search_path", "temp_tablespaces")
_NAME = re.compile(r""""(?:[^"]|"")*"|[^,\s](?:[^,]*[^,\s])?""")
_BOOLEANS = {"true": "on", "yes": "on", "1": "on", "false": "off", "no": "off", "0": "off"}


def same_setting(catalog: Catalog, name: str, stored: str, given: str) -> bool:
    """Whether Postgres reads `given` as the value that it has stored for a setting. Units are not converted."""
    if stored == given:
        return True
    if name.lower() in _LISTS_OF_NAMES:
        return _names(stored) == _names(given)
    kinds = catalog.inspect("select vartype from pg_settings where lower(name) = lower(%s)", [name])
    if kinds in ([], [("string",)]) and name.lower() != "datestyle":
        return False
    first, second = ("".join(each.lower().split()) for each in (stored, given))
    if kinds in ([("bool",)], [("enum",)]):
        return _BOOLEANS.get(first, first) == _BOOLEANS.get(second, second)
    return first == second


def _names(text: str) -> list[str]:
    return [spellings(each)[0] for each in _NAME.findall(text) if each not in ('""', "''")]
