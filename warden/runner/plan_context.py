"""What one plan runs in: its folder, its environment and its database."""

import os
import re
import shlex
import sys
from collections.abc import Iterator
from contextlib import chdir, closing, contextmanager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from warden.core.choices import PLAN_NAME
from warden.outcomes import Pending, Unavailable, WardenError
from warden.postgres.address import Address
from warden.postgres.copy_names import copy_name, copy_prefix
from warden.postgres.scratch import scratch_entry
from warden.postgres.throwaway import Throwaway
from warden.runner.plan_environment import plan_environment
from warden.runner.plans.schedule import Schedule, Step
from warden.runner.project_connections.programs import program_redirect
from warden.runner.project_connections.tracking import PlanDatabase, take_refusal, using
from warden.runner.startup._warden_sessions import PoolerRefusal

if TYPE_CHECKING:
    from warden.postgres.connections import Connections
    from warden.postgres.copies import Copies

# The last plan's connections, if the next may use them. A new one takes Postgres longer than ten checks of the catalog.
_handed_on: list["Connections"] = []
_REFUSED = re.compile("read-only transaction|unsupported startup parameter")  # in Postgres's words, and PgBouncer's


class PlanContext:
    """One step of a run, with the database that it may use."""

    def __init__(self, schedule: Schedule, step: Step, throwaway: Throwaway) -> None:
        self.schedule = schedule
        self.step = step
        self._throwaway = throwaway
        self._access = schedule.access
        self.is_fresh = step.plan.declared.is_fresh and not step.entry.left_out
        self.is_entered = False
        self._is_prepared = False
        self._held_before = 0  # how many sessions earlier plans had made read-only

    @property
    def may_be_lost(self) -> bool:
        """Whether the plan's database is the throwaway or a scratch database."""
        return self._access.may_be_lost

    @property
    def may_write(self) -> bool:
        """Whether the plan may commit changes to its database."""
        return self._access.may_write(self.step.plan)

    @contextmanager
    def entered(self) -> Iterator[None]:
        """Start the plan afresh, whatever an earlier one did to the environment or the working folder."""
        database, handed = self._database(), self._handed
        redirect = program_redirect(database, handed) if self.schedule.fresh else None
        environment = plan_environment(
            self.schedule, self._throwaway, may_write=self.may_write, address=handed, redirect=redirect
        )
        with environment, chdir(self.schedule.project.root), using(database):
            if self.schedule.options.release:  # a seal logs which plan read it
                os.environ[PLAN_NAME] = self.step.plan.name
            if self._access.kind == "throwaway" and self.may_write:
                self._throwaway.set_read_only(False)  # for its top level too, which runs before its first check
            if self.may_write:
                self._held_before = len(self._access.held(self._throwaway))
            self.is_entered = True
            try:
                yield
            finally:
                self.is_entered = False
                self._leave_connections()
                if self._is_prepared:
                    self._leave_database()

    @cached_property
    def connections(self) -> "Connections":
        """Warden's own connections for this plan. They open on first use."""
        connections = self._connect(may_write=self.may_write)
        if _handed_on and self.schedule.only_reads:
            connections.take_over(_handed_on[0])
        return connections

    def url(self) -> str:
        """Return the address for the project's own code, as libpq accepts it."""
        return self._handed.url

    def restore(self, dump: Path) -> None:
        """Load a dump into the plan's database."""
        from warden.postgres.restore import restore

        restore(self._address.full_url, dump, may_create_roles=self._access.kind == "throwaway")

    @contextmanager
    def explaining_refusals(self) -> Iterator[None]:
        """Make a check an error if it would pass although Warden turned away one of its connections.

        A check that expects a failure would otherwise take Warden's refusal for the database's own.
        """
        try:
            yield
        except Exception as error:
            if isinstance(error, PoolerRefusal):  # reports would cut down the message of another exception
                raise WardenError(str(error)) from None
            self.explain_refused_write(str(error), is_a_programs=isinstance(error, AssertionError))
            raise
        finally:
            refusals, held_over = self._access.take_refusals(), take_refusal()
        if held_over:
            raise held_over
        if "connection" in refusals:
            explanation = self._access.explanation(self._access.behind_gateway or self._address)
            raise WardenError(f"Something tried to connect. {explanation}")
        if "policy" in refusals:
            raise WardenError(
                "Row-level security would hide rows from a query of psql or pg_dump, so it was refused.",
                remedy="To check every row, connect as a role that has BYPASSRLS. To check what one role sees, start "
                "with `set role NAME` or `set row_security = on`.",
            )
        if "write" in refusals and self.step.plan.unguarded:
            raise WardenError(
                f"This plan tried to write to {self._address}, which is not a scratch database, and was refused.",
                remedy=f'If its data may be destroyed, add "{scratch_entry(self._address)}" to `scratch` in '
                f"{self.schedule.project.where_to_configure}. Otherwise use a throwaway server:",
                commands=["DATABASE_URL= warden run"],
            )

    def explain_refused_write(self, failure: str, *, is_a_programs: bool = True) -> None:
        """Raise an error that says what to do, if a plan that may write failed because a session was read-only.

        Args:
            failure: The text of the failure.
            is_a_programs: Whether it may quote another program, as a driver's own exception does not.
        """
        if not self.may_write or not _REFUSED.search(failure):
            return
        if places := self._access.held(self._throwaway)[self._held_before :]:
            raise WardenError(
                f"A plan can't write to {places[-1]}, which `scratch` does not list.",
                remedy=f'Have the code use DATABASE_URL. Or, if that data may be destroyed, add "{places[-1]}" to '
                f"`scratch` in {self.schedule.project.where_to_configure}.",
            )
        refusal = re.search("cannot execute [A-Z ]+ in a read-only transaction", failure)
        is_by_pgoptions = self._access.only_the_relay_writes(self._throwaway) and not self._access.gateway
        if refusal and is_a_programs and is_by_pgoptions:
            raise WardenError(
                f"Postgres said: {refusal[0]}.",
                remedy="PGOPTIONS makes a program read-only on every server but the throwaway, so have it use "
                "DATABASE_URL. Only for a server that the plan started, begin its command with `env -u PGOPTIONS`.",
            )

    def answers(self, url: str) -> bool:
        """Return whether the database that a script is using is up. An empty `url` means that it uses none."""
        if not url:
            return True
        if self._access.kind == "throwaway" and self._throwaway.is_reached_by(url):
            return not self._throwaway.has_failed
        from warden.postgres.connections import Connections

        try:
            with closing(Connections(self._access.real_address(url), options=self._own_options)) as connections:
                return bool(connections.fetch("select 1"))
        except WardenError:
            return not url.startswith("postgres")

    def versions(self) -> dict[str, str]:
        """Return the versions of the libraries and the server that the plan used."""
        loaded = (sys.modules.get(name) for name in ("pytest", "psycopg", "numpy", "scipy"))
        found = {module.__name__: str(module.__version__) for module in loaded if module}
        server = self.connections.server_version if "connections" in vars(self) else ""
        return found | ({"postgres": server} if server else {})

    def prepare_database(self) -> None:
        """Make the database ready for the first check. Extensions are created where Warden may write."""
        self._access.take_refusals()  # those of earlier plans
        if self.is_fresh:
            self._create_own_database()
        elif self._access.kind == "throwaway":
            self._throwaway.set_read_only(self.step.index in self.schedule.held_read_only)
        self._is_prepared = True
        if extensions := self.step.plan.declared.extensions:
            from warden.postgres.extensions import require_extensions

            with closing(self._connect(may_write=self.may_be_lost)) as writer:
                require_extensions(extensions, self.connections, writer if self.may_be_lost else None)

    def spare_database(self, purpose: str) -> Address:
        """Return the address of a database that doesn't exist yet, and that this plan may create and drop.

        Args:
            purpose: A short word that ends the database's name.

        Raises:
            Pending: The server is the user's, and they have not allowed that.
        """
        if not self._may_create_databases:
            raise Pending("It creates a database on your server, which takes a scratch database and --destructive.")
        if self._access.kind == "throwaway":
            self._throwaway.start()
        return self._handed.with_database(f"{self._copy_name(self.step.index)}_{purpose}")

    @property
    def _may_create_databases(self) -> bool:
        return self._access.kind == "throwaway" or (self.may_be_lost and self.schedule.options.destructive)

    def _database(self) -> PlanDatabase:
        shared = self._shared.dbname
        copies = rf"\b{copy_prefix(shared)}{re.escape(self._throwaway.name)}_\d+\b"
        return PlanDatabase(self._address.dbname, shared, copies, lambda: self._is_prepared, self._may_create_databases)

    def _leave_connections(self) -> None:
        """Close them, unless the next plan could not tell them from new ones."""
        while _handed_on:
            _handed_on.pop().close()
        if "connections" not in vars(self):
            return
        has_next = self._is_prepared and self.step is not self.schedule.steps[-1]
        if has_next and self.schedule.only_reads and self.connections.has_only_inspected:
            _handed_on.append(self.connections)
        else:
            self.connections.close()

    def _create_own_database(self) -> None:
        source = self.schedule.sources.get(self.step.index)
        if not self._copies.create(self._address.dbname, None if source is None else self._copy_name(source)):
            assert source is not None
            raise Unavailable(
                f"{self.schedule.steps[source].plan} left no database to copy.",
                remedy="Its own result, or its log, says why.",
            )

    def _leave_database(self) -> None:
        """Keep what later plans will copy, and remove a database of the plan's own that none will."""
        self._is_prepared = False
        name = self._copy_name(self.step.index)
        try:
            if self.step.index in self.schedule.sources.values():
                if not self.is_fresh:
                    self._copies.create(name, self._shared.dbname)
                if not self.schedule.options.keep_database:
                    self._copies.freeze(name)
            elif self.is_fresh and not self.schedule.options.keep_database:
                self._copies.drop(name)
        except WardenError as error:
            print(error)  # to the plan's log, as its checks have all been judged

    @property
    def _copies(self) -> "Copies":
        from warden.postgres.copies import Copies

        return Copies(self._shared) if self.schedule.address else Copies(self._shared, self._throwaway.start)

    def _copy_name(self, step: int) -> str:
        return copy_name(self._shared.dbname, self._throwaway.name, step)

    @property
    def _shared(self) -> Address:
        return self.schedule.address or self._throwaway.address

    @property
    def _address(self) -> Address:
        """Where Warden's own connections go."""
        return self._shared.with_database(self._copy_name(self.step.index)) if self.is_fresh else self._shared

    @property
    def _handed(self) -> Address:
        """Where the project's code goes."""
        handed = self._access.handed_address(self._throwaway)
        return handed.with_database(self._address.dbname) if self.is_fresh else handed

    def _connect(self, *, may_write: bool) -> "Connections":
        from warden.postgres.connections import Connections

        address = self._address
        connections = Connections(address.full_url, seconds=self.step.seconds, options=self._own_options)
        if self.schedule.address:
            server = f" -h {shlex.quote(address.host)} -p {address.port or 5432}" if address.host else ""
            start = self.schedule.project.config.start_database or f"check with: pg_isready{server}"
            connections.name = str(address)
            connections.mend = (
                f"If it is down, start it ({start}). "
                "Or correct DATABASE_URL, or use a throwaway server: DATABASE_URL= warden run"
            )
        else:
            connections.name, connections.start = "the throwaway Postgres", self._throwaway.start
            connections.is_throwaway = True
        if may_write:
            connections.may_write_to = address.dbname
        if self.may_be_lost:
            connections.scratch_name = address.dbname
        return connections

    @property
    def _own_options(self) -> str:
        return self.schedule.settings.values.get("PGOPTIONS", "") if self.schedule.address else ""
