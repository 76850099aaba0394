"""Gives the programs that a plan starts that plan's database, where its code has kept another plan's address."""

import re
from collections.abc import Callable
from typing import Any
from urllib.parse import quote

from warden.postgres.address import Address
from warden.runner.project_connections.tracking import PlanDatabase


def program_redirect(database: PlanDatabase, address: Address) -> Callable[[Any, Any], tuple[Any, Any]]:
    """Return a function that replaces the URL of any other plan's database in a program's arguments and its `env`.

    Args:
        database: The running plan's database.
        address: Its address, as the plan was given it.
    """
    hosts = re.match(r"[\w+]+://(?:[^/]*@)?([^/?]*)/", address.url)
    names = f"{re.escape(quote(database.shared, safe=''))}|{database.copies}"
    urls = re.compile(rf"((?://|@){re.escape(hosts[1])}/)(?:{names})(?![\w%.-])" if hosts else "(?!)")

    def redirected(text: Any) -> Any:
        return urls.sub(lambda url: url[1] + quote(database.name, safe=""), text) if isinstance(text, str) else text

    def redirect(args: Any, own: Any) -> tuple[Any, Any]:
        if own is not None:
            own = {name: redirected(value) for name, value in own.items()}
            is_same_server = all(own.get(name) == address.variables.get(name) for name in ("PGHOST", "PGPORT"))
            if is_same_server and database.is_another_plans(str(own.get("PGDATABASE"))):
                own["PGDATABASE"] = database.name
        return type(args)(map(redirected, args)) if type(args) in (list, tuple) else redirected(args), own

    return redirect
