"""The reference cases for markdown plans and contracts, through the real command."""

import json
import shutil
import socket
import socketserver
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from select import select

import pytest

from tests.support import needs, shared, strict_json

FAULTS = range(24)
STATUSES = {"pass": "pass", "fail": "fail", "error": "fail", "skip": "skip"}


def expected(kind):
    return json.loads(shared(f"cases/{kind}/expected.json").read_text())


def copy_case(name, suite):
    shutil.copytree(shared(f"cases/markdown/{name}"), suite.root, dirs_exist_ok=True, copy_function=shutil.copyfile)
    for folder in (suite.root, *filter(lambda path: path.is_dir(), suite.root.rglob("*"))):
        folder.chmod(0o700)


@pytest.fixture
def tcp_url(server, database_url):
    """The test server, reached through a loopback port."""

    class Relay(socketserver.BaseRequestHandler):
        def handle(self):
            with socket.socket(socket.AF_UNIX) as postgres:
                postgres.connect(f"{server.folder}/.s.PGSQL.5432")
                other = {self.request: postgres, postgres: self.request}
                while data := (ready := select(list(other), [], [])[0][0]).recv(65536):
                    other[ready].sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as relay:
        threading.Thread(target=relay.serve_forever, args=[0.01]).start()
        yield f"postgresql://warden@127.0.0.1:{relay.server_address[1]}/{database_url.rpartition('/')[2]}"
        relay.shutdown()


def test_the_compatible_suite_matches_assertion_for_assertion(suite, tcp_url):
    right = expected("markdown")["compatible"]
    needs("curl", "jq")
    copy_case("compatible", suite)
    suite.write("warden.toml", f"scratch = ['{tcp_url.rpartition('/')[2]}']")
    suite.results(DATABASE_URL=tcp_url)
    record, runs = suite.record, suite.root / ".warden/runs"
    assert record["exit"] == right["exit"]
    assert [plan["path"] for plan in record["plans"]] == [f".warden/plans/{plan['plan']}" for plan in right["plans"]]
    history = [strict_json(line) for line in (runs / "asserts.jsonl").read_text().splitlines()]
    wanted = [assertion for plan in right["plans"] for assertion in plan["assertions"]]
    assert [(line["name"], line["status"]) for line in history] == [(each["name"], each["status"]) for each in wanted]
    assert all(each.get("detail", line["detail"]) == line["detail"] for each, line in zip(wanted, history, strict=True))
    seen = [{key: each[key] for key in ("name", "value", "note")} for each in record["observations"]]
    assert seen == [observation for plan in right["plans"] for observation in plan["observations"]]
    summary = (runs / f"{record['run']}.md").read_text()
    assert "Total: {pass} passed, {fail} failed, {skip} skipped".format_map(right["totals"]) in summary
    for plan in right["plans"]:
        name = plan["plan"].rpartition("/")[2].removesuffix(".md")
        assert f"- {plan['verdict'].upper()} {name} (" in summary
        log = (suite.root / f".warden/logs/{name}-{record['run']}.log").read_text()
        assert all(text in log for text in plan.get("log_contains", []))


@pytest.mark.parametrize("number", FAULTS)
def test_each_fault_gives_its_right_result(suite, database_url, number):
    cases = expected("markdown")["faults"]
    assert len(cases) == len(FAULTS)
    case = cases[number]
    copy_case("faults", suite)
    suite.write("warden.toml", f"timeout = {case.get('time_limit_seconds', 60)}")
    runs = range(case.get("simultaneous_runs", 1))
    with ThreadPoolExecutor() as pool:
        records = list(pool.map(lambda _: suite.run(*case["args"], DATABASE_URL=database_url), runs))
    record = suite.record = records[0]
    assert (record["exit"] == 0) == (case["exit"] == "zero")
    assert len({each.get("run") for each in records}) == len(runs)
    assert all(text in record["printed"] for text in case.get("output_contains", []))
    assert all(text in suite.written() for text in case.get("log_contains", []))
    assert not any(text in suite.written() for text in case.get("never_written", []))
    if case["verdict"] is None:
        assert "checks" not in record
        return
    assert record["verdict"] == {"pass": "pass", "skip": "incomplete"}.get(case["verdict"], "fail")
    own = [(check["name"], STATUSES[check["outcome"]]) for check in record["checks"] if check["outcome"] != "error"]
    if case.get("may_refuse"):
        [refusal] = record["checks"]
        lines = (suite.root / ".warden/plans" / case["plan"]).read_text().splitlines()
        assert lines[refusal["line"] - 1].strip().startswith(("```", "~~~"))
    elif case["assertions"] is not None:
        assert own == [(each["name"], each["status"]) for each in case["assertions"]]


def lay_out(project, name):
    (project.root / "warden.toml").unlink(missing_ok=True)
    case = expected("contracts")["files"][name]
    shutil.copyfile(shared(f"cases/contracts/{name}"), project.root / name)
    for other in case.get("other_files", []):
        project.write(other, "text\n")
    return case, project.root / name


@pytest.mark.parametrize("name", ["met.md", "not-met.md", "undecided.md", "malformed.md", "scope.md"])
def test_each_contract_gives_its_right_result(project, name):
    case, path = lay_out(project, name)
    # The reference passes a criterion in which commands fail unseen, and Warden doesn't: see test_evidence.py.
    path.write_bytes(before := path.read_bytes().replace(b"false; false | true", b"true"))
    listing = project.warden("list", name).stdout
    assert all(command in listing for command in case.get("list_shows", []))
    assert not any((project.root / file).exists() for file in case.get("list_never_creates", []))

    record = project.run(name)
    assert (record["exit"], record["verdict"], path.read_bytes()) == (case["exit"], case["verdict"], before)
    for check, right in zip(record["checks"], case["criteria"], strict=True):
        assert check["name"].startswith(f"{right['number']}. ")
        assert (check["outcome"], check["reason"]) == (right["outcome"], right.get("reason"))
        assert right.get("detail_contains", "") in check["detail"]
        assert "names_line" not in right or f"line {right['names_line']}" in check["detail"]
    assert all((project.root / file).exists() for file in case.get("run_creates", []))
    assert not any((project.root / file).exists() for file in case.get("run_never_creates", []))

    assert project.run(name, "--write-evidence", "--require-verdict")["exit"] == case.get(
        "exit_with_require_verdict", case["exit"]
    )
    pairs = zip(before.decode().split("\n"), path.read_text().split("\n"), strict=True)
    changed = [(old.partition("EVIDENCE: "), new.partition("EVIDENCE: ")) for old, new in pairs if old != new]
    assert all(old[:2] == new[:2] for old, new in changed)
    assert [new[2] for _, new in changed] == [each["evidence"] for each in case["criteria"] if "evidence" in each]


@pytest.mark.parametrize("number", range(6))
def test_scope_and_request_against_a_base(project, number):
    case, path = lay_out(project, "scope.md")
    change = case["with_base"][number]
    commit = "git add -A && git -c user.name=t -c user.email=t@t commit -qm change"
    subprocess.run(f"git init -q && {commit} && git tag base", shell=True, cwd=project.root, check=True)
    for name in change.get("write", []):
        project.write(name, "text\nmore\n")
    path.write_text(path.read_text().replace(*change.get("replace", ["", ""])))
    if change.get("commit"):
        subprocess.run(commit, shell=True, cwd=project.root, check=True)
    project.run("scope.md")  # its own record must not count against it
    record = project.run("scope.md", "--base", "base")
    scope, request = record["checks"][1:]
    assert (scope["outcome"], request["outcome"], record["exit"]) == (
        change["scope"],
        change["request"],
        change["exit"],
    )
    assert all(name in scope["detail"] for name in change.get("outside", []))
