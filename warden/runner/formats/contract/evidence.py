"""Whether a CHECK's output meets its EXPECT, and the EVIDENCE line that says so."""

import re
from pathlib import Path

from warden.config.redaction import redact_for_people
from warden.core.private_values import without_private
from warden.outcomes import WardenError
from warden.probes.bash_syntax import ShellCommand
from warden.probes.equality import COLOUR_CODE
from warden.runner.plans.contract import Criterion, read_contract
from warden.storage import write_file, writing
from warden.text import visible

_SHOWN_CHARACTERS = 140
_NUMBER = re.compile(r"-?\d+(\.\d+)?")
_ROW_COUNT = re.compile(r"\(\d+ rows?\)")
_COUNTS_BY_FILE = re.compile(r"\b([efz]?grep|rg) ([^|;&]* )?(-[a-zA-Z]*c[a-zA-Z]*|--count)\s")


def holds_alone(expected: str, output: str) -> bool:
    """Whether the output holds the expected text by itself.

    It must not be part of a longer word or number: 0 is in none of 10, 0.5, 1,000 and -0.
    """
    before = r"(?<!\w)" if re.match(r"\w", expected) else ""
    after = r"(?!\w)" if re.match(r"\w", expected[-1]) else ""
    if expected[0].isdecimal():
        before += r"(?<!\d[.,])(?<![^\w.]\.)(?<!^\.)(?<![^\w-][-\u2212])(?<!^[-\u2212])"
    if expected[-1].isdecimal():
        after += r"(?![.,]\d)"
    return re.search(before + re.escape(expected) + after, COLOUR_CODE.sub("", output)) is not None


def rival_answer(expected: str, output: str, command: str) -> str:
    """Say why a bare number that the output holds may not be the command's answer, and what to write. Else ""."""
    if not _NUMBER.fullmatch(expected):
        return ""
    printed = [line.strip() for line in COLOUR_CODE.sub("", output).splitlines() if line.strip()]
    lines = [line for line in printed if not _ROW_COUNT.fullmatch(line)]
    if not holds_alone(expected, "\n".join(lines)):
        return f"{expected} is only psql's count of rows. If that is meant, EXPECT the words too, as in (1 row)."
    counts_by_file = _COUNTS_BY_FILE.search(command) and all(re.fullmatch(r".+:\d+", line) for line in lines)
    if counts_by_file and not all(line.endswith(f":{expected}") for line in lines):
        return f"The files' counts differ. Print a total, as `grep -r TEXT . | wc -l` does, or EXPECT FILE:{expected}."
    if _NUMBER.fullmatch(lines[-1]) and expected not in lines:
        return f"It ends with the answer {without_private(lines[-1])}. If another line is meant, EXPECT its words too."
    return ""


def expects_status(expected: str, status: int, echo: ShellCommand) -> bool:
    """Whether the expected text is what a command such as `echo "exit $?"` prints for this status."""
    text = re.sub(r"""["']""", "", " ".join(word for _, word in echo.words[1:])).replace("$?", str(status))
    is_known = echo.name == "echo" and not re.search(r"[$\\]", text)
    plain = re.sub(r"""["']""", "", expected)
    return str(status) in re.findall(r"\d+", expected) and (not is_known or plain in text)


def screened(output: str, criterion: Criterion) -> tuple[str, bool]:
    """The output as reports, logs and the contract may hold it, and whether private values were left out of it.

    What the CHECK or the EXPECT spells out stays. An earlier EVIDENCE line does not count, so that it can be cleaned.
    """
    whole = redact_for_people(COLOUR_CODE.sub("", output))
    allowed = without_private(whole, f"{criterion.command}\n{criterion.values['EXPECT']}")
    return allowed, allowed != whole


def evidence_of(status: int, found: bool, output: str, unseen: str) -> str:
    """The EVIDENCE line for a `screened` output. `unseen` says which stage failed, if the exit status hides that."""
    squeezed = re.sub(r"[ \t\r\n]+", " ", output).strip(" ")
    shown = visible(squeezed[:_SHOWN_CHARACTERS]) + ("…" if len(squeezed) > _SHOWN_CHARACTERS else "")
    if status:
        return f"NOT-MET exit={status} (nonzero) :: {shown}"
    if unseen:
        return f"NOT-MET exit=0 ({unseen}) :: {shown}"
    return f"MET exit=0 marker-found :: {shown}" if found else f"NOT-MET exit=0 marker-absent :: {shown}"


def write_evidence(path: Path, criterion: Criterion, evidence: str) -> None:
    """Rewrite that one line, atomically. The file is read afresh, so an edit made meanwhile is kept."""
    with writing(path):
        lines = re.split(rb"(\r\n|\r|\n)", path.read_bytes())
        now = read_contract([line.decode("utf-8-sig", errors="replace") for line in lines[::2]]).criteria
        same = [each for each in now if (each.number, each.command) == (criterion.number, criterion.command)]
        if not same or same[0].values["EXPECT"] != criterion.values["EXPECT"]:
            raise WardenError("The criterion was edited while it ran, so its evidence was not written. Run it again.")
        if "EVIDENCE" in same[0].lines:
            place = 2 * (same[0].lines["EVIDENCE"] - 1)
            lines[place] = lines[place].partition(b"EVIDENCE:")[0] + f"EVIDENCE: {evidence}".encode()
            write_file(path, b"".join(lines))
