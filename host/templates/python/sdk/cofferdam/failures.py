"""Turns exceptions into the contract's errors, and the host's errors into exceptions."""

import re
import sys
import traceback
from collections.abc import Callable
from typing import TypeVar

from cofferdam import PluginError
from componentize_py_types import Err

_Result = TypeVar("_Result")


def from_host(call: Callable[[], _Result]) -> _Result:
    """Calls a function of the host, and raises its error as a `PluginError`."""
    try:
        return call()
    except Err as error:
        raise PluginError(_sentence(error)) from None


def reporting(work: Callable[[], _Result]) -> _Result:
    """Runs the author's code. Every failure leaves it as an `Err` with a text."""
    try:
        return work()
    except (PluginError, OSError) as error:
        raise Err(str(error)) from None
    except Err as error:
        raise Err(_sentence(error)) from None
    except BaseException as error:
        raise Err(_traceback(error)) from None
    finally:
        sys.stdout.flush()
        sys.stderr.flush()


def _traceback(error: BaseException) -> str:
    report = traceback.TracebackException.from_exception(error)
    # The frames of the SDK, which called the author's code, explain nothing.
    while report.stack and "/cofferdam/" in "/" + report.stack[0].filename:
        del report.stack[0]
    part: traceback.TracebackException | None = report
    while part:
        for frame in part.stack:
            # To mark columns, Python would look for a file, which the sandbox refuses and records.
            frame.colno = None
        part = part.__cause__ or part.__context__
    # The build mounts each source folder as /0, /1 and so on, which means nothing to the author.
    return re.sub(r'(?m)^(  File ")/\d+/', r"\1", "".join(report.format()).rstrip())


def _sentence(error: "Err[object]") -> str:
    # A file error wraps its sentence in one more value.
    return str(getattr(error.value, "value", error.value))
