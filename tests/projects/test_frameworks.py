"""A FastAPI project and a Django project go from `pip install` to a passing database plan, and keep their own tests.

Each has the libraries in its .txt file beside this one, which `make test` installs apart from the others.
"""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from psycopg.conninfo import conninfo_to_dict

from tests.support import REPOSITORY, Project, clean_environment, outcomes

HERE = Path(__file__).parent
LIBRARIES = Path(os.environ.get("PROJECT_LIBRARIES", f"{sys.prefix}/projects"))
PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    subprocess.run([*PIP, "wheel", "--no-deps", "--no-build-isolation", "-w", folder, REPOSITORY], check=True)
    return next(folder.glob("*.whl"))


class Installed(Project):
    """A copy of one of the sample projects, with a virtual environment that Warden's wheel was installed in."""

    def __init__(self, name, place, wheel):
        if not (own := LIBRARIES / f"{name}-packages").is_dir():
            pytest.skip(f"needs the libraries that `make test` installs in {LIBRARIES}")
        super().__init__(shutil.copytree(HERE / name, place / name))
        self.bin = place / "venv/bin"
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", place / "venv"], check=True)
        # The other libraries are this environment's. With no index, pip fails if Warden wants another version of any.
        libraries = [str(own), *(folder for folder in sys.path if folder.endswith("-packages"))]
        (next(place.glob("venv/lib/*/site-packages")) / "libraries.pth").write_text("\n".join(libraries))
        install = [*PIP, "--python", place / "venv", "install", "--no-index"]
        subprocess.run([*install, "--no-deps", "--ignore-installed", wheel], check=True)
        subprocess.run([*install, wheel], check=True)

    def call(self, program, *arguments, status=0, **settings):
        environment = clean_environment(**self.settings | settings, PATH=f"{self.bin}:{os.environ['PATH']}")
        done = subprocess.run(
            [self.bin / program, *arguments], cwd=self.root, env=environment, capture_output=True, text=True
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout

    def adopt(self):
        """Return the outcomes of the project's database plan, run beside the plan that `init` writes."""
        self.call("warden", "init")
        shutil.copy(self.root / "plan.py", self.root / "plans/02-database.py")
        self.call("warden", "run", "--require-verdict")
        record = self.latest()
        assert record["verdict"] == "pass"
        return outcomes(record, "02"), record["provenance"]["versions"]["pytest"]


def check_that_a_setting_lasts_for_its_plan(project, imports, model):
    heads = [("", "old"), ("os.environ['APP_MODEL'] = 'new'", "new"), ("os.environ['COLOUR'] = 'red'", "old")]
    for number, (head, expected) in enumerate(heads):
        project.plan(f"1{number}-model", f"{head}\n{imports}\ndef test_model(): assert {model} == {expected!r}")
    project.call("warden", "run", "--require-verdict", "10", "11", "12")


def test_fastapi_with_async_sqlalchemy_and_alembic_on_pytest_8(tmp_path, wheel, database_url):
    database_url = "postgresql://{user}@/{dbname}?host={host}".format_map(conninfo_to_dict(database_url))
    project = Installed("fastapi", tmp_path, wheel)
    checks, version = project.adopt()
    assert (len(checks), version) == (3, "8.3.5")
    assert "1 passed" in project.call("python", "-m", "pytest", DATABASE_URL=database_url)
    check_that_a_setting_lasts_for_its_plan(
        project, "from options import get_settings, settings", "settings.model == get_settings().model"
    )
    shutil.copy(project.root / "plan.py", own := project.root / "plans/03-own-database.py")
    own.write_text(own.read_text().replace("destructive=True", 'database="fresh"'))
    project.call("warden", "run", "--require-verdict", "02", "03")  # the conftest's client follows it there
    each = "@pytest.mark.parametrize('name', ['APP_MODEL', 'APP_MODEL_FOLDER', 'MODEL'])"
    check = "def test_it(monkeypatch, name):\n monkeypatch.setenv(name, 'new')\n assert settings.model"
    project.plan("20-changed-in-vain", f"import pytest\nfrom options import settings\n{each}\n{check}")
    project.call("warden", "run", "20", status=1)
    assert [check["outcome"] for check in project.latest()["checks"]] == ["error", "pass", "pass"]


def test_django_with_its_pytest_plugin_and_random_order(tmp_path, wheel, database_url):
    project = Installed("django", tmp_path, wheel)
    checks, _ = project.adopt()
    assert list(checks) == ["test_migrations", "test_admin", "test_orders", "test_rolled_back", "test_settings"]
    assert "1 passed" in project.call("python", "-m", "pytest", DATABASE_URL=database_url)
    project.call("python", "-m", "pytest", "plans/02-database.py", "-p", "randomly", "--randomly-seed=3")
    assert list(outcomes(project.latest())) == list(checks)
    imports = "from django.apps import apps\nfrom shop.pricing import Order, model"
    check_that_a_setting_lasts_for_its_plan(project, imports, "apps.get_model('shop.Order') is Order and model()")
    project.plan("20-own-database", "def test_it(admin_user): assert admin_user.is_superuser", database="fresh")
    project.plan("22-read-by-models", "os.environ['CURRENCY'] = 'USD'\nimport shop.pricing\ndef test_it(): assert shop")
    project.call("warden", "run", "20", "22", status=1)
    checks = project.latest()["checks"]
    assert [check["outcome"] for check in checks] == ["pass", "error"]
    assert "shop.options can't be loaded again" in checks[1]["detail"]
