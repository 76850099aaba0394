"""What the checks on every kind of database object share."""

from collections.abc import Mapping, Sequence
from typing import ClassVar, Self, TypeVar

from warden.core import assertions
from warden.core.public import public
from warden.outcomes import UsageError, WardenError
from warden.postgres.catalog.access import owners_of, privileges_of
from warden.postgres.catalog.names import Kind, Named, still_exists
from warden.postgres.connections import Session
from warden.probes.probe import Probe, brief
from warden.text import truncated_list

_Record = TypeVar("_Record")
_SHOWN_NAMES = 40


@public(except_for=["kind"])
class DatabaseObject(Probe):
    """An object that was found in the catalog.

    Each assertion reads the catalog afresh, raises `Failed` if it does not hold, and returns the object so that
    assertions chain.
    """

    kind: ClassVar[Kind]

    def __init__(self, session: Session, found: Named, *, is_asserted: bool = True) -> None:
        """Finding an object by name asserts that it exists. One that came from a list is not `is_asserted`."""
        self._session = session
        self._found = found
        self._oids = [found.oid]
        self._label = found.label
        self._asserted = is_asserted
        subject = f"{self.kind.noun} {self._label}"
        self._existence = assertions.held(subject, "it exists", "it exists") if is_asserted else None

    def __repr__(self) -> str:
        return f"<{self.kind.noun} {self._label}>"

    def exists(self) -> Self:
        """Assert that the object exists, as the call that found it has done already.

        Returns:
            The same object, so that assertions chain.

        Raises:
            Failed: It does not exist. The call that looks it up raises this.

        Example:
            >>> assert db.schema("public").exists()
        """
        return self._held(f"{self.kind.noun} {self._label}", "it exists", "it exists")

    def _withdraw_existence(self) -> None:
        """Withdraw the assertion that this object exists.

        A check that asks for an object's contents must assert on them, so finding the object no longer counts.
        """
        if self._existence:
            assertions.withdraw(self._existence)
            self._existence = None

    def _one(self, records: Sequence[_Record]) -> _Record:
        if not records:
            raise self._dropped()
        return records[0]

    def _require_present(self) -> None:
        """An object that has been dropped lacks everything, which must not pass."""
        if not still_exists(self._session, self.kind, self._found.oid):
            raise self._dropped()

    def _dropped(self) -> WardenError:
        return WardenError(f"The {self.kind.noun} {self._label} was dropped after it was found. Look it up again.")

    def _has_names(self, plural: str, found: Sequence[str], wanted: Sequence[str], *, only: bool) -> Self:
        if not found:
            self._require_present()
        require_names(f"{plural} of {self._label}", found, wanted, only=only)
        return self

    def _member(self, plural: str, members: Mapping[str, _Record], name: str) -> _Record:
        if name not in members:
            have = truncated_list(list(members), shown=_SHOWN_NAMES) or "none"
            raise assertions.failed(f"{plural} of {self._label}", have, name, missing=name)
        return members[name]

    def _is(self, aspect: str, have: str, want: str, holds: bool | None = None) -> Self:
        """Assert on one aspect of the object. Unless `holds` says otherwise, `have` must equal `want`."""
        return self._require(have == want if holds is None else holds, f"{aspect} of {self._label}", have, want)


class OwnedObject(DatabaseObject):
    """An object that has an owner, and on which roles have privileges."""

    def has_owner(self, role: str) -> Self:
        """Assert that this role owns the object.

        Args:
            role: The role's name.

        Returns:
            The same object, so that assertions chain.

        Raises:
            Failed: Another role owns it.

        Example:
            >>> assert db.schema("public").has_owner("pg_database_owner")
        """
        return self._is("owner", self._one(list(owners_of(self._session, self.kind, self._oids).values())), role)

    def has_privileges(self, role: str, *privileges: str, only: bool = False, column: str = "") -> Self:
        """Assert that a role has these privileges, whether by a grant, by PUBLIC, by inheritance or as the owner.

        Args:
            role: Its name, or "public".
            *privileges: Such as "select" or "execute". "all" stands for each one that applies.
            only: It has no other, not even on one column or partition.
            column: Ask about this column of a table, in place of the whole table.

        Returns:
            The same object, so that assertions chain.

        Raises:
            Failed: The role lacks one of them, or with `only` has another.
            UsageError: No privilege is named, or one is not a privilege of this kind of object.

        Example:
            >>> assert db.schema("public").has_privileges("public", "usage", only=True)
        """
        if not privileges and not only:
            raise UsageError("Name the privileges.", remedy="To assert that a role has none, use lacks_privileges.")
        subject, answers, wanted = self._privileges(role, privileges, column)
        missing = [name for name in wanted if answers[name] != "yes"]
        if only and not missing:
            answers = self._with_parts(answers, role, column)
        extra = [name for name, answer in answers.items() if only and answer != "no" and name not in wanted]
        want = (("only " if only else "") + ", ".join(wanted)) if wanted else "none"
        lists = {"extra": ", ".join(extra), "missing": ", ".join(missing)}
        return self._require(not (missing or extra), subject, _held_privileges(answers), want, **lists)

    def lacks_privileges(self, role: str, *privileges: str, column: str = "") -> Self:
        """Assert that a role has none of these privileges, by any route, and not even on one column or partition.

        Args:
            role: Its name, or "public".
            *privileges: Such as "update" or "delete". With none, it must have no privilege at all.
            column: Ask about this column of a table, in place of the whole table.

        Returns:
            The same object, so that assertions chain.

        Raises:
            Failed: The role has one of them.
            UsageError: One is not a privilege of this kind of object.

        Example:
            >>> assert db.schema("public").lacks_privileges("public", "create")
        """
        subject, answers, unwanted = self._privileges(role, privileges or ["all"], column)
        self._require_present()
        answers = self._with_parts(answers, role, column)
        holds = all(answers[name] == "no" for name in unwanted)
        want = f"no {', '.join(unwanted)}" if privileges else "none"
        return self._require(holds, subject, _held_privileges(answers), want)

    def _parts(self) -> list[int]:
        """The other objects through which this one's contents can be reached."""
        return []

    def _with_parts(self, answers: dict[str, str], role: str, column: str) -> dict[str, str]:
        """Add the privileges that a role has only on a part of the object."""
        if not (parts := self._parts()):
            return answers
        below = privileges_of(self._session, self.kind, parts, role, column)
        only_below = [name for name, answer in answers.items() if answer == "no" and below[name] != "no"]
        return answers | dict.fromkeys(only_below, "on a partition or child")

    def _privileges(self, role: str, names: Sequence[str], column: str) -> tuple[str, dict[str, str], list[str]]:
        if column and self.kind.noun not in ("table", "view"):
            raise UsageError(f"A {self.kind.noun} has no columns.")
        answers = privileges_of(self._session, self.kind, self._oids, role, column)
        named = [one_of("A privilege here", name, [*answers, "all"]) for name in names]
        subject = f"privileges of {role} on {self._label}" + (f".{column}" if column else "")
        return subject, answers, list(answers) if "all" in named else named


def require_names(subject: str, found: Sequence[str], wanted: Sequence[str], *, only: bool) -> None:
    """Assert that the `wanted` names were `found`, and with `only` that no other was."""
    if not all(isinstance(name, str) for name in wanted) or not (wanted or only):
        raise UsageError(
            f"Give the {subject} as names, one for each argument.",
            remedy="For a list, write *names. To assert that there are none, give only=True alone.",
        )
    missing, extra = sorted({*wanted} - {*found}), sorted({*found} - {*wanted}) if only else []
    have = brief(truncated_list(found, shown=_SHOWN_NAMES)) or "none"
    want = (("only " if only else "") + brief(truncated_list(wanted, shown=_SHOWN_NAMES))) if wanted else "none"
    lists = {"extra": truncated_list(extra, shown=20), "missing": truncated_list(missing, shown=20)}
    assertions.require(not (missing or extra), subject, have, want, **lists)


def one_of(what: str, given: str, choices: Sequence[str]) -> str:
    """Return a keyword in lower case, or raise `UsageError` if it is not among the choices."""
    word = " ".join(str(given).lower().split())
    if word not in choices:
        raise UsageError(f"{what} can't be {given!r}. Choose from: {', '.join(choices)}.")
    return word


def described(traits: Mapping[str, object]) -> str:
    """The traits that are not None, as "login=True, superuser=False"."""
    return ", ".join(f"{name}={value}" for name, value in traits.items() if value is not None)


def _held_privileges(answers: Mapping[str, str]) -> str:
    held = [name if answer == "yes" else f"{name} ({answer})" for name, answer in answers.items() if answer != "no"]
    return ", ".join(held) or "none"
