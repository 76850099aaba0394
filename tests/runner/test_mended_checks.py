"""A check that was mended is told from one that was edited until it passed."""

PLAN = """
    from lib.helpers import assert_enough
    LEAST = 100
    def at_least(db, rows): db.query("select generate_series(1, 7)").count.at_least(rows)
    def test_mended_migration(db): db.migrate("migrations")
    def test_mended_table(db):
        notes = db.table("notes")
        notes.rows.count.equals(1)
    def test_mended_column(db): db.table("notes").has_column("tenant")
    def test_mended_command(command): command.run("test -e ready")
    def test_mended_wait(): warden.wait_until(lambda: os.path.exists("ready"), seconds=0.01)
    def test_mended_comparison(): assert 4 == len(os.listdir("migrations")) * 2
    def test_mended_set_up(db):
        pass  # set up
        db.table("extra").has_column("a")
    def test_altered_value(db): db.query("select generate_series(1, 7)").count.at_least(100)
    def test_altered_constant(db): db.query("select generate_series(1, 7)").count.at_least(LEAST)
    def test_altered_argument(db): at_least(db, 100)
    def test_altered_helper(): assert_enough(7)
    def test_altered_return(db):
        db.query("select 1").count.equals(1)
        pass  # leave
        db.query("select 1").count.equals(2)
"""


def test_only_an_edit_to_the_assertion_that_failed_is_reported(project):
    def run(plan, least):
        project.write("lib/helpers.py", f"def assert_enough(rows): assert rows >= {least}")
        project.plan("01-a", plan, destructive=True)
        return project.run()

    project.write("migrations/2_notes.sql", "create table notes as select nope")
    assert [check["detail"] for check in run(PLAN, 100)["checks"] if check["outcome"] != "fail"] == []
    project.write("migrations/2_notes.sql", "create table notes as select 'north' as tenant")
    project.write("migrations/3_more.sql", "select 1")
    project.write("ready")
    edited = PLAN.replace("100", "5").replace("pass  # leave", "if LEAST: return")
    record = run("\n    import json" + edited.replace("pass  # set up", 'db.execute("create table extra (a int)")'), 5)
    assert {check["outcome"] for check in record["checks"]} == {"pass"}
    altered = {change["id"]: bool(change["dropped"]) for change in record["changes"]["changed"]}
    assert altered == {check["id"]: "altered" in check["id"] for check in record["checks"]}
