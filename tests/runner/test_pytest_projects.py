"""A project's own pytest set-up works under `warden run` as it stands."""

import pytest

from tests.support import Project, detail, outcomes

SETTINGS = """
    [tool.pytest.ini_options]
    addopts = "--strict-markers --strict-config -p own_plugin --cov"
    pythonpath = ["."]
    filterwarnings = ["error"]
    asyncio_mode = "auto"
    doctest_optionflags = ["ELLIPSIS"]
"""
CONFTEST = """
    import pytest

    def pytest_configure(config):
        config.rootdir.join("pyproject.toml").read()
    def pytest_html_report_title(report): report.title = "Ours"
    def pytest_configure_node(node): pass
    def pytest_collection_modifyitems(items): items.reverse()

    @pytest.fixture(autouse=True)
    def everywhere(tmpdir, cache, doctest_namespace, worker_id): pass

    @pytest.fixture(scope="session")
    def env(): return "the project's env"
    @pytest.fixture(scope="session")
    def app(env): return [env]
    @pytest.fixture
    def db(): return "the project's db"
    @pytest.fixture
    def client(db, app): return [db, *app]
"""
CHECKS = """
    import asyncio
    LOOPS, ORDER = set(), []

    @pytest.fixture
    def one(db): return db.value("select 1")

    def test_1_fixtures(client, db, one, own):
        assert (client, one, db.value("select 2")) == (["the project's db", "the project's env"], 1, 2)
    def test_2_commands(command): command.run("echo ${PYTEST_DISABLE_PLUGIN_AUTOLOAD:-unset}").stdout.equals("unset")
    @pytest.mark.parametrize("case", "ab")
    async def test_3_async(case):
        await asyncio.sleep(0)
        assert case
    async def test_4_async_fails():
        await asyncio.sleep(0)
        assert 1 == 2
    async def test_5_async_asserts_nothing(): await asyncio.sleep(0)
    def test_6_score(): warden.score({1: "x"}, {1: "x"}, min_n=1).accuracy.at_least(1)
"""


def test_its_settings_hooks_and_fixtures_need_no_change(project):
    project.write("pyproject.toml", SETTINGS)
    project.write("conftest.py", CONFTEST)
    project.write("own_plugin.py", "import pytest\n@pytest.fixture\ndef own(): pass")
    project.plan("01-a", CHECKS)
    record = project.run()
    assert list(outcomes(record).values()) == ["pass"] * 4 + ["fail", "error", "pass"], record["printed"]
    assert list(outcomes(record)) == sorted(outcomes(record))
    assert "asserted nothing" in detail(record, "test_5_async_asserts_nothing")
    assert not (project.root / ".pytest_cache").exists()


def test_async_checks_need_no_plugin_and_share_a_loop(project):
    body = """
        import asyncio
        LOOPS = set()
        @pytest.mark.parametrize("case", "ab")
        async def test_loop(case):
            LOOPS.add(asyncio.get_running_loop())
            assert len(LOOPS) == 1
        class TestIt:
            async def test_method(self, code): code.file("warden.toml")
        async def test_hangs(): await asyncio.sleep(60)
    """
    project.plan("01-a", body, timeout=2)
    project.plan("02-b", "def test_no_plugins(): assert 'pytest_html' not in sys.modules")
    assert list(outcomes(project.run()).values()) == ["pass", "pass", "pass", "error", "pass"]


def test_a_plugin_goes_by_any_of_its_names_and_can_be_left_out(project):
    loaded = (
        "def test_it(request): assert [request.config.pluginmanager.has_plugin(n) for n in ('html', 'xdist')] == {}"
    )
    project.plan("01-a", loaded.format([True, False]))
    project.write("warden.toml", "plugins = ['pytest_html', 'pytest-metadata']")
    assert project.run()["verdict"] == "pass"
    project.write("conftest.py")
    project.write("warden.toml", "plugins = ['no:pytest-xdist']")
    assert project.run()["verdict"] == "pass"


def test_a_plugin_that_asks_for_a_plan_early_cannot_import_one_that_is_left_out(project):
    project.write("conftest.py", "def pytest_collectstart(collector): getattr(collector, 'obj', None)")
    project.plan("01-a", "os.environ['MODEL'] = 'new'\ndef test_a(): assert os.environ['MODEL'] == 'new'", tier="a")
    project.plan("02-b", "open('imported', 'w')\ndef test_b(): assert __name__", tier="b")
    project.plan("03-c", "import nothing_by_this_name", tier="a")
    assert list(outcomes(project.run("--tier", "a")).values()) == ["pass", "error", "pending"]
    assert not (project.root / "imported").exists()


def test_a_plugin_cannot_point_conftests_at_another_database(project):
    plugin = """
        import os, pytest
        @pytest.hookimpl(tryfirst=True)
        def pytest_load_initial_conftests(): os.environ.update(DATABASE_URL="postgresql:///other", MODE="test")
    """
    project.write("sets_env.py", plugin)
    project.write("warden.toml", "plugins = ['sets_env']")
    project.write("conftest.py", "import os\nos.environ['SEEN'] = os.environ['DATABASE_URL'].rpartition('/')[2]")
    project.plan("01-a", "def test_it(): assert os.environ['MODE'] == 'test' and 'other' not in os.environ['SEEN']")
    assert project.run()["verdict"] == "pass"


@pytest.mark.parametrize("name", ["01-export.md", "export.md"])
def test_a_folder_of_contracts_is_a_project(tmp_path, name):
    project = Project(tmp_path)
    project.write("plans/notes.md", "# Notes\n## ACCEPTANCE CRITERIA\n1. It is nice\n")
    assert project.warden("run").returncode == 3
    (tmp_path / "plans/notes.md").unlink()
    contract = "# CONTRACT — export\n## ACCEPTANCE CRITERIA\n1. It runs\n   CHECK: echo ok\n   EXPECT: ok\n"
    project.write(f"plans/{name}", contract)
    assert outcomes(project.run()) == {"1. It runs": "pass"}
    assert project.pytest("plans").returncode == 0


def test_a_single_quoted_secret_is_kept_as_it_is_written(project):
    values = {"A": r"heron\\otter", "B": r"heron\notter", "C": "ends-with\\", "D": "two\\\\\nlines #"}
    project.write("secrets.env", "".join(f"export {name} = '{value}'  # it's one\n" for name, value in values.items()))
    project.plan("01-a", f"def test_it(env): assert {{name: env[name] for name in 'ABCD'}} == {values!r}")
    assert project.run(WARDEN_SECRETS_FILE=project.root / "secrets.env")["verdict"] == "pass"


def test_a_drivers_error_does_not_put_a_row_in_the_record(project):
    body = """
        import psycopg
        def test_insert(db):
            with psycopg.connect(db.url) as connection:
                connection.execute("create table t (email text, n int not null)")
                connection.execute("insert into t values (%s, null)", ["ann@" + "example.com"])
    """
    project.plan("01-a", body, destructive=True)
    said = detail(project.run(), "test_insert")
    assert ("violates not-null" in said, "ann@example.com" in said) == (True, False)
