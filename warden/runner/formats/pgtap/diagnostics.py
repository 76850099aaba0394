"""Takes the rows out of pgTAP's diagnostics, which are stored and posted. See `core.disclosure`."""

import re

from warden.core.error_messages import is_short_and_plain, without_quoted_value
from warden.core.private_values import LEFT_OUT

# A line may still have the "#" of a TAP comment before it.
_RECORD = re.compile(r'(?m)^(?P<start>[ #]*(?:have: |want: )?)\((?P<cells>(?:[^"\n]|"[^"]*")*)\)$')
_CELL = re.compile(r'(?:^|,)((?:[^,"]|"[^"]*")*)')
_DETAIL = re.compile(
    r"(?m)^(?P<start>[ #]*(?:DETAIL|CONTEXT):).*"
    r"(?:\n(?![ #]*(?:(?:HINT|SCHEMA|TABLE|COLUMN|CONSTRAINT|TYPE|DETAIL|CONTEXT):|(?:not )?ok \d|1\.\.\d)).*)*"
)
_BAD_DATA = re.compile(r"(?:died|caught): 22\w{3}: .*")


def without_rows(diagnostics: str, source: str) -> str:
    """Return pgTAP's diagnostics without Postgres's details, and without the cells of records.

    A cell stays if it is written out in the test's file, or if it is small and the only one of its record.

    Args:
        diagnostics: What pgTAP printed.
        source: The text of the test's file.

    Example:
        >>> without_rows("have: (7,ann,sent)", "select results_eq('table mail', $$values (7, 'bo', 'sent')$$)")
        'have: (7,[a value],sent)'
    """

    def record(found: re.Match[str]) -> str:
        cells = _CELL.findall(found["cells"])
        if len(cells) != 1 or not is_short_and_plain(cells[0], like='"+:'):
            cells = [cell if _is_written(cell, source) else LEFT_OUT for cell in cells]
        return f"{found['start']}({','.join(cells)})"

    diagnostics = _DETAIL.sub(rf"\g<start> {LEFT_OUT}", diagnostics)
    diagnostics = _BAD_DATA.sub(lambda found: without_quoted_value(found[0], source), diagnostics)
    return _RECORD.sub(record, diagnostics)


def _is_written(cell: str, source: str) -> bool:
    text = cell.strip('"')
    return text in ("", "t", "f") or bool(text in source and re.search(rf"(?<!\w){re.escape(text)}(?!\w)", source))
