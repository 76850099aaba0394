import json
import shlex
import subprocess
from urllib.parse import quote

import pytest

from tests.support import free_port, outcomes

SECRETS = "machine/warden/{}/secrets.env"
SHOW = "def test_show(env, observe):\n  for name in 'ABCD': observe(name, env.get(name), env.source(name) or '')"


def everything_written(project):
    return "".join(path.read_text() for path in (project.root / "runs").rglob("*") if path.is_file())


def test_the_environment_wins_then_the_secrets_file_then_the_template(project):
    project.plan("01-a", SHOW)
    project.write("env/template.env", "A=t\nB=t\nC=t")
    project.write(SECRETS.format(project.root.name), "A=s\nB=s\nC=")
    seen = [(each["value"], each["note"]) for each in project.run(A="e")["observations"]]
    assert seen == [("e", "environment"), ("s", "secrets file"), ("t", "template"), (None, "")]


def test_the_template_is_read_as_people_write_it(project):
    project.plan("01-a", SHOW)
    lines = ["\ufeff# Defaults", "", 'export A = "${NOT_SET:-${HOME}/x} y"  # note', "B=~/b", "C=$B/c", "D='$B'"]
    project.write("env/template.env", "\r\n".join(lines))
    values = [each["value"] for each in project.run(HOME="/home/x")["observations"]]
    assert values == ["/home/x/x y", "/home/x/b", "/home/x/b/c", "$B"]


@pytest.mark.parametrize(
    ("path", "text", "said"),
    [
        ("env/template.env", "A=1\n\nB='open", "line 3"),
        ("env/template.env", "A: 1", "line 1"),
        ("env/template.env", "A=$NOT_SET/x", "$NOT_SET is not set"),
        ("env/template.env", "A=$(pwd)", "runs no commands"),
        ("warden.toml", "timeout = 5\nscratch = [", "not valid TOML"),
        ("warden.toml", "require_verdicts = []", "no setting `require_verdicts`"),
        ("warden.toml", "scratch = 'app'", "`scratch`: Expected a list"),
        ("warden.toml", "timeout = 0", "`timeout`"),
        ("warden.toml", "plans = 'elsewhere'", "elsewhere"),
        ("warden.toml", "env_template = 'gone.env'", "gone.env"),
        ("pyproject.toml", "[tool.warden]", "Keep one"),
    ],
)
def test_bad_settings_are_refused(project, path, text, said):
    project.plan("01-a")
    project.write(path, text)
    record = project.run()
    assert record["exit"] == 3
    assert said in record["error"]


def test_a_missing_secret_is_refused_with_commands_that_mend_it(project):
    project.plan("01-a", "def test_token(env): assert env['TOKEN'] == 'a$b${c}'")
    project.write("warden.toml", "name = 'my app'\nsecrets = ['TOKEN']")
    project.write("env/secrets.example.env", "TOKEN=\n")
    record = project.run(TOKEN="")
    assert record["exit"] == project.pytest("plans").returncode == 3
    project.write("editor", f'echo {shlex.quote("TOKEN=a$b${c}")} >> "$1"')
    commands = "\n".join(line for line in record["error"].splitlines() if line.startswith("  "))
    subprocess.run(["bash", "-ec", f"EDITOR='bash editor'\n{commands}"], cwd=project.root, check=True)
    assert (project.root / SECRETS.format("my app")).stat().st_mode & 0o777 == 0o600
    assert project.run(TOKEN="")["verdict"] == "pass"


LEAKS = """
    import json, urllib.parse
    SECRET = os.environ["LEAKED"]
    print(SECRET)
    def test_connect(db): db.value("select 1")
    def test_compare(): assert "x" * 200 + SECRET + "y" * 200 == "z"
    def test_environment(): assert "NOT_SET" in os.environ
    def test_raise(): raise ValueError(json.dumps(SECRET), SECRET.encode(), urllib.parse.quote(SECRET, safe=""))
    def test_record(observe, write_metrics):
        observe(SECRET, {SECRET: [SECRET]}, SECRET)
        write_metrics("m", {"key": SECRET})
        warden.pending(SECRET)
    @pytest.mark.parametrize("padding", range(180, 210, 5))
    def test_cut(command, padding): command.run(["echo", "x" * padding + SECRET + "y" * 999]).stdout.equals("")
    def test_label(): warden.score({"id": SECRET}, {"id": "x"}, min_n=1).min_recall.at_least(1)
    def test_crash(env):
        print(env, SECRET, file=sys.stderr)
        assert False
"""


@pytest.mark.parametrize("secret", ["maple-Otter-41", "maple \"Otter' é/41@"])
@pytest.mark.parametrize("kind", ["password", "declared"])
def test_no_secret_reaches_any_output(project, kind, secret):
    password = quote(secret, safe="") if kind == "password" else "other"
    project.settings |= {
        "DATABASE_URL": f"postgresql://warden:{password}@localhost:{free_port()}/app",
        "LEAKED": secret,
    }
    project.write("warden.toml", "secrets = ['LEAKED']" if kind == "declared" else "")
    project.plan("01-a", LEAKS)
    record, bare = project.run(), project.pytest("plans", "-rA", "--showlocals", "--junitxml=runs/pytest.xml")
    assert outcomes(record)["test_connect"] == "unavailable"
    assert all(word in record["checks"][0]["detail"] for word in ("localhost", "/app"))
    everything = json.dumps(record) + bare.stdout + bare.stderr + everything_written(project)
    assert "maple" not in everything
    assert "Otter" not in everything


def test_a_password_that_is_a_common_word_does_not_shred_the_output(project):
    project.plan(
        "01-a", "def test_url(): warden.fail('postgresql://postgres:postgres@localhost/app password=postgres')"
    )
    record = project.run(DATABASE_URL=f"postgresql://postgres:postgres@/app?host={project.root}")  # with no server
    assert record["checks"][0]["detail"] == "postgresql://postgres:[redacted]@localhost/app password=[redacted]"


def test_undeclared_and_half_shown_secrets_stay_hidden(project):
    body = """
        def test_environment(): assert os.environ.get("MODE") == "ci"
        def test_cut(): warden.fail(os.environ["STRIPE_KEY"][:15] + "... ..." + os.environ["STRIPE_KEY"][-15:])
        def test_within(): warden.fail(os.environ["OTHER_DSN"] + os.environ["SORT_KEY"])
    """
    project.plan("01-a", body)
    secrets = {"ODD": "heron-1", "STRIPE_KEY": "heron-0123456789-abcdefghij-heron", "OTHER_DSN": "password=heron-22 "}
    record = project.run(**secrets, SORT_KEY="created_at")
    assert "heron" not in everything_written(project)
    assert record["checks"][2]["detail"] == "password=[redacted] created_at"


def test_other_spellings_of_the_config(project):
    project.plan("01-a", "def test_value(env): assert os.fsencode(env['A']) == 'é'.encode()")
    project.write("env/template.env", "A=é")
    project.write("warden.toml", "[tool.warden]\nrequire-verdict = ['01']")
    assert project.run(LC_ALL="C", PYTHONUTF8="0", PYTHONCOERCECLOCALE="0")["plans"][0]["must_decide"]
    assert project.latest()["verdict"] == "pass"
    assert project.run(WARDEN_SECRETS_FILE="mistyped.env")["exit"] == 3
    project.write("warden.toml", "typo = 1")
    project.write("tests/test_own.py", "def test_own(): assert __name__")
    assert project.pytest("tests").returncode == project.pytest().returncode == 0
