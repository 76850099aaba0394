"""A stored answer is reused only while all that the classifier was seen to use is unchanged."""

import os
import py_compile
import shutil
import subprocess
import sys
import threading
import traceback

import pytest

import warden
from tests.predict.rows import ANSWERING, gold
from tests.support import REPOSITORY, clean_environment, strict_json
from warden.predict import file_events
from warden.predict.tripwires import remove_tripwire, set_tripwire

# Each "x" is changed to "y" for the last run.
FILES = {
    "app/__init__.py": "",
    "app/pickled.py": 'class Model:\n    def label(self): return "x"',
    "app/located.py": 'LABEL = "x"',
    "app/at_import.py": 'import os\nLABEL = os.environ["SHOP_LABEL"]',
    "app/plugin.py": 'def label(): return "x"',
    "app/hooked.py": "import os, registry\nLABEL = os.environ['SHOP_LABEL']\nregistry.HOOKS['a'] = lambda: LABEL",
    "app/spawned.py": 'LABEL = "x"',
    "data/weights.bin": '"x"',
    ".hidden/prompt": '"x"',
    "../linked/prompt": '"x"',
    "../site-packages/registry.py": "HOOKS = {}\ndef run(name): return HOOKS[name]()",
    "../site-packages/vendor.py": 'def label(): return "x"',
    "../site-packages/options.py": "settings = {}",
    "../tools/helper.py": 'LABEL = "x"',
    "../tools/main.py": "import helper, json\nprint(json.dumps(json.loads(input()) | {'label': helper.LABEL}))",
    "../site-packages/driver.py": "paramstyle = 'format'\ndef ask(): return 'x'",
    "../site-packages/launcher.py": "import subprocess\ndef run(*words): return subprocess.check_output(words)",
    "../elsewhere/prompt": '"x"',
    "program.py": ANSWERING,
}
SCRIPT = """
import ctypes, importlib.metadata, json, multiprocessing, os, pickle, pydoc, sys, warden
from concurrent.futures import ThreadPoolExecutor
import driver, launcher, options, registry, vendor
import app.at_import, app.hooked, app.located, app.pickled, app.plugin

options.settings["label"] = os.environ["SHOP_LABEL"]
def variable(_): return os.environ["".join(reversed("LEBAL_POHS"))]
def threaded(_):
    with ThreadPoolExecutor() as pool: return pool.submit(variable, _).result()
async def awaited(_): return variable(_)
def natively(_):
    libc, read = ctypes.CDLL(None), ctypes.create_string_buffer(3)
    libc.read(libc.open(b"/".join([b"data", b"weights.bin"]), 0), read, 3)
    return json.loads(read.raw)
def spawned(_):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        return pool.apply(pydoc.locate, ["app.spawned.LABEL"])
def program(command): return warden.Program([sys.executable, "program.py", command])

classifiers = {
    "variable": variable, "threaded": threaded, "awaited": awaited, "isolated": lambda _: variable(_),
    "unset": lambda _: os.getenv("SET_" + "later".upper(), "x"),
    "listed": lambda _: {name.lower(): value for name, value in os.environ.items()}["shop_label"],
    "pickled": lambda _: pickle.loads(b"capp.pickled\\nModel\\n)R.").label(),
    "located": lambda _: pydoc.locate("app.located.LABEL"),
    "at import": lambda _: importlib.import_module("app.at_import").LABEL,
    "entry point": lambda _: importlib.metadata.EntryPoint("a", "app.plugin:label", "b").load()(),
    "registry": lambda _: registry.run("a"),
    "isolated registry": lambda text: registry.run("a") or text,
    "native": natively,
    "setting": lambda _: options.settings["label"],
    "found": lambda _: "y" if importlib.util.find_spec("app." + "later") else "x",
    "elsewhere": warden.Program([sys.executable, "../tools/main.py"]),
    "library": lambda _: vendor.label(),
    "spawned": spawned,
    "hidden": program("natively('.hidden/prompt')"),
    "linked": program("natively('link/prompt')"),
    "lower case": program("os.environ['shop_' + 'label']"),
    "program's library": program("__import__('vendor').label()"),
    "library's command": lambda _: json.loads(launcher.run("cat", "/".join(["..", "elsewhere", "prompt"]))),
    "database": lambda _: driver.ask(),
}
rows, results = [{"id": 1, "gold": "x", "text": ""}], {}
for name, each in classifiers.items():
    made = warden.classify(each, rows, isolate="isolated" in name, version="1", labels=["x", "y"], store="../answers")
    results[name] = [made.rows[0]["predicted"], made.live_run.reused, made.live_run.said]
print(json.dumps(results))
"""


def test_all_that_is_seen_in_use_counts_and_an_unchanged_checkout_reuses_it(tmp_path):
    def write(root, label):
        root.mkdir(exist_ok=True)
        for name, text in (FILES | {"ask.py": SCRIPT, "warden.toml": "name = 'shop'"}).items():
            (root / name).parent.mkdir(exist_ok=True)
            (root / name).write_text(text if name == "ask.py" else text.replace('"x"', f'"{label}"'))
        for old in (libraries := tmp_path / "site-packages").glob("*.dist-info"):
            shutil.rmtree(old)
        for name in ("registry-1", "options-1", "driver-1", "launcher-1", f"vendor-{ord(label)}"):
            (libraries / f"{name}.dist-info").mkdir()
            (libraries / f"{name}.dist-info/METADATA").write_text("Metadata-Version: 2.1\n")
        py_compile.compile(
            tmp_path / "tools/helper.py", invalidation_mode=py_compile.PycInvalidationMode.UNCHECKED_HASH
        )
        if not (root / "link").exists():
            (root / "link").symlink_to("../linked")

    def run(root, label, **more):
        write(root, label)
        search = os.pathsep.join([str(REPOSITORY), str(tmp_path / "site-packages")])
        environment = clean_environment(PYTHONPATH=search, SHOP_LABEL=label, shop_label=label, **more)
        return strict_json(subprocess.check_output([sys.executable, "-B", "ask.py"], cwd=root, env=environment))

    assert {each[0][0] for each in run(tmp_path / "one", "x").values()} == {"x"}
    again = run(tmp_path / "two", "x", ACME_API_KEY="new")
    assert [(name, said) for name, (_, reused, said) in again.items() if not reused] == [
        ("database", again["database"][2])
    ]
    assert "can't read the database (it uses driver)" in again["database"][2]
    (tmp_path / "two/app/later.py").touch()
    changed = run(tmp_path / "two", "y", SET_LATER="y")
    assert [name for name, (label, _, _) in changed.items() if label[0] != "y"] == ["database"]
    assert "as $SHOP_LABEL changed" in changed["variable"][2]
    assert "the library vendor changed" in changed["library"][2]


def test_a_program_resumes_after_its_own_output_and_a_redirected_run(project):
    summary = "open(f'summary-{os.getpid()}.json', 'w').write('{}')"
    project.write("program.py", ANSWERING + summary)
    command = [sys.executable, "program.py", "open('rows.txt', 'a').write(line) and 'x'"]
    body = f"""
        def test_live():
            made = warden.classify(warden.Program({command}), {gold(2)}, version="1")
            print(made.live_run.said)
            assert made.live_run.reused == int(open("../reused").read())
    """
    project.plan("01-live", body)
    for ending, reused in [("> out.txt", 0), ("| tee tee.txt", 2), ("", 2)]:
        (project.root.parent / "reused").write_text(str(reused))
        command = ["bash", "-o", "pipefail", "-c", f'"$0" -m warden run {ending}', sys.executable]
        done = subprocess.run(command, cwd=project.root, env=clean_environment(), capture_output=True, text=True)
        assert done.returncode == 0, done.stdout


def test_a_file_that_a_program_reads_and_rewrites_is_no_output(project, monkeypatch):
    monkeypatch.chdir(project.root)
    project.write("next", "x")
    project.write("program.py", ANSWERING)
    program = warden.Program([sys.executable, "program.py", "[natively('next'), open('next', 'w').write('y')][0]"])
    made = [warden.classify(program, gold(1), version="1", labels=[*"xy"]) for _ in "xy"]
    assert [each.rows[0]["predicted"] for each in made] == ["x", "y"]


def test_without_file_events_a_library_depends_on_the_whole_project(project, monkeypatch):
    arrow = pytest.importorskip("pyarrow")
    monkeypatch.chdir(project.root)
    monkeypatch.setattr(file_events, "MAX_FOLDERS", 0)
    found = []
    for label in "xxy":
        project.write("weights", label)
        made = warden.classify(lambda _: arrow.OSFile("WEIGHTS".lower()).read().decode(), gold(2), version="1")
        found.append((made.rows[0]["predicted"], made.live_run.reused))
    assert found == [("x", 0), ("x", 2), ("y", 0)]


def test_a_classifier_that_reads_the_databases_address_is_asked_again():
    runs = [
        warden.classify(lambda _: (os.getenv("DATABASE_URL") and "x") or "x", gold(2), version="1") for _ in range(2)
    ]
    assert runs[1].live_run.reused == 0
    assert "the database (it reads DATABASE_URL)" in runs[1].live_run.said


def test_a_vectorizer_is_unchanged_whatever_address_it_remembers():
    text = pytest.importorskip("sklearn.feature_extraction.text")
    vectorizer, counts = text.CountVectorizer().fit(["some words"]), []
    for address in (1, 2):  # as in two processes
        vectorizer._stop_words_id = address
        counts.append(warden.classify(lambda _: vectorizer and "x", gold(2), version="1").live_run.reused)
    assert counts == [0, 2]


def test_answers_that_a_key_added_to_a_file_are_not_taken_for_its_first_classifiers(tmp_path):
    def first(_):
        return "x"

    warden.classify(first, gold(1), version="1", store=tmp_path, labels=[*"xy"])
    [file] = tmp_path.glob("*.jsonl")
    file.rename(file.with_name(f"builtins-str-{file.stem[-24:]}.jsonl"))
    assert warden.classify(str, gold(2), cache_key=file.stem[-24:], store=tmp_path).live_run.reused == 1
    next(tmp_path.glob("*.jsonl")).rename(file)
    assert warden.classify(first, gold(2), version="1", store=tmp_path).live_run.reused == 1


def test_a_tripwire_changes_nothing_that_a_function_does():
    def numbers(limit, *, lock=threading.Lock()):  # noqa: B008
        for number in range(limit):
            try:
                with lock:
                    yield (lambda: limit // number)()
            except ZeroDivisionError as error:
                yield traceback.extract_tb(error.__traceback__)[0].lineno

    code, calls, plain = numbers.__code__, [], list(numbers(3))
    set_tripwire(numbers, calls.append)
    assert list(numbers(3)) == plain
    remove_tripwire(numbers)
    assert (list(numbers(3)), calls, numbers.__code__) == (plain, [numbers], code)
