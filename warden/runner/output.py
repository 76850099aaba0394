"""What a plan prints: kept within a limit, and redacted before it is stored."""

from warden.config.redaction import longest_secret, redact
from warden.text import visible

KEPT_BYTES = 2**20  # of the start, and as much again of the end


class Output:
    def __init__(self) -> None:
        self._kept = bytearray()
        self._dropped = 0

    def add(self, data: bytes) -> None:
        self._kept += data
        if len(self._kept) > 4 * KEPT_BYTES:
            self._trim()

    def text(self) -> str:
        self._trim()
        if not self._dropped:
            return _readable(self._kept)
        start, end = _readable(self._kept[:KEPT_BYTES]), _readable(self._kept[KEPT_BYTES:])
        margin = longest_secret() + 1000  # the cut may have left part of a secret on either side
        return f"{start[:-margin]}\n[over {self._dropped:,} bytes left out]\n{end[margin:]}"

    def _trim(self) -> None:
        self._dropped += max(len(self._kept) - 2 * KEPT_BYTES, 0)
        del self._kept[KEPT_BYTES:-KEPT_BYTES]


def _readable(data: bytearray) -> str:
    return visible(redact(data.decode(errors="replace")).replace("\r\n", "\n"))
