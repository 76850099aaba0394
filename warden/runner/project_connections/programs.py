"""Gives the programs that a plan starts that plan's database, where its code has kept another plan's address."""

import re
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any
from urllib.parse import quote

import pytest

from warden.postgres.address import Address
from warden.runner.project_connections.tracking import PlanDatabase


@contextmanager
def redirecting_programs(database: PlanDatabase, address: Address) -> Iterator[None]:
    """Replace the URL of any other plan's database in the arguments and the `env` of each program that starts.

    Args:
        database: The running plan's database.
        address: Its address, as the plan was given it.
    """
    start = subprocess.Popen.__init__
    hosts = re.match(r"[\w+]+://(?:[^/]*@)?([^/?]*)/", address.url)
    names = f"{re.escape(quote(database.shared, safe=''))}|{database.copies}"
    urls = re.compile(rf"((?://|@){re.escape(hosts[1])}/)(?:{names})(?![\w%.-])" if hosts else "(?!)")

    def redirected(text: Any) -> Any:
        return urls.sub(lambda url: url[1] + quote(database.name, safe=""), text) if isinstance(text, str) else text

    @wraps(start)
    def start_redirected(process: Any, args: Any, *others: Any, **options: Any) -> None:
        if options.get("env") is not None:
            own = options["env"] = {name: redirected(value) for name, value in options["env"].items()}
            is_same_server = all(own.get(name) == address.variables.get(name) for name in ("PGHOST", "PGPORT"))
            if is_same_server and database.is_another_plans(str(own.get("PGDATABASE"))):
                own["PGDATABASE"] = database.name
        changed = type(args)(map(redirected, args)) if type(args) in (list, tuple) else redirected(args)
        start(process, changed, *others, **options)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(subprocess.Popen, "__init__", start_redirected)
        yield
