"""Asks Postgres how it reads a query, before any policy is applied and before the planner simplifies anything."""

import re
from collections.abc import Iterator
from typing import Any

import psycopg

from warden.outcomes import WardenError
from warden.postgres.connections import Connection, Session

Node = dict[str, Any]  # its kind under "", and a list of items under each field's name

_TOKEN = re.compile(r"(?:\\.|[^\s(){}\\])+|[(){}]", re.DOTALL)
_PRINT_TREES = """set local row_security = on; set local client_min_messages = log;
                  set local debug_pretty_print = off; set local debug_print_parse = on"""
# The fields that record how a query was written: positions, aliases, and whether a cast was spelt out.
_SPELLING = re.compile(
    r":(\w*location|stmt_len|list_start|list_end|\w+format|alias|eref|resname|operName|varnosyn|varattnosyn"
    r"|selectedCols|array_typeid|element_typeid)"
)
_TEXT, _VARCHAR = ["25"], ["1043"]
_EXISTS = ["0"]  # a subLinkType
_USES_OUTPUT = (":groupClause", ":distinctClause", ":sortClause", ":setOperations")


def parse_trees(session: Session, *queries: str) -> list[Node]:
    """The parse tree of each query, without what records only its spelling. The queries are not planned or run.

    `debug_print_parse` is the one way to get a tree in a read-only transaction. The server logs the tree too.
    """
    with session.reading() as connection:
        connection.execute(_PRINT_TREES)
        printed = [_printed_tree(connection, query) for query in queries]
        connection.execute("set local debug_print_parse = off")
    return [_items(iter(_TOKEN.findall(text)))[0] for text in printed]


def _printed_tree(connection: Connection, query: str) -> str:
    details: list[str] = []

    def keep(notice: psycopg.errors.Diagnostic) -> None:
        details.append(notice.message_detail or "")

    connection.add_notice_handler(keep)
    try:
        result = connection.pgconn.prepare(b"", query.encode())
    finally:
        connection.remove_notice_handler(keep)
    if result.status != psycopg.pq.ExecStatus.COMMAND_OK:
        raise psycopg.errors.error_from_result(result)
    for detail in details:
        if detail.lstrip().startswith("{QUERY"):
            return detail
    raise WardenError(
        "The server did not send its reading of an expression, so two spellings can't be compared.",
        remedy="Write the expression exactly as Postgres prints it.",
    )


def _items(tokens: Iterator[str]) -> list[Any]:
    """Read words, lists and nodes, up to the bracket that closes them."""
    items: list[Any] = []
    for token in tokens:
        if token in (")", "}"):
            break
        if token == "{":
            items.append(_simplified(_node(_items(tokens))))
        else:
            items.append(_items(tokens) if token == "(" else token)
    return items


def _node(items: list[Any]) -> Node:
    node: Node = {"": items[0]}
    values: list[Any] = []
    for item in items[1:]:
        if isinstance(item, str) and item.startswith(":"):
            values = [] if _SPELLING.fullmatch(item) else node.setdefault(item, [])
        else:
            values.append(item)
    return node


def _simplified(node: Node) -> Node:
    """Give one form to what Postgres prints in another way than it was written."""
    kind = node[""]
    # A cast that changes no bytes. What uses the value records the operator and the collation that were chosen.
    if kind == "RELABELTYPE" or (kind == "ARRAYCOERCEEXPR" and node[":elemexpr"][0][""] == "CASETESTEXPR"):
        return dict(node[":arg"][0])
    if kind == "CONST" and node[":consttype"] == _VARCHAR:
        node[":consttype"] = _TEXT
    elif kind == "BOOLEXPR" and node[":boolop"] != ["not"]:
        nested = (each[":args"][0] if each.get(":boolop") == node[":boolop"] else [each] for each in node[":args"][0])
        node[":args"] = [[each for group in nested for each in group]]
    elif kind == "SUBLINK" and node[":subLinkType"] == _EXISTS:
        _drop_unused_output(node[":subselect"][0])
    return node


def _drop_unused_output(query: Node) -> None:
    """Under EXISTS, `select 1`, `select *` and `select` are the same."""
    [targets] = query[":targetList"]
    is_plain = targets == "<>" or all(each[":expr"][0][""] in ("CONST", "VAR") for each in targets)
    if is_plain and all(query[clause] == ["<>"] for clause in _USES_OUTPUT):
        del query[":targetList"]
