"""A score's summary, as lines for a terminal."""

from collections.abc import Iterator

from click import style

from warden.scoring.summary import Figure, ScoreSummary, Source
from warden.text import columns, counted, one_line, shortened, some

_TITLES = {"macro_f1": "macro-F1", "min_recall": "min recall", "micro_f1": "micro-F1", "accuracy": "accuracy"}
_SHOWN_ROWS = 20
_NAME_WIDTH = 60


def score_lines(summary: ScoreSummary) -> Iterator[str]:
    yield from _source_lines(summary)
    yield ""
    yield from columns(
        [
            [_TITLES.get(name, name), _number(figure.value), _remark(summary, name, figure)]
            for name, figure in summary.metrics.items()
        ],
        "<><",
    )
    yield from _label_lines(summary)
    yield from _group_lines(summary)


def _source_lines(summary: ScoreSummary) -> list[str]:
    def named(source: Source | None) -> str:
        return f'{source.name}, column "{source.column}"' if source else ""

    unlabelled = f"; {summary.unlabelled:,} more left out as unlabelled" if summary.unlabelled else ""
    absent = f": {counted(summary.absent, 'gold row')} absent, counted as wrong" if summary.absent else ""
    rows = [
        ["gold", f"{named(summary.gold)}: {counted(summary.n, 'row')}{unlabelled}"],
        ["predictions", f"{named(summary.predictions)}{absent}"],
    ]
    return columns(rows, "<<")


def _remark(summary: ScoreSummary, name: str, figure: Figure) -> str:
    if figure.value is None:
        return f"undefined: {figure.why}"
    return _name(summary.worst_label) if name == "min_recall" else ""


def _label_lines(summary: ScoreSummary) -> Iterator[str]:
    worst_first = sorted(summary.per_label, key=lambda each: (each.f1 is None, each.f1 or 0))
    rows = [
        [
            _name(each.label),
            *(f"{count:,}" for count in (each.tp, each.fp, each.fn)),
            *map(_number, (each.precision if each.tp + each.fp else None, each.recall, each.f1)),
        ]
        for each in worst_first[:_SHOWN_ROWS]
    ]
    yield from _table(
        ["label", "tp", "fp", "fn", "precision", "recall", "F1"], rows, summary.label_count, "better label"
    )
    if summary.unmeasured:
        yield one_line(f"unmeasured (declared, with no gold row): {some(summary.unmeasured)}")


def _group_lines(summary: ScoreSummary) -> Iterator[str]:
    rows = [
        [_name(each.group), f"{each.n - each.absent:,}", *(_number(each.metrics[name].value) for name in _TITLES)]
        for each in summary.groups[:_SHOWN_ROWS]
    ]
    yield from _table([summary.by or "group", "rows", *_TITLES.values()], rows, summary.group_count, "larger group")


def _table(header: list[str], rows: list[list[str]], total: int, noun: str) -> Iterator[str]:
    if rows:
        first, *rest = columns([header, *rows], "<" + ">" * (len(header) - 1))
        yield from ["", style(first, bold=True), *rest]
    if total > len(rows):
        yield f"and {counted(total - len(rows), noun)}, which --json lists"


def _name(name: str | None) -> str:
    return shortened(name or "", _NAME_WIDTH)


def _number(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"
