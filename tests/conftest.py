import os
from contextlib import suppress
from uuid import uuid4

import pytest
from hypothesis import settings
from pytest_postgresql.janitor import DatabaseJanitor

from tests.support import Project
from warden.outcomes import Unavailable
from warden.postgres.connections import Connections
from warden.postgres.programs import find_program
from warden.postgres.throwaway import USER, Throwaway

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


def pytest_configure():
    with suppress(Unavailable):  # plans call psql, which may be only beside the server
        os.environ["PATH"] += f":{find_program('psql').parent}"


@pytest.fixture(scope="session")
def server():
    throwaway = Throwaway()
    throwaway.start()
    yield throwaway
    throwaway.close()


@pytest.fixture
def database_url(server):
    """A new, empty database on a real server."""
    name = f"test_{uuid4().hex[:12]}"
    with DatabaseJanitor(user=USER, host=str(server.folder), port=5432, dbname=name):
        yield f"{server.url.rpartition('/')[0]}/{name}"


@pytest.fixture
def database(database_url):
    """Connections that may write to that database: `database.execute(sql)`, `Query(database, sql)`."""
    connections = Connections(database_url, may_write_to=database_url.rpartition("/")[2])
    yield connections
    connections.close()


@pytest.fixture
def project(tmp_path):
    (tmp_path / "warden.toml").touch()
    return Project(tmp_path)
