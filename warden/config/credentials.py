"""Decides what is a credential, among the settings of a classifier and the parts of its requests."""

import os
import re

SHORT_SECRET = 6  # characters; a shorter value is taken for a secret only if the project declares it

# Names are matched in snake case, so API_KEY, api-key, apiKey and X-Api-Key are alike.
_HEADER_NAME = re.compile(r"(proxy_)?authorization|cookie")  # HTTP defines these as credentials
_KEY_NAME = re.compile(r"(.*_)?((api|access|secret|subscription|functions)_?key(_id)?|(api|access|auth)_?token)")
_PASSWORD_NAME = re.compile(r"(.*_)?(password|secret(_value)?)")
# These may choose a model or a label, as `eos_token` does.
_AMBIGUOUS_NAME = re.compile(r"_*(key|code|sig)|(.*_)?(auth|authorization|cookie|token|signature)")
_HINT_IN_REQUEST = re.compile(r"auth|key|token|secret|cookie|pass|sig|code|session")
_SCHEME = re.compile(r"(?i)^(bearer|basic|token) ")
_LETTER_AND_DIGIT = re.compile(r"(?=.*[A-Za-z]).*\d")
_KEY_CHARACTERS = re.compile(r"[\w+/=.~:-]{16,}", re.ASCII)
_HEXADECIMAL = re.compile(r"(?i)[\da-f]{16}|[\da-f]{8}(-[\da-f]{4}){4}")
_UNBROKEN = re.compile(r"[A-Za-z0-9]{16,}")
_SYLLABLE = re.compile(r"[A-Z]?[a-z]+|[A-Z]+|\d+")
_RANDOM = re.compile(r"(?=[A-Za-z0-9]*[0-9A-Z])[A-Za-z0-9]{16}|[0-9a-fA-F-]{32}")


def is_credential(name: str, value: str) -> bool:
    """Return whether a setting only grants access, so that changing it can't change a classifier's answers.

    The value has to bear the name out, since a setting that is wrongly ignored would let stale answers pass.

    Args:
        name: The name of an environment variable, a command's option, a header or a query parameter.
        value: Its value.

    Example:
        >>> is_credential("X-Api-Key", "abc"), is_credential("LABEL_FOR_PASSWORD", "account")
        (True, False)
    """
    name, value = snake_case(name), without_scheme(value)
    if _HEADER_NAME.fullmatch(name):
        return True
    if len(value.split()) > 1:
        return False
    if _KEY_NAME.fullmatch(name):
        return True
    if _PASSWORD_NAME.fullmatch(name):
        return bool(_LETTER_AND_DIGIT.match(value)) or looks_like_key(value)
    return bool(_AMBIGUOUS_NAME.fullmatch(name)) and looks_like_key(value)


def looks_like_key(value: str) -> bool:
    """Return whether a value is one word with a long random stretch, unlike a label, a prompt or a model's name.

    Example:
        >>> looks_like_key("sk-9fKq2LxV7bTz4RmW1c"), looks_like_key("AuthenticationProblem2")
        (True, False)
    """
    if not _KEY_CHARACTERS.fullmatch(value):
        return False
    spells_no_words = (len(run) < 3 * len(_SYLLABLE.findall(run)) for run in _UNBROKEN.findall(value))
    return bool(_HEXADECIMAL.search(value)) or any(spells_no_words)


def without_scheme(value: str) -> str:
    """Return a header's value without the `Bearer`, `Basic` or `Token` before it."""
    return _SCHEME.sub("", value)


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
