"""Data-quality checks on a query's rows: no offending rows, repeats, NULLs or orphans, and fresh data."""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Any, NoReturn, Self

from warden.core import assertions
from warden.core.fingerprints import MOST_FINGERPRINTS, of_rows
from warden.outcomes import Underpowered, UsageError
from warden.postgres.catalog.names import RELATION, find, quoted
from warden.postgres.catalog.tables import constraints_of
from warden.postgres.connections import Params, QueryRow, Session
from warden.postgres.parameters import refuse_empty_lists
from warden.postgres.query import Query
from warden.probes.probe import Probe, brief, shown, stated, stated_sql
from warden.probes.row_display import RowDisplay, ShownColumns, require_columns
from warden.text import name_list, pluralize

_KEPT_ROWS = MOST_FINGERPRINTS  # of which a failure shows the first few
_CLOCK_SKEW = timedelta(minutes=5)


class RowChecks(Probe, Query):
    """The assertions that look for offending rows.

    Each takes `show`: the columns whose values a failure may hold, beside the keys, or "*" for all of them.
    Those that take `allow_empty` are underpowered on no rows without it, since no rows prove nothing.
    """

    def __init__(self, connections: Session, sql: str, params: Params = None, subject: str = "") -> None:
        if isinstance(params, str | bytes) or not isinstance(params, Sequence | Mapping | None):
            raise UsageError(f"Give a query's parameters in a list or a dict, as in [{shown(params)}].")
        refuse_empty_lists(sql, params)
        super().__init__(connections, sql, params)
        given = params.values() if isinstance(params, Mapping) else params or ()
        suffix = f" with {brief(', '.join(map(stated, list(given)[:10])))}" if given else ""
        self._subject = subject or f"`{stated_sql(sql)}`{suffix}"
        assertions.opened(self, self._subject)

    def _statement(self) -> tuple[str, Params]:
        assertions.used(self)
        return super()._statement()

    def is_empty(self, *, show: ShownColumns = ()) -> Self:
        """Assert that there is no row, for a query that selects offenders. `every_row` also knows how many it examined.

        Args:
            show: The columns whose values a failure may show beside the keys, or "*" for all of them.

        Returns:
            The same rows, so that assertions chain.

        Raises:
            Failed: There is a row.

        Example:
            >>> assert db.query("select * from pg_index where not indisvalid").is_empty()
        """
        rows, total = self._first()
        if total:
            self._fail(pluralize(total, "row"), "no rows", rows, total, show)
        return self._held(self._subject, "0 rows", "no rows")

    def every_row(
        self, condition: str, params: Sequence[Any] = (), *, allow_empty: bool = False, show: ShownColumns = ()
    ) -> Self:
        """Assert that a condition is true in each row. A row where it is NULL offends too.

        Args:
            condition: SQL, on the query's columns.
            params: The values for each %s in the condition.
            allow_empty: Hold on no rows.
            show: The columns to show of offending rows.

        Returns:
            The same rows, so that assertions chain.

        Raises:
            Failed: The condition is false or NULL in a row.
            Underpowered: There are no rows, and `allow_empty` is not given.

        Example:
            >>> assert db.query("select 0.5 as confidence").every_row("confidence between %s and %s", [0, 1])
        """
        if isinstance(params, str | Mapping):
            raise UsageError("every_row takes its parameters in a list, for %s in the condition.")
        offends = f"({condition if params else condition.replace('%', '%%')}\n) is not true"
        refuse_empty_lists(f"where {offends}", params)
        return self._none_offends(offends, params, f"{stated_sql(condition)} in every row", allow_empty, show)

    def has_no_nulls(self, *columns: str, allow_empty: bool = False, show: ShownColumns = ()) -> Self:
        """Assert that none of these columns is NULL in any row. With no names, it checks every column.

        Args:
            *columns: The columns' names.
            allow_empty: Pass even if there are no rows.
            show: The columns whose values a failure may show beside the keys, or "*" for all of them.

        Returns:
            The same rows, so that assertions chain.

        Raises:
            Failed: A row has a NULL in one of them.
            Underpowered: There are no rows, and `allow_empty` is not given.

        Example:
            >>> assert db.query("select 1 as id, 'a' as name").has_no_nulls("id", "name")
        """
        offends = " or ".join(f"num_nulls({column}) > 0" for column in self._qualified(columns))
        return self._none_offends(offends, (), f"no NULL in {', '.join(columns) or 'any column'}", allow_empty, show)

    def is_unique(self, *columns: str, allow_empty: bool = False, show: ShownColumns = ()) -> Self:
        """Assert that no two rows agree in all of these columns.

        As in a unique constraint, a row with a NULL in one of them repeats no other. With no names, whole rows are
        compared, and NULLs are equal.

        Args:
            *columns: The columns that are unique together.
            allow_empty: Pass even if there are no rows.
            show: The columns whose values a failure may show beside the keys, or "*" for all of them.

        Returns:
            The same rows, so that assertions chain.

        Raises:
            Failed: Two rows agree in all of them.
            Underpowered: There are no rows, and `allow_empty` is not given.

        Example:
            >>> assert db.query("select generate_series(1, 3) as id").is_unique("id")
        """
        key = ", ".join(self._qualified(columns))
        rows = f"{{query}} as q where num_nulls({key}) = 0" if columns else "{query} as q"
        groups = f"select count(*) as n from {rows} group by {key}"
        counts = (
            f"select coalesce(sum(n), 0)::bigint, coalesce(sum(n) filter (where n > 1), 0)::bigint from ({groups}) g"
        )
        [(examined, repeated)] = self.within(counts).fetch()
        want = f"no repeat of ({', '.join(columns)})" if columns else "no repeated row"
        if repeated:
            numbered = f"select q.*, count(*) over (partition by {key}) as warden_copies from {rows} order by {key}"
            offenders = self.within(f"select * from ({numbered}) as r where warden_copies > 1 limit {_KEPT_ROWS}")
            have = f"{repeated:,} of {pluralize(examined, 'row')} repeat another"
            self._fail(have, want, [row[:-1] for row in offenders.fetch()], repeated, show)
        return self._examined(examined, allow_empty, want)

    def has_no_orphans(
        self,
        columns: str | Sequence[str],
        references: str,
        to: str | Sequence[str] = (),
        *,
        allow_empty: bool = False,
        show: ShownColumns = (),
    ) -> Self:
        """Assert that each row refers to a row of another table. As in a foreign key, a NULL refers to nothing.

        Args:
            columns: The query's columns that refer.
            references: The other table.
            to: Its columns. The default is its primary key.
            allow_empty: Hold when no row refers to anything.
            show: The columns to show of offending rows.

        Returns:
            The same rows, so that assertions chain.

        Raises:
            Failed: A row refers to a row that is not there.
            Underpowered: There are no rows, and `allow_empty` is not given.

        Example:
            >>> _ = db.execute("create table users (id int primary key); insert into users values (1)")
            >>> assert db.query("select 1 as author").has_no_orphans("author", "users")
        """
        parent = find(self.connections, RELATION, references)
        if parent is None:
            raise assertions.failed(f"table {references}", "no such table", "a table to refer to")
        keys = (each.columns for each in constraints_of(self.connections, [parent.oid]) if each.kind == "primary key")
        ours, theirs = self._qualified(name_list(columns)), name_list(to) or next(keys, [])
        if len(ours) != len(theirs):
            raise UsageError(f"Give to= as {pluralize(len(ours), 'column')} of {references}.")
        match = " and ".join(f"p.{_escaped(their)} = {our}" for our, their in zip(ours, theirs, strict=True))
        offends = f"not exists (select from {parent.sql.replace('%', '%%')} as p where {match})"
        want = f"a row of {references} for each ({', '.join(name_list(columns))})"
        return self._none_offends(offends, (), want, allow_empty, show, among=f"num_nulls({', '.join(ours)}) = 0")

    def is_fresh(self, column: str, *, within: timedelta, zone: str = "") -> Self:
        """Assert that the newest row is recent, by the database's clock. A time in the future does not count.

        Args:
            column: A column of times or dates.
            within: The most that its newest value may lie in the past.
            zone: The zone that the column is in, such as "UTC". A `timestamp` without one, or a `date`, needs it.

        Returns:
            The same rows, so that assertions chain.

        Raises:
            Failed: No row is that recent.
            UsageError: The column has no zone and none was given, or it does not hold times.

        Example:
            >>> from datetime import timedelta
            >>> assert db.query("select now() as seen").is_fresh("seen", within=timedelta(hours=1))
        """
        if not isinstance(within, timedelta):
            raise UsageError("Give within= as a timedelta, such as timedelta(hours=24).")
        [name] = self._qualified([column])
        kind = next(each.type_display for each in self.columns if each.name == column).partition("(")[0]
        if kind not in ("timestamptz", "timestamp", "date"):
            raise UsageError(f"{column} is of type {kind}, and is_fresh needs times or dates.")
        if kind != "timestamptz" and not zone:
            raise UsageError(f"{column} is a {kind}, which has no zone.", remedy='Say which it is in: zone="UTC".')
        moment, zones = (name, []) if kind == "timestamptz" else (f"{name}::timestamp at time zone %s", [zone])
        ages = f"select extract(epoch from now()) - extract(epoch from {moment}) as age from q"
        newest = f"with q as {{query}} select min(age) from ({ages}) as ages where age between %s and 1e12"
        [(seconds,)] = self.within(newest, *zones, -_CLOCK_SKEW.total_seconds()).fetch()
        want = f"a row whose {column} is at most {within} old"
        if seconds is None:
            raise assertions.failed(self._subject, f"no row has a {column} in the past", want)
        have = f"the newest is {timedelta(seconds=max(round(seconds), 0))} old"
        return self._require(seconds <= within.total_seconds(), self._subject, have, want)

    def _none_offends(
        self, offends: str, params: Sequence[Any], want: str, allow_empty: bool, show: ShownColumns, among: str = "true"
    ) -> Self:
        counts = f"with q as {{query}} select count(*), count(*) filter (where {offends}) from q where {among}"
        [(examined, offending)] = self.within(counts, *params).fetch()
        if offending:
            offenders = f"select * from {{query}} as q where {among} and ({offends}) limit {_KEPT_ROWS}"
            have = f"{offending:,} of {pluralize(examined, 'row')} offend"
            self._fail(have, want, self.within(offenders, *params).fetch(), offending, show)
        return self._examined(examined, allow_empty, want)

    def _examined(self, rows: int, allow_empty: bool, want: str) -> Self:
        if not rows and not allow_empty:
            raise Underpowered(f"{self._subject}: 0 rows examined. Load some rows, or pass allow_empty=True.")
        return self._held(self._subject, f"{pluralize(rows, 'row')} examined", want)

    def _fail(self, have: str, want: str, rows: Sequence[QueryRow], total: int, show: ShownColumns) -> NoReturn:
        display = RowDisplay.of(self, show, rows)
        table = display.table(rows, total) if display.places else ""
        found = of_rows(map(display.identity, rows)) if total <= _KEPT_ROWS else []
        raise assertions.failed(self._subject, have, want, total, found, offending=table, hidden=display.hidden())

    def _first(self) -> tuple[list[QueryRow], int]:
        """The first rows, and how many there are in all."""
        rows: list[QueryRow] = []
        total = 0
        for total, row in enumerate(self, 1):
            if total <= _KEPT_ROWS:
                rows.append(row)
        return rows, total

    def _qualified(self, columns: Sequence[str]) -> list[str]:
        """These columns of the subquery q, as SQL. No names means all of them."""
        names = [column.name for column in self.columns]
        require_columns(names, columns)
        return [f"q.{_escaped(name)}" for name in columns or names]


def _escaped(name: str) -> str:
    return quoted(name).replace("%", "%%")
