"""Extracts the bash script from a markdown plan."""

import os
import re
import shutil
import subprocess
from typing import NamedTuple

from warden.outcomes import WardenError
from warden.probes.bash_syntax import ShellCommand, UnreadableScript, callers, parse, walk
from warden.probes.fixed_conditions import fixed_condition
from warden.runner.plans.declaration import BadDeclaration
from warden.runner.plans.lint import Flaw

_FENCE = re.compile(r"([\s>]*(?:(?:[-*+]|\d+[.)])\s+)?)(`{3,}(?=[^`]*$)|~{3,})\s*[{.]*([^\s}]*)")
_SHELLS = ("bash", "sh", "shell", "zsh", "console", "")
_ASSERTS = re.compile(
    r"\bwarden_(pass|fail|skip|assert|halt|underpowered|unavailable|psql_row_exists|api_status_eq|hurl_test)\b"
    r"|^\s*warden\s+(score|agree)\b|WARDEN_RESULT (pass|fail|skip) |(^|&&|\|\||;|\bthen|\belse)\s*(pass|fail)\s+[\"']"
)
_DEFINES_FUNCTION = re.compile(r"\(\s*\)|\bfunction\s")
_LISTS_FUNCTIONS = re.compile(r"\b(compgen|(declare|typeset) +-F)\b")
_TAKES_ARGUMENTS = re.compile(r"\$\{?[1-9@*#]")


class Script(NamedTuple):
    """The lines of bash in a markdown plan, and the blocks that are not run."""

    lines: list[str]  # blank outside the blocks, so that bash's line numbers are the file's
    passed_over: list[int]  # fences that look like shell, and are not run


def read_script(lines: list[str]) -> Script:
    """Extract a markdown plan's bash script.

    Only a line that is exactly ```bash opens a block. Another shell fence that asserts is refused, not ignored.
    """
    script = Script([""] * len(lines), [])
    opened = 0
    other: tuple[int, str, bool] | None = None  # an open fence that isn't run: its line, its marks, whether it is shell
    for number, line in enumerate(lines, 1):
        if opened and re.fullmatch(r"`{3,}\s*", line):
            opened = 0
        elif opened and line.startswith("```"):
            raise BadDeclaration(
                f"The block that opens at line {opened} is still open here. Close it with ```.", number
            )
        elif opened:
            script.lines[number - 1] = line
        elif line == "```bash":
            opened = number
        elif fence := _FENCE.match(line):
            if other is None:
                other = number, fence[2], fence[3].lower() in _SHELLS
                if fence[3] and other[2]:
                    script.passed_over.append(number)
            elif fence[2].startswith(other[1]) and not fence[3]:
                other = None
        elif other and other[2] and _ASSERTS.search(line) and not _is_sample_output(line):
            raise BadDeclaration(
                f"The block that opens at line {other[0]} holds assertions, and would never run. Open it with exactly "
                "```bash, unindented; or, if it is only an example, with ```text.",
                other[0],
            )
    if opened:
        raise BadDeclaration(
            f"The block that opens at line {opened} never closes. Is the file whole? End it with ```.", opened
        )
    _refuse_uncalled_checks(text := "\n".join(script.lines))
    if fixed := fixed_condition(text):
        raise BadDeclaration(fixed.problem, fixed.line)
    return script


def _refuse_uncalled_checks(text: str) -> None:
    """Refuse a function that asserts, and that nothing names. One that takes arguments is only a spare helper."""
    try:
        top = parse(text) if _DEFINES_FUNCTION.search(text) else []
    except UnreadableScript:  # the run says what is wrong with it
        return
    commands = list(walk(top))
    functions = [command for command in commands if command.defines and not _LISTS_FUNCTIONS.search(text)]
    asserting = callers(functions, (each.defines for each in functions if _asserts(each, text)))
    for function in functions:
        name, code = function.defines, re.sub(r"'[^'\n]*'", "", text[function.start : function.end])
        if name in asserting and not _TAKES_ARGUMENTS.search(code):
            again = (each.start for each in top if each.stages[0].defines == name and each.start > function.start)
            replaced = next(again, len(text))  # later calls reach the new definition
            others = (each for each in commands if each.start < function.start or function.end <= each.start < replaced)
            if not any(_may_call(command, name) for command in others):
                line = text.count("\n", 0, function.start) + 1
                raise BadDeclaration(f"{name} asserts, and nothing calls it. Call it, or delete it.", line)


def _asserts(function: ShellCommand, text: str) -> bool:
    calls = (each for each in function.walk() if each.words and each.name != "warden_halt")
    return any(_ASSERTS.search(text[each.start : each.end]) for each in calls)


def _may_call(command: ShellCommand, function: str) -> bool:
    """Whether a command names a function, or runs a name that starts like it and ends in a variable."""
    words = [word for _, word in [*command.assignments, *command.words, *command.heading]]
    if command.name not in ("echo", "printf") and function in re.findall(r"[\w:.-]+", " ".join(words)):
        return True
    return any(function.startswith(start) for start in re.findall(r"(\w+_)\$", " ".join(words)))


def syntax_flaw(script: list[str], first_line: int = 1) -> Flaw | None:
    """Have bash read a script without running it, and return its first complaint."""
    if not any(script) or not shutil.which("bash"):
        return None
    environment = {"PATH": os.environ.get("PATH", os.defpath), "LC_ALL": "C"}
    text = "\n".join(script).encode(errors="replace")
    read = subprocess.run(["bash", "-n", "-O", "extglob"], input=text, env=environment, capture_output=True)
    complaint = re.search(r"line (\d+): (.*)", read.stderr.decode(errors="replace"))
    if complaint is None:
        return None
    return Flaw(WardenError(complaint[2]), min(int(complaint[1]), len(script)) + first_line - 1)


def _is_sample_output(line: str) -> bool:
    return line.lstrip().startswith(("WARDEN_RESULT ", "#"))
