"""A search with Hypothesis for a change to a row's text that should not change its label, and does."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from warden.config.redaction import showable
from warden.core.measure import enforce
from warden.core.verdict import Verdict
from warden.data.cells import quoted
from warden.data.gold import Gold, read_gold
from warden.data.reader import RowInput
from warden.outcomes import Outcome, Unavailable, UsageError
from warden.predict.inputs import read_inputs
from warden.predict.pacing import CallLimits, require_whole
from warden.predict.system import System
from warden.progress import progress
from warden.text import pluralize

_SHRINKING_CALLS = 1_000


def invariant(
    classifier: Any,
    gold: Gold | RowInput,
    *,
    under: str | Callable[[str], Any],
    input: str | Sequence[str] = "text",
    examples: int = 300,
    labels: Iterable[object] | None = None,
    fields: Mapping[str, str | None] | None = None,
    timeout: float = 30,
    retries: int = 2,
    max_calls: int | None = None,
) -> Verdict:
    """Assert that each row keeps its label under a change to its text, by searching for a counterexample.

    Args:
        classifier: Anything that `classify` can ask.
        gold: The rows, or where to read them.
        under: "whitespace", "case", or a function from a text to its variant, or to a Hypothesis strategy of them.
        input: The column that the classifier is shown. Of a list of columns, the first is changed.
        examples: The most variants to try.
        labels: As for `classify`.
        fields: As for `classify`.
        timeout: As for `classify`.
        retries: As for `classify`.
        max_calls: As for `classify`.

    Returns:
        The verdict, which says how many variants and rows the search covered.

    Raises:
        Failed: A label changed. The message has the smallest counterexample that was found.
        Unavailable: Hypothesis is not installed.

    Example:
        >>> gold = [{"id": 1, "gold": "refund", "text": "refund"}]
        >>> warden.invariant(str.lower, gold, under="case", examples=20).outcome
        'pass'
    """
    __tracebackhide__ = True
    require_whole("examples", examples, 1, 10**6)
    if not callable(under) and under not in _CHANGES:
        raise UsageError(f"under={under!r} is not a change. Give {', '.join(map(repr, _CHANGES))} or a function.")
    name = getattr(under, "__name__", "<") if callable(under) else under
    name = "the change" if name.startswith("<") else name
    limits = CallLimits(timeout=timeout, retries=retries, max_calls=max_calls, stop_after=None)
    gold = gold if isinstance(gold, Gold) else read_gold(gold)
    if gold.table.is_sealed:
        raise UsageError(f"{gold.table.source} is sealed, and a counterexample would show a row. Use an open split.")
    inputs = read_inputs(gold, input)
    with System(classifier, gold, limits, labels, fields, bare=isinstance(input, str)) as system:
        search = _Search(system, gold, inputs)
        search.run(under if callable(under) else _CHANGES[under], examples)
    outcome, detail = search.conclusion(name)
    measure = f"label changes under {name}"
    value = None if outcome == "underpowered" else float(outcome == "fail")
    return enforce(
        Verdict(
            name=f"{measure}<=0", outcome=outcome, detail=detail, measure=measure, comparison="<=", bar=0, value=value
        )
    )


class _Search:
    def __init__(self, system: System, gold: Gold, inputs: list[dict[str, Any]]) -> None:
        self._system = system
        self._ids = gold.ids
        self._shown_id = gold.shown_id
        self._inputs = inputs
        self._column = next(iter(inputs[0]))
        self._texts = [columns[self._column] for columns in inputs]
        for line, text in zip(gold.lines.tolist(), self._texts, strict=True):
            if not isinstance(text, str):
                raise gold.table.malformed(line, f"{quoted(self._column)} is not text, so it has no variants.")
        self._seen: dict[tuple[int, str], frozenset[str] | str] = {}  # labels, or the error
        self._tried: set[tuple[int, str]] = set()
        self._found: list[tuple[int, str]] = []
        self._shrinking = 0

    def run(self, change: Callable[[str], Any], examples: int) -> None:
        try:
            from hypothesis import HealthCheck, errors, find, settings, strategies
        except ImportError:
            raise Unavailable("An invariance check needs Hypothesis. Install Warden with [invariance].") from None

        def variants(row: int) -> Any:
            given = change(self._texts[row])
            texts = given if isinstance(given, strategies.SearchStrategy) else strategies.just(given)
            return strategies.tuples(strategies.just(row), texts)

        shortest_first = sorted(range(len(self._texts)), key=lambda row: len(self._texts[row]))
        repeatable = settings(
            max_examples=examples, derandomize=True, database=None, deadline=None, suppress_health_check=[*HealthCheck]
        )
        with progress("looking for a counterexample") as work, suppress(errors.NoSuchExample, errors.Unsatisfiable):

            def breaks(case: tuple[int, str]) -> bool:
                work.done += 1
                return self._breaks(case)

            find(strategies.sampled_from(shortest_first).flatmap(variants), breaks, settings=repeatable)

    def conclusion(self, name: str) -> tuple[Outcome, str]:
        if self._found:
            row, variant = min(self._found, key=lambda case: (len(self._texts[case[0]]), len(case[1])))
            lines = [
                f"{side}: {showable(repr(text), 2000)} {_said(self._seen[row, text])}"
                for side, text in (("original", self._texts[row]), ("variant ", variant))
                if (row, text) in self._seen
            ]
            return "fail", "\n".join([f"the label of {quoted(self._shown_id(row))} does not hold under {name}", *lines])
        rows = len({row for row, _ in self._tried})
        tried = f"{pluralize(len(self._tried), 'variant')} of {rows:,} of the {pluralize(len(self._ids), 'row')}"
        if stopped := self._system.calls.stopped or self._system.calls.rate_limited:
            return "underpowered", f"the search stopped after {tried}, as {stopped}"
        if not self._tried:
            return "underpowered", f"{name} left each text that was tried as it was, so nothing was compared"
        return "pass", f"no label changed under {name}, in {tried}"

    def _breaks(self, case: tuple[int, str]) -> bool:
        """Whether a variant of a row's text changes its labels.

        A failure is a counterexample too, or a classifier that always fails would be invariant.
        """
        row, variant = case
        if not isinstance(variant, str):
            raise UsageError(f"`under` must give text, or a strategy of texts, not {type(variant).__name__}.")
        if case in self._tried:
            return case in self._found
        if variant == self._texts[row] or self._has_enough():
            return False
        before = self._labels(row, self._texts[row])
        after = self._labels(row, variant) if isinstance(before, frozenset) else before
        if after is None:
            return False
        self._tried.add(case)
        self._shrinking += bool(self._found)
        if broke := isinstance(after, str) or after != before:
            self._found.append(case)
        if isinstance(after, str) and after.startswith("timeout"):
            self._shrinking = _SHRINKING_CALLS  # each step would take the whole time limit
        return broke

    def _has_enough(self) -> bool:
        calls = self._system.calls
        return bool(calls.stopped or calls.rate_limited) or self._shrinking >= _SHRINKING_CALLS

    def _labels(self, row: int, text: str) -> frozenset[str] | str | None:
        """Return the system's labels for a row with this text.

        Each text is asked once, so that a classifier which wavers can't make the search flaky. Returns None if it could
        not be asked.
        """
        if (row, text) not in self._seen:
            system, inputs = self._system, [self._inputs[row] | {self._column: text}]
            [model], [rules] = system.ask(system.requests(inputs)), system.ask_rules(inputs)
            if model.answer.failure == "not_run":
                return None
            labels, failed = system.outcome(model, rules), model.answer if model.answer.failure else rules.answer
            self._seen[row, text] = f"{failed.failure}: {failed.error}" if labels is None else labels
        return self._seen[row, text]


def _said(outcome: frozenset[str] | str) -> str:
    if isinstance(outcome, str):
        return f"fails ({outcome})"
    return f"gives {', '.join(map(quoted, sorted(outcome))) or 'no label'}"


def _edits(text: str, places: Sequence[int], edit: Any) -> Any:
    """Return a Hypothesis strategy for edited copies of a text.

    A copy has one to five edits, each a function of the character at one of `places`. Past the end, that is "".
    """
    from hypothesis import strategies

    def apply(edits: list[tuple[int, Callable[[str], str]]]) -> str:
        characters = [*text, ""]
        for place, change in edits:
            characters[place] = change(characters[place])
        return "".join(characters)

    if not places:
        return text
    one = strategies.tuples(strategies.sampled_from(places), strategies.sampled_from(edit))
    return strategies.lists(one, min_size=1, max_size=5).map(apply)


def _whitespace(text: str) -> Any:
    """Return a strategy that adds white space at either end, and wherever there is some already. No word is split."""
    places = [0, *(found.start() for found in re.finditer(r"\s+", text)), len(text)]
    return _edits(text, places, [space.__add__ for space in (" ", "\t", "\n")])


def _case(text: str) -> Any:
    from hypothesis import strategies

    places = [place for place, letter in enumerate(text) if letter.swapcase().swapcase() == letter != letter.swapcase()]
    if not places:
        return text
    return _edits(text, places, [str.swapcase]) | strategies.sampled_from([text.lower(), text.upper(), text.title()])


_CHANGES = {"whitespace": _whitespace, "case": _case}
