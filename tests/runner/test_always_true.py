"""An assertion that holds by its types alone is an error, and the sound idioms next to it still pass."""

import textwrap

from tests.support import detail, outcomes

HEAD = """
    import dataclasses, enum, functools, glob, os, subprocess, typing, unittest.mock, weakref
    from pathlib import Path
    import pandas as pd
    case = unittest.TestCase()
    Status = enum.Enum("Status", "OK BAD")
    Word = enum.StrEnum("Word", "OK BAD")
    Level = enum.IntEnum("Level", {"NONE": 0, "SOME": 1})
    Right = enum.Flag("Right", "READ WRITE")
    class Pair(typing.NamedTuple):
        why: str
        valid: bool
    @dataclasses.dataclass
    class Result:
        ok: bool
    class Report:
        errors = ["late"]
        @classmethod
        def read(cls) -> "Report": return cls()
    class Outcome:
        @property
        def success(self): return False
    def same(value): return value
    def report() -> Report: return Report()
    def find() -> Report | None: return Report()
    @functools.wraps(report)
    def tolerant(): return report()
"""
SLIPS = {
    "enum": ("assert same(Status.BAD)", "a member of Status"),
    "text_enum": ("assert same(Word.BAD) and same(1)", "a member of Word"),
    "enum_waited_for": ("warden.wait_until(lambda: Status.BAD)", "a member of Status"),
    "field": ("result = Result(False)\nassert result", "`ok` is False"),
    "property": ("case.assertTrue(Outcome())", "`success` is False"),
    "named_tuple": ("assert all([Pair('late', False)])", "`valid` is False"),
    "key": ("assert same({'ok': False, 'errors': [1]})", "`ok` is False"),
    "annotation": ("assert report()", "declared to return Report"),
    "annotated_method": ("assert Report.read()", "declared to return Report"),
    "series": ("assert -2 not in pd.Series([1, -2])", "row numbers"),
    "series_has": ("assert 1 in pd.Series([7, 8, 9])[lambda n: n > 7]", "row numbers"),
    "rows": ("assert -1 not in same([(1,), (-1,)])", "a whole row"),
    "records": ("case.assertNotIn('ann', same([{'name': 'ann'}]))", "a whole row"),
    "bytes": ("assert same(b'bad') != 'bad'", "bytes never equal text"),
    "lines": ("assert 'bad' not in same(b'bad').splitlines()", "bytes never equal text"),
    "never_none": ("db = unittest.mock.Mock()\nassert db.rows('select 1') is not None", "whatever the project"),
    "sort": ("assert same([1]).sort() == same([2]).sort()", "sorted(...)"),
    "find": ("assert same('text').find('z')", "not found"),
    "system": ("assert os.system('false')", "the command failed"),
    "dropped_run": ("with warden.does_not_raise():\n  subprocess.run(['false'])\n  same(1)", "exit code 1"),
    "dropped_call": ("with warden.does_not_raise():\n  for _ in 'a': subprocess.call(['false'])", "exit code 1"),
    "folder": ("assert not list(Path('scr').rglob('*.orig'))", "not there"),
    "pattern": ("found = glob.glob('scr/**/*.orig')\nassert len(found) == 0", "not there"),
    "path_pattern": ("assert not any(Path().glob('scr/*.orig'))", "not there"),
    "walk": ("assert list(os.walk('scr')) == []", "not there"),
    "joined": ("text = ''.join(f.read_text() for f in Path('scr').glob('*'))\nassert 'TODO' not in text", "not there"),
    "no_files": ("assert not [f for f in tmp_path.glob('*') if f.suffix == '.orig']", "had no items"),
}
SOUND = {
    "found": "assert find()",
    "unannotated": "assert same(Report())",
    "freed": "kept = Report()\nref = weakref.ref(kept)\nassert ref()\ndel kept\nassert ref() is None",
    "decorated": "assert tolerant()",
    "good_result": "assert Result(True)",
    "there": "assert Result(False) is not None",
    "guard": "result = Result(False)\nassert result and not result.ok",
    "assigned_guard": "assert (status := same(Status.BAD)) and status.name == 'BAD'",
    "level": "assert same(Level.SOME)",
    "flag": "assert same(Right.READ) & Right.READ",
    "values": "assert -2 not in pd.Series([1, 2]).values",
    "labels": "assert 'a' in pd.Series({'a': 1})",
    "groups": "assert 2 not in pd.DataFrame({'n': [1, 1]}).groupby('n').size()",
    "row": "assert (-1,) not in same([(1,)])",
    "none": "assert None not in same([(1, 2)])",
    "mixed": "assert 'a' not in same([b'a', 'b', ('a',)])",
    "converted": "assert same(5) != '5'",
    "exit_code": "assert os.system('false') != 0",
    "run": "with warden.does_not_raise(): subprocess.run(['true'])",
    "run_kept": "with warden.does_not_raise(): done = subprocess.run(['false'])\nassert done.returncode == 1",
    "empty_folder": "assert not list(tmp_path.rglob('sub/*.orig'))",
    "any_folder": "assert not glob.glob(f'{tmp_path}/*/old/*.orig')",
    "may_be_gone": "folder = Path('scr')\nassert not folder.exists() or not list(folder.glob('*'))",
}


def test_an_assertion_that_its_types_decide_is_an_error(project):
    checks = {f"test_slip_{name}": (body, "error") for name, (body, _) in SLIPS.items()}
    checks |= {f"test_sound_{name}": (body, "pass") for name, body in SOUND.items()}
    checks["test_leftover"] = "(tmp_path / 'a.orig').touch()\nassert not list(tmp_path.glob('*.orig'))", "fail"
    functions = (f"def {name}(tmp_path):\n{textwrap.indent(body, '  ')}" for name, (body, _) in checks.items())
    project.plan("01-a", "\n".join([textwrap.dedent(HEAD), *functions]))
    record = project.run()
    assert outcomes(record) == {name: outcome for name, (_, outcome) in checks.items()}
    assert [name for name, (_, cause) in SLIPS.items() if cause not in detail(record, f"test_slip_{name}")] == []
