"""Sign-in strategies, API functions and waits, against servers on loopback."""

import base64
import json
import os
import shutil
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support import free_port, needs

PASSWORD, TOKEN = 'heron "quoted" \\ $pass', "heron-token-1"
CREDENTIALS = {
    ("Cookie", f"session={TOKEN}"),
    ("Authorization", f"Bearer {TOKEN}"),
    ("Authorization", f"Basic {base64.b64encode(f'ann:{PASSWORD}'.encode()).decode()}"),
    ("X-Key", TOKEN),
}


class Application(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        sent = json.loads(body) if self.headers["Content-Type"] == "application/json" else None
        if self.path == "/signin":
            allowed, answer = sent == {"login": "ann", "password": PASSWORD}, {"data": {"jwt": TOKEN}}
            allowed &= self.headers["Origin"] in (None, "http://app")
        else:
            allowed = bool(CREDENTIALS & set(self.headers.items()))
            answer = {"sent": sent, "admin": False, "method": self.command}
        data = json.dumps(answer if allowed else {}).encode()
        self.send_response(200 if allowed else 401)
        self.send_header("Content-Length", len(data))
        if allowed:
            self.send_header("Set-Cookie", f"session={TOKEN}")
        self.end_headers()
        self.wfile.write(data * (self.command != "HEAD"))

    do_GET = do_PUT = do_HEAD = do_POST


@pytest.fixture
def site(suite):
    needs("curl", "jq")
    with ThreadingHTTPServer(("127.0.0.1", 0), Application) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        suite.settings |= {"SITE": f"http://127.0.0.1:{server.server_port}", "PORT": server.server_port}
        suite.settings |= {"CLOSED": free_port(), "no_proxy": "127.0.0.1"}
        yield
        server.shutdown()


@pytest.mark.parametrize("strategy", ["cookie-session", "jwt-cookie", "jwt-bearer", "api-key", "basic-auth", "custom"])
def test_signing_in_and_out(suite, site, strategy):
    suite.configure(f"""
        WARDEN_AUTH_STRATEGY={strategy} WARDEN_AUTH_SIGNIN_URL=$SITE/signin WARDEN_AUTH_ORIGIN=http://app
        WARDEN_AUTH_USERNAME_FIELD=login WARDEN_AUTH_TOKEN_PATH=.data.jwt WARDEN_AUTH_CUSTOM=$WARDEN_DIR/custom.sh
        WARDEN_AUTH_HEADER=X-Key WARDEN_AUTH_TOKEN_ENV=OURS
        WARDEN_USERS_Ann_email=ann WARDEN_USERS_Ann_password='{PASSWORD}'
        {f"export OURS={TOKEN}" if strategy == "api-key" else ""}
    """)
    custom = f"""
        _warden_signin_custom_impl() {{ [ "$2" != wrong ] && export WARDEN_AUTH_TOKEN={TOKEN}; }}
        _warden_authed_curl_custom_impl() {{ curl -s -H "X-Key: ${{WARDEN_AUTH_TOKEN:-}}" "$@"; }}
    """
    suite.write(".warden/custom.sh", custom)
    code = """
        IFS=$'\\n\\t'
        warden_api_status_eq before 401 GET $SITE/me
        warden_signin_as Ann; same signin $? 0
        warden_api_status_eq after 200 PUT $SITE/me '{"a": 1}'
        same head "$(warden_api_status HEAD $SITE/me)" 200
        same post "$(warden_api_post $SITE/me '{"a": [1]}' | jq -c .sent)" '{"a":[1]}'
        same get "$(warden_api_get $SITE/me | jq -r .method)" GET
        same false "$(warden_api_json_path $SITE/me .admin)|$(warden_api_json_path $SITE/me .absent)" 'false|'
        warden_authed_curl -v $SITE/me; warden_token
        jar=${WARDEN_AUTH_COOKIE_JAR:-none}
        warden_signout
        warden_api_status_eq signed-out 401 GET $SITE/me
        same jar "$(ls $jar 2>/dev/null || true)" ""
        warden_signin_as nobody; same no-slot $? 1
        OURS=; warden_signin ann wrong
        same rejected "$(($? != 0))" "$([ $WARDEN_AUTH_STRATEGY = basic-auth ] && echo 0 || echo 1)"
        warden_api_status_eq still-out 401 GET $SITE/me
        same unreachable "$(warden_api_status GET http://127.0.0.1:$CLOSED || true)" 000
    """
    suite.script("1-a", code)
    suite.passes(13)
    assert strategy.startswith("basic") or "heron" not in suite.written()
    assert not any(value in suite.written() for _, value in CREDENTIALS if value.startswith("Basic"))


def test_a_wrong_status_and_an_unknown_strategy_fail(suite, site):
    suite.script("1-a", "warden_api_status_eq me 200 GET $SITE/me\nWARDEN_AUTH_STRATEGY=other; warden_signin a b; true")
    assert suite.results() == [("me", "fail"), ("broke", "error")]
    assert suite.record["checks"][0]["detail"].endswith("/me returned 401, expected 200")


def test_waits(suite, site):
    code = """
        warden_wait_http $SITE/me 1 401; same any-code $? 0
        warden_wait_http $SITE/me 1; same other-code $? 1
        warden_wait_port 127.0.0.1 $PORT 1; same open $? 0
        warden_wait_port 127.0.0.1 $CLOSED 1; same closed $? 1
        warden_wait_redis 127.0.0.1 $CLOSED 1; same no-redis $? 1
    """
    suite.script("1-a", code)
    suite.passes(5)


def test_waiting_for_a_real_redis(suite):
    program, port = shutil.which("redis-server") or pytest.skip("needs redis-server"), free_port()
    suite.script("1-a", f"warden_wait_redis 127.0.0.1 {port} 10; same answers $? 0")
    with subprocess.Popen([program, "--bind", "127.0.0.1", "--port", str(port), "--save", ""], cwd=suite.root) as redis:
        try:
            suite.passes(1)
        finally:
            redis.kill()


def test_hurl_and_the_browser_through_stand_ins(suite):
    """These show what the functions pass to the tools and make of the answers, not that the tools accept it."""
    suite.write(
        "bin/hurl", '#!/bin/sh\necho "$@" >> calls\ncase "$*" in *bad*) echo one; echo error: no; exit 4; esac\n'
    )
    suite.write("bin/npx", '#!/bin/sh\necho "$@" >> calls\n[ "$2" = fill ] || printf %s "$3"\n[ "$3" != text=gone ]\n')
    for name in ("hurl", "npx"):
        (suite.root / "bin" / name).chmod(0o755)
    code = """
        warden_hurl_test a/good.hurl; warden_hurl_test bad.hurl named --variable a=b
        warden_browser_eval_true true; same true $? 0
        warden_browser_eval_true untrue; same untrue $? 1
        warden_browser_text_exists there; same there $? 0
        warden_browser_text_exists gone; same gone $? 1
        same quiet "$(warden_browser_login http://app ann secret 5; warden_browser_open http://app)" ""
    """
    suite.script("1-a", code)
    results = suite.results(PATH=f"{suite.root}/bin:{os.environ['PATH']}")
    assert [result for result in results if result[1] != "pass"] == [("named", "fail")]
    assert (results[0][0], len(results), suite.record["checks"][1]["detail"]) == ("good", 7, "error: no")
    calls = (suite.root / "calls").read_text().splitlines()
    assert (calls[1], calls[-1]) == ("--test --variable a=b bad.hurl", "agent-browser wait body --timeout 8000")
