"""Cuts an exception's message down to what code wrote into it, since the rest may come from a row."""

import ast
import dis
import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from traceback import walk_tb
from types import CodeType, TracebackType
from typing import Any

from warden.core.private_values import LEFT_OUT, is_private, name_of
from warden.core.source_text import assert_at, literals_in

SHORT_TEXT = 50  # characters
_READ_CHARACTERS = 2000
_MOST_CAUSES = 10
_MOST_FIELDS = 10
_LONGEST_TEMPLATE = 200  # characters; a longer text is documentation, whose examples hold names and numbers
_ABOUT_CODE = (NameError, ImportError, SyntaxError, RecursionError)
_BAD_DATA = "22"  # the class of SQLSTATEs whose main message quotes the value
_PLAIN_CHARACTERS = re.compile(r"[\w ./%-]")
_PUNCTUATION = "\"'`.,:;!?()[]{}<>="
_QUOTED = re.compile(r"""(?s)["'](.*)["']""")
# A message is kept or left out by pieces: a text in quotes, all that stands in brackets, or a word.
_PIECE = re.compile(r"""b?(?:'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*")(?!\w)|\w+\(\)|[^\s(\[{<]*[(\[{<].*[)\]}>]|\S+""")
_PROSE = re.compile(r"(?:[A-Za-z_]+(?:\(\)|'t)?|\d\d?(?:\.\.\d+)?|\([a-z][a-z\d ,]*\))[.,:;]?|[-+*/=]+")
_REPEATED = re.compile(rf"{re.escape(LEFT_OUT)}(?:\W*{re.escape(LEFT_OUT)})+")


def is_short_and_plain(text: str, like: str = "") -> bool:
    """Return whether a text is a few plain words, unlike an address, a password's hash or the joined cells of a row.

    Args:
        text: The text.
        like: A text from the plan's source, whose punctuation is allowed too.
    """
    return len(text) <= SHORT_TEXT and set(_PLAIN_CHARACTERS.sub("", text)) <= set(like) and not is_private(text)


def postgres_message(error: BaseException, plan: str) -> str | None:
    """Return Postgres's main message and hint, if this is a driver's error or wraps one. The details quote rows."""
    for cause in _causes(error):
        state = getattr(cause, "sqlstate", None) or getattr(cause, "pgcode", None)
        if not state or not (hasattr(cause, "diag") or getattr(cause, "severity", None)):
            continue  # a driver may put a state on an error of its own, which the server never worded
        fields = getattr(cause, "diag", None)  # psycopg has them there, and asyncpg on the error itself
        said = getattr(fields, "message_primary", None) or str(cause).partition("\n")[0]
        if hint := getattr(fields, "message_hint", None) or getattr(cause, "hint", None):
            said += f"\nHINT: {hint}"
        written = " ".join(each for each in literals_in(plan) if isinstance(each, str))
        return without_quoted_value(said, written) if str(state).startswith(_BAD_DATA) else said
    return None


def without_quoted_value(message: str, source: str) -> str:
    """Return a message of Postgres's about bad data without the value that it quotes, unless `source` has that."""
    return _QUOTED.sub(lambda quoted: quoted[0] if quoted[1] in source else LEFT_OUT, message)


def without_values(error: BaseException, said: str, plan: str) -> str:
    """Return an exception's message without what may be data. One that is about code, files or servers stays whole.

    Args:
        error: The exception.
        said: Its message.
        plan: The plan's file.
    """
    last = _last_entry(error)
    is_pythons = type(error).__module__ == "builtins" and last is not None and not _is_raise_statement(last)
    if isinstance(error, SystemExit) and isinstance(error.code, int):
        return said
    if type(error).__module__.startswith("pydantic_core") and hasattr(error, "errors"):
        return "\n".join([said.partition("\n")[0], *map(_invalid_field, error.errors()[:_MOST_FIELDS])])
    if isinstance(error, _ABOUT_CODE) or (isinstance(error, OSError) and error.errno):
        return said
    if is_pythons and isinstance(error, TypeError | AttributeError):  # Python names types here, and no values
        return said
    if type(cause := [*_causes(error)][-1]).__name__ == "OperationalError":  # a driver could not connect
        return str(cause)
    # Python's own words are in no source file.
    return known_words_of(said, error, plan, allows_prose=is_pythons and not isinstance(error, KeyError | SystemExit))


def known_words_of(text: str, error: BaseException, plan: str, *, allows_prose: bool = False) -> str:
    """Return a text with only the words that stand in the plan, or in the code that raised an exception.

    With `allows_prose`, any word of letters that is not in quotes or brackets stays too.
    """
    known = _known_words(error, plan)

    def kept(piece: re.Match[str]) -> str:
        is_prose = allows_prose and _PROSE.fullmatch(piece[0])
        return piece[0] if is_prose or known.issuperset(_words([piece[0]])) else LEFT_OUT

    return _REPEATED.sub(LEFT_OUT, _PIECE.sub(kept, text[:_READ_CHARACTERS]))


def failed_statement(error: BaseException) -> ast.Assert | None:
    """Return the `assert` statement that raised an exception, if one did."""
    last = _last_entry(error)
    is_raised = type(error) is AssertionError and last is not None and _is_raise_statement(last)
    return assert_at(last.tb_frame.f_code.co_filename, last.tb_lineno) if last and is_raised else None


def own_message(error: BaseException, said: str, plan: str, hides: Callable[[object, str], bool]) -> str:
    """Return the message of a failed `assert condition, message`, or "" if it has none.

    The fields of an f-string are values that the plan picked out, so those that are short and plain stay, unless
    `hides` is true of the value and its name.
    """
    statement = failed_statement(error)
    if statement is None or statement.msg is None:
        return ""
    message = said.partition("\nassert ")[0].replace("\n  ", "\n")  # pytest indents it, and adds its explanation
    if isinstance(statement.msg, ast.Constant):
        return str(statement.msg.value)
    if _is_a_programs_output(statement.msg):
        return message
    if not isinstance(statement.msg, ast.JoinedStr):
        return known_words_of(message, error, plan)
    shown = ""
    parts = [str(part.value) if isinstance(part, ast.Constant) else None for part in statement.msg.values]
    for node, part, following in zip(statement.msg.values, parts, [*parts[1:], None], strict=True):
        if part is not None:
            shown, message = shown + part, message.removeprefix(part)
            continue
        field = message.partition(following)[0] if following else message
        message = message.removeprefix(field)
        value = int(field) if field.isdecimal() and len(field) <= SHORT_TEXT else field.strip("'")
        if (hides(value, name_of(node)) or not is_short_and_plain(field, like="'")) and field not in literals_in(plan):
            field, message = LEFT_OUT, "?"  # where it ends is not certain, so later fields are left out too
        shown += field
    return shown


def _invalid_field(problem: dict[str, Any]) -> str:
    """Word one of pydantic's problems without its input. A message that has a context may quote that."""
    place = ".".join(map(str, problem["loc"]))
    return f"{place}: {problem['type' if 'ctx' in problem else 'msg']}".removeprefix(": ")


def _is_a_programs_output(message: ast.expr) -> bool:
    """Whether a message is only what a program printed, as `done.stderr` is. A failed `command.run` shows that too."""
    match message:
        case ast.Attribute(attr="stdout" | "stderr") | ast.Constant():
            return True
        case ast.Call(ast.Attribute(inner, "decode" | "strip")) | ast.Subscript(inner) | ast.FormattedValue(inner):
            return _is_a_programs_output(inner)
        case ast.BinOp(left, ast.Add(), right):
            return _is_a_programs_output(left) and _is_a_programs_output(right)
        case ast.JoinedStr(parts):
            return all(map(_is_a_programs_output, parts))
    return False


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    for _ in range(_MOST_CAUSES):
        if error is None:
            return
        yield error
        exited_with = error.code if isinstance(error, SystemExit) else None
        error = exited_with if isinstance(exited_with, BaseException) else error.__cause__


def _last_entry(error: BaseException) -> TracebackType | None:
    entry = error.__traceback__
    while entry and entry.tb_next:
        entry = entry.tb_next
    return entry


def _is_raise_statement(entry: TracebackType) -> bool:
    """Whether code raised the exception here, rather than Python itself. A compiled library's frame counts as code."""
    code = entry.tb_frame.f_code
    return code.co_filename.endswith(".pyx") or dis.opname[code.co_code[entry.tb_lasti]] == "RAISE_VARARGS"


def _known_words(error: BaseException, plan: str) -> set[str]:
    last = _last_entry(error)
    codes = frozenset(frame.f_code for cause in _causes(error) for frame, _ in walk_tb(cause.__traceback__))
    return _words_of_code(plan, last.tb_frame.f_code.co_filename if last else "", codes)


@lru_cache(maxsize=32)  # a classifier may fail in the same way on every row
def _words_of_code(plan: str, raising_file: str, codes: frozenset[CodeType]) -> set[str]:
    known = _words(str(literal) for literal in literals_in(plan))
    # The message may have been put together elsewhere in the file that raised it.
    known |= _words(
        each for each in literals_in(raising_file) if isinstance(each, str) and len(each) <= _LONGEST_TEMPLATE
    )
    return known | _words(text for code in codes for text in _texts_in(code))


def _texts_in(code: CodeType) -> Iterator[str]:
    """Yield the names and texts that a function uses. Its docstring, with the data of its examples, is not one."""
    yield from code.co_names
    for instruction in dis.get_instructions(code):
        if instruction.opname == "LOAD_CONST" and isinstance(instruction.argval, str):
            yield instruction.argval


def _words(texts: Iterable[str]) -> set[str]:
    return {word.strip(_PUNCTUATION) for text in texts for word in text.split()} - {""}
