"""Reports calls of chosen functions, in any thread, at no cost to other code.

A trace or profile function would slow all of a classifier's code, and so distort the latency that a plan judges.
"""

import dis
import sys
import threading
from collections.abc import Callable, Iterator
from types import CodeType, FunctionType

_TOOL = 4  # one of the ids in `sys.monitoring` that Python reserves for no kind of tool
_NO_LOCATION = 0b1111_1000  # a line table's entry for one instruction that has no line
_lock = threading.RLock()
_set: dict[FunctionType, "_Tripwire"] = {}
_by_code: dict[int, list["_Tripwire"]] = {}


class _Tripwire:
    def __init__(self, function: FunctionType, report: Callable[[FunctionType], None]) -> None:
        self.function = function
        self.code = function.__code__
        self.users = 0
        self._report = report

    def __pos__(self) -> None:
        """Report the call. An operator is the shortest way for bytecode to run a method."""
        self._report(self.function)


def set_tripwire(function: FunctionType, report: Callable[[FunctionType], None]) -> None:
    """Have `report` called as the function starts, until `remove_tripwire` has been called as often as this."""
    with _lock:
        if function not in _set:
            _set[function] = wire = _Tripwire(function, report)
            if sys.version_info < (3, 12):
                function.__code__ = _with_prelude(wire)
            else:
                if sys.monitoring.get_tool(_TOOL) is None:
                    sys.monitoring.use_tool_id(_TOOL, "warden")
                    sys.monitoring.register_callback(_TOOL, sys.monitoring.events.PY_START, _started)
                _by_code.setdefault(id(wire.code), []).append(wire)
                sys.monitoring.set_local_events(_TOOL, wire.code, sys.monitoring.events.PY_START)
        _set[function].users += 1


def remove_tripwire(function: FunctionType) -> None:
    """Undo one `set_tripwire`."""
    with _lock:
        (wire := _set[function]).users -= 1
        if wire.users:
            return
        if sys.version_info < (3, 12):
            function.__code__ = wire.code
        else:
            _by_code[id(wire.code)].remove(wire)
            if not _by_code[id(wire.code)]:
                del _by_code[id(wire.code)]
                sys.monitoring.set_local_events(_TOOL, wire.code, 0)
        del _set[function]


def code_of(function: FunctionType) -> CodeType:
    """Return a function's own code, without any tripwire."""
    return wire.code if (wire := _set.get(function)) else function.__code__


def _started(code: CodeType, _: int) -> None:
    for wire in tuple(_by_code.get(id(code), ())):
        wire.__pos__()


def _with_prelude(wire: _Tripwire) -> CodeType:
    """Return the code with `+wire` before it, for Python 3.11, which has no `sys.monitoring`.

    Jumps are relative, so only the tables of lines and of exception handlers have to move.
    """
    code = wire.code
    *high, low = len(code.co_consts).to_bytes(3)
    steps = [*(("EXTENDED_ARG", byte) for byte in high), ("LOAD_CONST", low), ("UNARY_POSITIVE", 0), ("POP_TOP", 0)]
    return code.replace(
        co_code=bytes(byte for name, argument in steps for byte in (dis.opmap[name], argument)) + code.co_code,
        co_consts=(*code.co_consts, wire),
        co_stacksize=code.co_stacksize + 1,
        co_linetable=bytes([_NO_LOCATION] * len(steps)) + code.co_linetable,
        co_exceptiontable=bytes(_moved_handlers(code.co_exceptiontable, len(steps))),
    )


def _moved_handlers(table: bytes, distance: int) -> Iterator[int]:
    """Yield an exception table whose offsets are `distance` instructions later.

    An entry is four numbers: start, length, target and depth. Each is written six bits to a byte, highest first. Bit 6
    says that more bytes follow, and bit 7 marks an entry's first byte.
    """
    field = number = 0
    for byte in table:
        number = number << 6 | byte & 63
        if not byte & 64:
            number += distance if field in (0, 2) else 0
            shifts = range(max(number.bit_length() - 1, 0) // 6 * 6, -1, -6)
            for shift in shifts:
                yield number >> shift & 63 | (64 if shift else 0) | (128 if field == 0 and shift == shifts[0] else 0)
            field, number = (field + 1) % 4, 0
