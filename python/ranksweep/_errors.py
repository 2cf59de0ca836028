"""Exceptions, as the message of a row."""

import inspect
import os
import site
import sysconfig
import traceback
from collections.abc import Callable

_PACKAGE = os.path.dirname(__file__) + os.sep
_INSTALLED = tuple(
    folder + os.sep
    for folder in (
        sysconfig.get_path("stdlib"),
        *site.getsitepackages(),
        site.getusersitepackages(),
    )
)
# A rank that ends has room for 2 KiB.
_OUTER_FRAMES, _INNER_FRAMES = 4, 3


class Skip(BaseException):
    """Not an Exception, so that a user's `except Exception` does not catch it."""


class MisuseError(Exception):
    """A user's function gave something of no use. It has returned, so no traceback shows it."""

    def __init__(self, function: Callable[..., object], error: str) -> None:
        inner = inspect.unwrap(function)
        code = getattr(inner, "__code__", None)
        place = f" ({_place(code.co_filename, code.co_firstlineno)})" if code else ""
        super().__init__(f"{getattr(inner, '__name__', type(inner).__name__)}{place} {error}")


class PeerError(RuntimeError):
    """Another rank has failed, or has not come."""


def is_users_file(path: str) -> bool:
    return not path.startswith((_PACKAGE, "<", *_INSTALLED))


def _place(path: str, line: int | None) -> str:
    return f"{os.path.basename(path)}, line {line}"


def describe(error: BaseException) -> str:
    """The first line has the cause and the user's own line; the traceback follows."""
    if isinstance(error, MisuseError):
        return str(error)
    frames = [f for f in traceback.extract_tb(error.__traceback__) if _PACKAGE not in f.filename]
    headline, *details = f"{type(error).__name__}: {error}".strip(": \n").splitlines()
    if user_frames := [frame for frame in frames if is_users_file(frame.filename)]:
        headline += f" ({_place(user_frames[-1].filename, user_frames[-1].lineno)})"
        del frames[: frames.index(user_frames[0])]
    lines = [f'  File "{f.filename}", line {f.lineno}, in {f.name}\n    {f.line}' for f in frames]
    if len(lines) > _OUTER_FRAMES + _INNER_FRAMES:
        lines[_OUTER_FRAMES:-_INNER_FRAMES] = ["  ..."]
    return "\n".join([headline, *lines, *details]).encode(errors="backslashreplace").decode()
