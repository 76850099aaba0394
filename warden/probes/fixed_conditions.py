"""Finds the conditions of a bash script that can't test what they seem to, whatever the values are."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from warden.probes.bash_syntax import Pipelines, ShellCommand, UnreadableScript, parse, walk

_MAY_TEST = re.compile(r"\[|\btest\b|\(\(")
_VALUE = r"(?:\$[\w?#]+|\$\{#?\w+(?:\[[@*]\]|:?-\w*)?\}|\$\([^()]*\))"
_UNSPACED = re.compile(rf"""(?:"?{_VALUE}"?|\w+)(?:==?|!=).*""", re.S)
_COUNT = re.compile(r""""?(?:\d{1,3}|\$\{#[^}]+\}|\$\([^()]*\bwc -[lcw][^()|]*\))"?""")
_LIMIT = re.compile(r""""?(?:[2-9]|[1-9]\d\d?)"?""")  # against 0 and 1, text and numbers have one order
_STEP = re.compile(
    r"(\w+)(?:\+=.*|=\"?\$\(\( *\$?\1\b.*|=(?:\d+|true|false))|\(\( *(\w+) *(?:\+\+|\+=).*|\(\( *\+\+(\w+).*"
)


class FixedCondition(NamedTuple):
    """A faulty condition: its line in the script, and what is wrong and what to write."""

    line: int
    problem: str


def fixed_condition(script: str) -> FixedCondition | None:
    """Return the first such condition of a script."""
    try:
        top = parse(script) if _MAY_TEST.search(script) else []
    except UnreadableScript:  # the run says what is wrong with it
        return None
    commands = list(walk(top))
    found = [(command, problem) for command in commands for problem in _slips(script, command)]
    if "lastpipe" not in script:
        functions = [command for command in commands if command.defines]
        for part in [top, *(part for command in commands for _, part in command.parts)]:
            found += _lost_counters(script, part, functions)
    if not found:
        return None
    command, problem = min(found, key=lambda each: each[0].start)
    return FixedCondition(
        script.count("\n", 0, command.start) + 1, f"`{' '.join(_text(script, command).split())}` {problem}"
    )


def _slips(script: str, command: ShellCommand) -> Iterator[str]:
    for terms in _conditions(command):
        if len(terms) == 1 and _UNSPACED.fullmatch(terms[0]):
            yield "tests one word, which is always true. Put spaces around the operator."
        elif command.name != "[[" and len(terms) == 2 and terms[0] == "-n" and re.fullmatch(_VALUE, terms[1]):
            yield "is true of an empty value too. Put the value in double quotes."
        elif len(terms) == 3 and terms[1] in ("<", ">"):
            sides = (terms[::2], terms[::-2])
            if any(_COUNT.fullmatch(one) and _LIMIT.fullmatch(other) for one, other in sides):
                yield "compares numbers as text, where 9 > 50. Use -gt or -lt."
    if command.name in ("[", "test"):
        gaps = [script[start + len(word) : end] for (start, word), (end, _) in pairwise(command.words)]
        if command.name == "test" and len(command.words) == 2:
            gaps = re.findall(r" [<>] *\d+$", _text(script, command))
        if any(re.match(r"""\s*[<>]\s*["$\d]""", gap) for gap in gaps):
            yield "redirects to or from a file, and compares nothing. Use -gt or -lt."


def _conditions(command: ShellCommand) -> Iterator[list[str]]:
    """The terms of each condition that a test joins, without `!`."""
    if command.name == "[[" and "=~" not in command.terms:
        joined = re.split("\0[&|]\0[&|]\0", "\0".join(command.terms))
    elif command.name in ("[", "test"):
        joined = ["\0".join(word for _, word in command.words[1 : -1 if command.name == "[" else None])]
    else:
        return
    for condition in joined:
        yield condition.removeprefix("!\0").split("\0")


def _lost_counters(script: str, part: Pipelines, functions: list[ShellCommand]) -> Iterator[tuple[ShellCommand, str]]:
    """The tests of a variable that a loop after `|` counts in, where the loop has no other way to tell of a fault."""
    telling = {"exit", "return", "warden_fail", "warden_assert", "warden_halt", "fail"} | {
        each.defines for each in functions
    }
    for index, pipeline in enumerate(part):
        loop = pipeline.stages[-1]
        if len(pipeline.stages) == 1 or not loop.is_loop or any(each.name in telling for each in loop.walk()):
            continue
        steps = (_STEP.fullmatch(_text(script, each)) for each in loop.walk() if each.name in ("", "(("))
        for name in sorted({step[1] or step[2] or step[3] for step in steps if step}):
            mention = re.compile(rf"\b{name}\b")
            if any(mention.search(_text(script, each)) for each in functions):
                continue
            for later in walk(part[index + 1 :]):
                text = _text(script, later)
                if later.name in ("source", ".", "eval") or (later.is_loop and mention.search(text)):
                    break
                if later.parts or later.name == "echo" or not mention.search(text):
                    continue
                reads = later.name in ("[", "[[", "test") and re.search(rf"\$\{{?#?{name}\b", text)
                if reads or later.only_compares:
                    yield later, f"tests {name}, which a loop after `|` can't change. Write `done < <(COMMAND)`."
                break


def _text(script: str, command: ShellCommand) -> str:
    return script[command.start : command.end]
