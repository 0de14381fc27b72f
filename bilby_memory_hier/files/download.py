"""HTTP requests with retries, and downloads that never leave a partial file."""

import logging
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import pooch
import requests
import tenacity
import urllib3

from ..core.errors import InputError, PassingTrouble

logger = logging.getLogger(__name__)

Answer = TypeVar("Answer")

PARTIAL = ".partial-"
# To connect, and then for each read.
_TIMEOUT_SECONDS = (10, 60)
_FIRST_WAIT_SECONDS, _LONGEST_WAIT_SECONDS = 1.0, 900
_ATTEMPTS, _ATTEMPTS_IF_ASKED = 5, 10


class Missing(InputError):
    """The server answered, and does not have it."""


class _WrongChecksum(requests.RequestException):
    """The downloaded file does not have the checksum that the server lists."""


def patiently(url: str, request: Callable[[], Answer]) -> Answer:
    """Make a request, with retries. A host that cannot be reached at all is tried only once.

    Raises
    ------
    Missing
        If the server refuses the request for good, as with a 404.
    PassingTrouble
        If the network or the server failed.
    """

    def announce(state: tenacity.RetryCallState) -> None:
        logger.info(
            "%s %s. Trying again in %g s.", url, _describe(_error(state)), state.upcoming_sleep
        )

    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_exception_type(requests.RequestException),
        stop=lambda state: state.attempt_number >= _attempts(_error(state)),
        wait=lambda state: _asked_wait(
            _error(state), _FIRST_WAIT_SECONDS * 2 ** (state.attempt_number - 1)
        ),
        before_sleep=announce,
        reraise=True,
    )
    try:
        return retrying(request)
    except requests.RequestException as error:
        kind = Missing if _is_final(error) else PassingTrouble
        raise kind(f"{url} {_describe(error)}") from error


class PatientSession(requests.Session):
    """A session whose ``get`` retries, and raises the errors of `patiently`."""

    def get(self, url: Any, *arguments: Any, **options: Any) -> requests.Response:
        def once() -> requests.Response:
            response = requests.Session.get(self, url, *arguments, **options)
            response.raise_for_status()
            return response

        options["timeout"] = _TIMEOUT_SECONDS
        return patiently(url, once)


@contextmanager
def downloaded(url: str, checksum: str | None, folder: Path) -> Iterator[Path]:
    """Yield a downloaded file, checked against any checksum. It is deleted unless it is moved.

    It is in a temporary folder inside ``folder``, under a name that does not come from the server.
    """
    downloader = pooch.HTTPDownloader(sys.stderr.isatty(), 1 << 20, timeout=_TIMEOUT_SECONDS)

    def once() -> str:
        try:
            return str(pooch.retrieve(url, checksum, "download", partial, downloader=downloader))
        except requests.RequestException:
            raise
        except ValueError as error:
            raise _WrongChecksum(checksum) from error

    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=PARTIAL, dir=folder) as partial:
        with _quiet_pooch():
            path = Path(patiently(url, once))
        yield path


def has_checksum(path: Path, checksum: str) -> bool:
    """Whether the file has this checksum, written as Zenodo does: ``md5:`` and the digits."""
    algorithm, _, digits = checksum.lower().partition(":")
    return bool(pooch.file_hash(str(path), algorithm) == digits)


@contextmanager
def _quiet_pooch() -> Iterator[None]:
    log = pooch.get_logger()
    was, log.disabled = log.disabled, True
    try:
        yield
    finally:
        log.disabled = was


def _error(state: tenacity.RetryCallState) -> Any:
    assert state.outcome is not None
    return state.outcome.exception()


def _status(error: requests.RequestException) -> int:
    return 0 if error.response is None else error.response.status_code


def _is_final(error: requests.RequestException) -> bool:
    return 400 <= _status(error) < 500 and _status(error) not in (408, 429)


def _is_unreachable(error: requests.RequestException) -> bool:
    """requests wraps this error of urllib3's when no connection was ever made."""
    return any(isinstance(cause, urllib3.exceptions.MaxRetryError) for cause in error.args)


def _asked_wait(error: requests.RequestException, default: float) -> float:
    """The seconds in the server's ``Retry-After`` header, or else the default."""
    if error.response is not None and (asked := error.response.headers.get("Retry-After")):
        with suppress(urllib3.exceptions.InvalidHeader):
            return urllib3.Retry().parse_retry_after(asked)
    return default


def _attempts(error: requests.RequestException) -> int:
    """How many times in all to try a request that gives this error."""
    if isinstance(error, _WrongChecksum):
        return 2
    # A ValueError is a bad address, or an answer that is not JSON.
    is_hopeless = _is_final(error) or _is_unreachable(error) or isinstance(error, ValueError)
    asked = _asked_wait(error, -1)
    if is_hopeless or asked > _LONGEST_WAIT_SECONDS:
        return 1
    return _ATTEMPTS if asked < 0 else _ATTEMPTS_IF_ASKED


def _describe(error: requests.RequestException) -> str:
    """The error, in words that follow the URL in a message."""
    if isinstance(error, _WrongChecksum):
        return f"sent a file that does not have its listed checksum, {error}"
    if error.response is not None:
        asked = _asked_wait(error, 0)
        wait = f", and asks for a wait of {asked:.0f} s" if asked else ""
        return f"answered {_status(error)} ({error.response.reason}){wait}"
    if _is_unreachable(error):
        return "cannot be reached"
    return f"cannot be read ({error})" if isinstance(error, ValueError) else "broke off"
