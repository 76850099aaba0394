"""What the checks on a table's columns, keys, triggers and policies share."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, Self

from warden.postgres.catalog import names
from warden.postgres.catalog.behaviour import policies_of, rules_of, triggers_of
from warden.postgres.catalog.descendants import Descendant, descendants_of
from warden.postgres.catalog.records import Catalog
from warden.postgres.catalog.tables import columns_of, constraints_of, indexes_of
from warden.probes.catalog.absence import refuse_pattern, require_absent
from warden.probes.catalog.base import OwnedObject
from warden.probes.probe import brief
from warden.text import truncated_list

_NAME_BYTES = 63  # Postgres cuts a longer name short
_READERS: dict[str, Callable[[Catalog, list[int]], Sequence[Any]]] = {
    "column": columns_of,
    "index": indexes_of,
    "constraint": constraints_of,
    "trigger": triggers_of,
    "rule": rules_of,
    "policy": policies_of,
}
_MISTAKEN_FOR = {
    "column": (),
    "index": ("constraint", "column"),
    "constraint": ("index", "column", "trigger"),
    "trigger": ("rule", "constraint"),
    "rule": ("trigger", "policy"),
    "policy": ("rule",),
}


class TableMembers(OwnedObject):
    """A table, taken together with its partitions and the tables that inherit from it."""

    def _descendants(self) -> list[Descendant]:
        return descendants_of(self._session, self._found.oid)

    def _heirs(self) -> list[Descendant]:
        """The tables that inherit from this one. Unlike partitions, they don't get its keys, indexes or triggers."""
        return [each for each in self._descendants() if not each.is_partition]

    def _parts(self) -> list[int]:
        return [each.oid for each in self._descendants()]

    def _require_on_each(self, what: str, tables: Sequence[Descendant], having: Iterable[int]) -> None:
        """Assert that each of these descendants is among those `having` something that the table has."""
        oids = set(having)
        if without := [each.label for each in tables if each.oid not in oids]:
            have = f"{self._label} has it, but not {truncated_list(without)}"
            self._is("partitions and children", have, f"{what} on each", False)

    def _lacks_member(self, noun: str, text: str, also_similar: Sequence[str] = ()) -> Self:
        """Assert that neither the table nor a descendant has a column, an index or the like of this name."""
        refuse_pattern(noun, text)
        self._require_present()
        places = {self._found.oid: "", **{each.oid: f" on {each.label}" for each in self._descendants()}}
        last = text.strip() if names.is_quoted(text.strip()) and '"."' not in text else text.rpartition(".")[2].strip()
        spelt = [each.encode()[:_NAME_BYTES].decode(errors="ignore") for each in (text, *names.spellings(last))]
        found = _READERS[noun](self._session, list(places))
        same = [each.name + places[each.table] for each in found if each.name in spelt]
        similar = []
        if not same and not names.is_quoted(last):
            others = {kind: _READERS[kind](self._session, list(places)) for kind in _MISTAKEN_FOR[noun]}
            loose = set(map(names.loosely, spelt))
            similar = [
                f"the {kind} {each.name}{places[each.table]}"
                for kind, members in {noun: found, **others}.items()
                for each in members
                if names.loosely(each.name) in loose
            ] or list(also_similar)
        require_absent(noun, f"{noun} {text} of {self._label}", same, similar, names.quoted(last))
        self._asserted = True
        return self


def listed(definitions: list[str]) -> str:
    """Definitions, one on each line of a failure's "have"."""
    return "\n      ".join(map(brief, definitions)) or "none"
