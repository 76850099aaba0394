"""Reads a bash script as far as its structure goes: which commands it has, where, and how they are joined."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal

_BLANKS = re.compile(r"(?:[ \t]+|\\\n)*(?:#[^\n]*)?")
_KEYWORD = re.compile(r"(?:[a-z]+|[{}!]|\[\[|\]\])(?![^\s;&|()<>])")
_CLOSERS = ("then", "elif", "else", "fi", "do", "done", "esac", "}")
_CASE_END = re.compile(r";;&?|;&")
_REDIRECTION = re.compile(r"(?:\d+|\{\w+\})?(?:<<<|<<-?|<[&>]|>[>&|]|[<>](?!\())|&>>?")
_ASSIGNMENT = re.compile(r"\w+(?:\[[^\]]*\])?\+?=")
_FUNCTION = re.compile(r"""function[ \t]+([^\s(){]+)(?:[ \t]*\([ \t]*\))?|([^\s;&|()<>='"$`]+)[ \t]*\([ \t]*\)""")
_SINGLE_QUOTED = re.compile(r"\$'(?:\\.|[^'\\])*'|'[^']*'", re.S)
_PLAIN = re.compile(r"\\.|\$\$|[\w./-]+|.", re.S)
_EXPANSION = re.compile(r"\\.|\$\$|\$\(", re.S)
_COMPARES = re.compile(r"[=!]=|[<>]")
_COMPUTES = re.compile(r"(?<![=!<>])=(?!=)|\+\+|--|<<|>>|(?<!\$)\?")
_ENDS_WORD = " \t\n;&|()<>"

PartKind = Literal["condition", "branch", "loop", "function"]


class UnreadableScript(Exception):
    """The script has a syntax error, or syntax that is not known here."""


@dataclass
class ShellCommand:
    """A simple command, which has words, or a compound one, which has parts.

    Attributes:
        words: Where its name and each argument start, and their text. Assignments and redirections are left out.
        assignments: The same for the assignments before its name.
        heading: The same for the words between `for` and `do`.
        terms: The words and the operators' characters in `[[ ]]`, or the whole text of `(( ))`.
        parts: The lists of commands in a compound command.
        substitutions: The lists of commands in each of its `$(...)`, `<(...)` and backquotes.
        inputs: The words that follow `<`.
        outputs: Where it sends descriptors "1" and "2": to a file, or to another descriptor, as in "&1".
        defines: The name of the function, if it is a definition.
    """

    start: int
    end: int = 0
    words: list[tuple[int, str]] = field(default_factory=list)
    assignments: list[tuple[int, str]] = field(default_factory=list)
    heading: list[tuple[int, str]] = field(default_factory=list)
    terms: list[str] = field(default_factory=list)
    parts: list[tuple[PartKind, "Pipelines"]] = field(default_factory=list)
    substitutions: list["Pipelines"] = field(default_factory=list)
    inputs: list[str] = field(default_factory=list)
    outputs: dict[str, str] = field(default_factory=dict)
    defines: str = ""

    @property
    def name(self) -> str:
        return self.words[0][1] if self.words else ""

    @property
    def is_loop(self) -> bool:
        return any(kind == "loop" for kind, _ in self.parts)

    @property
    def only_compares(self) -> bool:
        """Whether it is `(( ))` with a comparison, and changes nothing."""
        return self.name == "((" and bool(_COMPARES.search(self.terms[0])) and not _COMPUTES.search(self.terms[0])

    def walk(self) -> Iterator["ShellCommand"]:
        """Yield this command, and each one inside it."""
        yield self
        for commands in [*(part for _, part in self.parts), *self.substitutions]:
            yield from walk(commands)


@dataclass
class Pipeline:
    """Commands that are joined by `|`, with the `&&`, `||`, `&` or `;` that follows them."""

    stages: list[ShellCommand]
    start: int = 0
    is_negated: bool = False
    followed_by: str = ";"
    is_guarded: bool = False  # it stands after `&&`


Pipelines = list[Pipeline]


def walk(commands: Pipelines) -> Iterator[ShellCommand]:
    """Yield every command at any depth."""
    for pipeline in commands:
        for command in pipeline.stages:
            yield from command.walk()


def callers(commands: Iterable[ShellCommand], names: Iterable[str]) -> set[str]:
    """Return these names, and those of the functions among the commands that call one, directly or not."""
    calls = [(command.defines, {each.name for each in command.walk()}) for command in commands if command.defines]
    found = set(names)
    while more := {function for function, called in calls if called & found} - found:
        found |= more
    return found


def parse(script: str) -> Pipelines:
    """Read a script.

    Raises:
        UnreadableScript: It can't be read.
    """
    parser = _Parser(script)
    try:
        commands = parser.commands()
    except RecursionError:
        raise UnreadableScript from None
    if parser.place < len(script):
        raise UnreadableScript
    return commands


class _Parser:
    def __init__(self, text: str) -> None:
        self.place = 0
        self._text = text
        # Those that start at the next line: the end of each, and its command if bash expands the text.
        self._here_documents: list[tuple[re.Pattern[str], ShellCommand | None]] = []

    def commands(self) -> Pipelines:
        """Read up to whatever closes the list."""
        found: Pipelines = []
        while self._skip_lines() and not (self._at(")") or self._sees(_CASE_END) or self._keyword() in _CLOSERS):
            found.append(self._pipeline())
            found[-1].is_guarded = len(found) > 1 and found[-2].followed_by == "&&"
            if not self._sees(_CASE_END):
                found[-1].followed_by = self._take("&&", "||", "&", ";") or ";"
        return found

    def _pipeline(self) -> Pipeline:
        self._skip_blanks()
        start, is_negated = self.place, False
        while (word := self._keyword()) in ("!", "time"):
            is_negated ^= self._take(word) == "!"
            self._take("-p ")
        stages = [self._command()]
        while not self._at("||") and (pipe := self._take("|&", "|")):
            stages[-1].outputs |= {"2": "&1"} if pipe == "|&" else {}
            self._skip_lines()
            stages.append(self._command())
        return Pipeline(stages, start, is_negated)

    def _command(self) -> ShellCommand:
        word = self._keyword()
        command = ShellCommand(self.place)
        if defined := self._sees(_FUNCTION):
            command.defines = defined[1] or defined[2]
            self.place = defined.end()
            self._skip_lines()
            command.parts = [("function", [Pipeline([self._command()])])]
        elif self._arithmetic(command):
            command.words = [(command.start, "((")]
            command.terms = [self._text[command.start : self.place]]
        elif word == "[[":
            self._test(command)
        else:
            command.parts = list(self._parts("(" if self._at("(") else word, command))
        command.end = command.parts[0][1][0].stages[0].end if defined else self.place
        while self._redirection(command) or (not command.parts and self._argument(command)):
            command.end = self.place
        if command.end == command.start or word == "coproc":
            raise UnreadableScript
        return command

    def _parts(self, opener: str, command: ShellCommand) -> Iterator[tuple[PartKind, Pipelines]]:
        if opener not in ("(", "{", "if", "while", "until", "for", "select", "case"):
            return
        self._take(opener)
        if opener in ("(", "{"):
            yield "branch", self._until(")" if opener == "(" else "}")
        elif opener == "if":
            while opener:
                yield "condition", self._until("then")
                yield "branch", self.commands()
                opener = self._take("elif")
            yield "branch", self.commands() if self._take("else") else []
            self._expect("fi")
        elif opener == "case":
            yield from self._cases(command)
        else:
            if opener in ("for", "select") and not self._arithmetic(command):
                while self._keyword() != "do" and (word := self._word(command)):
                    command.heading.append((self.place - len(word), word))
            if opener in ("for", "select"):
                self._take(";")
            yield "condition", self._until("do")
            yield "loop", self._until("done")

    def _cases(self, command: ShellCommand) -> Iterator[tuple[PartKind, Pipelines]]:
        self._word(command)
        self._skip_lines()
        self._expect("in")
        yield "branch", []  # for when no pattern matches
        while self._skip_lines() and self._keyword() != "esac":
            self._take("(")
            while self._word(command) and self._take("|"):
                pass
            self._expect(")")
            yield "branch", self.commands()
            self._take(";;&", ";;", ";&")
        self._expect("esac")

    def _test(self, command: ShellCommand) -> None:
        command.words = [(self.place, self._take("[["))]
        while self._skip_lines() and self._keyword() != "]]":
            word = self._word(command)
            command.terms.append(word or self._text[self.place : self.place + 1])
            if not word:
                self.place += 1  # an operator, or a part of a pattern
                if self._text.startswith("#", self.place):
                    self.place += 1
        self._expect("]]")

    def _arithmetic(self, command: ShellCommand) -> bool:
        """Read `((...))`, if that is what comes next, and not two subshells."""
        if not self._at("(("):
            return False
        start, inner = self.place, ShellCommand(self.place)
        self.place += 2
        self._enclosed(")", inner)
        is_arithmetic = self._text.startswith(")", self.place)
        self.place = self.place + 1 if is_arithmetic else start
        command.substitutions += inner.substitutions if is_arithmetic else []
        return is_arithmetic

    def _argument(self, command: ShellCommand) -> bool:
        if word := self._word(command):
            is_assignment = not command.words and _ASSIGNMENT.match(word)
            (command.assignments if is_assignment else command.words).append((self.place - len(word), word))
        return bool(word)

    def _redirection(self, command: ShellCommand) -> bool:
        if not (operator := self._sees(_REDIRECTION)):
            return False
        self.place = operator.end()
        target, kind = self._word(command), operator[0].lstrip("0123456789")
        if kind in ("<<", "<<-"):
            end = re.escape(re.sub(r"""['"\\]""", "", target))
            pattern = re.compile(rf"^\t*{end}$" if kind == "<<-" else rf"^{end}$", re.M)
            self._here_documents.append((pattern, command if end == re.escape(target) else None))
        elif kind == "<":
            command.inputs.append(target)
        elif kind in (">", ">>", ">|", "&>", "&>>"):
            command.outputs |= dict.fromkeys(
                "12" if kind[0] == "&" else [operator[0].removesuffix(kind) or "1"], target
            )
        elif kind == ">&":
            command.outputs[operator[0].removesuffix(kind) or "1"] = command.outputs.get(target, f"&{target}")
        return True

    def _word(self, command: ShellCommand) -> str:
        self._skip_blanks()
        start, text = self.place, self._text
        while self.place < len(text):
            if text.startswith(("<(", ">("), self.place):
                self.place += 2
                command.substitutions.append(self._until(")"))
            elif text[self.place] == "(" and self.place > start and text[self.place - 1] in "=?*+@!":
                self.place += 1  # an array, or an extended pattern
                while self._skip_lines() and (self._word(command) or self._take("|")):
                    pass
                self._expect(")")
            elif text[self.place] in _ENDS_WORD:
                break
            else:
                self._piece(command)
        return text[start : self.place]

    def _piece(self, command: ShellCommand, *, is_quoted: bool = False) -> None:
        """Read one character of a word, or one quotation or expansion."""
        text, start = self._text, self.place
        if not is_quoted and (quoted := _SINGLE_QUOTED.match(text, start)):
            self.place = quoted.end()
        elif text.startswith("$(", start):
            self.place += 1
            if not self._arithmetic(command):
                self.place += 1
                command.substitutions.append(self._until(")"))
        elif text.startswith(('"', "${"), start):
            self.place += 1 if text[start] == '"' else 2
            self._enclosed('"' if text[start] == '"' else "}", command)
        elif text[start] == "`":
            self._backquotes(command)
        elif plain := _PLAIN.match(text, start):
            self.place = plain.end()

    def _enclosed(self, closer: str, command: ShellCommand) -> None:
        while not self._text.startswith(closer, self.place):
            if self.place >= len(self._text):
                raise UnreadableScript
            if closer == ")" and self._text[self.place] == "(":
                self.place += 1
                self._enclosed(")", command)
            else:
                self._piece(command, is_quoted=closer == '"')
        self.place += 1

    def _backquotes(self, command: ShellCommand) -> None:
        if not (found := re.compile(r"`(?:\\.|[^`\\])*`", re.S).match(self._text, self.place)):
            raise UnreadableScript
        if not re.search(r'\\[\\`$"]', found[0]):  # bash takes these backslashes out before it reads the commands
            inner = _Parser(self._text[: found.end() - 1])
            inner.place = self.place + 1
            command.substitutions.append(inner.commands())
        self.place = found.end()

    def _until(self, closer: str) -> Pipelines:
        commands = self.commands()
        self._expect(closer)
        return commands

    def _skip_blanks(self) -> None:
        if blanks := _BLANKS.match(self._text, self.place):
            self.place = blanks.end()

    def _skip_lines(self) -> bool:
        """Move to the next command, past any here-documents. Return whether anything is left."""
        while self._take("\n"):
            while self._here_documents:
                pattern, command = self._here_documents.pop(0)
                end = pattern.search(self._text, self.place)
                if command and end:
                    self._expansions(command, end.start())
                self.place = min(end.end() + 1, len(self._text)) if end else len(self._text)
        return self.place < len(self._text)

    def _expansions(self, command: ShellCommand, end: int) -> None:
        """Read each `$(...)` of a here-document."""
        body = _Parser(self._text[:end])
        body.place = self.place
        with suppress(UnreadableScript):  # bash itself reads them only when it gets there
            while found := _EXPANSION.search(body._text, body.place):
                body.place = found.start()
                body._piece(command, is_quoted=True)

    def _sees(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        self._skip_blanks()
        return pattern.match(self._text, self.place)

    def _keyword(self) -> str:
        return found[0] if (found := self._sees(_KEYWORD)) else ""

    def _at(self, token: str) -> bool:
        self._skip_blanks()
        return self._text.startswith(token, self.place)

    def _take(self, *tokens: str) -> str:
        token = next(filter(self._at, tokens), "")
        self.place += len(token)
        return token

    def _expect(self, token: str) -> None:
        if not self._take(token):
            raise UnreadableScript
