"""Reads a contract's sections and criteria."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from warden.probes.fixed_conditions import fixed_condition

_CRITERION = re.compile(r"([0-9]{1,9})\.\s+(\S.*)")
_ATTRIBUTE = re.compile(r"\s*(CHECK|EXPECT|EVIDENCE):(.*)")
_ABANDON = re.compile(r"ABANDON:\s*([0-9]{1,9})?\b[.:]?\s*(.*)")
# Slips that would turn a command into a manual criterion, or hand it to the criterion above.
_NEAR_ATTRIBUTE = re.compile(r"\s*(?:[-*+>]\s+)?[*_`]*(?:(CHECK|EXPECT)[*_`]*\s*:|(?i:(check|expect)):\s)")
_NEAR_CRITERION = re.compile(r"(\s*)(?:#+\s+|\*\*)?[0-9]+[.)](?![0-9])")
_UNSEEN = re.compile(r"\x1b\[[0-9;]*m|[\u200b-\u200f\u2060\ufeff]")  # as pasted text may start with
_MORE_COMMAND = re.compile(r"\s*(&&|\|.*\w|;|2?>\S|--?\w|\./)")
_ONE_LINE = "A CHECK is one line, and the rest of this one would be lost. Join its lines."
_NOT_A_CRITERION = "This is not read as a criterion. Start it in column 1, as in '2. Text'."


@dataclass
class Criterion:
    """One acceptance criterion of a contract."""

    line: int
    text: str
    number: int | None = None  # None for a stray line, which is reported as a criterion in error
    values: dict[str, str] = field(default_factory=dict)  # by attribute
    lines: dict[str, int] = field(default_factory=dict)
    more_text: str = ""  # its lines after the first, but for attributes
    abandoned: str = ""
    problem: tuple[int, str] | None = None

    @property
    def name(self) -> str:
        return self.text if self.number is None else f"{self.number}. {self.text}"

    @property
    def command(self) -> str:
        """What it will run, if anything."""
        return "" if self.abandoned or self.problem else self.values.get("CHECK", "")


@dataclass
class Contract:
    """A contract's criteria, request and file scope."""

    criteria: list[Criterion]
    request: str
    scope: list[str]


def is_contract(lines: list[str]) -> bool:
    titled = any(re.match(r"#\s+CONTRACT\s*([—\u2013:-]|$)", line) for line in lines)
    calls_library = "```bash" in lines and any("WARDEN_LIB" in line for line in lines)
    return (titled and not calls_library) or (
        "```bash" not in lines and any(line.startswith("## ACCEPTANCE CRITERIA") for line in lines)
    )


def read_contract(lines: list[str]) -> Contract:
    request = "\n".join(line.rstrip() for _, line in _section(lines, "REQUEST", fenced_too=True)).strip()
    _add_more_text(criteria := _criteria(lines), lines)
    return Contract(criteria, request, [line for _, line in _section(lines, "FILE SCOPE", fenced_too=True)])


def _add_more_text(criteria: list[Criterion], lines: list[str]) -> None:
    starts = {criterion.line: criterion for criterion in criteria}
    more: dict[int, list[str]] = {line: [] for line in starts}
    current = None
    for number, line in _section(lines, "ACCEPTANCE CRITERIA", fenced_too=True):
        if number in starts or line.startswith("###"):
            current = more.get(number)
        elif current is not None and not _ATTRIBUTE.match(line) and not _ABANDON.match(line.lstrip()):
            current.append(line.strip())
    for number, text in more.items():
        starts[number].more_text = "\n".join(text).strip()


def _is_fence(line: str) -> bool:
    return line.lstrip().startswith("```") and line.count("```") == 1


def _section(lines: list[str], heading: str, *, fenced_too: bool = False) -> Iterator[tuple[int, str]]:
    """Yield a section's lines with their numbers. `heading` is a pattern for the start of its name."""
    inside = fenced = False
    for number, line in enumerate(lines, 1):
        is_fence = _is_fence(line)
        fenced ^= is_fence
        if line.startswith("## ") and not fenced:
            inside = re.match(heading, line[3:].lstrip().upper()) is not None
        elif inside and not is_fence and line.strip() != "|" and (fenced_too or not fenced):
            yield number, line


def _criteria(lines: list[str]) -> list[Criterion]:
    criteria: list[Criterion] = []
    strays: list[Criterion] = []
    abandons = []
    near_criterion = 0  # a line since the last criterion that looks like one

    def stray(number: int, problem: str) -> None:
        strays.append(Criterion(number, f"Line {number} is well formed", problem=(number, problem)))

    for number, line in _section(lines, "ACCEPTANCE CRITERIA"):
        seen = _UNSEEN.sub("", line)
        if start := _CRITERION.match(line):
            criteria.append(Criterion(number, start[2].strip(), int(start[1])))
            near_criterion = 0
        elif abandon := _ABANDON.match(line.lstrip()):
            abandons.append((number, abandon))
        elif (attribute := _ATTRIBUTE.match(line)) and criteria:
            key, current = attribute[1], criteria[-1]
            if key in current.values and near_criterion > current.lines[key]:
                current.problem = near_criterion, _NOT_A_CRITERION
            current.values[key], current.lines[key] = attribute[2].strip(), number
        elif attribute:
            stray(number, f"This {attribute[1]} is above every criterion. Move it under one.")
        elif criteria and criteria[-1].lines.get("CHECK") == number - 1 and _continues(lines[number - 2], line):
            criteria[-1].problem = number - 1, _ONE_LINE
        elif near := _NEAR_ATTRIBUTE.match(seen):
            stray(number, f"This is not read as an attribute. Start the line with {(near[1] or near[2]).upper()}:")
        elif (near := _NEAR_CRITERION.match(seen)) and len(near[1]) >= 2:  # as a step within a criterion is
            near_criterion = number
        elif near:
            criteria.append(Criterion(number, line.strip(), problem=(number, _NOT_A_CRITERION)))
    for number, line in _section(lines, "(?!ACCEPTANCE CRITERIA|REQUEST|CLARIFICATIONS|PLAN)"):
        if line.lstrip().startswith("CHECK:"):
            stray(number, "This CHECK is outside ## ACCEPTANCE CRITERIA, and would never run. Use ### for parts of it.")
    by_number: dict[int | None, Criterion] = {}
    for criterion in criteria:
        criterion.problem = criterion.problem or _problem(criterion, by_number.setdefault(criterion.number, criterion))
    for number, abandon in abandons:
        given_up = by_number.get(int(abandon[1])) if abandon[1] else None
        if given_up and abandon[2].strip():
            given_up.abandoned = abandon[2].strip()
        else:
            stray(number, "ABANDON needs the number of a criterion, then the reason.")
    fences = [number for number, line in enumerate(lines, 1) if _is_fence(line)]
    if len(fences) % 2:
        stray(fences[-1], "A fence is never closed, so criteria may be hidden. Close it with ```.")
    if not criteria:
        stray(1, "There is no criterion. Under ## ACCEPTANCE CRITERIA, write lines such as '1. The export runs.'")
    return criteria + strays


def _continues(check: str, line: str) -> bool:
    """Whether the line under a CHECK looks like more of its command: it starts as one, or is set in line with it."""
    indent = len(line) - len(line.lstrip())
    return bool(_MORE_COMMAND.match(line) or (line.strip() and indent >= check.index("CHECK:") + len("CHECK:")))


def _problem(criterion: Criterion, first_of_number: Criterion) -> tuple[int, str] | None:
    if first_of_number is not criterion:
        return criterion.line, f"The number {criterion.number} is already used at line {first_of_number.line}."
    if re.search(r"(?<!\\)\\$", criterion.values.get("CHECK", "")):
        return criterion.lines["CHECK"], _ONE_LINE
    for given, other in (("CHECK", "EXPECT"), ("EXPECT", "CHECK")):
        if criterion.values.get(given) and not criterion.values.get(other):
            return (
                criterion.line,
                f"It has {given} (line {criterion.lines[given]}) and no {other}. Give both, or neither.",
            )
    if fixed := fixed_condition(criterion.values.get("CHECK", "")):
        return criterion.lines["CHECK"], fixed.problem
    return None
