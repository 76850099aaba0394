"""A plan's outcome is the one that it has alone, whatever other plans made the application read and cache."""

import socket
import textwrap

import pytest

READ = "os.getenv('MODEL', 'old')"
APPLICATIONS = {
    "scans": "values = dict(os.environ)\ndef model(): return values.get('MODEL', 'old')",
    "afresh": f"def model(): return {READ}",
    "cached": f"@functools.lru_cache\ndef model(): return {READ}",
    "lazy": f"kept = None\ndef model():\n global kept\n kept = kept or {READ}\n return kept",
    "table": f"kept = {{}}\ndef model():\n if not kept: kept['model'] = {READ}\n return kept['model']",
    "attribute": f"class A:\n @functools.cached_property\n def name(self): return {READ}\na = A()\n"
    "def model(): return a.name",
    "holds": f"from app import state\ndef model():\n state.kept = state.kept or {READ}\n return state.kept",
    "derives": "from app import cached\n@functools.cache\ndef model(): return cached.model()",
    "closure": f"def make():\n kept = []\n return lambda: (kept.append({READ}), kept[0])[1]\nmodel = make()",
    "imports": "@functools.cache\ndef model():\n from app.late import MODEL\n return MODEL",
    "registers": f"from app import state\nstate.hooks.append(lambda at_import={READ}: at_import)\n"
    "def model(): return ''.join(hook() for hook in state.hooks)",
    "sets": f"from app import state\nstate.model = {READ}\ndef model(): return state.model",
    "tables": f"from app import state\nstate.tables.setdefault('users', {READ})\n"
    "def model(): return state.tables['users']",
}
AT_IMPORT = ("scans", "registers", "sets", "tables")
SET = "os.environ['MODEL'] = 'new'"


def write_application(project):
    project.write("app/__init__.py")
    project.write("app/state.py", "kept, hooks, tables = None, [], {}")
    project.write("app/late.py", f"import os\nMODEL = {READ}")
    for name, source in APPLICATIONS.items():
        project.write(f"app/{name}.py", f"import functools, os\n{source}")
    project.write("new.env", "MODEL=new")
    project.write("switch.py", "import dotenv\ndotenv.load_dotenv('new.env')")
    project.settings["PYTHONPATH"] = project.root


def write_plans(project, names, extra="", first="old"):
    imports = f"from app import {', '.join(names)}"
    heads = [
        (imports, "old", "old"),
        (f"{SET}\n{imports}", "new", "new"),
        (f"{imports}\n{SET}\nassert cached.model() == 'new'", "new", "old"),
        (f"{imports}\nassert cached.model() == 'old'", "old", "old"),
        (f"{imports}\nimport switch", "new", "old"),
        (f"import switch\n{imports}", "new", "new"),
    ]
    for number, (head, model, at_import) in enumerate(heads if first == "old" else reversed(heads)):
        checks = [
            f"def test_{name}(): assert {name}.model() == {at_import if name in AT_IMPORT else model!r}"
            for name in names
        ]
        project.plan(str(number), "\n".join([head, *checks, extra]))


def not_passed(record):
    assert record["checks"], record
    return [(check["id"], check["detail"]) for check in record["checks"] if check["outcome"] != "pass"]


@pytest.mark.parametrize(("first", "flags"), [("old", []), ("new", []), ("new", ["-n", "2"])])
def test_each_plan_sees_its_own_value_through_every_kind_of_cache(project, first, flags):
    write_application(project)
    project.write("app/inside.py", f"import os\n{APPLICATIONS['closure']}")
    inside = f"def test_inside(): assert __import__('importlib').import_module('app.inside').model() == {READ}"
    write_plans(project, APPLICATIONS, inside, first)
    assert not_passed(project.run(*flags)) == []


@pytest.mark.parametrize("runner", ["warden", "pytest"])
def test_an_application_that_a_conftest_imported_follows_each_plan_and_keeps_its_fixtures(project, runner):
    write_application(project)
    fixture = "@pytest.fixture\ndef client(): return afresh"
    project.write("conftest.py", f"import pytest\nfrom app import {', '.join(APPLICATIONS)}\n{fixture}")
    write_plans(project, APPLICATIONS, "def test_fixture(client): assert client is afresh")
    record = project.run() if runner == "warden" else project.pytest("plans") and project.latest()
    assert not_passed(record) == []


COUNTS = "import os, sys, functools\nsys.loads = [*getattr(sys, 'loads', []), __name__]\n"
LOADS_ONCE = f"{COUNTS}if sys.loads.count(__name__) > 1: raise ValueError('It is registered already.')\n"


def test_plans_with_the_same_variables_share_their_modules(project):
    project.write("weights.py", COUNTS)
    for number, change in enumerate(["", SET, "os.environ['COLOUR'] = 'red'", SET, ""]):
        project.plan(str(number), f"{change}\nimport weights\ndef test_it(): assert sys.loads == ['weights'] * 3")
    assert not_passed(project.run()) == []


def test_variables_that_the_application_or_a_library_sets_load_nothing_twice(project):
    project.write(".env", "MODEL=new")
    project.write("site-packages/library.py", "import os\nos.environ['THREADS'] = '1'")
    project.write("conftest.py", f"{COUNTS}import pytest\n@pytest.fixture(scope='session')\ndef kept(): return []")
    project.write("log.py", f"{COUNTS}FIRST = {READ}")
    project.write("config.py", f"{COUNTS}import log, dotenv\ndotenv.load_dotenv('.env')\nMODEL = {READ}")
    project.write("api.py", f"{COUNTS}from config import MODEL")
    project.settings["PYTHONPATH"] = project.root / "site-packages"
    for number, module in enumerate(["api", "config", "api"]):
        body = f"""
            import library, {module}
            def test_model(): assert {module}.MODEL == os.environ["MODEL"] == "new"
            def test_loads(): assert sorted(sys.loads) == ["api", "config", "conftest", "log"]
            def test_fixture(kept): assert len(kept) == {number} and not kept.append(1)
        """
        project.plan(str(number), body)
    assert not_passed(project.run()) == []


def test_tables_are_defined_once_on_each_base(project):
    project.write("base.py", "import sqlalchemy.orm\nBase = sqlalchemy.orm.declarative_base()")
    table = "class User(Base):\n __tablename__ = 'users'\n id = Column(Integer, primary_key=True)"
    imports = "import os\nfrom sqlalchemy import Column, Integer\nfrom base import Base"
    project.write("models.py", f"{imports}\nURL, MODEL = os.environ['DATABASE_URL'], {READ}\n{table}")
    check = f"def test_it(): assert (models.URL, models.MODEL) == (os.environ['DATABASE_URL'], {READ})"
    for number, (change, database) in enumerate([("", "shared"), (SET, "shared"), ("", "fresh")]):
        project.plan(str(number), f"{change}\nimport models\n{check}", database=database)
    assert not_passed(project.run()) == []


def test_a_module_that_cannot_load_twice_is_shared_only_where_it_cannot_be_stale(project):
    modules = {
        "counter": "",
        "constant": f"MODEL = {READ}",
        "getter": APPLICATIONS["cached"],
        "registry": "MODELS = {}",
        "holder": "model = None",
    }
    for name, source in modules.items():
        project.write(f"{name}.py", f"{LOADS_ONCE}{source}")
    project.write("counts.py", f"import os, counter\nMODEL = {READ}")
    project.write("adds.py", f"import os, registry\nregistry.MODELS.setdefault('a', lambda model={READ}: model)")
    project.write("sets.py", f"import os, holder\nholder.model = {READ}")
    uses = {
        "counts": "counts.MODEL",
        "constant": "constant.MODEL",
        "getter": "getter.model()",
        "adds": "adds.registry.MODELS['a']()",
        "sets": "sets.holder.model",
    }
    plain = f"import {', '.join(uses)}\ndef test_it(): assert {{{', '.join(uses.values())}}} == {{'old'}}"
    project.plan("1-plain", plain)
    for number, (name, use) in enumerate(uses.items(), 2):
        project.plan(f"{number}-{name}", f"{SET}\nimport {name}\ndef test_it(): assert {use} == 'new'")
    project.plan("9-plain", plain)
    checks = project.run()["checks"]
    assert [check["outcome"] for check in checks] == ["pass", "pass", "error", "error", "error", "error", "pass"], (
        checks
    )
    causes = ["constant was loaded again", "It reads MODEL", "fill its `MODELS`", "fill its `model`"]
    assert all(cause in check["detail"] for cause, check in zip(causes, checks[2:], strict=False)), checks


def test_a_cached_connection_never_takes_a_fresh_plan_to_another_database(project):
    getter = "import functools, os, psycopg\n@functools.cache\ndef connection(): return psycopg.connect({})"
    project.write("by_url.py", getter.format("os.environ['DATABASE_URL'], autocommit=True"))
    project.write("by_libpq.py", getter.format("autocommit=True"))
    project.write("by_conftest.py", getter.format("os.environ['DATABASE_URL'], autocommit=True"))
    project.write("conftest.py", "import by_conftest")
    body = """
        import by_conftest, by_libpq, by_url
        @pytest.mark.parametrize("module", [by_conftest, by_libpq, by_url])
        def test_database(db, module): assert module.connection().info.dbname == db.value("select current_database()")
    """
    for number, database in enumerate(["shared", "fresh", "fresh", "shared"]):
        project.plan(str(number), body, database=database)
    assert not_passed(project.run()) == []


def test_what_was_read_during_an_import_or_a_reload_stays_with_its_plan(project):
    write_application(project)
    project.write("first.py", "from app import cached\ncached.model()")
    project.write("second.py", "from app import cached\nMODEL = cached.model()")
    project.write("constant.py", f"import os\nMODEL = {READ}")
    imports = "import first, second\nfrom app import cached"
    check = "def test_it(): assert cached.model() == second.MODEL == {!r}"
    project.plan("1", f"{imports}\n{SET}\n{check.format('old')}")
    project.plan("2", f"{SET}\n{imports}\n{check.format('new')}")
    reloads = f"{SET}\nimportlib.reload(constant)"
    for number, (change, model) in enumerate([("", "old"), (reloads, "new"), ("", "old"), (reloads, "new")], 3):
        project.plan(
            str(number), f"import constant, importlib\n{change}\ndef test_it(): assert constant.MODEL == {model!r}"
        )
    assert not_passed(project.run()) == []


def test_each_set_of_modules_has_its_own_session_fixtures(project):
    conftest = f"""
        import os, pytest
        os.environ["MODEL"] = "old"
        @pytest.fixture(scope="session", params=[{READ}])
        def models(request):
            made = [request.param, {READ}]
            yield made
            print(*made, file=open("ended", "a"))
    """
    project.write("conftest.py", conftest)
    for number, change in enumerate(["", SET, "", SET]):
        project.plan(str(number), f"{change}\ndef test_it(models): assert models == [{READ}] * 2")
    assert not_passed(project.run()) == []
    assert sorted((project.root / "ended").read_text().splitlines()) == ["new new", "old old"]


def test_a_fixture_never_returns_what_a_hook_made_under_another_value(project):
    project.write("settings.py", f"import os\nMODEL = {READ}")
    conftest = """
        import pytest, settings
        def pytest_configure(config): config.model = settings.MODEL
        @pytest.fixture
        def model(request): return request.config.model
        @pytest.fixture
        def root(request): return request.config.rootpath
    """
    project.write("conftest.py", conftest)
    checks = "def test_model(model): assert model == 'old'\ndef test_root(root): assert root.is_dir()"
    project.plan("1", checks)
    project.plan("2", f"{SET}\n{checks}")
    [(check, detail)] = not_passed(project.run())
    assert check == "2::test_model"
    assert "Hooks don't run again" in detail


SEEDS = """
    import os, pytest
    @pytest.fixture(scope="session")
    def seeded():
        from app import config
        os.mkdir("seeded")
        os.environ["SEED"] = "1"
        return config
"""


def test_plans_that_set_nothing_run_a_session_fixture_once_and_another_plan_says_why_it_ran_again(project):
    project.write(".env", "TITLE=Shop")
    project.write("app/__init__.py")
    project.write("app/config.py", "import os, dotenv\ndotenv.load_dotenv('.env')\nTITLE = os.environ['TITLE']")
    project.write("plans/conftest.py", SEEDS)
    project.write("lib/new_model.py", f"import os\n{SET}\ndef helper(): ...")
    heads = ["", "from app import config", "from lib import new_model", "import app.config", ""]
    for number, head in enumerate(heads):
        check = "def test_it(seeded): assert (os.getenv('TITLE'), os.getenv('SEED')) == (seeded.TITLE, '1')"
        project.plan(str(number), f"{head}\n{check}")
    project.plan("9", "def test_it(): assert not {'TITLE', 'SEED'} & os.environ.keys()")
    [(check, detail)] = not_passed(project.run())
    assert check == "2::test_it"
    assert "FileExistsError" in detail
    assert "`seeded` ran again, since this plan and an earlier one differ in MODEL." in detail


SERVER = f"""
    import os, socket, sys
    with socket.create_server(("127.0.0.1", int(sys.argv[1]))) as server:
        print(server.getsockname()[1], flush=True)
        while True:
            with server.accept()[0] as client:
                client.sendall({READ}.encode())
"""
SERVING = """
    import pytest, socket, subprocess, sys
    def serve(port):
        with subprocess.Popen([sys.executable, "-S", "server.py", str(port)], stdout=subprocess.PIPE) as server:
            port = int(server.stdout.readline() or port)
            yield lambda: socket.create_connection(("127.0.0.1", port)).recv(9).decode()
            server.terminate()
    @pytest.fixture(scope="session")
    def fixed(): yield from serve({port})
    @pytest.fixture(scope="session")
    def free(): yield from serve(0)
"""


def test_a_server_that_a_fixture_left_running_never_answers_for_a_plan_with_other_variables(project):
    with socket.create_server(("127.0.0.1", 0)) as unused:
        project.write("conftest.py", SERVING.format(port=unused.getsockname()[1]))
    project.write("server.py", SERVER)
    checks = "\n".join(f"def test_{name}({name}): assert {name}() == {READ}" for name in ("fixed", "free"))
    for number, change in enumerate([SET, "", "os.environ['MODEL'] = 'third'", ""]):
        project.plan(str(number), f"{change}\n{checks}")
    [(check, detail)] = not_passed(project.run())
    assert check == "2::test_fixed"
    assert "still listens at port" in detail
    assert "run this plan by itself" in detail


def test_a_library_calls_only_the_listeners_of_the_plans_own_modules(project):
    audit = f"""
        import os
        from sqlalchemy import Column, Integer, event, orm
        MODEL = {READ}
        Base = orm.declarative_base()
        class User(Base):
            __tablename__ = "users"
            id = Column(Integer, primary_key=True)
        @event.listens_for(orm.Session, "before_commit")
        def audit(session): session.info.setdefault("seen", []).append(MODEL)
        @event.listens_for(Base, "init", propagate=True)
        def number(user, *_): user.id = (user.id or 0) + 1
    """
    project.write("audit.py", audit)
    check = f"""
        import audit
        def test_it():
            session = audit.orm.Session()
            session.commit()
            assert (session.info["seen"], audit.User().id) == ([{READ}], 1)
    """
    for number, change in enumerate(["", SET, "", SET]):
        project.plan(str(number), f"{change}\n{textwrap.dedent(check)}")
    assert not_passed(project.run()) == []


def test_joblibs_workers_have_the_running_plans_variables(project):
    call = "joblib.Parallel(2)([joblib.delayed(os.getenv)('MODEL', 'old')])"
    for number, change in enumerate(["", SET]):
        project.plan(str(number), f"{change}\nimport joblib\ndef test_it(): assert {call} == [{READ}]")
    assert not_passed(project.run()) == []


@pytest.mark.parametrize("change", [{"database": "fresh"}, {}])
def test_what_registers_in_a_package_that_cannot_load_twice_is_shared_whoever_loads_it_first(project, change):
    project.write("web/__init__.py", f"{LOADS_ONCE}def create():\n from web import views\n return views")
    project.write("web/models.py", f"import web\n{LOADS_ONCE}class Note: ...")
    project.write("web/views.py", "from web.models import Note")
    project.write("conftest.py", "import pytest, web\n@pytest.fixture\ndef views(): return web.create()")
    check = "def test_it(views):\n from web.models import Note\n assert views.Note is Note"
    project.plan("1", check)
    project.plan("2", f"{'' if change else SET}\nimport web.models\n{check}", **change)
    project.plan("3", f"import web.models\n{check}")
    assert not_passed(project.run()) == []


@pytest.mark.parametrize("runner", ["warden", "pytest"])
def test_a_change_inside_a_check_meets_no_other_plans_cache_and_leaves_none(project, runner):
    write_application(project)
    lazy = [name for name in APPLICATIONS if name not in AT_IMPORT]
    top = f"from app import {', '.join(lazy)}"
    every = f"{{each.model() for each in [{', '.join(lazy)}]}}"
    changes = f"""
        def test_it(monkeypatch):
            monkeypatch.setenv("MODEL", "new")
            from app import late
            assert {every} == {{late.MODEL}} == {{"new"}}
    """
    plain = f"def test_it():\n from app import late\n assert {every} == {{late.MODEL}} == {{'old'}}"
    for number, check in enumerate([changes, plain, changes, plain]):
        project.plan(str(number), f"{top}\n{textwrap.dedent(check)}")
    record = project.run() if runner == "warden" else project.pytest("plans") and project.latest()
    assert not_passed(record) == []


IN_VAIN = """
    import importlib
    from unittest import mock
    from app import afresh, cached, late, lazy
    def test_constant(monkeypatch):
        monkeypatch.setenv("MODEL", "new")
        assert late.MODEL
    def test_patched():
        with mock.patch.dict(os.environ, MODEL="new"):
            assert late.MODEL
    def test_from_conftest(new_model): assert late.MODEL
    def test_replaced_too(monkeypatch):
        monkeypatch.setenv("MODEL", "new")
        monkeypatch.setattr(late, "MODEL", "new")
        assert late.MODEL == "new"
    def test_patch_ends():
        import keyed
        with mock.patch.dict(os.environ, COLOUR="red"):
            assert keyed.PATH
    def test_reloaded(monkeypatch):
        monkeypatch.setenv("MODEL", "new")
        assert importlib.reload(late).MODEL == "new"
    def test_command(monkeypatch, command):
        monkeypatch.setenv("MODEL", "other")
        command.run("echo $MODEL").stdout.contains("other")
    def test_nobodys(monkeypatch):
        monkeypatch.setenv("COLOUR", "red")
        assert late.MODEL
"""
EACH_MODEL = """
    from app import {0}
    @pytest.mark.parametrize("model", ["a", "a", "b"])
    def test_each(monkeypatch, model):
        monkeypatch.setenv("MODEL", model)
        assert {0}.model()
    def test_emptied(monkeypatch):
        monkeypatch.setenv("MODEL", "c")
        {1}
        assert {0}
"""


def test_a_change_inside_a_check_is_an_error_if_the_application_kept_the_old_value(project):
    write_application(project)
    conftest = """
        import pytest
        @pytest.fixture
        def new_model(monkeypatch): monkeypatch.setenv("MODEL", "new")
        @pytest.fixture(autouse=True)
        def no_real_key(monkeypatch): monkeypatch.setenv("KEY", "fake")
    """
    project.write("conftest.py", conftest)
    project.write("keyed.py", "import os\nKEY, PATH = os.getenv('KEY'), os.getenv('PATH')")
    project.plan("1", IN_VAIN)
    project.plan("2", EACH_MODEL.format("cached", "cached.model.cache_clear()"))
    project.plan("3", EACH_MODEL.format("lazy", "lazy.kept = None"))
    project.plan("4", EACH_MODEL.format("afresh", "pass"))
    project.plan("5", "import keyed\nfrom app import cached\ndef test_it(new_model): assert cached.model() == 'new'")
    project.plan("6", "from app import cached\ndef test_it(): assert cached.model() == 'old'")
    details = dict(not_passed(project.run()))
    keepers = {
        **dict.fromkeys(["1::test_constant", "1::test_patched", "1::test_from_conftest"], "app.late"),
        "2::test_each[b]": "app.cached.model()",
        "3::test_each[b]": "app.lazy.model()",
    }
    assert details.keys() == keepers.keys(), details
    assert all(f"changes MODEL to no effect: {keeper} read" in details[check] for check, keeper in keepers.items())
    assert "The fixture `new_model` changes MODEL" in details["1::test_from_conftest"]


SEEDS_ONCE = """
    import os, pathlib, pytest
    from app import store
    @pytest.fixture(scope="session")
    def seeded():
        pathlib.Path("seeded").touch(exist_ok=False)
        os.environ["STORE"] = "memory"
        store.connect()["rows"] = 1
    @pytest.fixture
    def rows(request):
        request.getfixturevalue("seeded")
        return store.connect()["rows"]
"""


def test_a_change_inside_a_check_runs_no_session_fixture_again_and_reaches_no_later_plan(project):
    write_application(project)
    project.write(
        "app/store.py", "import functools, os\n@functools.cache\ndef connect(): return {1: os.getenv('STORE')}"
    )
    project.write("conftest.py", SEEDS_ONCE)
    check = "from app import afresh, cached, lazy\ndef test_it(rows, monkeypatch):\n {}\n assert rows == 1\n"
    check += " assert afresh.model() == cached.model() == lazy.model() == {!r}"
    project.plan("1", "def test_it(rows): assert rows == 1")
    project.plan("2", check.format("monkeypatch.setenv('MODEL', 'new')", "new"))
    project.plan("3", check.format("pass", "old"))
    assert not_passed(project.run()) == []


def test_a_plan_with_a_change_inside_a_check_keeps_what_a_hook_did_to_the_application(project):
    write_application(project)
    project.write("conftest.py", "from app import state\ndef pytest_configure(): state.kept = 'fake mailer'")
    check = "def test_it(monkeypatch):\n monkeypatch.setenv('MODEL', 'new')\n assert state.kept == 'fake mailer'"
    project.plan("1", f"from app import state\n{check}")
    assert not_passed(project.run()) == []


def test_a_change_inside_a_check_is_an_error_if_a_shared_module_kept_the_old_value(project):
    project.write("site_settings.py", f"import os\nMODEL = {READ}")
    top = "os.environ['DJANGO_SETTINGS_MODULE'] = 'site_settings'\nimport django\ndjango.setup()"
    project.write("conftest.py", f"import os\n{top}")
    project.settings["PYTHONPATH"] = project.root
    check = "def test_it(monkeypatch):\n monkeypatch.setenv('MODEL', 'new')\n assert settings.MODEL"
    project.plan("1", f"from django.conf import settings\n{check}")
    [(_, detail)] = not_passed(project.run())
    assert "changes MODEL to no effect: site_settings read" in detail


def test_an_installed_copy_of_the_project_follows_each_plan_and_a_library_that_cannot_is_refused(project):
    for folder in ("src", "site-packages"):
        project.write(f"{folder}/shop/__init__.py", f"import functools, os\n{APPLICATIONS['cached']}")
    project.write("src/client/__init__.py")  # a wrapper of the library that has this name
    project.write("site-packages/client/__init__.py", "from client import logs, settings")
    project.write("site-packages/client/settings.py", f"import os\nMODEL, HOME = {READ}, os.path.expanduser('~')")
    project.write("site-packages/client/logs.py", "import os\nLEVEL = os.getenv('CLIENT_LOG')")
    project.write("uses.py", "import client")
    project.settings["PYTHONPATH"] = project.root / "site-packages"
    check = f"import shop\ndef test_it(): assert shop.model() == {READ}"
    heads = ["import client", SET, f"{SET}\nimport uses", "os.environ['HOME'] = os.getcwd()\nimport client", ""]
    for number, head in enumerate([*heads, "os.environ['CLIENT_LOG'] = 'debug'\nimport client"]):
        project.plan(str(number), f"{head}\n{check}")
    [(check, detail)] = not_passed(project.run())
    assert check.startswith("2::")
    assert "The installed package client loads once in a run. It read MODEL" in detail
