"""Notes the functions that the project's modules connect to SQLAlchemy's events, or Django's or Blinker's signals.

Those libraries load once, so they would otherwise call the functions of every set of modules.
"""

import inspect
import sys
from functools import partial, wraps
from typing import Any

from warden.runner.formats.python.module_sets import ModuleCopy, ModuleSets, Subscription
from warden.runner.startup._warden_drivers import on_import

_sets = ModuleSets()


def note_listeners(sets: ModuleSets) -> None:
    """Record each listener with its module in these sets. No library is imported here."""
    global _sets
    _sets = sets
    patches = {"sqlalchemy.event.api": _sqlalchemy, "django.dispatch.dispatcher": _django, "blinker.base": _blinker}
    on_import("listeners", patches)


def _owner(function: Any, *, is_lasting: bool) -> ModuleCopy | None:
    """Return the project's module that defines a listener, unless a function has connected it for a while."""
    function = inspect.unwrap(function.func if isinstance(function, partial) else function)
    namespace = getattr(function, "__globals__", None) or getattr(type(function).__call__, "__globals__", {})
    owner = _sets.with_globals(namespace)
    return owner if owner and (is_lasting or any(is_loading for _, is_loading in _sets.callers())) else None


def _sqlalchemy(api: Any) -> None:
    listen = api.listen

    @wraps(listen)
    def listen_noted(target: Any, identifier: str, fn: Any, *others: Any, **options: Any) -> None:
        def disconnect() -> bool:
            if is_connected := bool(api.contains(target, identifier, fn)):
                api.remove(target, identifier, fn)
            return is_connected

        connect = partial(listen, target, identifier, fn, *others, **options)
        connect()
        if owner := _owner(fn, is_lasting=isinstance(target, type)):
            owner.listeners.append(Subscription(connect, disconnect))

    api.listen = listen_noted
    if package := sys.modules.get("sqlalchemy.event"):  # it may have taken the function already
        vars(package)["listen"] = listen_noted


def _django(dispatcher: Any) -> None:
    connect, disconnect = dispatcher.Signal.connect, dispatcher.Signal.disconnect

    @wraps(connect)
    def connect_noted(
        self: Any, receiver: Any, sender: Any = None, weak: bool = True, dispatch_uid: Any = None
    ) -> None:
        again = partial(connect, self, receiver, sender, weak, dispatch_uid)
        again()
        if owner := _owner(receiver, is_lasting=not weak):
            owner.listeners.append(Subscription(again, partial(disconnect, self, receiver, sender, dispatch_uid)))

    dispatcher.Signal.connect = connect_noted


def _blinker(base: Any) -> None:
    connect = base.Signal.connect

    @wraps(connect)
    def connect_noted(self: Any, receiver: Any, sender: Any = base.ANY, weak: bool = True) -> Any:
        def disconnect() -> bool:
            is_connected = receiver in self.receivers_for(sender)
            self.disconnect(receiver, sender)
            return is_connected

        again = partial(connect, self, receiver, sender, weak)
        if owner := _owner(receiver, is_lasting=not weak):
            owner.listeners.append(Subscription(again, disconnect))
        return again()

    base.Signal.connect = connect_noted
