"""Lists the Postgres databases that a project's settings and env files name, and those that a write could reach."""

import json
import os
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from warden.config.environment import Settings, env_examples, env_files
from warden.config.project import Project
from warden.postgres.address import SCHEME, VARIABLES, Address
from warden.postgres.env_databases import Mention, confirmed, find_mentions
from warden.postgres.scratch import is_scratch
from warden.runner.plans.env_files import EnvFile, read_env_file, ways_to_settle, ways_to_settle_guess


class NamedDatabases:
    """The databases that plans could find, beside the run's own at `address` (None for the throwaway)."""

    def __init__(self, project: Project, settings: Settings, address: Address | None) -> None:
        self._project = project
        self._settings = settings
        self._address = address

    def at_risk(self) -> tuple[str, str] | None:
        """Return what a plan that may write must not reach, and how to settle that. None means that it may start."""
        return self._first_guess() or self._first_in_env_files()

    @cached_property
    def in_settings(self) -> list[Mention]:
        """The Postgres databases that the settings name, apart from the settings that give the run's own."""
        return self.without_guesses(self._settings_as_read)

    def without_guesses(self, mentions: Sequence[Mention]) -> list[Mention]:
        """Leave out the guesses. To replace the name of an SQLite file, say, would have plans pass on an empty one."""
        known = [*self._known, *(each.address for each in mentions if not each.is_guess)]
        return [each for each in confirmed(mentions, known) if not each.is_guess or self.is_scratch(each.address)]

    @cached_property
    def _known(self) -> list[Address]:
        """The databases that are plainly Postgres, from the settings and the env files."""
        mentions = [*self._settings_as_read, *(each for file in self._files_as_read for each in file.mentions)]
        return [*filter(None, [self._address]), *(each.address for each in mentions if not each.is_guess)]

    @cached_property
    def _settings_as_read(self) -> list[Mention]:
        others = {name: value for name, value in self._settings.values.items() if name not in VARIABLES.values()}
        return [
            mention
            for mention in find_mentions(others)
            if mention.name not in ("DATABASE_URL", "DATABASE_READONLY_URL")
        ]

    @cached_property
    def _files_as_read(self) -> list[EnvFile]:
        return [read_env_file(path) for path in env_files(self._project, self._settings)]

    @cached_property
    def env_files(self) -> list[EnvFile]:
        """The project's env files and then its examples of them, each with only the databases that are Postgres."""
        files = [replace(file, mentions=self.without_guesses(file.mentions)) for file in self._files_as_read]
        # An example may be for Postgres while the file that was made from it gives the same name to another database.
        of_postgres = {(name, f.variables[name]) for f in files for each in f.mentions for name in each.place_names}
        others = {item for file in files for item in file.variables.items()} - of_postgres
        for path in env_examples(self._project):
            example = read_env_file(path, is_example=True)
            own = {name for name, _ in example.variables.items() - others}
            mentions = [each for each in example.mentions if each.parts.get("dbname", each.name) in own]
            files.append(replace(example, mentions=self.without_guesses(mentions)))
        return files

    @cached_property
    def other_engine(self) -> str:
        """If an env file gives DATABASE_URL a database that isn't Postgres, why the throwaway can't stand in for it."""
        for file in self._files_as_read if self._address is None else []:
            url = file.variables.get("DATABASE_URL", "").strip()
            is_other = url and not re.match(SCHEME, url) and "DATABASE_URL" not in (each.name for each in file.mentions)
            if is_other and file.path not in self._ignored:
                name = os.path.relpath(file.path, self._project.root)
                ignored = json.dumps([*self._project.config.ignore_env_files, name])
                return (
                    f"{name} gives DATABASE_URL a database that is not Postgres. The throwaway does not take its place "
                    "unasked, as checks would pass on its empty tables. To run the application on the throwaway, add "
                    f"to {self._project.where_to_configure}: ignore_env_files = {ignored}. To check its own database, "
                    "set DATABASE_URL in the check or the command that starts it."
                )
        return ""

    @cached_property
    def _ignored(self) -> set[Path]:
        return {Path(os.path.normpath(self._project.root / name)) for name in self._project.config.ignore_env_files}

    def _first_guess(self) -> tuple[str, str] | None:
        """`ignore_env_files` doesn't settle a guess: no value takes its place, so any program would load the file's."""
        files = ((os.path.relpath(file.path, self._project.root), file.mentions) for file in self._files_as_read)
        for file, mentions in [(None, self._settings_as_read), *files]:
            sure = [each.parts for each in self.without_guesses(mentions)]
            if guess := next((each for each in mentions if each.parts not in sure), None):
                source, names = file or f"The {self._settings.sources[guess.name]}", " and ".join(guess.place_names)
                problem = f"{source} names {guess.address} (in {names}), which may be Postgres and is not scratch."
                return problem, ways_to_settle_guess(self._project, guess, file)
        return None

    def _first_in_env_files(self) -> tuple[str, str] | None:
        root = self._project.root
        found = [
            (os.path.relpath(file.path, root), mention)
            for file in self.env_files
            for mention in file.mentions
            if not (file.is_example or file.path in self._ignored)
            and not (self.is_scratch(mention.address) or self.is_the_runs(mention.address))
        ]
        if not found:
            return None
        file, mention = found[0]
        names = " and ".join(mention.place_names)
        problem = f"{file} names {mention.address} (in {names}), which is not a scratch database."
        return problem, ways_to_settle(self._project, found)

    def is_scratch(self, address: Address) -> bool:
        """Return whether the `scratch` list names this database."""
        return is_scratch(address, self._project.config.scratch)

    def is_the_runs(self, address: Address) -> bool:
        """Return whether this is the database in DATABASE_URL."""
        return self._address is not None and self._address.is_same_database(address)
