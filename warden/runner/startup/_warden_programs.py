"""Applies the rule in `_warden_sessions` to psql and its relatives, and then runs the real program.

Each has a script of its name at the start of a plan's PATH, which calls `main`.
"""

from __future__ import annotations

import os
import re
import signal
import sys

TYPE_CHECKING = False  # importing `typing` would slow every start
if TYPE_CHECKING or __package__:
    from warden.runner.startup import _warden_sessions as sessions
else:
    import _warden_sessions as sessions

# For each program, the letters of its options that take a value, and what its other arguments stand for.
PROGRAMS = {
    "psql": ("cdfFhLopPRTUv", ("dbname", "user")),
    "pg_dump": ("deEfFhjnNpStTUZ", ("dbname",)),
    "pg_restore": ("dfFhIjLnNpPStTU", ()),
    "pgbench": ("bcDfFhIjLMpPRstTU", ("dbname",)),
    "createdb": ("DEhlOpSTU", ("subject",)),
    "dropdb": ("hpU", ("subject",)),
    "createuser": ("acghmpUv", ()),
}
_KEYS = {"h": "host", "p": "port", "U": "user", "d": "dbname", "c": "command", "f": "file"}
_LONG_KEYS = {"username": "user", "maintenance-db": "dbname"}
_LONG_WITH_VALUE = {
    *("host", "port", "username", "dbname", "maintenance-db", "command", "file", "set", "variable", "output", "pset"),
    *("log-file", "field-separator", "record-separator", "table-attr", "owner", "template", "encoding", "locale"),
}
_VARIABLES = {"host": "PGHOST", "port": "PGPORT", "user": "PGUSER", "dbname": "PGDATABASE"}
_VARIABLES |= {"hostaddr": "PGHOSTADDR", "service": "PGSERVICE", "options": "PGOPTIONS"}
_WHOLE_DATABASE = r'(?i)\s*(?:create|drop)\s+database\s+(?:if\s+exists\s+)?(?:"([^"]+)"|(\w+))(?:\s[^;]*)?;?\s*'


def main(program: str, psql: str, *arguments: str) -> None:
    """Replace this process with `program`, whose session is read-only unless its database may be lost."""
    name, rule = os.path.basename(program), sessions.rule
    given = _read_arguments(arguments, *PROGRAMS[name])
    asked = {key: os.environ[variable] for key, variable in _VARIABLES.items() if os.environ.get(variable)}
    asked |= {key: value for key, value in given if key in _VARIABLES}
    text = asked.get("dbname", "")
    in_text = _read_connection_string(text)
    if in_text is not None:
        asked |= {"dbname": os.environ.get("PGDATABASE", ""), **in_text}
    user, host = asked.get("user", ""), asked.get("service") or asked.get("hostaddr") or asked.get("host", "")
    port, database = asked.get("port", ""), asked.get("dbname") or user
    hosts, ports = host.split(","), port.split(",")
    servers = list(zip(hosts, ports * len(hosts)))  # noqa: B905 (one port may serve for every host)
    subjects = _subjects(name, given, database)
    kept = [each for each in subjects if not all(rule.is_free(user, *server, each) for server in servers)]
    is_held = False
    changes = {} if name not in ("psql", "pg_dump") else rule.gateway(user, *servers[0], database)
    if kept and name != "pg_dump" and (name != "pg_restore" or "dbname" in dict(given)):
        target = {**asked, "dbname": "postgres" if name.endswith("db") else database}
        answers = _ask(psql, {**target, "options": rule.options(asked.get("options"), is_held=True)})
        if "refused-options" in answers:  # a pooler, which may stand before a server that the run created
            answers = _ask(psql, {**target, "options": rule.options(asked.get("options"))})
        is_held = "new" not in answers
        if is_held and "connected" in answers and "read-only" not in answers:
            print(f"{name}: {sessions.pooler_refusal(host, port, kept[0])}", file=sys.stderr)
            sys.exit(2)
        if is_held:
            rule.note_held(host, port, kept[0])
    if changes:
        arguments += ("--host", changes["host"], "--port", changes["port"])
        changes |= {"hostaddr": "", "application_name": name, "channel_binding": "disable"}
        os.environ["PGCHANNELBINDING"] = "disable"
    if (options := rule.options(asked.get("options"), is_held=is_held)) != asked.get("options", ""):
        os.environ["PGOPTIONS"] = options
        changes |= {"options": options} if "options" in (in_text or {}) else {}  # libpq then ignores PGOPTIONS
    if in_text and changes:
        arguments = tuple(each.replace(text, _written(in_text | changes)) for each in arguments)
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and the program would inherit that
        signal.signal(number, signal.SIG_DFL)
    os.execv(program, [program, *arguments])


def _read_arguments(arguments: tuple[str, ...], letters: str, positions: tuple[str, ...]) -> list[tuple[str, str]]:
    """Return each value on a command line, after libpq's keyword or the long option that it stands for."""
    found, rest = [], iter(arguments)
    others: list[str] = []
    for argument in rest:
        if argument == "--":
            others += rest
        elif argument.startswith("--"):
            option, equals, value = argument[2:].partition("=")
            meant = [each for each in _LONG_WITH_VALUE if each.startswith(option)]
            option = meant[0] if len(meant) == 1 else option  # any unique prefix serves, such as --user
            if equals or option in _LONG_WITH_VALUE:
                found.append((_LONG_KEYS.get(option, option), value if equals else next(rest, "")))
        elif not argument.startswith("-") or argument == "-":
            others.append(argument)
        elif short := re.match(f"-[^{letters}]*([{letters}])(.*)", argument, re.DOTALL):
            found.append((_KEYS.get(short[1], ""), short[2] or next(rest, "")))
    return found + list(zip((key for key in positions if key not in dict(found)), others))  # noqa: B905


def _read_connection_string(text: str) -> dict[str, str] | None:
    """Return the keywords in a URL or a `keyword=value` string, or None if the text is only a database's name."""
    if url := re.fullmatch(r"postgres(?:ql)?://(?:([^:@/]*)(?::([^@/]*))?@)?([^/?]*)/?([^?]*)\??(.*)", text):
        servers = [re.findall(r"^(?:\[(.*)\]|([^:]*)):?(.*)", each)[0] for each in url[3].split(",")]
        parts = {"user": url[1], "password": url[2], "dbname": url[4]}
        parts |= {"host": ",".join(v6 or name for v6, name, _ in servers), "port": ",".join(s[2] for s in servers)}
        parts |= {key: value for key, _, value in (pair.partition("=") for pair in url[5].split("&"))}
        return {key: _decoded(value) for key, value in parts.items() if value}
    if "=" not in text:
        return None
    pairs = re.findall(r"(\w+)\s*=\s*(?:'((?:\\.|[^'\\])*)'|((?:\\.|\S)*))", text)
    return {key: re.sub(r"\\(.)", r"\1", quoted or bare) for key, quoted, bare in pairs}


def _decoded(text: str) -> str:
    """As `urllib.parse.unquote`, whose import would add a quarter to the time of each call."""
    return os.fsdecode(re.sub(rb"%([0-9a-fA-F]{2})", lambda code: bytes([int(code[1], 16)]), os.fsencode(text)))


def _written(keywords: dict[str, str]) -> str:
    return " ".join("{}='{}'".format(key, re.sub(r"['\\]", r"\\\g<0>", value)) for key, value in keywords.items())


def _subjects(name: str, given: list[tuple[str, str]], database: str) -> list[str]:
    """Return the databases that a call may change. One that only creates or drops some leaves its own alone."""
    if name == "createuser":  # a new role loses nothing
        return []
    if name.endswith("db"):
        return [dict(given).get("subject", database)]
    commands = [re.fullmatch(_WHOLE_DATABASE, value) for key, value in given if key in ("command", "file")]
    named = [command[1] or command[2].lower() for command in commands if command]
    return named if named and len(named) == len(commands) else [database]


def _ask(psql: str, keywords: dict[str, str]) -> list[str]:
    """Connect as the program will, and return what is true of "connected", "read-only", "new" and "refused-options"."""
    import subprocess

    environment = {**os.environ, **({"PGPASSWORD": keywords.pop("password")} if "password" in keywords else {})}
    queries = {"connected": "select", "read-only": sessions.IS_READ_ONLY, "new": sessions.rule.is_new_server()}
    command = [psql, "-XAtw", "--dbname", _written({"connect_timeout": "10", **keywords})]
    command += ["--command=" + query.replace("select", f"select '{word}'", 1) for word, query in queries.items()]
    done = subprocess.run(command, env=environment, stdin=subprocess.DEVNULL, capture_output=True)
    return ["refused-options"] if b"startup parameter" in done.stderr else done.stdout.decode(errors="replace").split()
