"""The calls of `db` that find an object, or assert that there is none."""

import builtins
import re
from difflib import get_close_matches
from typing import Any, TypeVar

from warden.core import assertions
from warden.outcomes import UsageError
from warden.postgres.catalog import names as catalog
from warden.postgres.catalog.functions import near_arguments, split_signature, with_arguments
from warden.postgres.catalog.names import Kind, Named
from warden.postgres.connections import Session
from warden.probes.catalog.absence import refuse_pattern, require_absent
from warden.probes.catalog.base import DatabaseObject, require_names
from warden.probes.catalog.function import Function
from warden.probes.catalog.schema import Schema
from warden.probes.catalog.sequence import SequenceObject
from warden.probes.catalog.server import CurrentDatabase, Extension, Role
from warden.probes.catalog.table import Table, View
from warden.probes.catalog.types import Type
from warden.text import truncated_list

_Object = TypeVar("_Object", bound=DatabaseObject)
_SCHEMA_INSIDE_QUOTES = re.compile(r'"\w+\.\w+"')


class CatalogLookup:
    """`KIND(name)` asserts that an object exists and returns it, and `lacks_KIND(name)` that it doesn't.

    A name is read as in SQL (`app.notes`, `'"Notes"'`), or exactly as it is spelt (`Notes`). Each call raises `Failed`
    if its assertion does not hold. A `lacks_` call raises `UsageError` if the name may be a slip: an object that exists
    differs from it only in case, punctuation, schema or kind. Double quotes and a schema settle that.
    """

    _session: Session

    def table(self, name: str) -> Table:
        """Assert that a table or a view exists, and return it.

        Args:
            name: Its name, as in SQL (`app.notes`) or exactly as it is spelt.

        Returns:
            The table, to assert on.

        Raises:
            Failed: There is no such table or view.

        Example:
            >>> _ = db.execute("create table notes (id int primary key)")
            >>> assert db.table("notes").has_primary_key("id")
        """
        return self._find(Table, name)

    def view(self, name: str) -> View:
        """Assert that a view or a materialized view exists, and return it.

        Args:
            name: Its name, with or without its schema.

        Returns:
            The view, to assert on.

        Raises:
            Failed: There is no such view.

        Example:
            >>> assert db.view("pg_tables").has_columns("tablename")
        """
        return self._find(View, name)

    def sequence(self, name: str) -> SequenceObject:
        """Assert that a sequence exists, and return it.

        Args:
            name: Its name, with or without its schema.

        Returns:
            The sequence, to assert on.

        Raises:
            Failed: There is no such sequence.

        Example:
            >>> _ = db.execute("create sequence invoices")
            >>> assert db.sequence("invoices").has_options(increment=1)
        """
        return self._find(SequenceObject, name)

    def function(self, signature: str) -> Function:
        """Assert that a function, a procedure or an aggregate exists, and return it.

        Args:
            signature: Its name and the types of its arguments, as in "add(int, int)". The name alone will do if no
                other function has it.

        Returns:
            The function, to assert on.

        Raises:
            Failed: There is no such function.
            UsageError: Several functions have this name, and no argument types are given.

        Example:
            >>> assert db.function("length(text)").returns("integer")
        """
        name, arguments = split_signature(signature)
        namesakes = catalog.find_all(self._session, catalog.FUNCTION, name)
        found = with_arguments(self._session, namesakes, arguments)
        if len(found) > 1:
            raise UsageError(
                f"{signature} could mean {truncated_list([each.label for each in found])}. Give its arguments' types."
            )
        if not found:
            raise self._missing(catalog.FUNCTION, signature, name)
        return Function(self._session, found[0])

    def type(self, name: str) -> Type:
        """Assert that an enum, a domain or another type exists, and return it.

        Args:
            name: Its name, with or without its schema.

        Returns:
            The type, to assert on.

        Raises:
            Failed: There is no such type.

        Example:
            >>> _ = db.execute("create domain price as numeric")
            >>> assert db.type("price").has_kind("domain")
        """
        return self._find(Type, name)

    def schema(self, name: str) -> Schema:
        """Assert that a schema exists, and return it.

        Args:
            name: The schema's name.

        Returns:
            The schema, to assert on.

        Raises:
            Failed: There is no such schema.

        Example:
            >>> assert db.schema("public").has_tables(only=True)
        """
        return self._find(Schema, name)

    def role(self, name: str) -> Role:
        """Assert that a role exists, and return it.

        Args:
            name: The role's name.

        Returns:
            The role, to assert on.

        Raises:
            Failed: There is no such role.

        Example:
            >>> assert db.role("pg_monitor").has_attributes(login=False)
        """
        return self._find(Role, name)

    def extension(self, name: str) -> Extension:
        """Assert that an extension is installed in the database, and return it.

        Args:
            name: The extension's name.

        Returns:
            The extension, to assert on.

        Raises:
            Failed: It is not installed.

        Example:
            >>> assert db.extension("plpgsql").has_version("1.0")
        """
        return self._find(Extension, name)

    def database(self) -> CurrentDatabase:
        """Return the database itself, to assert on its owner and on who may connect.

        Returns:
            The database that the plan uses.

        Example:
            >>> assert db.database().lacks_privileges("public", "create")
        """
        [(name,)] = self._session.inspect("select current_database()")
        return self._find(CurrentDatabase, catalog.quoted(name))

    def lacks_table(self, name: str) -> bool:
        """Assert that no table or view has this name.

        Args:
            name: The name, with or without a schema.

        Returns:
            True, so that the call may follow `assert`.

        Raises:
            Failed: There is such a table or view.
            UsageError: The name may be a slip for that of something which exists.

        Example:
            >>> assert db.lacks_table("old_notes")
        """
        return self._lacks(catalog.RELATION, name)

    def lacks_view(self, name: str) -> bool:
        """Assert that no view or materialized view has this name.

        Args:
            name: The name, with or without a schema.

        Returns:
            True, so that the call may follow `assert`.

        Raises:
            Failed: There is such a view.
            UsageError: The name may be a slip for that of something which exists.

        Example:
            >>> assert db.lacks_view("old_report")
        """
        return self._lacks(catalog.VIEW, name)

    def lacks_sequence(self, name: str) -> bool:
        """Assert that no sequence has this name.

        Args:
            name: The name, with or without a schema.

        Returns:
            True, so that the call may follow `assert`.

        Raises:
            Failed: There is such a sequence.
            UsageError: The name may be a slip for that of something which exists.

        Example:
            >>> assert db.lacks_sequence("old_numbers")
        """
        return self._lacks(catalog.SEQUENCE, name)

    def lacks_function(self, signature: str) -> bool:
        """Assert that no function has this signature, as in "add(int, int)", or this name with any arguments.

        Args:
            signature: The name, with or without its arguments' types. To assert that only the overload with no
                arguments is gone, quote the name: '"purge"()'.

        Returns:
            True, so that the call may follow `assert`.

        Raises:
            Failed: There is such a function.
            UsageError: The name may be a slip for that of something which exists.

        Example:
            >>> assert db.lacks_function("add(int, int)")
        """
        return self._lacks(catalog.FUNCTION, signature)

    def lacks_type(self, name: str) -> bool:
        """Assert that no enum, domain or other type has this name.

        Args:
            name: The name, with or without a schema.

        Returns:
            True, so that the call may follow `assert`.

        Raises:
            Failed: There is such a type.
            UsageError: The name may be a slip for that of something which exists.

        Example:
            >>> assert db.lacks_type("old_mood")
        """
        return self._lacks(catalog.TYPE, name)

    def lacks_schema(self, name: str) -> bool:
        """Assert that no schema has this name.

        Args:
            name: The schema's name.

        Returns:
            True, so that the call may follow `assert`.

        Raises:
            Failed: There is such a schema.
            UsageError: The name may be a slip for that of something which exists.

        Example:
            >>> assert db.lacks_schema("legacy")
        """
        return self._lacks(catalog.SCHEMA, name)

    def lacks_role(self, name: str) -> bool:
        """Assert that no role has this name.

        Args:
            name: The role's name.

        Returns:
            True, so that the call may follow `assert`.

        Raises:
            Failed: There is such a role.
            UsageError: The name may be a slip for that of something which exists.

        Example:
            >>> assert db.lacks_role("intern")
        """
        return self._lacks(catalog.ROLE, name)

    def lacks_extension(self, name: str) -> bool:
        """Assert that no extension of this name is installed in the database.

        Args:
            name: The extension's name.

        Returns:
            True, so that the call may follow `assert`.

        Raises:
            Failed: It is installed.
            UsageError: The name may be a slip for that of something which exists.

        Example:
            >>> assert db.lacks_extension("dblink")
        """
        return self._lacks(catalog.EXTENSION, name)

    def has_schemas(self, *names: str, only: bool = False) -> bool:
        """Assert that these schemas exist, and with `only` no other but Postgres's and extensions' own.

        Args:
            *names: The schemas' names.
            only: Also assert that there is no other.

        Returns:
            True, so that the call may follow `assert`.

        Raises:
            Failed: One is missing, or with `only` there is another.

        Example:
            >>> assert db.has_schemas("public", only=True)
        """
        return self._has(catalog.SCHEMA, names, only)

    def has_roles(self, *names: str, only: bool = False) -> bool:
        """Assert that these roles exist on the server, and with `only` no other but Postgres's own pg_ roles.

        Args:
            *names: The roles' names.
            only: Also assert that there is no other.

        Returns:
            True, so that the call may follow `assert`.

        Raises:
            Failed: One is missing, or with `only` there is another.

        Example:
            >>> assert db.has_roles("pg_monitor")
        """
        return self._has(catalog.ROLE, names, only)

    def has_extensions(self, *names: str, only: bool = False) -> bool:
        """Assert that these extensions are installed, and with `only` no other but plpgsql.

        Args:
            *names: The extensions' names.
            only: Also assert that there is no other.

        Returns:
            True, so that the call may follow `assert`.

        Raises:
            Failed: One is missing, or with `only` there is another.

        Example:
            >>> assert db.has_extensions(only=True)
        """
        return self._has(catalog.EXTENSION, names, only)

    def has_enum(self, name: str, *values: Any) -> bool:
        """Assert that an enum has exactly these values, in any order.

        Args:
            name: The enum's name.
            *values: All of its values.

        Returns:
            True, so that the call may follow `assert`.

        Raises:
            Failed: There is no such enum, or its values are others.

        Example:
            >>> _ = db.execute("create type mood as enum ('low', 'high')")
            >>> assert db.has_enum("mood", "high", "low")
        """
        return bool(self.type(name).has_values(*values, only=True))

    def missing_tables(self, *names: str) -> list[str]:
        """Return those of the tables that don't exist. It asserts nothing, so a plan can tell that no schema is loaded.

        Args:
            *names: The tables' names, with or without their schemas.

        Returns:
            The names of the missing ones.

        Example:
            >>> db.missing_tables("pg_class", "notes")
            ['notes']
        """
        return [name for name in names if not catalog.find_all(self._session, catalog.RELATION, name)]

    def _find(self, probe: builtins.type[_Object], name: str) -> _Object:
        found = catalog.find(self._session, probe.kind, name)
        if found is None:
            raise self._missing(probe.kind, name, name)
        return probe(self._session, found)

    def _missing(self, kind: Kind, wanted: str, name: str) -> Exception:
        labels = [each.label for each in catalog.own_objects(self._session, kind)]
        similar = [each.label for each in catalog.lookalikes(self._session, kind, name)]
        nearest = truncated_list(similar or get_close_matches(wanted, labels, n=3, cutoff=0.75))
        return assertions.failed(f"{kind.noun}s", truncated_list(labels, shown=20) or "none", wanted, nearest=nearest)

    def _lacks(self, kind: Kind, text: str) -> bool:
        name, arguments = split_signature(text) if kind == catalog.FUNCTION else (text, None)
        refuse_pattern(kind.noun, name)
        schema, bare = catalog.split_name(kind, name)
        same = with_arguments(self._session, catalog.find_all(self._session, kind, name), arguments)
        similar = [] if same else self._maybe_meant(kind, name, arguments)
        subject = f"{kind.noun} {text}"
        # A misspelt schema lacks everything.
        if schema and not similar and not catalog.find_all(self._session, catalog.SCHEMA, schema):
            mend = "to assert that the schema is gone, use db.lacks_schema"
            raise assertions.failed(subject, f"no schema {schema}", f"a schema with no such {kind.noun}", mend=mend)
        exact = catalog.quoted(catalog.spellings(bare)[-1]) + text.removeprefix(name)
        exact = f"{schema or 'public'}.{exact}" if kind.is_visible else exact
        require_absent(kind.noun, subject, [each.label for each in same], self._with_kinds(kind, similar), exact)
        return True

    def _with_kinds(self, kind: Kind, found: list[Named]) -> list[str]:
        """What to call each object. Tables, views and sequences share their names, so each gets its kind."""
        if kind.table != catalog.ANY_RELATION.table:
            return [each.label for each in found]
        kinds = (catalog.TABLE, catalog.VIEW, catalog.SEQUENCE)
        return [
            f"the {other.noun} {each.label}"
            for each in found
            for other in kinds
            if catalog.find_all(self._session, other, each.sql)
        ]

    def _maybe_meant(self, kind: Kind, name: str, arguments: list[str] | None) -> list[Named]:
        """The objects for which a name that nothing has may be a slip."""
        schema, bare = catalog.split_name(kind, name)
        if not catalog.is_quoted(bare):
            related = catalog.ANY_RELATION if kind.table == catalog.ANY_RELATION.table else kind
            return near_arguments(self._session, catalog.lookalikes(self._session, related, name), arguments)
        found = catalog.lookalikes(self._session, kind, name)
        if kind.is_visible and not schema and _SCHEMA_INSIDE_QUOTES.fullmatch(bare):
            found += catalog.lookalikes(self._session, kind, bare.strip('"'))
        return with_arguments(self._session, found, arguments)

    def _has(self, kind: Kind, names: tuple[str, ...], only: bool) -> bool:
        found = [each.name for each in catalog.own_objects(self._session, kind) if each.name != "plpgsql"]
        built_in = [
            name for name in names if name not in found and catalog.find(self._session, kind, catalog.quoted(name))
        ]
        require_names(f"{kind.noun}s", [*found, *built_in], names, only=only)
        return True
