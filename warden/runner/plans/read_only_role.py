"""Verifies the role with which the project's own code may read a database that is not scratch."""

from collections.abc import Mapping
from contextlib import closing, suppress
from functools import cached_property
from typing import TYPE_CHECKING

from warden.config.environment import Settings
from warden.config.redaction import keep_password_secret
from warden.outcomes import SetupError
from warden.postgres.address import Address, parse_address

if TYPE_CHECKING:
    from warden.postgres.privileges import RoleReview

URL, READONLY_URL = "DATABASE_URL", "DATABASE_READONLY_URL"
_SHARED_WITH_READER = ("PGHOST", "PGPORT", "PGDATABASE", "PGSSLMODE", "PGSSLROOTCERT")
_VERIFY_SECONDS = 5


class ReadOnlyRole:
    """The role in DATABASE_READONLY_URL, or else that in DATABASE_URL. It is verified on first use.

    Args:
        settings: The run's settings.
        address: The run's database, or None if that may be lost and so needs no such role.
    """

    def __init__(self, settings: Settings, address: Address | None) -> None:
        self._settings = settings
        self._address = address
        self.reviews: dict[str, RoleReview | None] = {}  # those made so far, by full URL

    @cached_property
    def reader(self) -> Address | None:
        """An address whose role can't write and misses no rows unawares."""
        candidate = self.candidate
        if not candidate or not (review := self.review(candidate)) or review.way_to_write:
            return None
        # Each session of a role that a policy can filter asks for an error instead, but a pooler may not pass that on.
        is_filtered = review.ends_filtering and _setting_as_asked(candidate, "row_security", "off") != "off"
        return None if is_filtered else candidate

    @cached_property
    def refuses_read_only_option(self) -> bool:
        """Whether the read-only role is behind a pooler that turns away each session which asks to be read-only."""
        return bool(self.reader and _setting_as_asked(self.reader, "default_transaction_read_only", "on") is None)

    @property
    def ends_filtering(self) -> str:
        """If a policy can hide rows from the read-only role, the SQL that makes that an error for every driver."""
        review = self.review(self.candidate) if self.candidate else None
        return review.ends_filtering if review and not review.way_to_write else ""

    @property
    def filtered_reader(self) -> Address | None:
        """The address that plans get, if a policy can filter its role. psql and pg_dump reach it by the gateway."""
        return self.reader if self.ends_filtering else None

    @cached_property
    def candidate(self) -> Address | None:
        """The address that plans get if its role is found fit."""
        if not self._address:
            return None
        values = self._settings.values
        given = address_setting(
            self._settings, READONLY_URL, {name: values[name] for name in _SHARED_WITH_READER if name in values}
        )
        if given and given.dbname != self._address.dbname:
            raise SetupError(
                f"{READONLY_URL} names {given}, and {URL} names {self._address}. Nothing was run.",
                remedy="Give both the same database, so that every check reads the same rows.",
            )
        if given and (review := self.review(given)) and review.way_to_write:
            raise SetupError(
                f"{READONLY_URL} ({given}, from the {self._settings.sources[READONLY_URL]}) is not read-only: "
                f"{review.way_to_write}. Nothing was run.",
                remedy=f"Take that right away, or unset {READONLY_URL} and have the SQL for a new role printed:",
                commands=[f"{READONLY_URL}= warden doctor"],
            )
        return given or self._address

    def review(self, address: Address) -> "RoleReview | None":
        """Return what this address's role can do, or None if its database does not answer."""
        import psycopg

        from warden.postgres.connections import connect
        from warden.postgres.privileges import review_role

        if address.full_url not in self.reviews:
            self.reviews[address.full_url] = None
            with (
                suppress(psycopg.Error),
                closing(connect(address.full_url, connect_timeout=_VERIFY_SECONDS, options="")) as connection,
            ):
                self.reviews[address.full_url] = review_role(connection, only_host="," not in address.host)
        return self.reviews[address.full_url]


def address_setting(settings: Settings, name: str, environment: Mapping[str, str]) -> Address | None:
    """Return the address in this setting, with its password masked from now on."""
    if not (text := settings.values.get(name, "").strip()):
        return None
    address = parse_address(text, f"from the {settings.sources[name]}", environment, name=name)
    for password in (*address.passwords, environment.get("PGPASSWORD", "")):
        keep_password_secret(password, {address.user, address.dbname} - {""})
    return address


def _setting_as_asked(address: Address, name: str, value: str) -> str | None:
    """Return a setting in a session that asks for `value` as it starts, or None if such a session is refused."""
    import psycopg
    from psycopg.conninfo import make_conninfo

    from warden.postgres.connections import connect

    url = make_conninfo(address.full_url, options=f"-c {name}={value} {address.settings.get('options', '')}")
    try:
        with closing(connect(url, connect_timeout=_VERIFY_SECONDS)) as connection:
            return str(connection.execute("select pg_catalog.current_setting(%s)", [name]).fetchall()[0][0])
    except psycopg.OperationalError as error:  # it has just connected without the option
        return "" if isinstance(error, psycopg.errors.ConnectionTimeout) else None
