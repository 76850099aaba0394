"""One psql session through the gateway, in which no SQL can commit a write.

Each statement goes to Postgres alone, by the extended protocol, which refuses two at once. Before it, the transaction
is made read-only again. After it, the transaction is rolled back if it has written all the same.
"""

import socket
import struct
from collections.abc import Callable
from contextlib import closing, suppress
from io import BufferedIOBase
from select import select

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import ExecStatus, TransactionStatus
from psycopg.pq.abc import PGconn, PGresult

from warden.postgres import wire
from warden.postgres.address import READ_ONLY_ELSEWHERE, READ_ONLY_OPTION
from warden.postgres.connections import CONNECT_SECONDS, Connection
from warden.postgres.gateway_policies import PolicyChoice
from warden.postgres.script import split_statements

RefusalReporter = Callable[[str], None]

_PROGRAMS = ("psql", "pg_dump", "pg_isready")
_PARAMETERS = (
    *(b"server_version", b"server_encoding", b"client_encoding", b"is_superuser", b"session_authorization"),
    *(b"DateStyle", b"IntervalStyle", b"TimeZone", b"integer_datetimes", b"standard_conforming_strings"),
)
_ERROR_FIELDS = "SVCMDHPpqWstcdnFLR"
_READ_ONLY_STATE, _ALREADY_IN_TRANSACTION = b"25006", b"25001"
_OPENING_TAGS = (b"BEGIN", b"START TRANSACTION")
# These change no data. A query after one of them would stop a later SET TRANSACTION ISOLATION LEVEL.
_SETTING_TAGS = (*_OPENING_TAGS, b"SET", b"RESET", b"SHOW", b"COMMIT", b"ROLLBACK")
_HINT = b"Warden lets plans write only to a throwaway or scratch database, and `scratch` does not list this one."
_POLICY_CHECK = b"check_enable_rls"  # the routine that refuses a query which a policy would filter
_STATUS_CODES: dict[int, bytes] = {TransactionStatus.IDLE: b"I", TransactionStatus.INTRANS: b"T"}
_SEND_BYTES = 2**16


def serve(client: socket.socket, url: str, explanation: str, note: RefusalReporter) -> None:
    """Serve one client until it leaves.

    Args:
        client: Its socket.
        url: The real database, or "" to turn every program away.
        explanation: What a program other than Postgres's own is told.
        note: Called with "connection", "write" or "policy" before the client is told of that refusal.
    """
    with client, client.makefile("rb") as requests, suppress(EOFError, OSError):
        asked = wire.read_startup(client, requests)
        if not url or asked.get("application_name") not in _PROGRAMS:
            note("connection")
            client.sendall(wire.refusal(explanation))
            return
        try:
            connection = _connect(url, asked)
        except psycopg.Error as error:
            # pg_isready takes any answer but 57P03 for a server that is up, as it is if it said FATAL itself.
            state = "08004" if "FATAL" in str(error) and "the database system is" not in str(error) else "57P03"
            client.sendall(wire.refusal(str(error).removeprefix("connection failed: "), state))
            return
        with closing(connection):
            try:
                is_another_user = conninfo_to_dict(url).get("user") not in ("", asked.get("user"))
                _Session(client, connection, note, is_another_user=is_another_user).run(requests)
            except psycopg.Error as error:
                client.sendall(wire.refusal(str(error), "08006"))


def _connect(url: str, asked: dict[str, str]) -> Connection:
    settings = {key: str(value) for key, value in conninfo_to_dict(url).items()}
    settings.setdefault("connect_timeout", str(CONNECT_SECONDS))
    # A pooler may refuse these options, and the session has no need of them.
    own = asked.get("options", "").replace(READ_ONLY_OPTION, "").replace(READ_ONLY_ELSEWHERE, "")
    options = f"{settings.get('options', '')} {own}".strip()
    chosen = {"user": asked.get("user"), "dbname": asked.get("database"), "options": options}
    chosen |= {key: asked.get(key) for key in ("application_name", "client_encoding")}
    settings |= {key: value for key, value in chosen.items() if value}
    return psycopg.connect(psycopg.conninfo.make_conninfo("", **settings), autocommit=True)


class _Session:
    def __init__(
        self, client: socket.socket, connection: Connection, note: RefusalReporter, *, is_another_user: bool
    ) -> None:
        self._client = client
        self._connection = connection
        self._server: PGconn = connection.pgconn
        self._note = note
        self._pending = bytearray()
        self._reported: dict[bytes, bytes] = {}
        self._in_own_transaction = False  # the client has said BEGIN
        self._is_another_user = is_another_user  # it sees whatever that user sees
        self._policies = PolicyChoice(self._role)
        self._server.notice_handler = self._notice

    def run(self, requests: BufferedIOBase) -> None:
        self._send(wire.message(b"R", bytes(4)))
        self._ready()
        while (request := wire.read_message(requests))[0] == b"Q":
            self._query(request[1][:-1])
            self._ready()
        if request[0] != b"X":
            self._note("connection")
            self._client.sendall(wire.refusal("Only plain SQL is read here. Set DATABASE_READONLY_URL.", "0A000"))

    def _query(self, sql: bytes) -> None:
        """Run the statements of one request. As in Postgres, they share a transaction unless they say otherwise."""
        statements = list(split_statements(sql.decode(errors="surrogateescape")))
        if not statements:
            self._send(wire.message(b"I"))
        for statement in statements:
            if not self._statement(statement.text.encode(errors="surrogateescape")):
                break
        if not self._in_own_transaction and self._status != TransactionStatus.IDLE:
            ending = self._own(b"commit")  # it has written nothing, and this keeps what SET did
            self._policies.transaction_ended(committed=ending.command_status == b"COMMIT")

    def _statement(self, sql: bytes) -> bool:
        """Run one statement and pass on its result. Returns whether it succeeded."""
        if self._status != TransactionStatus.INERROR:
            self._open(sql)
        self._server.send_query_params(sql, None)
        result = self._result()
        if result.status == ExecStatus.COPY_OUT:
            self._copy_out(result)
            result = self._result()
        elif result.status in (ExecStatus.COPY_IN, ExecStatus.COPY_BOTH):  # a read-only transaction allows neither
            raise EOFError
        while self._server.get_result():
            pass
        tag = result.command_status or b""
        self._in_own_transaction |= tag in _OPENING_TAGS
        failure = _fields(result) if result.status == ExecStatus.FATAL_ERROR else None
        if not failure and tag not in _SETTING_TAGS and self._has_written():
            self._own(b"rollback")
            problem = b"this statement wrote to the database, so its transaction was rolled back"
            failure = {"S": b"ERROR", "V": b"ERROR", "C": _READ_ONLY_STATE, "M": problem}
        self._in_own_transaction &= self._status != TransactionStatus.IDLE
        if not failure:
            self._policies.succeeded(sql)
        if self._status == TransactionStatus.IDLE:
            self._policies.transaction_ended(committed=not failure and tag == b"COMMIT")
        if failure:
            if failure.get("R") == _POLICY_CHECK and not self._is_another_user:
                self._note("policy")
            if failure.get("C") == _READ_ONLY_STATE:
                self._note("write")
                failure["H"] = _HINT
            self._send(wire.report(failure))
            return False
        if result.status == ExecStatus.TUPLES_OK:
            self._rows(result)
        self._send(wire.message(b"C", tag + b"\0"))
        return True

    def _open(self, sql: bytes) -> None:
        """Make the transaction read-only, and a query that a policy would filter an error unless that was asked for."""
        opening = b"begin read only" if self._status == TransactionStatus.IDLE else b"set transaction read only"
        if not self._is_another_user:
            opening += b"; set local row_security = " + (b"on" if self._policies.may_filter(sql) else b"off")
        self._own(opening)

    def _role(self) -> tuple[bytes | None, bytes | None]:
        """The session's user and its role. SHOW is no query, so SET TRANSACTION may still follow it."""
        return self._server.parameter_status(b"session_authorization"), self._own(b"show role").get_value(0, 0)

    def _has_written(self) -> bool:
        """Whether the open transaction has written anything.

        Before Postgres 16, a read-only transaction can still remove large objects, or reset its own mode.
        """
        if self._status != TransactionStatus.INTRANS:
            return False
        return self._own(b"select pg_catalog.txid_current_if_assigned()").get_value(0, 0) is not None

    def _own(self, sql: bytes) -> PGresult:
        result = self._server.exec_(sql)
        if result.status not in (ExecStatus.COMMAND_OK, ExecStatus.TUPLES_OK):
            raise psycopg.OperationalError(result.error_message.decode(errors="replace"))
        return result

    def _result(self) -> PGresult:
        while self._server.flush():
            select([], [self._server.socket], [])
        while self._server.is_busy():
            self._wait()
        if (result := self._server.get_result()) is None:
            raise psycopg.OperationalError("The server closed the connection.")
        return result

    def _wait(self) -> None:
        """Wait for the server. A client that leaves meanwhile takes its query with it."""
        if self._client.fileno() in select([self._server.socket, self._client.fileno()], [], [])[0]:
            self._connection.cancel_safe(timeout=1)
            raise EOFError
        self._server.consume_input()

    def _rows(self, result: PGresult) -> None:
        columns = range(result.nfields)
        count = struct.pack("!h", len(columns))
        described = (
            (result.fname(n) or b"")
            + struct.pack("!xIhIhih", 0, 0, result.ftype(n), result.fsize(n), result.fmod(n), 0)
            for n in columns
        )
        self._send(wire.message(b"T", count + b"".join(described)))
        for row in range(result.ntuples):
            values = (result.get_value(row, column) for column in columns)
            cells = (b"\xff\xff\xff\xff" if value is None else len(value).to_bytes(4) + value for value in values)
            self._send(wire.message(b"D", count + b"".join(cells)))

    def _copy_out(self, result: PGresult) -> None:
        formats = [result.binary_tuples] * result.nfields
        self._send(wire.message(b"H", struct.pack(f"!bh{len(formats)}h", result.binary_tuples, len(formats), *formats)))
        while (taken := self._server.get_copy_data(1))[0] >= 0:
            if taken[0]:
                self._send(wire.message(b"d", bytes(taken[1])))
            else:
                self._wait()
        self._send(wire.message(b"c"))

    def _notice(self, notice: PGresult) -> None:
        fields = _fields(notice)
        if self._in_own_transaction or fields.get("C") != _ALREADY_IN_TRANSACTION:
            self._pending += wire.report(fields, b"N")

    def _ready(self) -> None:
        for name in _PARAMETERS:
            if (value := self._server.parameter_status(name)) is not None and value != self._reported.get(name):
                self._reported[name] = value
                self._send(wire.message(b"S", name + b"\0" + value + b"\0"))
        self._send(wire.message(b"Z", _STATUS_CODES.get(self._status, b"E")), flush=True)

    def _send(self, data: bytes, *, flush: bool = False) -> None:
        self._pending += data
        if flush or len(self._pending) > _SEND_BYTES:
            self._client.sendall(self._pending)
            self._pending.clear()

    @property
    def _status(self) -> int:
        return self._server.transaction_status


def _fields(result: PGresult) -> dict[str, bytes]:
    found = {code: value for code in _ERROR_FIELDS if (value := result.error_field(ord(code))) is not None}
    return {"S": b"ERROR", "M": result.error_message} | found
