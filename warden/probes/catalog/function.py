"""Checks on a function, a procedure or an aggregate."""

import re
from typing import Self

from warden.postgres.catalog import names
from warden.postgres.catalog.expressions import is_type
from warden.postgres.catalog.functions import Routine, routines
from warden.postgres.catalog.settings import same_setting
from warden.probes.catalog.base import OwnedObject, one_of
from warden.probes.value import Value

_SET_OF = re.compile(r"(?i)\s*setof\s+")
_TABLE_OF = re.compile(r"(?i)\s*table\s*\(")


class Function(OwnedObject):
    """A function, a procedure or an aggregate, as `db.function` finds it."""

    kind = names.FUNCTION

    @property
    def definition(self) -> Value:
        """Its CREATE statement as Postgres prints it, as a value to assert on."""
        return Value(f"definition of {self._label}", self._routine().definition)

    def returns(self, type: str) -> Self:
        """Assert what the function returns.

        Args:
            type: Any spelling of a type, such as "int" or "setof notes"; or "TABLE(id integer)" as Postgres prints it.

        Returns:
            The same function, so that assertions chain.

        Raises:
            Failed: It returns another type.

        Example:
            >>> assert db.function("length(text)").returns("int")
        """
        routine = self._routine()
        have, bare = routine.result or "nothing", _SET_OF.sub("", type, count=1)
        if _TABLE_OF.match(type) or routine.result is None:
            holds = "".join(have.lower().split()) == "".join(type.lower().split())
        else:
            holds = routine.returns_set == (bare != type) and is_type(self._session, bare, routine.result_type, have)
        return self._is("result", have, type, holds)

    def has_kind(self, kind: str) -> Self:
        """Assert that it is a "function", a "procedure", an "aggregate" or a "window" function.

        Args:
            kind: One of those four words.

        Returns:
            The same function, so that assertions chain.

        Raises:
            Failed: It is of another kind.

        Example:
            >>> assert db.function("sum(int)").has_kind("aggregate")
        """
        kinds = ["function", "procedure", "aggregate", "window"]
        return self._is("kind", self._routine().kind, one_of("kind", kind, kinds))

    def has_language(self, language: str) -> Self:
        """Assert the language that it is written in, such as "sql" or "plpgsql".

        Args:
            language: The language's name.

        Returns:
            The same function, so that assertions chain.

        Raises:
            Failed: It is written in another language.

        Example:
            >>> assert db.function("length(text)").has_language("internal")
        """
        return self._is("language", self._routine().language, language.lower())

    def has_volatility(self, volatility: str) -> Self:
        """Assert that it is "immutable", "stable" or "volatile".

        Args:
            volatility: One of those three words.

        Returns:
            The same function, so that assertions chain.

        Raises:
            Failed: It has another volatility.

        Example:
            >>> assert db.function("now()").has_volatility("stable")
        """
        wanted = one_of("volatility", volatility, ["immutable", "stable", "volatile"])
        return self._is("volatility", self._routine().volatility, wanted)

    def is_security_definer(self) -> Self:
        """Assert that it runs with its owner's privileges.

        Returns:
            The same function, so that assertions chain.

        Raises:
            Failed: It runs with its caller's privileges.

        Example:
            >>> _ = db.execute("create function one() returns int security definer return 1")
            >>> assert db.function("one").is_security_definer()
        """
        return self._has_security("definer")

    def is_security_invoker(self) -> Self:
        """Assert that it runs with its caller's privileges.

        Returns:
            The same function, so that assertions chain.

        Raises:
            Failed: It runs with its owner's privileges.

        Example:
            >>> assert db.function("now").is_security_invoker()
        """
        return self._has_security("invoker")

    def is_strict(self, strict: bool = True) -> Self:
        """Assert that any NULL argument makes it return NULL, or with False that it is called on NULL too.

        Args:
            strict: Whether it must be strict, or must not be.

        Returns:
            The same function, so that assertions chain.

        Raises:
            Failed: It is declared the other way.

        Example:
            >>> assert db.function("length(text)").is_strict()
        """
        words = {True: "strict", False: "called on null input"}
        return self._is("strictness", words[self._routine().is_strict], words[bool(strict)])

    def has_setting(self, name: str, value: str | None = None) -> Self:
        """Assert that it has a SET clause, as a security definer should have for search_path.

        Args:
            name: The setting.
            value: Its value, such as "app, pg_temp", or "" for an empty one. It is compared only if given, and as
                Postgres reads it: the spaces in a list don't count, and "on" is "true".

        Returns:
            The same function, so that assertions chain.

        Raises:
            Failed: It does not set this, or sets it to another value.

        Example:
            >>> _ = db.execute("create function one() returns int set search_path = '' return 1")
            >>> assert db.function("one").has_setting("search_path", "")
        """
        settings = self._routine().settings
        values = {key.lower(): text for key, _, text in (each.partition("=") for each in settings)}
        stored = values.get(name.lower())
        holds = stored is not None and (value is None or same_setting(self._session, name, stored, str(value)))
        return self._is("settings", ", ".join(settings) or "none", name if value is None else f"{name}={value}", holds)

    def _has_security(self, wanted: str) -> Self:
        return self._is("security", "definer" if self._routine().is_security_definer else "invoker", wanted)

    def _routine(self) -> Routine:
        return self._one(routines(self._session, self._oids))
