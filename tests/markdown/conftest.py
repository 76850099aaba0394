import textwrap

import pytest

from tests.support import Project

LIBRARIES = "assert env parse wait db api hurl browser"


class Suite(Project):
    """A project as the bash runner lays it out."""

    def script(self, name, code, front=""):
        """The first line of `code` is line 4 of a plan with no front matter."""
        head = f"---\n{front}\n---\n" if front else ""
        load = f'set -uo pipefail; for file in {LIBRARIES}; do source "$WARDEN_LIB/$file.sh"; done'
        same = 'same() { if [ "$2" = "$3" ]; then warden_pass "$1"; else warden_fail "$1" "[$2], not [$3]"; fi; }'
        body = textwrap.dedent(code).strip()
        self.write(f".warden/plans/{name}.md", f"{head}# {name}\n```bash\n{load}; {same}\n{body}\n```\n")

    def configure(self, text):
        self.write(".warden/warden.config.sh", text)

    def results(self, *args, **settings):
        """(name, outcome) in order. Errors that Warden adds go by the name "broke"."""
        self.record = self.run(*args, **settings)
        named = {"The plan runs soundly to its end": "broke"}
        return [(named.get(c["name"], c["name"]), c["reason"] or c["outcome"]) for c in self.record["checks"]]

    def passes(self, count, **settings):
        self.results(**settings)
        assert [check for check in self.record["checks"] if check["outcome"] != "pass"] == []
        assert len(self.record["checks"]) == count

    def written(self):
        files = [path for folder in ("logs", "runs") for path in (self.root / ".warden" / folder).rglob("*")]
        return self.record["printed"] + "".join(path.read_text() for path in files if path.is_file())


@pytest.fixture
def suite(tmp_path):
    return Suite(tmp_path)
