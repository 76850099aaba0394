"""Changes that are easy to miss are asked again, and a new key or a new throwaway database is not."""

import ctypes
import os
import subprocess
import sys

import pytest

import warden
from tests.predict.rows import ANSWERING, gold
from tests.support import REPOSITORY, clean_environment, strict_json
from warden.config.credentials import is_credential
from warden.predict import sources
from warden.predict.variables import environment_digests, names_a_database

# Each "x" is changed to "y" for the last run, and each KEY is new in every run.
FILES = {
    "shop/warden.toml": "name = 'shop'",
    "shop/rules.py": 'RULES = {"password": "x", "api_key": "x"}\nPROMPT_RESET_PASSWORD = "x"\nauth = "KEY"',
    "shop/setup_vendor.py": 'import vendor as v\nv.base_url = "x"\nv.api_key = "KEY"',
    "shop/newest.py": "import os\ndef ask(): return max(os.scandir('ck'), key=lambda e: e.stat().st_mtime).name",
    "shop/own/__init__.py": "",
    ".config/router/prompt": '"x"',
    ".aws/credentials": "[default]\nsecret = KEY",
    ".cache/hub/token": "KEY",
    "site-packages/vendor.py": "base_url = api_key = None\ndef label(): return base_url",
    "site-packages/vendor-1.dist-info/METADATA": "Metadata-Version: 2.1",
    "site-packages/rebuilt.py": 'def label(): return "x"',
    "site-packages/rebuilt-1.dist-info/METADATA": "Metadata-Version: 2.1",
    "site-packages/rebuilt-1.dist-info/RECORD": 'rebuilt.py,sha256="x",1\n../../bin/rebuilt,sha256=KEY,1',
    "site-packages/own/prompt": '"x"',
}
SCRIPT = """
import json, os, pathlib, warden
import rebuilt, rules, setup_vendor, vendor

def read(*parts): return pathlib.Path("..", *parts).read_text().strip('"')
def lazily(_):
    import newest
    return newest.ask()
client = {"api_key": os.environ["SHOP_API_KEY"], "Authorization": "Bearer " + os.environ["SHOP_API_KEY"]}
classifiers = {
    "table": lambda _: rules.RULES["password"],
    "global": lambda _: rules.auth and client and rules.PROMPT_RESET_PASSWORD,
    "variable": lambda _: os.environ["LABEL_FOR_PASSWORD"],
    "hidden": lambda _: read(".aws/credentials") and read(".cache/hub/token") and read(".config/router/prompt"),
    "package data": lambda _: read("site-packages", "own", "prompt"),
    "rebuilt": lambda _: rebuilt.label(),
    "setting": lambda _: vendor.label(),
    "newest": lambda _: max(pathlib.Path("ck").glob("*"), key=os.path.getmtime).name,
    "newest, imported late": lazily,
}
results = {}
for name, each in classifiers.items():
    made = warden.classify(each, [{"id": 1, "gold": "x", "text": ""}], version="1", labels=["x", "y"])
    results[name] = [made.rows[0]["predicted"], made.live_run.reused]
print(json.dumps(results))
"""


def test_a_change_is_seen_under_any_name_and_in_any_folder_but_a_new_key_is_none(tmp_path):
    def run(label, number):
        key = f"sk-9fKq2LxV7bTz4RmW{number}c"
        for name, text in (FILES | {"shop/ask.py": "", "shop/ck/x": "", "shop/ck/y": ""}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            text = text.replace("KEY", key)
            (tmp_path / name).write_text(SCRIPT if name == "shop/ask.py" else text.replace('"x"', f'"{label}"'))
        for name in "xy":
            os.utime(tmp_path / "shop/ck" / name, (0, 2 if name == label else 1))
        search = os.pathsep.join([str(REPOSITORY), str(tmp_path / "site-packages")])
        environment = clean_environment(PYTHONPATH=search, LABEL_FOR_PASSWORD=label, SHOP_API_KEY=f"local-{number}")
        output = subprocess.check_output([sys.executable, "-B", "ask.py"], cwd=tmp_path / "shop", env=environment)
        return strict_json(output)

    names = run("x", 1)
    assert run("x", 2) == {name: ["x", 1] for name in names}
    assert run("y", 2) == {name: ["y", 0] for name in names}


def test_a_program_depends_on_what_it_reads_in_a_neighbouring_folder(tmp_path, monkeypatch):
    for folder in ("shop", "core"):
        (tmp_path / folder).mkdir()
    monkeypatch.chdir(tmp_path / "shop")
    (tmp_path / "shop/run.py").write_text(f"LABEL = '../core/label'{ANSWERING}")
    found = []
    for label in "xxy":
        (tmp_path / "core/label").write_text(label)
        made = warden.classify(
            warden.Program([sys.executable, "run.py", "natively(LABEL)"]), gold(1), version="1", labels=[*"xy"]
        )
        found.append((made.rows[0]["predicted"], made.live_run.reused))
    assert found == [("x", 0), ("x", 1), ("y", 0)]


def test_native_code_is_seen_to_read_in_a_folder_that_a_variable_or_a_path_names(tmp_path, monkeypatch):
    for folder in ("shop", "far", "far/models"):
        (tmp_path / folder).mkdir()
    monkeypatch.chdir(tmp_path / "shop")
    monkeypatch.setenv("MODELS", str(models := tmp_path / "far/models"))

    def natively(_):
        libc, read = ctypes.CDLL(None), ctypes.create_string_buffer(1)
        libc.read(libc.open(f"{os.environ['MODELS']}/label".encode(), 0), read, 1)
        return read.raw.decode()

    program = warden.Program([sys.executable, "run.py", "natively(LABEL)"])
    for classifier, path in [
        (natively, 0),
        (program, "os.environ['MODELS'] + '/label'"),
        (program, f"'{models}/label'"),
    ]:
        (tmp_path / "shop/run.py").write_text(f"import os; LABEL = {path}{ANSWERING}")
        found = []
        for label in "xxy":
            (models / "label").write_text(label)
            made = warden.classify(classifier, gold(1), version="1", labels=[*"xy"])
            found.append((made.rows[0]["predicted"], made.live_run.reused))
        assert found == [("x", 0), ("x", 1), ("y", 0)]


def test_a_file_that_the_source_names_is_watched_without_the_rest_of_its_folder(tmp_path, monkeypatch):
    for folder in ("shop", "far"):
        (tmp_path / folder).mkdir()
    monkeypatch.chdir(tmp_path / "shop")
    (tmp_path / "far/model.xml").touch()
    (tmp_path / "shop/settings.py").write_text(f"MODEL = '{tmp_path}/far/model.xml'")

    def natively(_):
        libc, read = ctypes.CDLL(None), ctypes.create_string_buffer(1)
        for name in (b"../far/queue.txt", b"../far/model.bin"):  # the first stands for another program's read
            libc.read(descriptor := libc.open(name, 0), read, 1)
            libc.close(descriptor)
        return read.raw.decode()

    found = []
    for number, label in enumerate("xxy"):
        (tmp_path / "far/queue.txt").write_text(str(number))
        (tmp_path / "far/model.bin").write_text(label)
        made = warden.classify(natively, gold(1), version="1", labels=[*"xy"])
        found.append((made.rows[0]["predicted"], made.live_run.reused))
    assert found == [("x", 0), ("x", 1), ("y", 0)]


@pytest.mark.parametrize("code", ['Path(__file__).parents[1] / "core"', 'join(HERE, "..", "core")', '"../core/x.js"'])
def test_a_neighbouring_folder_is_known_however_its_path_is_spelled(code, tmp_path, monkeypatch):
    for name in ("shop", "core", "labels"):
        (tmp_path / name).mkdir()
    (tmp_path / "shop/paths.py").write_text(f'folder = {code}\nkey = "labels"')
    monkeypatch.chdir(tmp_path / "shop")
    assert sources.Sources().named_places() == {str(tmp_path / "core")}


@pytest.mark.parametrize("line", ["\ufeffAPI_KEY={}\r\n", "export API_KEY='{}'  # the new one\n"])
def test_a_new_key_in_an_env_file_is_no_change_and_a_new_label_is(line, tmp_path):
    counts = []
    for key, label in ["ax", "bx", "by"]:
        (tmp_path / ".env").write_text(f"{line.format(key)}LABEL_FOR_PASSWORD={label}\n")
        made = warden.classify(lambda _: (tmp_path / ".env").read_text() and "x", gold(1), version="1")
        counts.append(made.live_run.reused)
    assert counts == [0, 1, 0]


@pytest.mark.parametrize("name", ["password", "auth", "api_key"])
def test_in_code_only_what_looks_like_a_key_is_left_out(name):
    def reused(value):
        table = {name: value}
        return warden.classify(lambda _: table and "x", gold(1), version="1").live_run.reused

    texts = ["account", "AuthenticationProblem2", "gpt-4o-mini-2024-07-18", "reset|forgot", "Is it a login?", "账户"]
    keys = ["sk-proj-9fKq2LxV7bTz4RmW1c", "0332fe25a10e1f7a95fa7b913f884f86", "3f2a9c1e-77b0-4d5e-9a41-0c6de2b8f713"]
    assert [reused(each) for each in [*texts, *keys]] == [0] * 7 + [1, 1]


def test_a_settings_value_has_to_bear_its_name_out():
    settings = {"DB_PASSWORD": "maple-41", "PROMPT_PASSWORD": "Ask 2 things", "MODEL_AUTH": "gpt-4o", "API_KEY": "a"}
    assert [name for name, value in settings.items() if is_credential(name, value)] == ["DB_PASSWORD", "API_KEY"]


def test_a_large_cached_file_counts_by_its_size_and_time(tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "_LARGE_CACHED_FILE", 0)
    (tmp_path / ".cache").mkdir()
    weights, counts = tmp_path / ".cache/weights", []
    for content, time in [("x", 1), ("y", 1), ("y", 2)]:
        weights.write_text(content)
        os.utime(weights, (0, time))
        counts.append(warden.classify(lambda _: weights.read_text() and "x", gold(1), version="1").live_run.reused)
    assert counts == [0, 1, 0]


def test_a_change_of_order_alone_is_asked_again_and_explained():
    def said(pattern):
        return warden.classify(lambda _: pattern and "x", gold(1), version="1").live_run.said

    said("bill|refund")
    assert "use sorted()" in said("refund|bill")
    assert "its arguments changed (" in said("refund|charge")


def test_a_new_throwaway_and_the_first_runs_own_files_are_no_change(project):
    project.write(".env", "DB_URL=postgresql://app:maple-41@localhost:59871/app\n")
    project.write("program.py", ANSWERING)
    body = f"""
        def test_live(db):
            assert db.value("select 1") == 1
            for each in (
                warden.Program([{sys.executable!r}, "program.py", "'x'"]),
                lambda _: dict(os.environ) and "x",
            ):
                made = warden.classify(each, {gold(1)}, version="1").live_run
                assert made.reused == int(open("../reused").read()), made.said
    """
    project.plan("01-live", body)
    for reused in "01":
        (project.root.parent / "reused").write_text(reused)
        record = project.run()
        assert record["verdict"] == "pass", record["printed"]
        (project.root / "runs/.gitignore").write_text("*\n# changed\n")


def test_a_variable_that_leads_to_the_throwaway_is_the_same_in_each_run(tmp_path):
    def environment(password, port):
        url = f"postgresql://warden:{password}@127.0.0.1:{port}/postgres"
        return {"PGPASSWORD": password, "PGPORT": port, "DB_URL": url, "DB_PORT": port, "MODEL": "small"}

    first, second = environment("a" * 32, "37025"), environment("b" * 32, "35211")
    assert environment_digests(first, tmp_path) == environment_digests(second, tmp_path)
    assert [name for name in first if not names_a_database(name, first)] == ["MODEL"]
