"""Checks on the rows of a query."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NoReturn, Self

from warden.core import assertions, disclosure
from warden.core.fingerprints import of_rows, of_value
from warden.core.public import public
from warden.outcomes import Underpowered, UsageError
from warden.postgres.catalog.names import INDEX, find
from warden.postgres.connections import QueryRow
from warden.postgres.query_plan import scans_of
from warden.probes.equality import comparable, refuse_unlike_times
from warden.probes.forbidden_rows import offending_rows, refuse_lookalike_rows
from warden.probes.row_checks import RowChecks
from warden.probes.row_display import SHOWN_ROWS, PartOfRows, RowDisplay, ShownColumns
from warden.probes.value import Value
from warden.text import pluralize, truncated_list

_ONLY_COUNTS = re.compile(r"(?i)\s*select\s+count\s*\(")
_MAY_GIVE_OTHER_ROWS = re.compile(r"(?i)\b(group|having|over|union|except|intersect)\b")


@public(except_for=["columns", "connections", "fetch", "params", "sql", "stream", "within"])
class Rows(RowChecks):
    """A read-only query, which runs afresh for each assertion. It also serves `warden.score` as predictions.

    Each assertion raises `Failed` if it does not hold, and returns the rows so that assertions chain. A failure holds
    counts and keys only. `show` names more columns to put in it, and "*" names them all.
    """

    @property
    def value(self) -> Value:
        """The one cell of the one row, as a value to assert on. Any other shape fails."""
        rows, total = self._first()
        if total != 1 or len(rows[0]) != 1:
            have = pluralize(total, "row") + (f" of {pluralize(len(rows[0]), 'column')}" if rows else "")
            raise assertions.failed(self._subject, have, "one row of one column")
        sources = self._sources()
        disclosure.note_fetched(sources, self._fetched_columns, rows)
        return PartOfRows(self._subject, rows[0][0], sources, sources.name_of(self._fetched_columns[0].name, 0))

    @property
    def count(self) -> Value:
        """The number of rows, as a value to assert on."""
        if _ONLY_COUNTS.match(self.sql) and not _MAY_GIVE_OTHER_ROWS.search(self.sql):
            raise UsageError(
                "This query is a count already, so it always has one row.", remedy="Use .value for .count."
            )
        [(count,)] = self.within("select count(*) from {query} as q").fetch()
        return Value(f"number of rows of {self._subject}", count)

    def mean(self, column: str) -> Value:
        """Return the mean of a column's values that are not NULL, as a value to assert on.

        Args:
            column: The column's name.

        Returns:
            The mean, to assert on.

        Raises:
            Underpowered: There is no such value.

        Example:
            >>> assert db.query("select generate_series(1, 3) as n").mean("n").equals(2)
        """
        [name] = self._qualified([column])
        [(mean, examined)] = self.within(f"select avg({name}), count({name}) from {{query}} as q").fetch()
        subject = f"mean {column} of {self._subject} ({pluralize(examined, 'row')} examined)"
        if not examined:
            raise Underpowered(f"The {subject} is NULL. Load some rows.")
        return Value(subject, mean)

    def jq(self, expression: str) -> Value:
        """Apply a jq expression to the rows, as a list of objects, and return its one result as a value to assert on.

        Args:
            expression: The jq expression.

        Returns:
            Its result, to assert on.

        Raises:
            Failed: The expression does not give one result.
            UsageError: The expression is not jq.

        Example:
            >>> assert db.query("select 'ann' as name").jq("map(.name)").equals(["ann"])
        """
        [(rows,)] = self.within("select coalesce(json_agg(q.*), '[]')::text from {query} as q").fetch()
        return PartOfRows(self._subject, rows, self._sources()).jq(expression)

    def equals(self, expected: Iterable[Any], *, ordered: bool = False, show: ShownColumns = ()) -> Self:
        """Assert that the query gives these rows, each as often as it is listed.

        Args:
            expected: The rows, as tuples or lists. A row of one column can be given as its value.
            ordered: They must come in this order too.
            show: The columns to show of extra and missing rows.

        Returns:
            The same rows, so that assertions chain.

        Raises:
            Failed: A row is missing or extra, or with `ordered` is out of place.

        Example:
            >>> assert db.query("values (1, 'ann'), (2, 'bo')").equals([(2, "bo"), (1, "ann")])
        """
        wanted, found = _given_rows(expected), self.fetch()
        want = f"the {pluralize(len(wanted), 'row')} given"
        balance = _Balance.of(found, wanted)
        if balance.extra or balance.missing:
            self._differ(balance, want, show)
        for place, (have, given) in enumerate(zip(found, wanted, strict=True) if ordered else (), 1):
            if comparable(have) != comparable(given):
                display = RowDisplay.of(self, show, [have], [given])
                rows = {"found": have, "wanted": given} if display.places else {}
                tables = {key: display.table([row], 1) for key, row in rows.items()}
                subject = f"row {place:,} of {self._subject}"
                raise assertions.failed(
                    subject, "another order", f"{want}, in order", **tables, hidden=display.hidden()
                )
        if isinstance(expected, Rows):
            return self._examined(len(found), False, want)
        return self._held(self._subject, pluralize(len(found), "row"), want)

    def same_rows_as(self, other: "Rows", *, allow_empty: bool = False, show: ShownColumns = ()) -> Self:
        """Assert that two queries give the same rows, in any order and each as often.

        Args:
            other: The other query.
            allow_empty: Hold when both give no rows.
            show: The columns to show of extra and missing rows, by their names in this query.

        Returns:
            The same rows, so that assertions chain.

        Raises:
            Failed: One query gives a row more often than the other does.
            Underpowered: There are no rows, and `allow_empty` is not given.

        Example:
            >>> assert db.query("values (1), (2)").same_rows_as(db.query("values (2), (1)"))
        """
        if not isinstance(other, Rows):
            raise UsageError("same_rows_as takes another db.query(...). For a list of rows, use equals.")
        balance = _Balance.of(self, other)
        want = f"the {pluralize(balance.wanted, 'row')} of {other._subject}"
        if balance.extra or balance.missing:
            self._differ(balance, want, show)
        return self._examined(balance.found, allow_empty, want)

    def contains(self, expected: Iterable[Any], *, show: ShownColumns = ()) -> Self:
        """Assert that these rows are among the query's, each at least as often as it is listed.

        Args:
            expected: The rows, as in `equals`, or another query.
            show: The columns to show of missing rows.

        Returns:
            The same rows, so that assertions chain.

        Raises:
            Failed: One of the rows is missing.
            Underpowered: No row is given to look for.

        Example:
            >>> assert db.query("select generate_series(1, 9)").contains([2, 3])
        """
        balance = _Balance.of(self, _given_rows(expected))
        want = f"the {pluralize(balance.wanted, 'row')} given, among others"
        if balance.missing:
            balance.extra.clear()
            self._differ(balance, want, show)
        if not balance.wanted:
            raise Underpowered(f"{self._subject}: no row was given to look for.")
        return self._held(self._subject, pluralize(balance.found, "row"), want)

    def lacks(
        self, unwanted: Iterable[Any], *, exact: bool = False, allow_empty: bool = False, show: ShownColumns = ()
    ) -> Self:
        """Assert that none of these rows is among the query's.

        Each value is read as its column's type, so "5" is numeric 5.00, and a `citext` column has no case.

        Args:
            unwanted: The rows, as in `equals`, or another query.
            exact: They are meant just as they are written, so finding one under another reading is no error.
            allow_empty: Hold when the query gives no rows, or no row is given.
            show: The columns to show of offending rows.

        Returns:
            The same rows, so that assertions chain.

        Raises:
            Failed: One of the rows is there.
            UsageError: A given row could never be equal to one of the query's, by its length or its types. Or it
                is there with its texts in another order, or in another Unicode form.
            Underpowered: There are no rows, and `allow_empty` is not given.

        Example:
            >>> assert db.query("select generate_series(1, 9)").lacks([10])
        """
        given, found = _given_rows(unwanted), self.fetch()
        want = f"none of the {pluralize(len(given), 'row')} given"
        if offenders := offending_rows(self, self._subject, found, given):
            self._fail(
                f"{len(offenders):,} of {pluralize(len(found), 'row')} offend", want, offenders, len(offenders), show
            )
        if not exact:
            refuse_lookalike_rows(self._subject, found, given)
        return self._examined(len(found) if given else 0, allow_empty, want)

    def uses_index(self, name: str, *, discourage_seqscan: bool = False) -> Self:
        """Assert that Postgres plans to read an index for this query. The query is not run.

        Args:
            name: The index. On a partitioned table, the indexes of its partitions count.
            discourage_seqscan: Ask whether the index can serve the query. Use it on a small table, which Postgres would
                read whole. Reading the whole index and filtering its rows does not count.

        Returns:
            The same rows, so that assertions chain.

        Raises:
            Failed: Postgres's plan does not read this index.

        Example:
            >>> _ = db.execute("create table users (id int primary key)")
            >>> assert db.query("select * from users where id = 1").uses_index("users_pkey", discourage_seqscan=True)
        """
        index = find(self.connections, INDEX, name)
        if index is None:
            raise assertions.failed(f"index {name}", "no such index", "an index for the query to use")
        scans = scans_of(self, discourage_seqscan=discourage_seqscan)
        family = "select relname::text from pg_class where oid = %s or oid in (select relid from pg_partition_tree(%s))"
        names = [row[0] for row in self.connections.inspect(family, [index.oid, str(index.oid)])]
        holds = any(scan.index in names and not (discourage_seqscan and scan.only_filters) for scan in scans)
        mend = "" if discourage_seqscan else "if the table is small, add discourage_seqscan=True"
        have = truncated_list(list(dict.fromkeys(map(str, scans))), shown=10) or "no table is read"
        return self._require(holds, f"plan of {self._subject}", have, f"a scan of {name}", mend=mend)

    def _differ(self, balance: "_Balance", want: str, show: ShownColumns) -> NoReturn:
        extra, missing = balance.first(balance.extra), balance.first(balance.missing)
        display = RowDisplay.of(self, show, extra, missing)
        for found, wanted in zip(balance.sample, missing[0] if missing else (), strict=False):
            refuse_unlike_times(f"A column of {self._subject}", found, wanted)
        more = {
            "extra": display.table(extra, balance.extra.total()),
            "missing": display.table(missing, balance.missing.total()),
        }
        if missing and len(missing[0]) != len(display.names):
            more["columns"] = f"the query has {len(display.names)}, and the wanted rows have {len(missing[0])}"
        elif len(extra) == len(missing) == 1:
            pairs = enumerate(zip(extra[0], missing[0], strict=True))
            places = [place for place, (have, given) in pairs if comparable(have) != comparable(given)]
            more |= display.differences(extra[0], missing[0], places)
        have, prints = pluralize(balance.found, "row"), balance.fingerprint()
        raise assertions.failed(self._subject, have, want, None, prints, **more, hidden=display.hidden())


@dataclass
class _Balance:
    """How two lists of rows differ, when each row counts as often as it occurs."""

    found: int = 0
    wanted: int = 0
    sample: QueryRow = ()  # one of the rows that were found
    extra: Counter[Hashable] = field(default_factory=Counter)
    missing: Counter[Hashable] = field(default_factory=Counter)
    _originals: dict[Hashable, QueryRow] = field(default_factory=dict)

    @classmethod
    def of(cls, found: Iterable[QueryRow], wanted: Iterable[QueryRow]) -> "_Balance":
        balance = cls()
        surplus: Counter[Hashable] = Counter()
        for balance.found, balance.sample in enumerate(found, 1):
            surplus[balance._key(balance.sample)] += 1
        for balance.wanted, row in enumerate(wanted, 1):
            surplus[balance._key(row)] -= 1
        balance.extra, balance.missing = +surplus, -surplus
        return balance

    def first(self, rows: Counter[Hashable]) -> list[QueryRow]:
        return [self._originals[key] for key in islice(rows.elements(), SHOWN_ROWS)]

    def fingerprint(self) -> list[str]:
        """One for the whole difference, since a message shows only the keys of its first rows."""
        return of_value([of_rows(self._originals[key] for key in rows) for rows in (self.extra, self.missing)])

    def _key(self, row: QueryRow) -> Hashable:
        key = comparable(row)
        self._originals.setdefault(key, row)
        return key


def _given_rows(rows: Iterable[Any]) -> list[QueryRow]:
    if isinstance(rows, str | bytes | Mapping) or not isinstance(rows, Iterable):
        raise UsageError("Give a list of rows. For one value, write .value.equals(...).")
    return [tuple(row) if isinstance(row, list | tuple) else (row,) for row in rows]
