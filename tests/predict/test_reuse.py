"""A stored answer is reused only while the classifier's arguments and code are unchanged."""

import functools
import json
import os
import queue
import socket
import sqlite3
import subprocess
import sys
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing

import pytest

import warden
from tests.predict.rows import ANSWERING, column, gold
from tests.support import REPOSITORY, clean_environment, strict_json

# Each classifier depends on the file of its own name, in which "x" is then changed to "y".
APPLICATION = {
    "direct.py": 'def ask(_): return "x"',
    "helper.py": 'def label(): return "x"',
    "constant.py": 'LABEL = "x"',
    "base.py": 'class Base:\n    @property\n    def label(self): return "x"',
    "lazy.py": "from . import inner\ndef label(): return inner.LABEL",
    "inner.py": 'LABEL = "x"',
    "computed.py": 'LABEL = "x"',
    "registered.py": 'RULES = {"a": lambda: "x"}',
    "decorated.py": 'import functools\n@functools.singledispatch\ndef ask(_): return "x"',
    "schema.py": 'import enum, pydantic\nclass Kind(enum.Enum):\n    A = "x"\n'
    "class Answer(pydantic.BaseModel):\n    label: Kind | None = Kind.A",
    "prompt.txt": '"x"',
    "forked.txt": '"x"',
    "cached.txt": '"x"',
    "program.py": "import json, sys\nfrom app import spoken\n"
    "for line in sys.stdin: print(json.dumps(json.loads(line) | {'label': spoken.LABEL}))",
    "spoken.py": 'LABEL = "x"',
    "unused.py": 'LABEL = "x"',
    "__init__.py": "",
}
SCRIPT = """
import functools, importlib, json, logging, os, pathlib, sys, warden
import app.helper
from app import base, constant, decorated, direct, registered, schema

class Child(base.Base):
    def __call__(self, _):
        logging.getLogger("app").debug("asked")
        with open("calls.log", "a") as log: log.write("asked")
        return self.label

def lazily(_):
    from app.lazy import label
    return label()

def read(name): return json.loads((pathlib.Path(__file__).parent / "app" / name).read_text())
remembered = functools.cache(read)
remembered("cached.txt")

classifiers = {
    "direct.py": direct.ask,
    "helper.py": lambda _: app.helper.label(),
    "constant.py": lambda _: constant.LABEL,
    "base.py": Child(),
    "inner.py": lazily,
    "computed.py": lambda _: importlib.import_module("app." + "computed").LABEL,
    "registered.py": lambda _: [rule() for rule in registered.RULES.values()],
    "decorated.py": decorated.ask,
    "schema.py": lambda _: schema.Answer(),
    "prompt.txt": lambda _: read("prompt.txt"),
    "forked.txt": lambda _: read("forked.txt"),
    "cached.txt": lambda _: remembered("cached.txt"),
    "spoken.py": warden.Program([sys.executable, "-m", "app.program"]),
    "variable": lambda _: os.environ["LABEL_OF_THE_DAY"],
}
rows = [{"id": 1, "gold": "x", "text": ""}]
options = {"version": "1", "labels": ["x", "y"]}
results = {}
for name, each in classifiers.items():
    made = warden.classify(each, rows, isolate=name == "forked.txt", **options)
    results[name] = [*made.rows[0]["predicted"], made.live_run.reused, made.live_run.said]
print(json.dumps(results))
"""


def test_each_change_that_reaches_a_classifier_is_asked_again_and_no_other(project):
    for name, text in APPLICATION.items():
        project.write(f"app/{name}", text)
    project.write("ask.py", SCRIPT)

    def run(label):
        environment = clean_environment(PYTHONPATH=REPOSITORY, LABEL_OF_THE_DAY=label, TERM_SESSION_ID=time.time())
        return strict_json(subprocess.check_output([sys.executable, "-B", "ask.py"], cwd=project.root, env=environment))

    def asked(results):
        return {name for name, (_, reused, _) in results.items() if not reused}

    everything = asked(run("x"))
    assert len(everything) == 14
    assert asked(run("x")) == set()

    project.write("app/unused.py", "LABEL = 'z'")
    project.write("app/direct.py", f"# A comment\n\ndef other(): pass\n{APPLICATION['direct.py']}")
    assert asked(run("x")) == {"spoken.py"}  # it may run any of the project's code

    for name, text in APPLICATION.items():
        project.write(f"app/{name}", text.replace('"x"', '"y"'))
    results = run("y")
    assert {name: label for name, (label, _, _) in results.items()} == dict.fromkeys(everything, "y")
    assert "as app/prompt.txt changed" in results["prompt.txt"][2]
    assert "app.direct.ask" in results["direct.py"][2].partition("asked again")[2]


def test_a_plan_whose_classifier_now_raises_does_not_pass_on_stored_answers(project):
    body = f"""
        def route(text): BODY
        def test_accuracy():
            rows = {gold()}
            warden.score(rows, warden.classify(route, rows, version="1"), min_n=1).accuracy.at_least(BAR)
    """
    records = []
    for code, bar in [("return text[0]", "0.9"), ("return text[0]", "0.85"), ("raise ValueError", "0.85")]:
        project.plan("01-live", body.replace("BODY", code).replace("BAR", bar))
        records.append(project.run())
    assert [record["exit"] for record in records] == [0, 0, 1]
    assert '"reused": 6' in json.dumps(records[1])


REFLECTING = """
import contextvars, warden
class Rule: pass
class Only(Rule):
    def label(self): return "LABEL"
def annotated(text: "LABEL"): pass
chosen = contextvars.ContextVar("chosen", default="LABEL")
def test_labels():
    for ask in (
        lambda _: Rule.__subclasses__()[0]().label(),
        lambda _: annotated.__annotations__["text"],
        lambda _: chosen.get(),
    ):
        made = warden.classify(ask, [{"id": 1, "gold": "x", "text": ""}], version="1", labels=["x", "y"])
        assert (made.rows[0]["predicted"], made.live_run.reused) == ("LABEL", int(os.environ["REUSED"]))
"""


def test_a_change_that_is_reached_by_reflection_is_asked_again(project):
    for label, reused in [("x", "0"), ("x", "1"), ("y", "0")]:
        project.plan("01-live", REFLECTING.replace("LABEL", label))
        assert project.run(REUSED=reused)["verdict"] == "pass"


def test_a_recent_timestamp_is_an_argument_like_any_other():
    now = time.time()

    def ask(_, cutoff):
        return "x" if cutoff < now else "y"

    made = [warden.classify(functools.partial(ask, cutoff=now + days), gold(2), version="1") for days in (-9.1, 9.1)]
    assert [column(each, "predicted") for each in made] == [["x", "x"], ["y", "y"]]


def test_what_cannot_be_read_is_asked_again_unless_the_plan_gives_a_key():
    connection = sqlite3.connect(":memory:", check_same_thread=False)

    def ask(_):
        return connection.execute("select 'x'").fetchone()[0]

    runs = [warden.classify(ask, gold(2), version="1").live_run for _ in range(2)]
    assert [each.reused for each in runs] == [0, 0]
    assert "can't read its arguments (it holds a sqlite3.Connection)" in runs[1].said
    assert [warden.classify(ask, gold(2), cache_key=key).live_run.reused for key in "aab"] == [0, 2, 0]


def test_private_state_of_a_library_object_counts():
    pandas = pytest.importorskip("pandas")

    def reused(label):
        ask = functools.partial(lambda _, table: table.iloc[0, 0], table=pandas.DataFrame({"label": [label]}))
        return warden.classify(ask, gold(2), version="1").live_run.reused

    assert [reused(label) for label in "xxy"] == [0, 2, 0]


def test_an_endpoint_that_the_project_serves_depends_on_its_code(project, serve, monkeypatch):
    monkeypatch.chdir(project.root)
    endpoint = warden.Endpoint(serve(lambda *_: "x").url)
    counts = []
    for code in ("one", "one", "two"):
        project.write("server.py", code)
        counts.append(warden.classify(endpoint, gold(2), version="1").live_run.reused)
    assert counts == [0, 2, 0]


@pytest.mark.parametrize(
    "holder",
    [
        lambda label: ((held := queue.Queue()).put(label), lambda _: held.queue[0])[1],
        lambda label: (held := threading.Event(), label == "x" and held.set(), lambda _: "yx"[held.is_set()])[2],
        lambda label: ((held := Future()).set_result(label), lambda _: held.result())[1],
        lambda label: functools.partial(lambda _, signature: signature[0], signature=f"{label} -> label"),
    ],
)
def test_a_setting_counts_wherever_it_is_kept(holder):
    assert [warden.classify(holder(label), gold(2), version="1").rows[0]["predicted"] for label in "xy"] == [*"xy"]


def test_a_file_outside_the_project_counts_once_it_is_read(tmp_path):
    counts = []
    for label in "xxy":
        (tmp_path / "prompt").write_text(label)
        counts.append(
            warden.classify(lambda _: (tmp_path / "prompt").read_text(), gold(2), version="1").live_run.reused
        )
    assert counts == [0, 2, 0]


def for_update(folder):
    with (folder / "prompt").open("r+") as file:
        return file.read()


def through_a_uri(folder):
    with closing(sqlite3.connect(f"file:{folder}/rules.db?mode=ro", uri=True)) as rules:
        return rules.execute("select max(name) from sqlite_master").fetchone()[0]


def in_a_thread(folder):
    with ThreadPoolExecutor() as pool:
        return pool.submit((folder / "prompt").read_text).result()


@pytest.mark.parametrize(
    "ask",
    [
        lambda folder: "xy"[(folder / "y.rule").exists()],
        lambda folder: max(folder.glob("*.rule")).stem,
        lambda folder: max(os.listdir(folder))[0],
        in_a_thread,
        lambda _: os.path.expandvars("${SHOP_LABEL}"),
        lambda _, field="label": os.environ[f"SHOP_{field.upper()}"],
        lambda _, name="shop_label": os.environ[name.upper()],
        lambda folder: "yx"[(folder / "only-x").exists()],
        lambda folder: (folder / "current").read_text(),
        for_update,
        through_a_uri,
    ],
    ids=[
        *("looked for", "globbed", "listed", "thread", "expanded variable", "composed variable"),
        *("upper-cased variable", "deleted", "link", "opened for update", "SQLite URI"),
    ],
)
def test_an_input_counts_however_it_is_reached(ask, tmp_path, monkeypatch):
    (folder := tmp_path / "rules").mkdir()
    found = []
    for label in "xxy":
        (folder / "prompt").write_text(label)
        (folder / f"{label}.rule").write_text(label)
        for name in ("only-x", "current"):
            (folder / name).unlink(missing_ok=True)
        (folder / f"only-{label}").touch()
        (folder / "current").symlink_to(f"{label}.rule")
        with closing(sqlite3.connect(folder / "rules.db")) as rules:
            rules.execute(f"create table if not exists {label} (a)")
        monkeypatch.setenv("SHOP_LABEL", label)
        made = warden.classify(lambda _: ask(folder), gold(2), version="1")
        found.append((made.rows[0]["predicted"], made.live_run.reused))
    assert found == [("x", 0), ("x", 2), ("y", 0)]


SERVER = """
import http.server, json, sys
LABEL = json.dumps(open("prompt.txt").read()).encode()
class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200), self.end_headers(), self.wfile.write(LABEL)
server = http.server.HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler)
print(server.server_port, flush=True)
server.serve_forever()
"""


@pytest.mark.parametrize("source", ["natively('prompt.txt')", "os.environ['SHOP_LABEL']", "natively('.env')[7]"])
def test_a_program_depends_on_the_whole_project(source, project, monkeypatch):
    monkeypatch.chdir(project.root)
    project.write("program.py", ANSWERING)
    program = warden.Program([sys.executable, "program.py", f"open('calls.log', 'a').write('asked') and {source}"])
    found = []
    for number, label in enumerate("xxy"):
        project.write("prompt.txt", label if "prompt" in source else "")
        project.write(".env", f"CHOICE={label if '.env' in source else ''}\nAPI_KEY=key{number}\n")
        project.write("gold.csv", f"id,gold,text,note\n1,x,a,{number}\n")
        monkeypatch.setenv("SHOP_LABEL", label)
        made = warden.classify(program, "gold.csv", version="1", labels=[*"xy"])
        found.append((made.rows[0]["predicted"], made.live_run.reused))
        made.save("predictions.jsonl")
    assert found == [("x", 0), ("x", 1), ("y", 0)]


def test_a_program_depends_on_what_it_imports_from_anywhere(project, tmp_path_factory, monkeypatch):
    monkeypatch.chdir(project.root)
    folder = tmp_path_factory.mktemp("elsewhere")
    project.write("program.py", f"import sys; sys.path.append({str(folder)!r}){ANSWERING}")
    program, found = warden.Program([sys.executable, "program.py", "__import__('far').LABEL"]), []
    for number, label in enumerate("xxy"):
        (folder / "far.py").write_text(f"LABEL = '{label}'")
        os.utime(folder / "far.py", (0, number // 2))
        made = warden.classify(program, gold(1), version="1", labels=[*"xy"])
        found.append((made.rows[0]["predicted"], made.live_run.reused))
    assert found == [("x", 0), ("x", 1), ("y", 0)]


@pytest.mark.parametrize(
    ("classifier", "unseen"),
    [
        (warden.Program(["sh", "-c", f'exec "{sys.executable}" program.py \\"x\\"']), "what the command sh uses"),
        (warden.Program([sys.executable, "-Iu", "program.py", "'x'"]), "what the command python"),
        (warden.Program([sys.executable, "program.py", "os.popen('echo x').read()"]), "what the command sh uses"),
        (warden.Program([sys.executable, "program.py", "__import__('asyncpg') and 'x'"]), "the database"),
        (lambda _: subprocess.check_output(["echo", "x"], text=True).strip(), "what the command echo uses"),
    ],
)
def test_a_process_that_warden_cannot_look_into_needs_a_key(classifier, unseen, project, monkeypatch):
    monkeypatch.chdir(project.root)
    project.write("program.py", ANSWERING)
    runs = [warden.classify(classifier, gold(1), version="1", cache_key=key).live_run for key in (None, None, "k", "k")]
    assert [(run.reused, run.failures) for run in runs] == [(0, {}), (0, {}), (0, {}), (1, {})]
    assert f"without cache_key=, as Warden can't read {unseen}" in runs[1].said


def test_saved_predictions_count_for_a_program_that_names_them(project, monkeypatch):
    monkeypatch.chdir(project.root)
    project.write("replay.py", "input(); print(open('saved.jsonl').read())")
    found = []
    for label in "xy":
        project.write("saved.jsonl", json.dumps({"id": 1, "label": label, "warden_failure": 0, "failed_answer": 0}))
        made = warden.classify(warden.Program([sys.executable, "replay.py"]), gold(1), version="1", labels=[*"xy"])
        found.append(made.rows[0]["predicted"])
    assert found == ["x", "y"]


def test_answers_from_a_server_that_predates_an_edit_end_with_that_server(project, monkeypatch):
    monkeypatch.chdir(project.root)
    project.write("server.py", SERVER)
    project.write("prompt.txt", "x")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port, found = free.getsockname()[1], []
    for _ in range(2):
        with subprocess.Popen([sys.executable, "-S", "server.py", str(port)], stdout=subprocess.PIPE) as server:
            try:
                assert int(server.stdout.readline()) == port
                project.write("prompt.txt", "y")
                made = warden.classify(warden.Endpoint(f"http://127.0.0.1:{port}"), gold(2), version="1")
                found.append(made.rows[0]["predicted"])
            finally:
                server.kill()
    assert found == ["x", "y"]


def test_a_file_that_native_code_opens_counts_if_the_callable_names_it(tmp_path):
    arrow = pytest.importorskip("pyarrow")
    path, found = str(tmp_path / "weights.bin"), []
    for label in "xxy":
        (tmp_path / "weights.bin").write_text(label)
        made = warden.classify(lambda _: arrow.OSFile(path).read().decode(), gold(2), version="1")
        found.append((made.rows[0]["predicted"], made.live_run.reused))
    assert found == [("x", 0), ("x", 2), ("y", 0)]


def test_fixtures_that_a_classifier_holds_share_no_answers(project):
    body = f"""
        def first(predictions): return predictions.rows[0]["predicted"], predictions.live_run.reused
        @pytest.fixture(params="xy")
        def by_parameter(request): return request.param, lambda _: request.param
        def test_parameter(by_parameter):
            assert first(warden.classify(by_parameter[1], {gold(2)}, version="1")) == (by_parameter[0], 0)
        def test_setting(env):
            def ask(text):
                assert text
                return env["LABEL"]
            assert first(warden.classify(ask, {gold(2)}, version="1")) == (env["LABEL"], int(env["REUSED"]))
    """
    project.plan("01-live", body)
    for label, reused in [("x", 0), ("x", 2), ("y", 0)]:
        record = project.run(LABEL=label, REUSED=reused)
        assert record["exit"] == 0, record["printed"]
