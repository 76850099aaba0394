import gzip
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.support import free_port
from warden.outcomes import Failed, Unavailable, UsageError, WardenError
from warden.probes.code import Code
from warden.probes.command import Command
from warden.probes.http import Http


@pytest.fixture
def code(tmp_path):
    (tmp_path / "src/.hidden").mkdir(parents=True)
    (tmp_path / "src/a.py").write_bytes(b"# caf\xe9\r\nimport os\r\nDEBUG = False\r\n")
    (tmp_path / "src/.hidden/b.py").write_text("import os\n\nDEBUG = True\n")
    (tmp_path / "[id].json").write_text('\ufeff{"version": 2}')
    (tmp_path / "wide.txt").write_text("DEBUG = True", "utf-16")
    return Code(tmp_path)


def test_code_that_holds(code):
    assert code.file("src/a.py").contains("os\nDEBUG").matches(r"^DEBUG = \w+$").lacks("True").lacks_match("^os")
    assert code.files("src/**/*.py").contains("import os").contains("True", in_any=True)
    assert code.file("[id].json").jq(".version").equals(2)
    assert code.lacks_file("src/*.js")
    assert code.lacks_file("legacy/")
    assert code.lacks_file("src/old.py")


@pytest.mark.parametrize(
    ("probe", "said"),
    [
        (lambda code: code.file("src/old_name.py").lacks("debug=True"), "src/old_name.py"),
        (lambda code: code.files("gone/*.py").lacks("debug=True"), "no match"),
        (lambda code: code.file("src"), "a folder"),
        (lambda code: code.files("src/**").lacks("True"), "src/.hidden/b.py:3"),
        (lambda code: code.files("src/**").contains("True"), "none in src/a.py"),
        (lambda code: code.files("src/**").matches("none", in_any=True), "any of 2 files"),
        (lambda code: code.lacks_file("scr/**/*.orig"), "no folder scr"),
        (lambda code: code.lacks_file("scr/old/a.py"), r'lacks_file\("scr"\)'),
        (lambda code: code.lacks_file("/src/a.py"), "have: src/a.py"),
        (lambda code: code.lacks_file("src/a.py/"), "have: src/a.py"),
        (lambda code: code.lacks_file("[id].json"), "no such file"),
    ],
)
def test_code_that_does_not(code, probe, said):
    with pytest.raises(Failed, match=said):
        probe(code)


def test_unreadable_text_does_not_satisfy_lacks(code):
    with pytest.raises(WardenError, match="UTF-16"):
        code.file("wide.txt").lacks("DEBUG")


def test_text_is_not_absent_just_because_it_is_spelt_another_way(code, tmp_path):
    (tmp_path / "unmarked.txt").write_text("DEBUG = True", "utf-16-le")
    (tmp_path / "decomposed.txt").write_text("cafe\u0301")
    (tmp_path / "[id]").mkdir()
    (tmp_path / "[id]/page.orig").touch()
    for probe in (
        lambda: code.file("unmarked.txt").lacks("DEBUG"),
        lambda: code.file("decomposed.txt").lacks("caf\u00e9"),
        lambda: code.file("src/a.py").lacks("os\r\nDEBUG"),
        lambda: code.lacks_file("[id]/*.orig"),
        lambda: code.lacks_file("scr/a.p?"),
    ):
        with pytest.raises(Failed):
            probe()
    with pytest.raises(WardenError, match="not all UTF-8"):
        code.file("src/a.py").lacks("caf\u00e9")


@pytest.mark.parametrize("pattern", ["src/*.{py,js}", "src/*.(py|js)", "src/**.py", "src\\*.py", "~/.netrc", ""])
def test_a_glob_that_would_match_too_little_is_refused(code, pattern):
    for probe in (code.lacks_file, code.files):
        with pytest.raises(UsageError, match="not a glob"):
            probe(pattern)


@pytest.mark.parametrize(
    ("script", "exit_code"),
    [("! no-such-program", 0), ('test -z "$(no-such-program)"', 0), ("./no-such-program", None), (" ", 0)],
)
def test_a_command_that_never_ran_is_an_error(tmp_path, script, exit_code):
    with pytest.raises(WardenError) as error:
        Command(tmp_path).run(script, exit_code=exit_code)
    assert error.value.outcome == "error"


def test_a_command_gives_its_output_and_exit_code_to_assert_on(tmp_path):
    command = Command(tmp_path)
    assert command.run(["echo", "$HOME; a b"]).stdout.equals("$HOME; a b")
    assert command.run("cat; echo $A >&2", input='{"a": 1}', env={"A": "said"}).stderr.equals("said")
    assert command.run("echo '[3]'; exit 2", exit_code=2).stdout.jq(".[0]").equals(3)
    assert command.run("exit 3", exit_code=None).exit_code.equals(3)
    for script in ("false; true", "false | cat", "a=$(false; true)", "no-such-program", "echo $NOT_SET_ANYWHERE"):
        with pytest.raises(Failed, match="want: 0"):
            command.run(script).stdout.lacks("error")
    with pytest.raises(WardenError, match="could not start"):
        command.run(["no-such-program"])
    with pytest.raises(WardenError, match="time limit"):
        command.run(["sleep", "5"], timeout=0.05)


class Handler(BaseHTTPRequestHandler):
    """Answers with the status in the path, and echoes the body with its type and encoding."""

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))) or b"oops"
        self.send_response(int(self.path[1:4]))
        self.send_header("Location", "/200")
        self.send_header("X-Powered-By", "Express")
        self.send_header("Set-Cookie", "session=private; Path=/")
        self.send_header("Set-Cookie", "theme=dark; HttpOnly")
        self.send_header("Set-Cookie", "__Secure-sid=2; domain=.x.test; samesite=none; Path=/app")
        self.send_header("Set-Cookie", "session=; Path=/old; Max-Age=0; HttpOnly")
        for name in ("Content-Type", "Content-Encoding"):
            if name in self.headers:
                self.send_header(name, self.headers[name])
        self.send_header("Content-Length", len(body) + self.path.endswith("cut"))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST


@pytest.fixture
def site():
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_response_gives_its_status_headers_and_body_to_assert_on(site):
    http = Http()
    assert http.post(f"{site}/201", json={"ok": True}).body.jq(".ok").equals(True)
    assert http.get(f"{site}/302", status=302).headers.jq(".location").equals("/200")
    assert http.get(f"{site}/404", status=None).status.equals(404)
    for status in (302, 500):
        with pytest.raises(Failed, match=f"have: {status}\nwant: 2xx\nbody: oops"):
            http.get(f"{site}/{status}").body.lacks("error")
    with pytest.raises(WardenError, match="IncompleteRead"):
        http.get(f"{site}/200-cut")
    with pytest.raises(Unavailable):
        http.get(f"http://127.0.0.1:{free_port()}/")


def test_headers_are_found_in_any_case_and_however_often_they_are_sent(site):
    response = Http().get(f"{site}/200")
    assert response.headers.contains("X-POWERED-BY").lacks("X-Debug")
    assert response.header("x-powered-by").equals("Express")
    assert response.header("Set-Cookie").contains("session=").contains("theme=")
    assert response.cookie("theme").contains("HttpOnly")
    for probe in (
        lambda: response.headers.lacks("X-Powered-By"),
        lambda: response.header("X-Debug"),
        lambda: response.headers.jq('."set-cookie"').lacks("session"),
        lambda: response.cookie("session").contains("HttpOnly"),
        lambda: response.cookie("gone"),
    ):
        with pytest.raises(Failed) as failure:
            probe()
        assert "private" not in str(failure.value)
    for probe in (
        lambda: response.headers.lacks("X-Powered-By: Express"),
        lambda: response.headers.lacks("express"),
        lambda: response.headers.jq('has("X-Powered-By")'),
    ):
        with pytest.raises(UsageError):
            probe()


def test_case_does_not_hide_a_header_or_an_attribute(site):
    response = Http().get(f"{site}/200", status="200")
    headers, cookie = response.headers, response.cookie("__Secure-sid")
    assert "X-Powered-By" in headers.found
    assert headers.found.get("X-Powered-By") == headers.found["X-POWERED-BY"] == "Express"
    assert (
        cookie.contains("SameSite=None").contains("Path=/app").contains("sid=2").lacks("Secure").lacks("SameSite=Lax")
    )
    for probe in (
        lambda: headers.jq("keys").lacks("X-Powered-By"),
        lambda: headers.lacks("x_powered_by"),
        lambda: response.header("X-Powered-By").lacks("express"),
        lambda: cookie.contains("Secure"),
        lambda: cookie.contains("Path=/"),
        lambda: cookie.lacks("SameSite=None"),
        lambda: cookie.lacks("Domain="),
        lambda: cookie.lacks_match("SameSite=(None|Lax)"),
    ):
        with pytest.raises(Failed):
            probe()


def test_a_request_that_could_show_nothing_is_refused(site):
    for probe in (
        lambda: Http().get(f"{site}/200", status=(200, 201)),
        lambda: Http().request("HEAD", f"{site}/200", status=None).body.lacks("oops"),
        lambda: Http().post(f"{site}/200", body=gzip.compress(b"secret " * 9)).body.lacks("secret"),
    ):
        with pytest.raises(UsageError):
            probe()


def test_a_body_is_read_as_the_response_declares(site):
    def echo(body, **headers):
        sent = {name.replace("_", "-"): value for name, value in headers.items()}
        return Http().post(f"{site}/200", body=body, headers=sent).body

    for charset in ("ISO-8859-1", "utf-16", '"UTF-8"'):
        assert echo("café".encode(charset.strip('"')), Content_Type=f"text/plain; charset={charset}").equals("café")
    assert echo(gzip.compress(b"ok"), Content_Encoding="gzip").equals("ok")
    with pytest.raises(Failed, match="escaped"):
        echo(rb'{"hash": "$2b\/caf\u00e9"}').lacks("$2b/café")
    for headers, said in [
        ({"Content_Type": "text/plain; charset=klingon"}, "unknown"),
        ({"Content_Encoding": "compress"}, "can't unpack"),
        ({}, "not all UTF-8"),
    ]:
        with pytest.raises(WardenError, match=said):
            echo("café".encode("latin-1"), **headers).lacks("café")
