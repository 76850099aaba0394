"""A plan's outcome is the one that it has alone, whatever other plans made the application read and cache."""

import pytest

from tests.support import detail, outcomes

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
}
LAZY = [name for name in APPLICATIONS if name != "scans"]
SET = "os.environ['MODEL'] = 'new'"


def write_application(project):
    project.write("app/__init__.py")
    project.write("app/state.py", "kept = None")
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
            f"def test_{name}(): assert {name}.model() == {at_import if name == 'scans' else model!r}" for name in names
        ]
        project.plan(str(number), "\n".join([head, *checks, extra]))


def not_passed(record):
    assert record["checks"], record
    return [(check["id"], check["detail"]) for check in record["checks"] if check["outcome"] != "pass"]


@pytest.mark.parametrize("first", ["old", "new"])
def test_each_plan_sees_its_own_value_through_every_kind_of_cache(project, first):
    write_application(project)
    closure = f"def make():\n kept = []\n return lambda: (kept.append({READ}), kept[0])[1]\nmodel = make()"
    project.write("app/closure.py", f"import os\n{closure}")
    project.write("app/inside.py", f"import os\n{closure}")
    inside = f"def test_inside(): assert __import__('importlib').import_module('app.inside').model() == {READ}"
    write_plans(project, [*APPLICATIONS, "closure"], inside, first)
    assert not_passed(project.run()) == []


@pytest.mark.parametrize("runner", ["warden", "pytest"])
def test_an_application_that_a_conftest_imported_follows_each_plan_and_keeps_its_fixtures(project, runner):
    write_application(project)
    fixture = "@pytest.fixture\ndef client(): return afresh"
    project.write("conftest.py", f"import pytest\nfrom app import {', '.join(LAZY)}\n{fixture}")
    write_plans(project, LAZY, "def test_fixture(client): assert client is afresh")
    record = project.run() if runner == "warden" else project.pytest("plans") and project.latest()
    assert not_passed(record) == []


def test_modules_load_again_only_where_they_must_and_can(project):
    counts = "import os, sys, functools\nsys.loads = [*getattr(sys, 'loads', []), __name__]\n"
    project.write("weights.py", counts)
    project.write("reader.py", f"{counts}{APPLICATIONS['cached']}")
    project.write("registers.py", f"{counts}assert sys.loads.count(__name__) == 1\n{APPLICATIONS['cached']}")
    for number, change in enumerate(["", SET, "os.environ['COLOUR'] = 'red'", SET, ""]):
        body = f"""
            import reader, registers, weights
            {change}
            def test_model(): assert reader.model() == registers.model() == {READ}
            def test_loads(): assert (sys.loads.count("weights"), sys.loads.count("reader")) == (1, 2)
        """
        project.plan(str(number), body)
    assert not_passed(project.run()) == []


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


def test_a_session_fixture_never_serves_a_plan_with_another_value(project):
    fixture = f"@pytest.fixture(scope='session')\ndef model(): return os.environ.copy() and {READ}"
    project.write("conftest.py", f"import os, pytest\n{fixture}")
    for number, (name, change) in enumerate({"first": "", "sets": SET, "other": "os.environ['A'] = 'b'"}.items()):
        project.plan(str(number), f"{change}\ndef test_{name}(model): assert model == 'old'")
    record = project.run()
    assert outcomes(record) == {"test_first": "pass", "test_sets": "error", "test_other": "pass"}
    assert "`model` read MODEL for an earlier plan" in detail(record, "test_sets")
