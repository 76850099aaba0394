"""The modules that can't load twice, since they register with a library.

Every set borrows the one copy of such a module. A plan for which that copy may be stale is refused.
"""

import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from types import FunctionType, ModuleType
from typing import Any

from warden.outcomes import WardenError
from warden.runner.formats.python.module_sets import ModuleCopy, ModuleSet, ModuleSets, reachable
from warden.runner.formats.python.variable_reads import DATABASE_VARIABLES, VariableRead, Variables, outdated

_CONTAINERS = (dict, list, set)
# These say how a library logs, draws and uses the machine, and not what it answers.
_TUNING = re.compile(
    r"(^|_)(LOG|LOGS|LOGGING|LOGLEVEL|VERBOSE|VERBOSITY|DEBUG|WARNINGS|PROGRESS|TELEMETRY|COLOR|THREADS|PARALLELISM)(_|$)"
    r"|^(MPL|XDG_|KMP_|OMP_|TQDM_|CUDA_)|^(PATH|HOME|TMPDIR|DISPLAY|TERM|COLUMNS)$"
)


def borrow(sets: ModuleSets, borrower: ModuleSet) -> None:
    """Give a set the other sets' modules that can't load twice, with their packages and all that they import."""
    others = [each for each in sets.all if each is not borrower]
    roots = [copy for each in others for copy in each.modules.values() if _why_single(copy)]
    order = {each: place for place, each in enumerate(sets.all)}
    for copy in sorted(reachable(roots, _needs), key=lambda copy: order[copy.owner]):
        borrower.modules.setdefault(copy.name, copy)


def _needs(copy: ModuleCopy) -> list[ModuleCopy]:
    package = copy.owner.modules.get(copy.name.rpartition(".")[0])
    return [*copy.imports, *copy.imports_later, *([package] if package else [])]


def _why_single(copy: ModuleCopy) -> str:
    """Return why a module can't load twice, or "" if it can. Django and Celery would allow it, and use the old one."""
    if copy.second_load_error:
        return f"a second import raised {copy.second_load_error}"
    if copy.name in _django_modules():
        return "Django holds it"
    others = (each for each in copy.imports if copy not in reachable([each], lambda other: other.imports))
    has_tasks = "celery" in sys.modules and _celery_tasks(copy).difference(*map(_celery_tasks, others))
    return "Celery holds its tasks" if has_tasks else ""


def _celery_tasks(copy: ModuleCopy) -> set[int]:
    """The ids of the tasks among a module's globals. Celery's lazy stand-ins for them are not woken."""
    return {
        id(value)
        for value in list(vars(copy.module).values())
        if type(value).__name__ in ("Proxy", "PromiseProxy")
        or any(base.__module__ == "celery.app.task" for base in type(value).__mro__)
    }


def forget_routes() -> None:
    """Make Django import the project's URLs, and so its views, from the active set."""
    if urls := sys.modules.get("django.urls"):
        urls.clear_url_caches()


def _django_modules() -> set[str]:
    """The names of the modules that hold Django's settings, applications, models and admin pages."""
    conf, registry = sys.modules.get("django.conf"), sys.modules.get("django.apps")
    if not (conf and conf.settings.configured):
        return set()
    names = {str(conf.settings.SETTINGS_MODULE)}
    for app in registry.apps.app_configs.values() if registry else ():
        names |= {app.name, type(app).__module__, f"{app.name}.admin"}
        names |= {model.__module__ for model in (app.models or {}).values()}
    return names


def django_copies(modules: ModuleSet) -> list[ModuleCopy]:
    """Return those of a set's modules that Django holds."""
    return [modules.modules[name] for name in sorted(_django_modules()) if name in modules.modules]


def stale_variables(reads: Iterable[VariableRead], variables: Variables) -> set[str]:
    """Return the variables in which a borrowed module may be stale. Connections follow the plan in any case."""
    return outdated(reads, variables).difference(DATABASE_VARIABLES)


def refuse_outdated(copies: Iterable[ModuleCopy], borrower: ModuleSet, variables: Variables) -> None:
    """Raise an error if one of these modules is borrowed, and has read another value than the plan has."""
    for copy in sorted((copy for copy in copies if copy.owner is not borrower), key=_innermost_first):
        set_by_itself = copy.written.keys() - dict(variables).keys()
        if names := stale_variables(copy.read | copy.read_later, variables) - set_by_itself:
            raise refusal(copy, min(names))


def refuse_outdated_library(name: str, reads: Iterable[VariableRead], variables: Variables) -> None:
    """Raise an error if an installed package has read another value, as it loaded, than the plan has."""
    if names := {each for each in stale_variables(reads, variables) if not _TUNING.search(each)}:
        raise WardenError(
            f"The installed package {name} loads once in a run. It read {min(names)} then, and that has another value "
            "in this plan.",
            remedy=f"Give {min(names)} one value for the whole run: set it, or call `load_dotenv()`, at the top of "
            f"conftest.py. Or pass {name} the value in code.",
        )


def _innermost_first(copy: ModuleCopy) -> tuple[int, str]:
    return len(reachable([copy], lambda each: each.imports)), copy.name


def refusal(copy: ModuleCopy, variable: str) -> WardenError:
    """Return the error for a borrowed module that reads a variable in which its plans differ."""
    return WardenError(
        f"{_describe(copy)}. It reads {variable}, which has another value in this plan.",
        remedy=f"Read {variable} by name in a module that can load again, or give it one value for the whole run.",
    )


def _describe(copy: ModuleCopy) -> str:
    modules = [copy, *copy.owner.modules.values()]
    root = next((each for each in modules if _why_single(each) and copy in reachable([each], _needs)), copy)
    why = _why_single(root) or "a library holds it"
    why = why if root is copy else f"{root.name} needs it, and {why}"
    return f"{copy.name} can't be loaded again for this plan ({why})"


@contextmanager
def kept_apart(borrower: ModuleSet) -> Iterator[None]:
    """Raise an error if the block changes a borrowed module, as when a copy adds itself to a registry there."""
    before = {copy: _contents(copy) for copy in borrower.borrowed()}
    try:
        yield
    finally:
        mixed = [(copy, name) for copy, contents in before.items() for name in _restore(copy, contents)]
    if mixed:
        raise _mixing(*mixed[0])


def refuse_mixed(copies: Iterable[ModuleCopy], sets: ModuleSets, borrower: ModuleSet) -> None:
    """Raise an error if one of these modules is borrowed, and holds code from a module that each set has a copy of."""
    shared = (copy for each in sets.all for copy in each.borrowed() if borrower.modules.get(copy.name) is copy)
    copied = sets.names - {copy.name for copy in shared}
    for copy in (copy for copy in copies if copy.owner is not borrower):
        for name, (value, members) in _contents(copy).items():
            if any(_module_of(each) in copied for each in (value, *_values(members))):
                raise _mixing(copy, name)


def _mixing(copy: ModuleCopy, name: str) -> WardenError:
    return WardenError(
        f"{_describe(copy)}. Other modules fill its `{name}`, so plans with different variables would be mixed there.",
        remedy=f"Move `{name}` to a module that this one doesn't import, or give all plans the same variables.",
    )


def _contents(copy: ModuleCopy) -> dict[str, tuple[Any, Any]]:
    """Return each of a module's globals, with a shallow copy of it if it is a container."""
    return {
        name: (value, value.copy() if issubclass(type(value), _CONTAINERS) else ())
        for name, value in vars(copy.module).items()
        if not name.startswith(("__", "@")) and _module_of(value) != f"{copy.name}.{name}"
    }


def _restore(copy: ModuleCopy, before: dict[str, tuple[Any, Any]]) -> Iterator[str]:
    """Undo changes to a module's globals, and yield their names."""
    for name, (value, members) in before.items():
        is_refilled = members != () and list(map(id, _values(value))) != list(map(id, _values(members)))
        if is_refilled and not (isinstance(value, set) and value == members):
            value.clear()
            value.extend(members) if isinstance(value, list) else value.update(members)
            yield name
        if vars(copy.module).get(name) is not value:
            vars(copy.module)[name] = value
            yield name


def _values(container: Any) -> Iterable[object]:
    return container.values() if isinstance(container, dict) else container


def _module_of(value: Any) -> str:
    if type(value) is ModuleType:
        return value.__name__
    is_definition = issubclass(type(value), type | FunctionType)
    return str((value if is_definition else type(value)).__module__)
