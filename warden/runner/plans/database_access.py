"""Decides what kind of database a run has, and which addresses its plans are given.

An address that can write leaves Warden only for a database that may be lost: the throwaway, or one on the `scratch`
list. Any other address is replaced by one that Warden has found unable to write, or else by the gateway's.
"""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Literal

from warden.config.environment import PROCESS, Settings
from warden.config.project import Project
from warden.config.redaction import keep_password_secret
from warden.outcomes import SetupError
from warden.postgres.address import VARIABLES, Address, parse_address
from warden.postgres.env_databases import Mention, find_mentions
from warden.postgres.gateway import Gateway, Route
from warden.postgres.scratch import scratch_entry
from warden.postgres.throwaway import Throwaway
from warden.runner.plans.named_databases import NamedDatabases
from warden.runner.plans.plan_file import PlanFile
from warden.runner.plans.read_only_role import READONLY_URL, URL, ReadOnlyRole, address_setting
from warden.runner.plans.redirects import Redirect, to_address, to_gateway
from warden.runner.plans.writable import created_on, writable_pattern
from warden.runner.startup._warden_sessions import HELD_FILE
from warden.text import truncated_list

DatabaseKind = Literal["throwaway", "scratch", "other"]


class UnsafeEnvFile(SetupError):
    """An env file or a setting names a database that may not be lost, and plans that may write could reach it."""


class DatabaseAccess:
    """The databases that a project's settings and env files name, and what plans may know of each.

    Attributes:
        address: The user's database, or None for the throwaway. Only Warden's own connections use it as it is.
        kind: Whether that is the throwaway, a scratch database or any other.
        role: The read-only role, for a database that may not be lost.
        began: When the run began, in seconds since the epoch.
    """

    def __init__(self, project: Project, settings: Settings) -> None:
        self._project = project
        self._settings = settings
        self.began = time.time()
        self._has_writers = False
        self.address = address_setting(settings, URL, settings.values)
        self._named = NamedDatabases(project, settings, self.address)
        self.kind: DatabaseKind = "throwaway"
        if self.address:
            self.kind = "scratch" if self._named.is_scratch(self.address) else "other"
        else:
            keep_password_secret(settings.values.get("PGPASSWORD", ""), {settings.values.get("PGUSER", "postgres")})
        self.role = ReadOnlyRole(settings, None if self.may_be_lost else self.address)

    @property
    def may_be_lost(self) -> bool:
        """Whether the run's database is the throwaway or a scratch database."""
        return self.kind != "other"

    def may_write(self, plan: PlanFile) -> bool:
        """Return whether this plan, if it runs, may change its database."""
        return self.may_be_lost and (plan.declared.needs_write_access or plan.unguarded)

    def refuse_if_unsafe(self, plans: Sequence[PlanFile]) -> None:
        """Raise SetupError if running these plans could change a database that may not be lost."""
        destructive = [plan for plan in plans if plan.declared.needs_write_access]
        if destructive and self.address and not self.may_be_lost:
            raise self._not_scratch(destructive, self.address)
        writers = [plan for plan in plans if plan.declared.needs_write_access or plan.unguarded]
        self._has_writers = bool(writers)
        if writers and (risk := self._named.at_risk()):
            problem, remedy = risk
            raise UnsafeEnvFile(
                f"{problem} A plan that may write could reach it, so nothing was run: {truncated_list(writers)}.",
                remedy=remedy,
            )
        _ = self.role.reader  # it raises if DATABASE_READONLY_URL can write

    def open(self, throwaway: Throwaway) -> None:
        """Start listening at each address that plans will be given. Call it before forking."""
        if self.kind == "throwaway":
            throwaway.open(self._settings.values)
        _ = self.gateway, self.role.refuses_read_only_option, self._created_beside

    def folder(self, throwaway: Throwaway) -> Path:
        """Return a private folder that is removed however the run ends."""
        return self.gateway.folder if self.gateway else throwaway.folder

    def writable(self, throwaway: Throwaway) -> str:
        """Return a pattern that matches each `USER@HOST:PORT/NAME` whose sessions need not be made read-only."""
        own = [*self.gateway.addresses] if self.gateway else []
        if self.kind == "throwaway":
            own += [throwaway.address, throwaway.open()]
        readers = [*filter(None, [self.role.reader]), *(each.address for each in self._cleared)]
        return writable_pattern(self._project.config.scratch, own, readers, self._created_beside)

    def only_the_relay_writes(self, throwaway: Throwaway) -> bool:
        """Return whether each database that is known to be for losing is behind the throwaway's relay.

        PGOPTIONS can then ask every program for read-only sessions, since the relay takes that option out again.
        """
        return self.kind == "throwaway" and not self._project.config.scratch and throwaway.open() != throwaway.address

    @cached_property
    def _created_beside(self) -> list[str]:
        return created_on(self.address, may_ask=self._has_writers) if self.address and self.may_be_lost else []

    def held(self, throwaway: Throwaway) -> list[str]:
        """Return the `HOST:PORT/NAME` of each session so far that was read-only as its database must be kept."""
        path = self.folder(throwaway) / HELD_FILE
        return path.read_text(errors="replace").splitlines() if path.exists() else []

    def handed_address(self, throwaway: Throwaway) -> Address:
        """Return the address at which plans and their commands find the run's database."""
        if self.address is None:
            return self._with_projects_driver(throwaway.open(self._settings.values))
        return self._safe(self.address)

    def database_url(self, handed: Address) -> str:
        """Return the plans' DATABASE_URL. It leads to a refusal if the application's own database is not Postgres."""
        return self.gateway.addresses[-1].written if self.gateway and self._named.other_engine else handed.written

    def before_plans(self) -> dict[str, str | None]:
        """Return the changes to the settings for a command that runs before any plan. None unsets a variable.

        The throwaway is not there yet, so such a command has no database unless the user named one.
        """
        values = self._settings.values
        if self.address is None:
            others = (each for each in self._named.without_guesses(find_mentions(values)) if self._is_withheld(each))
            return {name: None for each in others for name in each.parts.values() or [each.name]}
        handed = self._safe(self.address)
        own = dict.fromkeys(VARIABLES.values()) | handed.variables | {URL: handed.written}
        return {**self.replacements(handed), **own}

    def replacements(self, handed: Address) -> dict[str, str]:
        """Return new values for the settings that name a database, under any name.

        A name that only an env file has is included, since `load_dotenv()` leaves alone what is already set.
        """
        values = self._settings.values
        files = [file for file in self._named.env_files if not file.is_example]
        found: dict[str, str] = {}
        for file in files:
            for redirect in self._redirects(file.variables, file.mentions, handed):
                found |= redirect.together
        if found and self.may_be_lost:  # a name that .env.test shares with .env leads to the run's database
            for file in files:
                for mention in file.mentions:
                    if (
                        self._named.is_the_runs(mention.address)
                        and (mention.parts.get("dbname") or mention.name) in found
                    ):
                        found |= mention.redirected(file.variables, handed)
        found = {name: new for name, new in found.items() if name not in values}
        for redirect in self._redirects(values, self._named.in_settings, handed):
            found |= redirect.together
        return found | ({READONLY_URL: handed.written} if values.get(READONLY_URL) else {})

    def reloaded(self, handed: Address) -> list[Redirect]:
        """Return what must stand in for each address that a plan could load from an env file or an example of one."""
        return [
            each for file in self._named.env_files for each in self._redirects(file.variables, file.mentions, handed)
        ]

    @property
    def env_file_names(self) -> set[str]:
        """The names, without their folders, of the env files that name a database."""
        return {file.path.name for file in self._named.env_files if file.mentions}

    @property
    def behind_gateway(self) -> Address | None:
        """The address of the run's database that the gateway stands in for, if plans get the gateway's."""
        if self.may_be_lost or self.role.reader:
            return None
        return self.role.candidate if self.role.ends_filtering else self.address

    @cached_property
    def gateway(self) -> Gateway | None:
        """The process that stands in for the withheld addresses, if there are any.

        A run with no throwaway has it in any case, for its folder.
        """
        routes = [Route(address, self.explanation(address)) for address in self._withheld.values()]
        if self._named.other_engine:
            routes.append(Route(Address("", "", {"dbname": "none"}), self._named.other_engine, is_open=False))
        return Gateway(routes, self._settings.values) if routes or self.address else None

    def take_refusals(self) -> set[str]:
        """Return what the gateway has refused since the last call.

        That is a "connection" or a "write" on the run's database, and on any a query that a "policy" would filter.
        """
        refusals = self.gateway.take_refusals() if self.gateway else []
        has_own_route = self.behind_gateway or self.role.filtered_reader
        own = 0 if has_own_route else len(self._withheld)  # DATABASE_URL's route, if any
        return {refusal for route, refusal in refusals if refusal == "policy" or route == own}

    def real_address(self, url: str) -> str:
        """Return the connection string that `url` stands in for, or else `url` as libpq accepts it."""
        stand_ins = self.gateway.addresses if self.gateway else []
        for real, stand_in in zip(self._withheld.values(), stand_ins, strict=False):
            if stand_in.written_like(url) == url:
                return real.full_url
        return next((mention.address.url for mention in find_mentions({URL: url})), url)

    def explanation(self, address: Address) -> str:
        """Return what a program is told when it tries to connect to a withheld address."""
        if self._named.other_engine and address.full_url not in self._withheld:
            return self._named.other_engine
        review = self.role.reviews.get(address.full_url)
        if review and review.ends_filtering and not review.way_to_write:
            return (
                f"Row-level security can hide rows from {address} without a word, so only `db` and psql read as that "
                f"role. To let your own code connect, have a filtered query made an error: {review.ends_filtering}"
            )
        start = f"Warden gives plans no address that can write to {address}, which `scratch` does not list."
        if not self._named.is_the_runs(address):
            return (
                f"{start} It is not this run's database. To read it from your own code, make it {URL} and set "
                f"{READONLY_URL}, or give a role that can't write in the secrets file."
            )
        if self.role.candidate and not self.role.review(self.role.candidate):
            return f"{start} Warden could not connect to check the role. Is it up, and is {READONLY_URL} right?"
        return (
            f"{start} `db` and psql can read it. For your own code, set {READONLY_URL} to a role that can't write: "
            "`warden doctor` prints the SQL for one."
        )

    def _may_hand_out(self, address: Address) -> bool:
        review = self.role.review(address)
        return review is not None and not (review.way_to_write or review.ends_filtering)

    @cached_property
    def _cleared(self) -> list[Mention]:
        """Other databases whose role can't write. Warden connects only to those that the project gave to it."""
        sources, declared = self._settings.sources, self._project.config.secrets
        complete = (
            each for each in self._named.in_settings if not each.parts or {"host", "dbname"} <= each.parts.keys()
        )
        given = (each for each in complete if sources[each.name] != PROCESS or each.name in declared)
        others = (
            each
            for each in given
            if not self._named.is_scratch(each.address) and not self._named.is_the_runs(each.address)
        )
        return [each for each in others if self._may_hand_out(each.address)]

    def _redirects(self, variables: Mapping[str, str], mentions: list[Mention], handed: Address) -> list[Redirect]:
        """Where these mentions must lead instead. One that may stay as it is has no redirect."""
        found: dict[object, Redirect] = {}
        current = dict(variables)  # one variable may hold several URLs, which are replaced in turn
        for mention in mentions:
            is_the_runs = self._named.is_the_runs(mention.address)
            if self._goes_to_gateway(mention):
                target = handed if is_the_runs else self._stand_in(mention.address)
                redirect = to_gateway(mention, current, target, self._usable_values, is_the_runs=is_the_runs)
            elif is_the_runs and not (handed == self.address and self.may_be_lost):
                redirect = to_address(mention, current, handed)
            else:
                continue
            current |= {} if mention.parts else redirect.together
            old = {name: variables[name] for name in redirect.old}
            found[tuple(old)] = replace(redirect, old=old)
        return [redirect for redirect in found.values() if not any(" " in name for name in redirect.old)]

    def _goes_to_gateway(self, mention: Mention) -> bool:
        return bool(self.behind_gateway) if self._named.is_the_runs(mention.address) else self._is_withheld(mention)

    @cached_property
    def _usable_values(self) -> set[tuple[str, str]]:
        """The name and value of each part of an address that plans may go on using."""
        sources = [
            (self._settings.values, self._named.in_settings),
            *((f.variables, f.mentions) for f in self._named.env_files),
        ]
        return {
            (name, variables[name])
            for variables, mentions in sources
            for mention in mentions
            if not self._goes_to_gateway(mention)
            for name in mention.parts.values()
        }

    def _is_withheld(self, mention: Mention) -> bool:
        return not self._named.is_scratch(mention.address) and mention not in self._cleared

    @cached_property
    def _withheld(self) -> dict[str, Address]:
        """The addresses that plans must not get, by their full URL. The run's own comes first, if it is among them."""
        own = [*filter(None, [self.behind_gateway or self.role.filtered_reader])]
        mentions = [*self._named.in_settings, *(mention for file in self._named.env_files for mention in file.mentions)]
        others = [
            each.address for each in mentions if self._is_withheld(each) and not self._named.is_the_runs(each.address)
        ]
        return {address.full_url: address for address in own + others}

    def _safe(self, address: Address) -> Address:
        """What plans get for the run's own database."""
        if own := self.behind_gateway:
            return self._stand_in(own)
        return self.role.reader or address

    def _stand_in(self, address: Address) -> Address:
        assert self.gateway
        return self.gateway.addresses[list(self._withheld).index(address.full_url)]

    def _with_projects_driver(self, address: Address) -> Address:
        """The throwaway's address, with the driver that the application's own DATABASE_URL names."""
        files = (file for file in self._named.env_files if not file.is_example)
        written = next((file.variables[URL] for file in files if URL in file.variables), "")
        has_driver = "+" in written.partition("://")[0]
        return parse_address(address.written_like(written), "Warden's own") if has_driver else address

    def _not_scratch(self, writers: list[PlanFile], address: Address) -> SetupError:
        if address.indirect:
            return SetupError(
                "With a service or hostaddr, Warden can't tell which database a destructive plan would write to.",
                remedy=f"Unset PGSERVICE and PGHOSTADDR, and name the host and database in {URL}.",
            )
        return SetupError(
            f"{truncated_list(writers)} would write to {address} ({URL}, from the {self._settings.sources[URL]}), "
            "which is not a scratch database. Nothing was run.",
            remedy=f'If its data may be destroyed, add "{scratch_entry(address)}" to `scratch` in '
            f"{self._project.where_to_configure}{'' if address.dbname else f', and name the database in {URL}'}. "
            f"Otherwise drop --destructive, or unset {URL} to use a throwaway.",
        )
