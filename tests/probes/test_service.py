"""The `service` fixture, through the real command."""

import os
import re
import sys
from pathlib import Path

import pytest

from tests.support import REPOSITORY, detail, eventually, outcomes

APPLICATION = """
    import os, psycopg
    from fastapi import FastAPI
    app = FastAPI()

    @app.get("/health")
    def health(): return "ok"

    @app.post("/notes", status_code=201)
    def add(note: dict):
        with psycopg.connect(os.environ["DATABASE_URL"]) as connection:
            connection.execute("insert into notes values (%s)", [note["tenant"]])
"""
SERVER = """
    import os, psycopg, subprocess
    from http.server import BaseHTTPRequestHandler, HTTPServer

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status = 503 if self.path == "/sick" else 200
            if self.path == "/crash":
                print("out of memory")
                os._exit(9)
            if self.path == "/delete":
                try:
                    with psycopg.connect(os.environ["DATABASE_URL"], options="-c search_path=public") as connection:
                        connection.execute("delete from notes")
                except psycopg.Error:
                    status = 500
            self.send_response(status)
            self.end_headers()

    print("my key is", os.environ.get("SHOP_API_KEY"))
    if os.environ.get("HELPER"):
        subprocess.Popen(["sleep", "300"])
    HTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
"""


def test_the_plan_of_the_manual_passes_and_its_log_is_in_the_record(project):
    for library in ("fastapi", "uvicorn"):
        pytest.importorskip(library)
    project.write("app.py", APPLICATION)
    project.write("migrations/1.sql", "create table notes (tenant text)")
    project.plan("10-migrations", "def test_apply(db): db.migrate('migrations')", destructive=True)
    project.write(
        "plans/20-app.py",
        re.search(r"(?s)```python\n(.*?)```", (REPOSITORY / "docs/reference/service.md").read_text())[1],
    )
    project.plan("30-shared", "def test_untouched(db): db.query('select from notes').is_empty()")
    record = project.run(PATH=f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    assert list(outcomes(record).values()) == ["pass"] * 3, record["printed"]
    log = "".join(path.read_text() for path in (project.root / "runs/latest/").rglob("*.log"))
    assert re.search(r"\[uvicorn\] .*POST /notes.* 201", log)
    assert project.processes() == []


def test_a_server_that_dies_or_never_answers_is_an_error(project):
    project.write("server.py", SERVER.replace("os, psycopg,", "os,"))
    body = """
        import psutil
        SERVER = [sys.executable, "-S", "server.py"]
        def test_dies_at_once(service): service.start("echo no config; exit 3")
        def test_is_missing(service): service.start(["no-such-server"])
        def test_is_never_ready(service): service.start(SERVER, ready="/sick", timeout=2)
        def test_dies_on_a_request(service, http): http.get(service.start(SERVER, env={"HELPER": "1"}).url + "/crash")
        def test_dies_behind_a_wrapper(service, http):
            server = service.start(f"{sys.executable} -S server.py || sleep 300")
            with pytest.raises(warden.WardenError):
                http.get(f"{server.url}/crash")
            time.sleep(0.3)  # its connection may close a moment before its port does
        def test_starting_asserts_nothing(service): service.start(SERVER, ready=False).stop()
        def test_two_at_once(service, http):
            with service.start(SERVER) as one, service.start(SERVER, name="two") as two:
                assert one.port != two.port
                http.get(two.url)
            two.log.contains("GET /")
        def test_dies_unnoticed(service):
            service.start(SERVER)
            [server] = psutil.Process().children()
            server.kill()
            assert warden.wait_until(lambda: server.status() == "zombie")
    """
    project.plan("01-a", body)
    record = project.run(SHOP_API_KEY="maple-Otter-41")
    assert [name for name, outcome in outcomes(record).items() if outcome != "error"] == ["test_two_at_once"]
    assert outcomes(record)["test_two_at_once"] == "pass"
    for name, said in {
        "test_dies_at_once": "exited with code 3 before it answered. Its last lines:\n  no config",
        "test_is_missing": "could not start",
        "test_is_never_ready": "not ready within 2 s",
        "test_dies_on_a_request": "exited with code 9 while the plan ran",
        "test_dies_behind_a_wrapper": "stopped listening",
        "test_starting_asserts_nothing": "asserted nothing",
        "test_dies_unnoticed": "killed by signal 9",
    }.items():
        assert said in detail(record, name)
    assert "out of memory" in detail(record, "test_dies_on_a_request")
    assert not [path for path in (project.root / "runs").rglob("*.*") if b"maple" in path.read_bytes()]
    eventually(lambda: project.processes() == [])


def test_a_server_cannot_write_to_a_database_that_is_not_scratch(project, database, database_url):
    database.execute("create table notes as select 1")
    project.write("server.py", SERVER)
    body = "def test_delete(service, http): http.get(service.start([sys.executable, 'server.py']).url + '/delete')"
    project.plan("01-a", body)
    assert project.run(DATABASE_URL=database_url)["exit"] == 1
    assert database.execute("select count(*) from notes") == [(1,)]


def test_a_projects_own_fixture_of_that_name_stays(project):
    own = "import pytest\n@pytest.fixture\ndef service(): return 'ours'\n"
    check = "def test_own(service): assert service == 'ours'"
    project.write("plans/billing/conftest.py", own)
    project.plan("billing/01-from-conftest", check)
    project.plan("02-from-the-plan", own + check)
    project.plan("03-wardens", "def test_wardens(service): assert service.review() == []")
    assert [check["outcome"] for check in project.run()["checks"]] == ["pass"] * 3


def test_the_log_holds_what_a_server_does_after_it_has_answered(project):
    late = "self.end_headers()\n            self.wfile.flush(); sum(range(20_000_000)); print('failed', self.path)"
    project.write("server.py", SERVER.replace("os, psycopg,", "os,").replace("self.end_headers()", late))
    body = """
        import socket
        def test_log(service):
            server = service.start([sys.executable, "-S", "server.py"], ready=False)
            with socket.create_connection(("127.0.0.1", server.port)) as client:
                client.sendall(b"GET /signup HTTP/1.0\\r\\n\\r\\n")
                assert b" 200 " in client.recv(100)
            server.log.lacks("failed /signup")
    """
    project.plan("01-a", body)
    record = project.run()
    assert outcomes(record) == {"test_log": "fail"}
    assert "failed /signup" in detail(record, "test_log")
