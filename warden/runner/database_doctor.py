"""What `warden doctor` says about the addresses that plans are given."""

import shlex
from contextlib import closing
from urllib.parse import quote, urlencode

from warden.runner.plans.read_only_role import READONLY_URL
from warden.runner.plans.schedule import Schedule


def describe_access(schedule: Schedule) -> tuple[str, list[str]]:
    """Describe how the project's own code reaches a database that is not scratch.

    Returns:
        A sentence, and the commands that set up a read-only role. There are none if the code has a sound one.
    """
    from warden.postgres.connections import connect
    from warden.postgres.privileges import READER, reader_role_sql

    assert schedule.address
    statement = schedule.access.role.ends_filtering
    mend = [f'psql "$DATABASE_URL" -c {_shell_word(statement)}'] if statement else []
    if reader := schedule.access.role.reader:
        detail = f"the project's own code connects as {reader}, which can't write"
        unguarded = ". Row-level security can still hide rows from a driver that Warden can't guard, such as JDBC."
        return detail + unguarded if mend else detail, mend
    if mend:
        detail = (
            f"row-level security can hide rows from {schedule.access.behind_gateway} without a word, so only `db` and "
            "psql read as that role. For the project's own code to read too, have a filtered query made an error."
        )
        return detail, mend
    with closing(connect(schedule.address.full_url)) as connection:
        statements = reader_role_sql(connection)
    address = schedule.address
    # The password goes in the query, since one before the @ would be masked when this is printed.
    host, port = quote(address.host, safe=""), address.port or 5432
    query = {"host": address.host} if "/" in address.host else {}
    query |= {key: address.settings[key] for key in ("sslmode", "options") if address.settings.get(key)}
    query["password"] = "CHOOSE_ONE"
    host = f"[{address.host}]" if ":" in address.host else host
    detail = (
        "`scratch` doesn't list this database, so only `db` and psql read it. For the project's own code to read it "
        f"too, have an administrator make a role that can't write, and set {READONLY_URL}."
    )
    url = f"postgresql://{READER}@{host}:{port}/{quote(address.dbname)}?{urlencode(query, quote_via=quote)}"
    commands = [f'psql "$DATABASE_URL" -c {_shell_word(statement)}' for statement in statements]
    return detail, [*commands, f"export {READONLY_URL}={shlex.quote(url)}"]


def _shell_word(sql: str) -> str:
    """Quote SQL as one word for the shell.

    Double quotes keep SQL's own single quotes readable, where the shell would change nothing inside them.
    """
    return shlex.quote(sql) if set(sql) & set('"$`\\!') else f'"{sql}"'
