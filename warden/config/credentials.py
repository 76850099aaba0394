"""Decides what is a credential, among the settings of a classifier and the parts of its requests."""

import os
import re

SHORT_SECRET = 6  # characters; a shorter value is taken for a secret only if the project declares it

# Names are matched in snake case, so API_KEY, api-key, apiKey and X-Api-Key are alike.
_CREDENTIAL_NAME = re.compile(
    r"(.*_)?(auth|authorization|cookie|password|secret"
    r"|(api|access|secret|subscription|functions)_?key|(api|access|auth)_?token)"
)
_AMBIGUOUS_NAME = re.compile(r"_*(key|code|sig)|(.*_)?(token|signature)")  # may choose a model, as `eos_token` does
_HINT_IN_REQUEST = re.compile(r"auth|key|token|secret|cookie|pass|sig|code|session")
_UNBROKEN = re.compile(r"[^\W_]{16}")  # unlike the name of a model
_RANDOM = re.compile(r"(?=[A-Za-z0-9]*[0-9A-Z])[A-Za-z0-9]{16}|[0-9a-fA-F-]{32}")


def is_credential(name: object, value: object) -> bool:
    """Return whether a setting only grants access, so that changing it can't change a classifier's answers.

    This is the strictest test, since a setting that is wrongly ignored would let stale answers pass.

    Example:
        >>> is_credential("X-Api-Key", "abc"), is_credential("model", "abc")
        (True, False)
    """
    if not (isinstance(name, str) and isinstance(value, str)):
        return False
    name = snake_case(name)
    looks_like_one = _AMBIGUOUS_NAME.fullmatch(name) and " " not in value and _UNBROKEN.search(value)
    return bool(_CREDENTIAL_NAME.fullmatch(name) or looks_like_one)


def is_secret_in_request(name: str, value: str) -> bool:
    """Return whether to mask a part of an HTTP request: a header, a query parameter or a segment of the path."""
    return len(value) >= SHORT_SECRET and bool(_HINT_IN_REQUEST.search(name.lower()) or _RANDOM.search(value))


def is_path(value: str) -> bool:
    """Return whether a value is a place on this machine, which messages need to show."""
    return (
        value.startswith(("/", "~/"))
        and value.count("/") > 1
        and os.path.isdir(os.path.expanduser("/".join(value.split("/")[:2])))
    )


def snake_case(name: str) -> str:
    """Return a name in lower case, with `_` between its words."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[-.]", "_", name).lower()
