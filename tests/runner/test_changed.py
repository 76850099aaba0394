"""`--failed` and `--changed`: which plans run, and above all that none is wrongly left out."""

import subprocess

import pytest

from tests.support import Project, needs, outcomes

# Each plan, with the change that it alone must notice: a file and its new text, or None to delete it.
CASES = {
    "own-file": ("def test_it(): assert __name__", "plans/own-file", ""),
    "import": ("import app.first\ndef test_it(): assert app.first.X", "app/deep.py", "X = 2"),
    "import-again": ("from app import first\ndef test_it(): assert first.X", "app/deep.py", "X = 2"),
    "import-by-name": (
        "from importlib import import_module\ndef test_it(): assert import_module('app.first').X",
        "app/deep.py",
        "X = 2",
    ),
    "star": ("from kit import *\ndef test_it(): assert part.X", "kit/part.py", "X = 2"),
    "cached": ("from app.prompt import text\ndef test_it(): assert text()", "prompt.txt", "new"),
    "cached-again": ("from app.prompt import text\ndef test_it(): assert text()", "prompt.txt", "new"),
    "optional": ("try: import local\nexcept ImportError: pass\ndef test_it(): assert __name__", "local.py", ""),
    "gold": (
        "def test_it(): warden.score('gold.csv', 'said.csv').accuracy.at_least(0.5, min_n=1)",
        "gold.csv",
        "id,label\n1,b\n2,b\n",
    ),
    "glob": ("def test_it(code): code.files('sql/**/*.sql').lacks('drop')", "sql/new/b.sql", "select"),
    "lacks": ("def test_it(code): code.lacks_file('secret.key')", "secret.key", ""),
    "exists": ("def test_it(): assert os.path.exists('LICENSE')", "LICENSE", None),
    "ignored": ("def test_it(): assert open('build/out.txt').read()", "build/out.txt", "new"),
    "thread": (
        "from concurrent.futures import ThreadPoolExecutor\nfrom pathlib import Path\n"
        "def test_it(): assert ThreadPoolExecutor().submit(Path('threaded.txt').read_text).result()",
        "threaded.txt",
        "new",
    ),
    "scope": ("def test_it(command): command.run('true')", "tool/helper.sh", "new"),
    "script": ("def test_it(command): command.run('sh check.sh')", "check.sh", "exit 0 # new"),
}
FILES = {
    ".gitignore": "build/\n__pycache__/\n",
    "app/__init__.py": "",
    "app/first.py": "from .deep import X",
    "app/deep.py": "X = 1",
    "app/prompt.py": "import functools\n@functools.cache\ndef text(): return open('prompt.txt').read()",
    "kit/__init__.py": "__all__ = ['part']",
    "kit/part.py": "X = 1",
    "gold.csv": "id,label\n1,a\n2,a\n",
    "said.csv": "id,label\n1,a\n2,b\n",
    "check.sh": "exit 0",
    **dict.fromkeys(["prompt.txt", "sql/a.sql", "LICENSE", "build/out.txt", "threaded.txt", "README.md"], "old"),
    **dict.fromkeys(["tool/helper.sh", "other/helper.sh"], "old"),
}


def commit(project):
    needs("git")
    for command in ("init -q", "add -A", "-c user.name=a -c user.email=a@example.com commit -qm work"):
        subprocess.run(["git", *command.split()], cwd=project.root, check=True)


def ran(record):
    return {plan["name"].partition("-")[2] for plan in record["plans"]}


@pytest.fixture(scope="module")
def many(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("many"))
    for path, text in FILES.items():
        project.write(path, text)
    scopes = {"scope": {"scope": ["tool/**"]}, "script": {"scope": ["other/**"]}}
    for number, (name, (body, _, _)) in enumerate(CASES.items(), 10):
        project.plan(f"{number}-{name}", body, **scopes.get(name, {}))
    project.plan("50-dependent", requires=["10"])
    project.plan("51-temporary", "def test_it(tmp_path): (tmp_path / 'a').write_text('x'); assert os.listdir(tmp_path)")
    project.plan("52-variable", "def test_it(env): assert env.get('MODEL') != 'bad'")
    commit(project)
    first = project.run()
    assert first["verdict"] == "pass", first["printed"]
    return project


def test_each_kind_of_input_selects_its_plans_and_no_others(many):
    many.write("README.md", "new")
    nothing = many.run("--changed", "HEAD")
    assert (ran(nothing), nothing["verdict"], nothing["exit"]) == (set(), "incomplete", 0)
    assert f"--changed leaves out {len(CASES) + 3} plans" in nothing["printed"]

    changes = list(dict.fromkeys((path, text) for _, path, text in CASES.values()))
    failing = set()
    for batch in (changes[0::3], changes[1::3], changes[2::3]):
        expected = {name for name, (_, path, text) in CASES.items() if (path, text) in batch}
        for path, text in batch:
            if path == "plans/own-file":
                many.plan("10-own-file", "def test_other(): assert __name__")
                expected.add("dependent")
            elif text is None:
                (many.root / path).rename(many.root / f"{path}.moved")
            else:
                many.write(path, text)
        record = many.run("--changed", "HEAD")
        assert ran(record) == expected | failing, record["printed"]
        failing = {check["plan"].partition("-")[2] for check in record["checks"] if check["outcome"] != "pass"}
        commit(many)
    assert ran(many.run("--changed", "HEAD", MODEL="other")) == {"variable", "lacks", "exists"}


@pytest.mark.parametrize("path", ["conftest.py", "plans/conftest.py", "env/template.env", "pyproject.toml", ".env"])
def test_a_change_of_set_up_selects_every_plan(project, path):
    project.plan("01-a")
    project.plan("02-b")
    commit(project)
    project.run()
    project.write(path, "")
    assert ran(project.run("--changed", "HEAD")) == {"a", "b"}


def test_a_plan_with_unseen_inputs_always_runs(project):
    project.plan("01-command", "def test_it(): assert os.system('true') == 0")
    project.plan("02-native", "import pyarrow.csv\ndef test_it(): assert pyarrow.csv.read_csv('rows.csv')")
    listen = "import socket\ndef test_it():\n  with socket.create_server(('127.0.0.1', 0)) as server:\n"
    project.plan("03-service", f"{listen}    assert socket.create_connection(server.getsockname())")
    project.write("plans/04-shell.md", '```bash\nsource "$WARDEN_LIB/assert.sh"\nwarden_pass a b\n```\n')
    project.plan("05-misspelt", "def test_it(command): command.run('true')", scope=["nowhere/**"])
    project.plan("06-plain")
    spawn = "(child := multiprocessing.get_context('spawn').Process(target=print)).start(); child.join()"
    project.plan("08-spawn", f"import multiprocessing\ndef test_it(): {spawn}; assert child.pid")
    project.write("rows.csv", "a\n1\n")
    commit(project)
    assert project.run("-n", "2")["verdict"] == "pass"
    project.plan("07-new")
    commit(project)
    record = project.run("--changed", "HEAD")
    assert ran(record) == {"command", "native", "service", "shell", "misspelt", "new", "spawn"}
    assert "uses pyarrow, whose compiled code may read any file" in record["printed"]


def test_a_plan_runs_if_what_it_built_on_has_changed_since_then(project):
    project.write("schema/01.sql", "create table a (n int)")
    project.plan("01-schema", "def test_it(db): db.migrate('schema'); db.table('a').exists()", destructive=True)
    project.plan("02-required", requires=["01"])
    project.plan("03-reader", "def test_it(db): db.query('select count(*) from a').equals([(0,)])")
    project.plan("04-apart")
    commit(project)
    first = project.run()
    assert first["verdict"] == "pass", first["printed"]
    assert ran(project.run("--changed", "HEAD")) == set()
    project.write("schema/01.sql", "create table a (n int); insert into a values (1)")
    commit(project)
    assert project.run("01")["verdict"] == "pass"
    assert ran(project.run("--changed", "HEAD")) == {"schema", "required", "reader"}
    again = project.run("--failed")  # alone, the reader would not see the row that fails it
    assert (ran(again), outcomes(again, "03")) == ({"schema", "reader"}, {"test_it": "fail"})


def test_code_that_a_plugin_loads_counts_for_each_plan_that_uses_its_fixture(project, tmp_path_factory):
    library = tmp_path_factory.mktemp("environment") / "site-packages"
    library.mkdir()
    fixture = "@pytest.fixture(scope='session')\ndef client(): return importlib.import_module('views')"
    (library / "framework.py").write_text(f"import importlib, pytest\n{fixture}")
    project.settings["PYTHONPATH"] = library
    project.write("warden.toml", "plugins = ['framework']")
    project.write("views.py", "from shared_code import X")
    project.write("shared_code.py", "X = 1")
    for name in ("01-first", "02-second"):
        project.plan(name, "def test_it(client): assert client.X")
    project.plan("03-apart")
    project.write("my-packages/data.txt", "old")
    project.plan("04-folder", "def test_it(): assert open('my-packages/data.txt').read()")
    commit(project)
    assert project.run()["verdict"] == "pass"
    project.write("shared_code.py", "X = 2")
    project.write("my-packages/data.txt", "new")
    assert ran(project.run("--changed", "HEAD")) == {"first", "second", "folder"}


def test_failed_reruns_what_did_not_pass_in_any_earlier_run(project):
    project.plan("01-base")
    project.plan("02-first", "def test_it(): assert os.path.exists('one')", requires=["01"])
    project.plan("03-second", "def test_it(): assert os.path.exists('two')")
    project.plan("04-fine")
    project.run()
    project.write("two")
    project.run("03")
    record = project.run("--failed")
    assert (ran(record), record["exit"]) == ({"base", "first"}, 1)
    assert "--failed leaves out 2 plans that passed when last run: 03-second, 04-fine" in record["printed"]
    project.write("one")
    assert project.run("--", "--lf")["verdict"] == "pass"
    assert ran(project.run("--failed")) == set()


def test_pytests_last_failed_keeps_requirements(project):
    project.plan("01-base", "def test_base(): open('made', 'w').close(); assert __name__")
    project.plan("02-other")
    project.plan("03-top", "def test_top(): os.remove('made'); assert os.path.exists('mended')", requires=["01"])
    assert project.pytest("plans").returncode == 1
    project.write("mended")
    done = project.pytest("plans", "--lf")
    assert done.returncode == 0, done.stdout
    assert outcomes(project.latest()) == {"test_base": "pass", "test_holds": "pending", "test_top": "pass"}


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ("--failed --release", "takes no --failed"),
        ("--changed HEAD --release", "takes no --changed"),
        ("--pdb --release", "takes no --pdb"),
        ("--failed --shard 1/2", "can't be split"),
        ("--pdb -n 2", "one at a time"),
        ("--changed=", "is empty"),
        ("--changed nowhere", "--changed: git rev-parse"),
    ],
)
def test_wrong_calls_are_refused(project, flags, said):
    project.plan("01-a")
    done = project.warden("run", *flags.split())
    assert (done.returncode, said in done.stderr) == (2, True)


def test_inputs_outside_the_project_count_and_another_checkouts_are_not_known(tmp_path):
    project = Project(tmp_path / ".work/app")
    project.write("../library/near.py", "X = 1")
    project.plan("01-sibling", "sys.path.append('../library')\nimport near\ndef test_it(): assert near.X")
    project.plan("02-apart")
    commit(project)
    project.run()
    project.write("../library/near.py", "X = 22")
    assert ran(project.run("--changed", "HEAD")) == {"sibling"}
    subprocess.run(["git", "clone", "-q", ".", "../copy"], cwd=project.root, check=True)
    assert project.run("--tx", f"popen//chdir={project.root.parent / 'copy'}")["verdict"] == "pass"
    assert ran(project.run("--changed", "HEAD")) == {"sibling", "apart"}


def test_the_stored_inputs_are_text_and_name_no_secret(project):
    project.write("warden.toml", 'secrets = ["VENDOR"]')
    project.plan("01-a", "def test_it(): assert not os.path.exists(f'cache/{os.environ[\"VENDOR\"]}.json')")
    assert project.run(VENDOR="maple-Otter-41")["verdict"] == "pass"
    stored = (project.root / "runs/latest/inputs.json").read_text()
    assert "file:plans/01-a.py" in stored
    assert "maple-Otter-41" not in stored
