"""A value that a probe found, with the assertions that a plan can make on it."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from decimal import Decimal
from typing import Any, NoReturn, Self

from warden.core import assertions, disclosure
from warden.core.differences import difference
from warden.core.fingerprints import of_value
from warden.outcomes import Underpowered, UsageError, WardenError
from warden.probes.equality import comparable, compiled, exact, is_found, literal, names_raw_text, refuse_unlike_times
from warden.probes.forbidden_items import COLLECTIONS, refuse_lookalikes
from warden.probes.forbidden_text import ForbiddenText
from warden.probes.probe import Probe, outlined, screened, shown, stated, wanted
from warden.text import have_want

_ALL = re.compile(r"(?<![\w.$\"])all\b")
_ALL_OF_SOME = "def all(f): length > 0 and (any(f | not) | not); def all: all(.); def all(g; f): [g] | all(f); "


class Value(Probe):
    """One value that a probe found: a cell, a command's output, a response's body.

    Each assertion raises `Failed` if it does not hold, and returns the value so that assertions chain.
    """

    _ignores_case = False  # when it looks for what is forbidden

    def __init__(self, subject: str, found: Any, *, asked_for: bool = True, raw: str | None = None) -> None:
        """A value that a check `asked_for` must be used, or the check is in error. `raw` is a text before trimming."""
        self.subject = subject
        self._found = found
        self._raw = raw
        if asked_for:
            assertions.opened(self, subject)

    @property
    def found(self) -> Any:
        """The plain Python value."""
        assertions.used(self)
        return self._found

    def __repr__(self) -> str:
        return f"<{self.subject}: {self._shown()}>"

    def equals(self, expected: Any) -> Self:
        """Assert that the value equals `expected`. Long texts that differ get a diff.

        Args:
            expected: Any value. 0.1 equals Postgres's numeric 0.1, a list equals a tuple, and True does not equal 1.

        Returns:
            The same value, so that assertions chain.

        Raises:
            Failed: It is another value.
            UsageError: One is a time with a zone, and the other has none.

        Example:
            >>> assert db.query("select 0.1").value.equals(0.1)
        """
        holds = comparable(self.found) == comparable(expected)
        if not holds:
            refuse_unlike_times(self.subject, self.found, expected)
            if self._is_showable() and not disclosure.was_fetched_as_private(expected):
                self._fail(shown(expected), **self._difference(expected))
        return self._check(holds, "{}", expected)

    def at_least(self, least: Any) -> Self:
        """Assert that the value is `least` or more. NULL, NaN and text never are.

        Args:
            least: The lowest value that passes.

        Returns:
            The same value, so that assertions chain.

        Raises:
            Failed: It is less, or can't be compared.

        Example:
            >>> assert db.query("select 3").value.at_least(3)
        """
        return self._in_order(lambda found: found >= exact(least), ">= {}", least)

    def at_most(self, most: Any) -> Self:
        """Assert that the value is `most` or less. NULL, NaN and text never are.

        Args:
            most: The highest value that passes.

        Returns:
            The same value, so that assertions chain.

        Raises:
            Failed: It is more, or can't be compared.

        Example:
            >>> assert db.query("select 3").value.at_most(3)
        """
        return self._in_order(lambda found: found <= exact(most), "<= {}", most)

    def between(self, least: Any, most: Any) -> Self:
        """Assert that the value is from `least` to `most`, both included.

        Args:
            least: The lowest value that passes.
            most: The highest value that passes.

        Returns:
            The same value, so that assertions chain.

        Raises:
            Failed: It is outside the range, or can't be compared.

        Example:
            >>> assert db.query("select 3").value.between(1, 3)
        """
        return self._in_order(lambda found: exact(least) <= found <= exact(most), "{} to {}", least, most)

    def contains(self, part: Any) -> Self:
        """Assert that a text has this text, a list this item, or an object this key.

        Args:
            part: The text, item or key to look for.

        Returns:
            The same value, so that assertions chain.

        Raises:
            Failed: It is not there.

        Example:
            >>> assert db.query("select array[1, 2]").value.contains(2)
        """
        if isinstance(self.found, str):
            holds = is_found(literal(part), self._text_for(part))
        else:
            holds = isinstance(self.found, COLLECTIONS) and self._has_item(part)
        return self._check(holds, "something that contains {}", part)

    def lacks(self, part: Any, *, exact: bool = False) -> Self:
        """Assert that a text lacks this text, a list this item, or an object this key. NULL does not satisfy it.

        Args:
            part: The text, item or key to look for.
            exact: It is meant just as it is written, so finding it under another reading is no error.

        Returns:
            The same value, so that assertions chain.

        Raises:
            Failed: It is there, or the value is NULL.
            UsageError: It is there if read another way: deeper inside, as another type, as a part of a line, as
                a name in another style, as several items, or as a regular expression.
                Or nothing there could be equal to it.

        Example:
            >>> assert command.run("echo done").stdout.lacks("error")
        """
        want = "something that lacks {}"
        if isinstance(self.found, str):
            return self._lacks_text(part, want, is_pattern=False, exact=exact)
        absent = isinstance(self.found, COLLECTIONS) and not self._has_item(part)
        if absent and not exact:
            refuse_lookalikes(self.subject, self.found, part)
        return self._check(absent, want, part)

    def matches(self, pattern: str) -> Self:
        """Assert that a regular expression is found anywhere in the text. ^ and $ match at each line.

        Args:
            pattern: The regular expression.

        Returns:
            The same value, so that assertions chain.

        Raises:
            Failed: It is not found, or the value is not a text.

        Example:
            >>> assert command.run("echo 12 passed").stdout.matches("^[0-9]+ passed$")
        """
        expression = compiled(pattern)
        holds = isinstance(self.found, str) and is_found(expression, self._text_for(pattern))
        return self._check(holds, "a match for {}", pattern)

    def lacks_match(self, pattern: str) -> Self:
        """Assert that the value is a text in which a regular expression is found nowhere.

        Args:
            pattern: The regular expression.

        Returns:
            The same value, so that assertions chain.

        Raises:
            Failed: It is found, or the value is not a text.
            UsageError: It is found if read as plain text, as grep reads it, or with the backslashes that a string
                with no `r` lost.

        Example:
            >>> assert command.run("echo 12 passed").stdout.lacks_match("[0-9]+ failed")
        """
        want = "a text with no match for {}"
        if not isinstance(self.found, str):
            return self._check(False, want, pattern)
        return self._lacks_text(pattern, want, is_pattern=True)

    def jq(self, expression: str) -> "Value":
        """Apply a jq expression. Text is read as JSON first.

        Args:
            expression: It must give exactly one result.

        Returns:
            That result, as a value to assert on.

        Raises:
            Failed: The value is not JSON that the expression can read, it lacks a field that the expression reads
                with no `?`, or there is not exactly one result.
            Underpowered: It is true only because its `all` met no items.
            UsageError: The expression is not jq.
            WardenError: The result is a number past 2^53, which jq would round.

        Example:
            >>> assert command.run(["echo", '{"ok": true}']).stdout.jq(".ok").equals(True)
        """
        from warden.data.jq import Jq, JqError, rounds
        from warden.probes.missing_fields import missing_field

        try:
            program = Jq(expression)
        except JqError as error:
            raise UsageError(f"`{expression}` is not a jq expression: {error}") from None
        text = self.found if isinstance(self.found, str) else json.dumps(self.found, default=_as_json)
        try:
            results = program.one(text.encode(errors="replace"))
        except JqError as error:  # after " (" its message quotes the data
            self._fail(f"JSON that `{expression}` can read", jq=error.problem.partition(" (")[0])
        if field := missing_field(expression, text):
            advice = "correct its name, or put ? after it if it may be absent"
            raise assertions.failed(
                f"{self.subject}, jq {expression}", "no such field", f"a field {field}", mend=advice
            )
        if len(results) != 1:
            advice = f"write [{expression}] to collect them in a list" if results else ""
            self._fail(f"one result of `{expression}`, not {len(results)}", mend=advice)
        if results[0] is True and len(_ALL.findall(expression)) == 1:
            with suppress(JqError):
                if Jq(_ALL_OF_SOME + expression).one(text.encode(errors="replace")) == [False]:
                    raise Underpowered(f"`{expression}` is true only because `all` met no items in {self.subject}.")
        if rounds(results):
            raise WardenError(f"jq rounds numbers past 2^53, and `{expression}` gives one. Add `| tostring`.")
        return self._part(f"{self.subject}, jq {expression}", results[0])

    def _part(self, subject: str, found: Any) -> "Value":
        """The value for a part of this one."""
        return Value(subject, found)

    def _is_showable(self) -> bool:
        """Whether a failure may write the value out."""
        return True

    def _shown(self) -> str:
        return shown(self.found) if self._is_showable() else self._outlined()

    def _outlined(self) -> str:
        return outlined(self.found)

    def _difference(self, expected: Any) -> dict[str, str]:
        """A diff cuts its excerpts anywhere, so one of texts with private parts is shown only locally."""
        lines = difference(self.found, expected)
        if lines and any(disclosure.without_private(text) != text for text in map(str, (self.found, expected))):
            return {"more": disclosure.withhold(have_want(self.subject, self._shown(), shown(expected), **lines))}
        return lines

    def _text_for(self, given: str) -> str:
        """Return the text to search. What was trimmed from it counts for a plan that asks about that."""
        text: str = self.found
        return self._raw if self._raw and names_raw_text(given) else text

    def _has_item(self, item: Any) -> bool:
        return comparable(item) in map(comparable, self.found)

    def _lacks_text(self, given: str, want: str, *, is_pattern: bool, exact: bool = False) -> Self:
        forbidden = ForbiddenText(given, is_pattern=is_pattern, ignore_case=self._ignores_case, exact=exact)
        if line := forbidden.place_in(self._text_for(given), self.subject):
            # What a plan forbids is often a secret, so only one that it spells out is shown.
            at = f"on line {line}"
            is_stated = stated(given) == shown(given)
            more = self._screened(found=at) if is_stated else {"have": outlined(self.found), "found": at}
            raise assertions.failed(self.subject, more.pop("have"), want.format(stated(given)), **more)
        return self._check(True, want, given)

    def _in_order(self, test: Callable[[Any], bool], want: str, *limits: Any) -> Self:
        for limit in limits:
            refuse_unlike_times(self.subject, self.found, limit)
        try:  # as text, "9" is more than "10"
            holds = not isinstance(self.found, str | bool) and test(exact(self.found))
        except TypeError:
            holds = False
        return self._check(holds, want, *limits)

    def _check(self, holds: bool, want: str, *given: Any) -> Self:
        """Assert. `want` has a {} for each value that the plan has `given`."""
        if not holds:
            self._fail(want.format(*map(wanted if self._is_showable() else stated, given)))
        return self._held(self.subject, self._outlined(), want.format(*map(stated, given)))

    def _screened(self, **more: str) -> dict[str, str]:
        """The lines of a failure, from `have` on, without their private parts."""
        lines = {"have": self._shown(), **more}
        allowed = {key: disclosure.without_private(text) for key, text in lines.items()}
        if self._is_showable():
            allowed["have"] = screened(self.found)
        return disclosure.with_advice(allowed, lines)

    def _fail(self, want: str, **more: str) -> NoReturn:
        more = self._screened(want=want, **more)
        have, want, prints = more.pop("have"), more.pop("want"), of_value(self.found) or None
        raise assertions.failed(self.subject, have, want, None, prints, **more) from None


def _as_json(value: object) -> object:
    if isinstance(value, Decimal):
        return int(value) if value.is_finite() and value == value.to_integral_value() else float(value)
    return str(value)
