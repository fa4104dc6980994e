"""Where the bearer token comes from: a string, a file or a function. No error here quotes one."""

from __future__ import annotations

import codecs
import contextvars
import functools
import os
import re
import threading
import traceback
from collections.abc import Callable
from pathlib import Path

from tickgate import errors
from tickgate._notices import printable

Metadata = tuple[tuple[str, str], ...]

# A gateway may refuse a good JWT for 3 s after its issuer has changed keys.
_GRACE_SECONDS = 4
_MAX_FILE_BYTES = 1 << 20
_JWT_PREFIX = "eyJ"
_LIKE_A_TOKEN = re.compile(rf"(?:{_JWT_PREFIX}|tg_)[\w.-]{{37,}}")


class TokenSource:
    """Gives the token for each attempt at a call. Safe to use from any thread."""

    def __init__(
        self,
        token: str | Callable[[], str] | None,
        file: str | os.PathLike[str] | None,
        renew_for: float,
        timeout: float,
    ) -> None:
        """The arguments are those of `connect`."""
        self.renew_for = renew_for
        self.accepted = False  # By a gateway, at any time.
        self._fetch: Callable[[], str] | None = None
        self._last = ""
        if token is not None and file is not None:
            raise errors.InvalidArgumentError("pass token= or token_file=, not both")
        if token is None and file is None:
            file = os.environ.get("TICKGATE_TOKEN_FILE") or None
            token = os.environ.get("TICKGATE_TOKEN", "")
        if file is not None:
            if not isinstance(file, (str, os.PathLike)):
                raise errors.InvalidArgumentError(f"token_file is a path, not {_kind(file)}")
            # Links are not resolved, since a new token may come by a change of one.
            path = Path(os.path.expanduser(file)).absolute()
            self._last = _read(path)
            # A pipe can be read only once, so its token is fixed.
            if path.is_file():
                self._fetch = functools.partial(_read, path)
        elif callable(token):
            self._fetch = _Function(token, max(renew_for, timeout), self._redact)
        elif isinstance(token, str):
            self._last = _checked(token)
        else:
            raise errors.InvalidArgumentError(
                f"token is a string or a function, not {_kind(token)}; a path goes in token_file="
            )

    def __bool__(self) -> bool:
        return self.renewable or bool(self._last)

    @property
    def renewable(self) -> bool:
        return self._fetch is not None

    def patience(self, under_way: bool) -> float:
        """The seconds for which a refused call is tried again with fresh tokens."""
        if under_way:
            return self.renew_for
        # Any other source that has never worked is more likely wrong than late.
        plausible = self.accepted or self._last.startswith(_JWT_PREFIX)
        return min(_GRACE_SECONDS, self.renew_for) if plausible else 0

    def metadata(self) -> Metadata:
        """Raises AuthenticationError if the file or function fails."""
        token = self._last
        if self._fetch is not None:
            try:
                token = self._last = self._fetch()
            except errors.InvalidArgumentError as error:
                message = f"cannot get a token: {error}"
                raise errors.AuthenticationError(message) from error.__cause__
        return (("authorization", f"Bearer {token}"),) if token else ()

    def _redact(self, text: str) -> str:
        return _redact(text.replace(self._last, "<token>") if self._last else text)


class _Function:
    """Calls the user's function on a thread, so that one that hangs is not waited for for ever.

    Those who ask meanwhile share the call, as do all the streams that one expiry has ended.
    """

    def __init__(
        self, function: Callable[[], str], limit: float, redact: Callable[[str], str]
    ) -> None:
        self._function, self._limit, self._redact = function, limit, redact
        self._lock = threading.Lock()
        self._running: tuple[threading.Thread, list[object]] | None = None

    def __call__(self) -> str:
        with self._lock:
            if self._running is None or self._running[1]:
                self._running = self._start()
            running = thread, outcome = self._running
        thread.join(min(self._limit, threading.TIMEOUT_MAX))
        if not outcome:
            with self._lock:
                if self._running is running:
                    self._running = None
            raise errors.InvalidArgumentError(f"the function did not return in {self._limit:g} s")
        result = outcome[0]
        if isinstance(result, BaseException):
            cause = printable(self._redact(f"{_kind(result)}: {result}"))
            story = "".join(traceback.format_exception(result))
            # Its traceback is of use, unless that would show a token.
            shown = result if self._redact(story) == story else None
            raise errors.InvalidArgumentError(f"the function raised {cause}") from shown
        if not isinstance(result, str):
            raise errors.InvalidArgumentError(f"the function returned {_kind(result)}, not str")
        if not result.strip():
            raise errors.InvalidArgumentError("the function returned an empty string")
        return _checked(result)

    def _start(self) -> tuple[threading.Thread, list[object]]:
        outcome: list[object] = []
        context = contextvars.copy_context()

        def run() -> None:
            try:
                outcome.append(context.run(self._function))
            except BaseException as error:
                outcome.append(error)

        thread = threading.Thread(target=run, name="tickgate-token", daemon=True)
        thread.start()
        return thread, outcome


def _read(path: Path) -> str:
    # A token may have been given in place of the path.
    name = printable(_redact(str(path)))
    try:
        with path.open("rb") as file:
            data = file.read(_MAX_FILE_BYTES)
    except OSError as error:
        problem = f"cannot read {name}: {error.strerror}"
    else:
        utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        token = data.decode("utf-16" if utf16 else "utf-8-sig", errors="replace").strip()
        if token:
            return _checked(token, f"{name}: ")
        problem = f"{name} is empty"
    raise errors.InvalidArgumentError(problem)


def _checked(token: str, where: str = "") -> str:
    # gRPC would put a value that it refuses in its error and its log.
    if not re.fullmatch(r"[!-~]*", token := token.strip()):
        raise errors.InvalidArgumentError(f"{where}a token is printable ASCII without spaces")
    return token


def _redact(text: str) -> str:
    return _LIKE_A_TOKEN.sub("<token>", text)


def _kind(value: object) -> str:
    return type(value).__name__
