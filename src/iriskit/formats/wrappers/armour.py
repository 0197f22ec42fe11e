"""Files sent as text: base64 in either alphabet, bare or as a data URL."""

import base64
import re

from iriskit.support.errors import ImageError

_PREFIX = re.compile(rb'(?:\xef\xbb\xbf)?\s*"?(?:data:[^,]{0,80};base64,)?', re.IGNORECASE)
_STANDARD, _SPACE = bytes.maketrans(b"-_", b"+/"), b" \t\r\n"
_RUN = re.compile(rb"[A-Za-z0-9+/]*")


def decoded_start(start: bytes) -> bytes:
    """Return how the file inside would begin, if this is base64."""
    run = _RUN.match(_body(start))
    assert run
    return base64.b64decode(run[0][: len(run[0]) // 4 * 4])


def decoded(data: bytes) -> bytes:
    text = _body(data).rstrip(b'"').rstrip(b"=")
    try:
        return base64.b64decode(text + b"=" * (-len(text) % 4), validate=True)
    except ValueError:
        raise ImageError("the base64 text is damaged or truncated") from None


def _body(data: bytes) -> bytes:
    prefix = _PREFIX.match(data)
    assert prefix
    return data[prefix.end() :].translate(_STANDARD, _SPACE)
