"""Decides what looks random, and which of a classifier's settings are credentials."""

import os
import re

SHORT_SECRET = 6  # characters; a shorter value is taken for a secret only if the project declares it

# Names are matched in snake case, so API_KEY, api-key, apiKey and X-Api-Key are alike.
_HEADER_NAME = re.compile(r"(proxy_)?authorization|cookie")  # HTTP defines these as credentials
_KEY_NAME = re.compile(r"(.*_)?((api|access|secret|subscription|functions)_?key(_id)?|(api|access|auth)_?token)")
_PASSWORD_NAME = re.compile(r"(.*_)?(password|secret(_value)?)")
# These may choose a model or a label, as `eos_token` does.
_AMBIGUOUS_NAME = re.compile(r"_*(key|code|sig)|(.*_)?(auth|authorization|cookie|token|signature)")
_SCHEME = re.compile(r"(?i)^(bearer|basic|token) ")
_LETTER_AND_DIGIT = re.compile(r"(?=.*[A-Za-z]).*\d")
_KEY_CHARACTERS = re.compile(r"[\w+/=.~:-]{16,}", re.ASCII)
_UUID = re.compile(r"(?i)[\da-f]{8}(-[\da-f]{4}){4}")
_BASE64_RUN = re.compile(r"[A-Za-z0-9+/_-]{20,}={0,2}")
_ALPHANUMERIC_RUN = re.compile(r"[A-Za-z0-9]{16,}")
_SYLLABLE = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_CONSONANTS = re.compile(r"(?i)[b-df-hj-np-tv-xz]{7}")
_UNSPEAKABLE = re.compile(r"[b-df-hj-np-tv-xz]{7}|[B-DF-HJ-NP-TV-XZ]{7}|(?i:\d[a-z]++\d++[a-z]++\d|^[\da-f]+$)")
_SPOKEN = re.compile(r"(?=[A-Za-z]*[aeiouyAEIOUY])[A-Za-z][a-z]{2,}")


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
    return bool(_KEY_CHARACTERS.fullmatch(value) and (_UUID.search(value) or random_runs(value)))


def random_runs(text: str) -> list[str]:
    """Return the stretches of 16 or more characters that spell no words.

    Example:
        >>> random_runs("XLMRobertaForMaskedLM q7Kx2Lm9Xw4Rt8Zp")
        ['q7Kx2Lm9Xw4Rt8Zp']
    """
    broken = (run for run in _BASE64_RUN.findall(text) if _has_random_case(run))
    unbroken = (run for run in _ALPHANUMERIC_RUN.findall(text) if _has_random_case(run) or _is_unspeakable(run))
    return list(dict.fromkeys([*broken, *unbroken]))


def _has_random_case(run: str) -> bool:
    """Return whether its case changes too often for a name in camel case."""
    if len(re.findall(r"[a-z]\d*[A-Z]", run)) < 2:
        return False
    syllables = _SYLLABLE.findall(run)
    return sum(map(len, syllables)) < (3.4 if _spoken_share(run) < 0.8 else 3) * len(syllables)


def _is_unspeakable(run: str) -> bool:
    """Consonants also pile up where the words of a name meet, as in StreamingHttpResponse."""
    return bool(_UNSPEAKABLE.search(run) or (_CONSONANTS.search(run) and _spoken_share(run) < 0.75))


def _spoken_share(run: str) -> float:
    return sum(len(each) for each in _SYLLABLE.findall(run) if _SPOKEN.fullmatch(each)) / len(run)


def without_scheme(value: str) -> str:
    """Return a header's value without the `Bearer`, `Basic` or `Token` before it."""
    return _SCHEME.sub("", value)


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
