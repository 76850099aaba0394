"""jq, with operators that take neither a blank nor another type for a value."""

from typing import Any

from warden.labels.table import as_json, compiled

# jq compiles each operator to a call such as _less(a; b), so these stand in for them wherever they are used.
# Its own take null for 0 in a sum and for the smallest value, and compare any two types.
_OPERATORS = """
def _unknown: error({unknown: true});
def _unlike($a; $b): error("it compares \\($a | tojson) with another type, \\($b | tojson)");
def _unordered($a; $b): if $a == null or $b == null then _unknown else _unlike($a; $b) end;
def _unlabelled(f): any(try path(f)[0] catch null; IN($gold_columns[]));
def _same(a; b): a as $a | b as $b |
    if $a == $b then true
    elif ($a | type) == ($b | type) then false
    elif $a == null then _unlabelled(a) and _unknown
    elif $b == null then _unlabelled(b) and _unknown
    else (($a | type) == "array" or ($b | type) == "array") and _unlike($a; $b) end;
def _sum(a; b): a as $a | b as $b |
    if ($a == null or $b == null) and ($a + $b | . == null or type == "number") then _unknown else $a + $b end;
def _below(a; b): a as $a | b as $b |
    if ($a | type) == ($b | type) and $a != null then $a < $b else _unordered($a; $b) end;
def _plus(a; b): _sum(a; b);
def _less(a; b): _below(a; b);
def _greater(a; b): _below(b; a);
def _lesseq(a; b): _below(b; a) | not;
def _greatereq(a; b): _below(a; b) | not;
def _equal(a; b): _same(a; b);
def _notequal(a; b): _same(a; b) | not;
"""


def strictly(expression: str, gold_columns: list[str]) -> Any:
    """A program that gives, for each row of a list, its outputs, or [null] if they rest on a blank, or an error.

    A blank in the gold is unlabelled, so even its equality is unknown. One in the predictions is an answer.
    """
    caught = "if .unknown? // false then [null] else {error: .} end"
    each = f"if . then try [{expression}\n] catch ({caught}) else [null] end"
    return compiled(f"{as_json(gold_columns).decode()} as $gold_columns | {_OPERATORS} map({each})")
