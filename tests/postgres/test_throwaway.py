import socket
import threading
from contextlib import closing
from urllib.parse import urlsplit
from uuid import uuid4

import psycopg
import pytest

from tests.support import eventually, outcomes
from warden.config.redaction import redact
from warden.core.fingerprints import of_message
from warden.postgres.throwaway import Throwaway


def log_in(server, **settings):
    return psycopg.connect(server.open().url, autocommit=True, **settings)


def test_plans_get_an_address_that_any_client_can_read_and_no_report_shows_its_password(project):
    body = """
        import asyncpg, configparser, psycopg
        from urllib.parse import urlsplit
        async def test_by_its_parts():
            url = urlsplit(os.environ["DATABASE_URL"])
            parts = dict(host=url.hostname, port=url.port, user=url.username, password=url.password)
            connection = await asyncpg.connect(**parts, database=url.path[1:])
            assert await connection.fetchval("select 1") == 1
        def test_in_an_ini_file(db):  # as Alembic does
            settings = configparser.ConfigParser()
            settings["alembic"] = {"url": os.environ["DATABASE_URL"]}
            assert psycopg.connect(settings["alembic"]["url"]).execute("select 1").rowcount
        def test_variables(command):
            command.run('pg_dump "postgresql://$PGUSER:$PGPASSWORD@$PGHOST:$PGPORT/$PGDATABASE"')
            command.run("psql -U postgres -XAtc 'select user'").stdout.equals("postgres")
        def test_shown():
            open("password", "w").write(password := os.environ["PGPASSWORD"])
            print(password)
            assert password == ""
    """
    project.plan("01-a", body)
    record = project.run()
    assert list(outcomes(record).values()) == ["pass", "pass", "pass", "fail"]
    stored = [path.read_text() for path in (project.root / "runs").rglob("*") if path.is_file()]
    assert (project.root / "password").read_text() not in "".join([record["printed"], *stored])


@pytest.mark.parametrize("method", ["scram-sha-256", "md5"])
def test_the_port_takes_the_runs_password_or_the_roles_own_and_no_other(server, method):
    role = f"r{uuid4().hex[:8]}"
    with log_in(server) as admin:
        admin.execute(f"set password_encryption = '{method}'; create role {role} login password 'héron'")
        for settings in ({"user": role}, {"user": role, "password": "héron"}):
            with log_in(server, **settings) as connection:
                assert connection.execute("select user").fetchone() == (role,)
        for user, password in ((role, "heron"), ("warden", "héron"), ("postgres", "postgres"), ("o'brien", "x")):
            with pytest.raises(psycopg.OperationalError, match="password authentication failed"):
                log_in(server, user=user, password=password)
        with pytest.raises(psycopg.OperationalError, match="no password supplied"):
            log_in(server, password="")
        admin.execute(f"alter role {role} valid until '2001-01-01'")
        with pytest.raises(psycopg.OperationalError, match="password authentication failed"):
            log_in(server, user=role, password="héron")


def test_the_port_carries_large_values_and_cancellations(server):
    with log_in(server) as connection:
        text = "x" * 3_000_000
        assert connection.execute("select %s::text", [text]).fetchone() == (text,)
        threading.Timer(0.2, connection.cancel_safe).start()
        with pytest.raises(psycopg.errors.QueryCanceled):
            connection.execute("select pg_sleep(20)")
        process = connection.info.backend_pid
    with log_in(server) as other:
        eventually(lambda: not other.execute("select from pg_stat_activity where pid = %s", [process]).rowcount)


def test_processes_share_one_port_which_closes_with_the_server():
    with closing(Throwaway()) as first, closing(Throwaway(first.name)) as second:
        address = first.open()
        assert (second.open().url, first.is_started) == (address.url, False)
        assert first.is_reached_by(address.with_database("copy").url)
        assert urlsplit(address.url).password not in redact(f"PGPASSWORD is {address.settings['password']}")
    with socket.create_server((address.host, int(address.port))):
        assert not first.folder.exists()


def test_a_failure_that_quotes_the_address_keeps_its_fingerprint(server):
    def fingerprint(address):
        libpq = f'connection to server at "{address.host}", port {address.port} failed'
        return of_message(f"{libpq}: {address.url} {address.settings['password']}")

    with closing(Throwaway()) as other:
        assert fingerprint(server.open()) == fingerprint(other.open())
