"""No secret reaches a run's output or files, whichever way it came and however the run ends."""

import base64
import os
import shutil
import signal
import subprocess
from contextlib import suppress
from datetime import date, timedelta

import psutil
import pytest

from tests.support import detail, eventually, outcomes

SOURCES = ("root", "nested", "brief", "imported", "declared", "login", "given")
KEYS = {name: f"sk_{name.title()}_Zq81LmN4vB7" for name in SOURCES}
BASH = '# {0}\n\n```bash\nsource "$WARDEN_LIB/assert.sh"\n{1}\n```\n'


def everything_in(*folders):
    paths = [path for folder in folders for path in folder.rglob("*")]
    return "\n".join([*map(str, paths), *(path.read_text(errors="replace") for path in paths if path.is_file())])


def leaked(text):
    basic = base64.b64encode(f"user:{KEYS['declared']}".encode()).decode()
    return [key for key in (*KEYS.values(), basic[8:-4]) if key.lower() in text.lower()]


@pytest.mark.parametrize("workers", [(), ("-n", 2)])
def test_secrets_from_env_files_plans_and_config_are_masked_in_every_form(project, database_url, workers):
    project.write("warden.toml", 'secrets = ["VENDOR"]')
    project.write(".env", f"OPENAI_API_KEY={KEYS['root']}\nPOSTGRES_PASSWORD=postgres")
    project.write("service/.env.local", f"\ufeffexport MAIL_PASSWORD='{KEYS['nested']}'")
    project.write(".env.example", "OTHER_TOKEN=placeholder")
    body = f"""
    import base64, dotenv
    os.environ["EARLY_TOKEN"] = "{KEYS["imported"]}"
    early = os.environ["EARLY_TOKEN"]

    def test_files():
        raise ValueError([dotenv.dotenv_values(".env"), open("service/.env.local").read(), early, "placeholder"])

    def test_briefly_set():
        os.environ["SERVICE_SECRET"] = "{KEYS["brief"]}"
        print(os.environ.pop("SERVICE_SECRET"))
        assert __name__

    def test_given_to_a_command(command, monkeypatch):
        monkeypatch.setenv("API_KEY", "invalid")
        shown = command.run("echo $A_TOKEN $API_KEY postgres", env={{"A_TOKEN": "{KEYS["given"]}"}}).stdout
        warden.fail(shown.found)

    def test_basic_header(write_metrics):
        write_metrics(os.environ["VENDOR"], {{"a": 1}})
        warden.fail("Basic " + base64.b64encode(b"user:" + os.environb[b"VENDOR"]).decode())

    def test_folded(db):
        db.value("select " + os.environ["VENDOR"]).equals(1)
    """
    project.plan("01-leaky", body)
    project.plan("02-other")
    record = project.run(*workers, VENDOR=KEYS["declared"], DATABASE_URL=database_url)
    assert leaked(str(record) + everything_in(project.root / "runs")) == []
    assert detail(record, "test_given_to_a_command") == "[redacted] invalid postgres"
    assert "placeholder" in detail(record, "test_files")
    assert 'column "[redacted]" does not exist' in detail(record, "test_folded")


def test_saved_state_hides_secrets_and_still_hands_them_on(project, tmp_path_factory):
    project.write("warden.toml", 'secrets = ["VENDOR"]')
    save = f"""warden_save_state header "Bearer $VENDOR"; warden_save_state USER_TOKEN {KEYS["login"]}
warden_save_state city Oslo; warden_pass saved"""
    read = """got=$(warden_get_state USER_TOKEN); echo "$got"
[[ ${got: -4} == 4vB7 && $(warden_get_state header) == "Bearer $VENDOR" ]] && warden_pass read "$got" """
    project.write("plans/01-save.md", BASH.format("Save", save))
    project.write("plans/02-read.md", BASH.format("Read", read))
    project.settings |= {"VENDOR": KEYS["declared"], "XDG_DATA_HOME": (data := tmp_path_factory.mktemp("data"))}
    records = [project.run("01"), project.run("02")]
    assert [outcomes(record) for record in records] == [{"saved": "pass"}, {"read": "pass"}]
    assert leaked(str(records) + everything_in(project.root / "runs", data)) == []
    assert "city=Oslo\n" in (project.root / "runs/state").read_text()

    shutil.rmtree(data)
    elsewhere = project.run("02")
    assert (elsewhere["exit"], "Run the plan that saves it again" in elsewhere["printed"]) == (1, True)


@pytest.mark.skipif(not os.path.isdir("/proc/self/fd"), reason="needs /proc")
def test_killing_every_process_leaves_no_secret_in_a_temporary_folder(project, tmp_path_factory):
    project.write("warden.toml", 'secrets = ["VENDOR"]')
    project.write("plans/01-slow.md", BASH.format("Slow", 'warden_pass first "$VENDOR"; : >started; exec sleep 60'))
    project.write("plans/02-quick.md", BASH.format("Quick", "warden_pass quick"))
    project.settings |= {"VENDOR": KEYS["declared"], "TMPDIR": (temporary := tmp_path_factory.mktemp("temporary"))}
    with project.start("01") as run:
        eventually((project.root / "started").exists)
        family = [psutil.Process(run.pid), *psutil.Process(run.pid).children(recursive=True)]
        for number in (signal.SIGSTOP, signal.SIGKILL):  # so that none of them can clean up for another
            for member in family:
                with suppress(psutil.NoSuchProcess):
                    member.send_signal(number)
    eventually(lambda: not project.processes())
    assert os.listdir(temporary)
    assert leaked(everything_in(temporary)) == []
    assert (project.run("02")["exit"], os.listdir(temporary)) == (0, [])


@pytest.mark.parametrize("own_file", [False, True])
def test_runs_hides_itself_from_git_but_not_the_users_files_in_it(project, own_file):
    project.plan("01-a", "def test_a(write_metrics): write_metrics('m', {}); assert __name__")
    if own_file:
        project.write("runs/notes.txt")
    project.run()
    status = subprocess.getoutput(f"cd '{project.root}' && git init -q && git status --porcelain -uall runs")
    assert status == ("?? runs/notes.txt" if own_file else "")


ENV_FILE = """PGPASSWORD=heron-pg
BASE=heron-base
A_TOKEN=${BASE}
B_TOKEN=heron-first
B_TOKEN=${UNSET:-heron-default}
# OLD_TOKEN=heron12345
C_TOKEN: heron23456
VENDOR=heron7Kq2Lm9Xw4Rt8Zp
MODEL=gpt-4o-mini
D_PASSWORD_FILE=password.txt
"""
SCRIPTS = [
    "export C_TOKEN=$(echo he)ron-exported; echo $C_TOKEN",
    "(token=$(echo he)ron-subshell; echo $token)",
    "set -x; read -r DB_CREDS < <(echo he''ron-read); unset DB_CREDS",
    "set -a; source login.sh; env | grep FROM_FILE",
    "export $(echo X_PW=he''ron-computed); printenv X_PW",
    "A_SECRET=heron34567 printenv A_SECRET",
    "sh -c 'B_SECRET=$(echo he)ron-inner; echo $B_SECRET'",
]


def test_secrets_of_an_env_file_and_of_scripts_are_masked(project):
    project.write("login.sh", "FROM_FILE_KEY=heron-sourced-1")
    project.write(".env", ENV_FILE)
    project.write("password.txt", "heron-in-a-file\n")
    criteria = (f"{n}. Shown.\n   CHECK: {script}\n   EXPECT: absent\n" for n, script in enumerate(SCRIPTS, 1))
    project.write("plans/01-contract.md", "# CONTRACT — x\n\n## ACCEPTANCE CRITERIA\n" + "".join(criteria))
    project.write("plans/02-bash.md", BASH.format("Bash", 'token=$(echo he)ron-markdown; warden_fail bash "$token"'))
    body = """
    def test_file(): warden.fail(open(".env").read() + open("password.txt").read())
    def test_probe(command): command.run("MY_TOKEN=$(echo he)ron-probe; echo $MY_TOKEN; false")
    def test_unmasked(command): command.run("MY_TOKEN=$(echo a1b2)c3d4; echo $MY_TOKEN").stdout.equals("a1b2c3d4")
    def test_status(command): command.run("MY_TOKEN=$(exit 3); echo on", exit_code=3).stdout.equals("")
    def test_last_word(command): command.run("export A_TOKEN; echo $_").stdout.equals("A_TOKEN")
    """
    project.plan("03-python", body)
    record = project.run()
    assert "heron" not in str(record) + everything_in(project.root / "runs")
    assert [check["outcome"] for check in record["checks"]] == ["fail"] * (len(SCRIPTS) + 3) + ["pass"] * 3
    assert all("[redacted]" in check["detail"] for check in record["checks"][:-3])
    assert "MODEL=gpt-4o-mini" in detail(record, "test_file")


def test_ids_and_paths_are_the_same_whatever_a_machine_masks(project):
    body = """
    def test_minioadmin(): assert len("a") == 2
    @pytest.mark.parametrize("key", [os.environ["VENDOR_TOKEN"]])
    def test_key(key): assert key
    """
    project.plan("10-billing", body)
    project.write(".env", "RABBITMQ_DEFAULT_PASS=billing\nMINIO_ROOT_PASSWORD=minioadmin")
    project.settings["VENDOR_TOKEN"] = KEYS["given"]
    record = project.run()
    ids = ["10-billing::test_minioadmin", "10-billing::test_key[[redacted]]"]
    assert [(check["id"], check["plan"]) for check in record["checks"]] == [(id, "10-billing") for id in ids]
    assert [(plan["name"], plan["path"]) for plan in record["plans"]] == [("10-billing", "plans/10-billing.py")]
    assert leaked(str(record) + everything_in(project.root / "runs")) == []
    until = date.today() + timedelta(days=7)
    assert project.warden("waive", ids[0], "--reason", "known", "--until", str(until)).returncode == 0
    project.write(".env")
    assert project.run()["verdict"] == "accepted"
