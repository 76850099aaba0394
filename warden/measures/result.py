"""The base class of a score, an agreement, a sweep and a shadow run: measures by name, bars, and groups."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial
from typing import Any, ClassVar, Generic, Self, TypeVar

import msgspec

from warden.core.choices import look_at, note_result
from warden.core.measure import Evidence, Measure
from warden.core.rule import DecisionRule
from warden.core.verdict import Bar, Verdict
from warden.data.cells import spelt
from warden.data.dataset import Dataset
from warden.measures import engine
from warden.measures.registry import Quantity, Registry
from warden.measures.sealed_figures import logged_verdict, sealed_figure
from warden.outcomes import UsageError

Data = TypeVar("Data", bound=Dataset)
_Measure = TypeVar("_Measure", bound=Measure)


class Result(Generic[Data]):
    """The figures of some rows, under one decision rule."""

    _registry: ClassVar[Registry]

    def __init__(self, data: Data, rule: DecisionRule) -> None:
        self._data = data
        self._rule = rule
        if data.group is None:  # a group inherits the size of the whole
            self._rule = rule.stating(gold_rows=data.gold_rows, sealed=data.items.table.is_sealed)

    @cached_property
    def groups(self) -> dict[str, Self]:
        """Each group's own figures, by name. Empty without `by`."""
        return {name: type(self)(group, self._rule) for name, group in self._data.groups.items()}

    def measure(self, name: str) -> Measure:
        """Return a measure by the name that a bar gives it.

        Args:
            name: Such as "accuracy" or "recall[billing]".

        Returns:
            The measure, ready for `at_least` or `at_most`.

        Raises:
            WardenError: There is no such measure, or it names a label or a column that no row has.

        Example:
            >>> warden.score({1: "a", 2: "b"}, {1: "a", 2: "a"}).measure("recall[a]").value
            1.0
        """
        return self._measure(self._registry.parse(name))

    def judge(self, bar: Bar | str) -> Verdict:
        """Return the verdict on a bar. Unlike `at_least`, this neither raises on a failure nor records anything.

        Args:
            bar: As on the command line, such as "recall[billing]>=0.9".

        Returns:
            The verdict. Read its `outcome`, `reason` and `detail`.

        Raises:
            WardenError: The bar can't be read.

        Example:
            >>> warden.score({1: "a", 2: "b"}, {1: "a", 2: "a"}, min_n=2).judge("accuracy>=0.9").outcome
            'fail'
        """
        bar = Bar.parse(bar) if isinstance(bar, str) else bar
        quantity = self._registry.parse(bar.measure).resolved(self._data)
        verdict = msgspec.structs.replace(self._checked(quantity, bar, self._rule), measure=quantity.name)
        look_at(sealed_figure(quantity, self._data), verdict)
        return verdict

    def summary(self) -> Any:
        """Return the figures as a run's record stores them."""
        raise NotImplementedError

    def _repr_html_(self) -> str:
        """Draw the summary for a notebook's cell, as the report's page would."""
        from warden.report.page.embedded import notebook_html  # the one import that runs upward; only notebooks call it

        return notebook_html(self.summary())

    def __bool__(self) -> bool:
        raise UsageError("Figures are neither true nor false. Choose a measure and a bar, as in .at_least(0.85).")

    def _data_read(self) -> Data:
        """Return the rows, for a table of figures that the plan reads. If they are sealed, the record shows it too."""
        if self._data.items.table.is_sealed:
            note_result(self)
        return self._data

    def _measure(self, quantity: Quantity) -> Measure:
        return self._measure_as(Measure, quantity)

    def _measure_as(self, kind: type[_Measure], quantity: Quantity) -> _Measure:
        quantity = quantity.resolved(self._data)
        decide, evidence = partial(self._checked, quantity), partial(self._evidence, quantity)
        measurement = engine.measured(self._data, quantity)
        return kind(quantity.name, measurement, self._rule, decide, evidence, sealed_figure(quantity, self._data))

    def _checked(self, quantity: Quantity, bar: Bar, rule: DecisionRule) -> Verdict:
        quantity.check(bar)
        return logged_verdict(quantity, self._data, bar, partial(self._decide, quantity, bar, rule))

    def _decide(self, quantity: Quantity, bar: Bar, rule: DecisionRule) -> Verdict:
        return engine.verdict_on(self._data, quantity, bar, rule)

    def _evidence(self, quantity: Quantity, bar: Bar) -> Evidence:
        return self


class ByArgument:
    """A metric that is waiting for its label or its number, as in `score.recall["billing"]`."""

    def __init__(self, name: str, measure: Callable[[str], Measure], labels: Callable[[], Iterable[str]]) -> None:
        self._name = name
        self._measure = measure
        self._labels = labels

    def __getitem__(self, argument: Any) -> Measure:
        return self._measure(f"{self._name}[{spelt(argument)}]")

    def __iter__(self) -> Iterator[str]:
        return iter(self._labels())

    def __bool__(self) -> bool:
        raise UsageError(f"Choose a label and a bar, as in {self._name}['billing'].at_least(0.9).")
