"""Chooses the new values that lead an address in environment variables somewhere else."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from warden.postgres.address import Address
from warden.postgres.env_databases import Mention
from warden.postgres.scratch import is_local

# No server has this database, and the error that says so shows its name.
NO_DATABASE = "warden_see_DATABASE_READONLY_URL"


@dataclass(frozen=True)
class Redirect:
    """What takes the place of one address.

    Attributes:
        old: The values that give the address.
        identifying: The variables that tell it from other addresses, when all of them have their old values.
        together: The new values, for where all the variables can be seen and set at once.
        alone: The new values, for where each variable is seen by itself. These are as few as will do, since a host,
            a port or a user may also belong to a scratch database or to the program itself.
    """

    old: Mapping[str, str] = field(repr=False)
    identifying: Collection[str]
    together: Mapping[str, str] = field(repr=False)
    alone: Mapping[str, str] = field(repr=False)


def to_address(mention: Mention, variables: Mapping[str, str], target: Address) -> Redirect:
    """Lead a mention to an address that any driver can use: a read-only role's, or a fresh copy's."""
    new = mention.redirected(variables, target)
    old = {name: variables[name] for name in new}
    changed = {name: value for name, value in new.items() if value != old[name]}
    identifying = [name for key, name in mention.parts.items() if key != "password"] or [mention.name]
    return Redirect(old, identifying, new, changed)


def to_gateway(
    mention: Mention,
    variables: Mapping[str, str],
    gateway: Address,
    usable: Collection[tuple[str, str]],
    *,
    is_the_runs: bool,
) -> Redirect:
    """Lead a mention to the gateway, or to no database at all where that would disturb another address.

    Args:
        mention: An address that plans must not get.
        variables: The variables in which it was found.
        gateway: The gateway's address for it.
        usable: The name and value of each part of the addresses that plans may use.
        is_the_runs: Whether it names the run's database, which psql must be able to read.
    """
    redirect, parts = to_address(mention, variables, gateway), mention.parts
    if "dbname" not in parts:
        host = {mention.name: redirect.together[mention.name]}
        return Redirect(redirect.old, [mention.name], redirect.together, host)
    # A local host may be the program's own, and PGDATABASE is Warden's own.
    keeps_host = is_local(mention.address) and mention.name != "PGHOST"
    order = [parts[key] for key in ("dbname", "host", "port") if key in parts]
    if "host" in parts and not keeps_host:
        order.insert(0, parts["host"])
    chosen = next((name for name in order if (name, variables[name]) not in usable), parts["dbname"])
    alone = {chosen: NO_DATABASE if chosen == parts["dbname"] else redirect.together[chosen]}
    is_shared = any(name in redirect.old for name, _ in usable)
    together = redirect.together if is_the_runs or ("host" in parts and not is_shared) else alone
    return Redirect(redirect.old, list(dict.fromkeys(order)), together, alone)
