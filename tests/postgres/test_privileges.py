from uuid import uuid4

import pytest

from warden.postgres.connections import connect
from warden.postgres.privileges import reader_role_sql, way_to_write

DEFINER = "create function f() returns void language sql security definer as 'delete from t'"
GRANTS = {
    "alter role ME superuser": "is a superuser",
    "alter role ME createrole": "can create roles",
    "alter role ME createdb": "can create databases",
    "alter role ME replication": "replication",
    "alter table t owner to ME; revoke all on t from ME": "owns table public.t",
    "alter database THIS owner to ME": "owns database",
    "grant truncate on t to ME": "can write to public.t",
    "grant update (n) on t to ME": "can write to public.t",
    "grant delete on t to public": "can write to public.t",
    "create view v as table t; grant insert on v to ME": "can write to public.v",
    "create role ME_b noinherit role ME; create role ME_a role ME_b; grant delete on t to ME_a": "_a can write",
    "grant warden to ME": "its role warden is a superuser",
    "grant pg_write_all_data to ME": "pg_write_all_data",
    "grant pg_execute_server_program to ME": "pg_execute_server_program",
    "grant usage on sequence t_n_seq to ME": "sequence",
    "grant create on schema public to public": "can create tables",
    "grant create on database THIS to ME": "can create schemas",
    "select lo_create(4242); grant update on large object 4242 to ME": "large object",
    "grant pg_signal_backend to ME": "pg_signal_backend",
    "grant execute on function pg_stat_reset to ME": "pg_stat_reset(), which acts outside",
    "grant execute on function lo_export to ME": "lo_export",
    "grant pg_monitor to ME": "",
    DEFINER: "can call public.f()",
    f"{DEFINER}; revoke execute on function f from public": "",
    "create function g() returns bigint language sql stable security definer as 'select count(*) from t'": "",
    "grant select, references on t to ME; grant select on t_n_seq to ME": "",
}


def test_each_way_to_write_is_found(database, database_url):
    role, name = f"role_{uuid4().hex[:8]}", database_url.rpartition("/")[2]
    database.execute(f"create table t (n serial); create role {role} noinherit; grant pg_read_all_data to {role}")
    with connect(database_url) as connection:
        for grant, expected in GRANTS.items():
            with connection.transaction(force_rollback=True):
                connection.execute(grant.replace("ME", role).replace("THIS", name))
                connection.execute(f"set local session authorization {role}")
                found = way_to_write(connection)
            if expected not in found or bool(found) != bool(expected):
                pytest.fail(f"After `{grant}`: {found!r}")


def test_a_role_that_can_call_dblink_can_write_until_doctors_sql_has_run(database, database_url):
    if not database.execute("select name from pg_available_extensions where name = 'dblink'"):
        pytest.skip("this Postgres has no dblink")
    role = f"role_{uuid4().hex[:8]}"
    database.execute(f"create extension dblink; create role {role}")
    with connect(database_url) as connection:
        revocations = [statement for statement in reader_role_sql(connection) if statement.startswith("revoke")]
        connection.execute(f"set session authorization {role}")
        assert "dblink" in way_to_write(connection)
        database.execute("".join(revocations))
        assert way_to_write(connection) == ""
