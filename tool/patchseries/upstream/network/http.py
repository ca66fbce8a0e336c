"""Every HTTP request, with pip's settings for proxies, certificates and credentials."""

from __future__ import annotations

import io
import os
import posixpath
import re
import ssl
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import SplitResult, unquote, urlsplit

import requests
import urllib3

from patchseries import __version__
from patchseries.disk.cache import CHUNK
from patchseries.errors import SeriesError
from patchseries.reporter import Reporter
from patchseries.upstream.network.pip_settings import PipSettings
from patchseries.upstream.network.tls import TlsAdapter
from patchseries.upstream.network.urls import redacted, without_credentials

T = TypeVar("T")

CONNECTIONS = 8
_ATTEMPTS = 5
_PATIENT_ATTEMPTS = 8
_LONGEST_WAIT_SECONDS = 30
_CONNECT_SECONDS = 15
_READ_SECONDS = 60
_PASSING_STATUSES = (408, 429, 500, 502, 503, 504)
_RAW = {"Accept-Encoding": "identity"}


class NotFound(SeriesError):
    """The server answered 404 or 410."""

    code = "not-found"


class Untrusted(SeriesError):
    """No TLS connection could be made."""

    code = "untrusted"


class PassingFault(Exception):
    """A fault that is worth another try, after `wait` seconds at least."""

    def __init__(self, reason: str, wait: float = 0) -> None:
        super().__init__(reason)
        self.wait = wait


def with_retries(url: str, attempt: Callable[[], T], *, patient: bool = False) -> T:
    """Run `attempt` again after each fault that may pass: for some seconds, or for a minute if `patient`."""
    reason, attempts = "", _PATIENT_ATTEMPTS if patient else _ATTEMPTS
    for number in range(attempts):
        wait = min(0.1 * 3**number, _LONGEST_WAIT_SECONDS)
        try:
            return attempt()
        except requests.exceptions.SSLError as error:
            reason = _cause(error)
            # Once a download has begun, a handshake that breaks off is one more network fault.
            if not patient or isinstance(_innermost(error), ssl.SSLCertVerificationError):
                raise Untrusted(
                    f"no trusted connection to {redacted(url)}: {reason}",
                    hint="add your CA to the system's certificates, or point PIP_CERT or SSL_CERT_FILE at its bundle",
                ) from None
        except (ValueError, requests.TooManyRedirects) as error:
            # Neither text is shown: a URL that cannot be parsed cannot be redacted either.
            raise SeriesError(
                f"a request could not be made ({type(error).__name__})",
                hint="check the URL and any proxy setting; percent-encode special characters in a password",
            ) from None
        except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
            reason = _cause(error)
        except PassingFault as fault:
            reason, wait = str(fault), max(wait, fault.wait)
        if number + 1 < attempts:
            time.sleep(wait)
    raise SeriesError(
        f"could not read {redacted(url)} in {attempts} tries: {reason}",
        hint="the server limits how often it is asked; wait, or log in (for a registry: `docker login`)"
        if reason.startswith("429 ")
        else "check the network, the proxy and the URL, then run the same command again",
        code="network",
    )


def raise_for_status(response: requests.Response, url: str) -> None:
    """Raise PassingFault for a status that is worth another try, and SeriesError for any other error."""
    status = f"{response.status_code} {response.reason}"
    if response.status_code in _PASSING_STATUSES:
        after = response.headers.get("Retry-After", "")
        raise PassingFault(status, min(int(after), _LONGEST_WAIT_SECONDS) if after.isdecimal() else 0)
    if response.status_code in (401, 403):
        raise SeriesError(
            f"{redacted(url)} refused access: {status}",
            hint="put valid credentials in the URL or in ~/.netrc",
            code="access-refused",
        )
    if not response.ok:
        kind = NotFound if response.status_code in (404, 410) else SeriesError
        raise kind(f"{redacted(url)} answered {status}", hint="check the URL")


def body_of(response: requests.Response, most: int) -> bytes:
    """The answer's body, or its first `most` bytes. One that was cut short raises."""
    return bytes(response.raw.read(most, decode_content=True))


def _innermost(error: BaseException) -> BaseException:
    while inner := error.__cause__ or error.__context__:
        error = inner
    return error


def _cause(error: BaseException) -> str:
    error = _innermost(error)
    return redacted(str(error) or type(error).__name__)


class ResumingStream(io.RawIOBase):
    """The body of a large download. When the connection breaks, it asks for the rest by range and reads on.

    `send` makes one request with the given headers, and lets a 416 through. `size` is 0 if it is not known.
    Every read that succeeds renews its patience, so any number of breaks is survived as long as there is progress.
    """

    def __init__(
        self, url: str, send: Callable[[dict[str, str]], requests.Response], size: int = 0, *, patient: bool = False
    ) -> None:
        self.size = size
        self._url, self._send, self._patient = url, send, patient
        self._response: requests.Response | None = None
        self._position = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = with_retries(self._url, lambda: self._read_once(len(buffer)), patient=self._patient)
        buffer[: len(data)] = data
        self._position += len(data)
        self._patient = True
        return len(data)

    def close(self) -> None:
        if self._response is not None:
            self._response.close()
        super().close()

    def _read_once(self, size: int) -> bytes:
        if 0 < self.size <= self._position:
            return b""
        response, self._response = self._response, None
        if response is None:
            response = self._send({**_RAW, "Range": f"bytes={self._position}-"} if self._position else _RAW)
        try:
            if response.status_code == 416:  # the file ends here; its digest will tell
                return b""
            if not response.raw.tell():
                self._skip_to_position(response)
            data: bytes = response.raw.read(size)
            is_whole = response.status_code == 200 and "Content-Length" in response.headers
            if not data and not is_whole and self._position < self.size:
                raise PassingFault("the answer was cut short")
            self._response = response
            return data
        finally:
            if self._response is None:
                response.close()

    def _skip_to_position(self, response: requests.Response) -> None:
        """Discard what was read before. A server without ranges starts again from the beginning."""
        given = re.match(r"bytes (\d+)-", response.headers.get("Content-Range", ""))
        start = int(given[1]) if given and response.status_code == 206 else 0
        if start > self._position:
            raise PassingFault("the server sent another range than was asked for")
        if response.status_code == 200:
            self.size = self.size or int(response.headers.get("Content-Length", 0))
        while start < self._position and (skipped := response.raw.read(min(self._position - start, CHUNK))):
            start += len(skipped)


class _SessionWithoutNetrc(requests.Session):
    """A session that keeps a request's own Authorization header, which requests would replace from ~/.netrc."""

    def __init__(self) -> None:
        super().__init__()
        self.auth = lambda request: request

    def rebuild_auth(self, prepared_request: Any, response: Any) -> None:
        if self.should_strip_auth(response.request.url, prepared_request.url):  # type: ignore[no-untyped-call]
            prepared_request.headers.pop("Authorization", None)


class Http:
    """The connections of one run, which threads may share. `index_url` is the one that `--index-url` gave."""

    def __init__(self, reporter: Reporter, index_url: str | None = None) -> None:
        self.reporter = reporter
        self.settings = PipSettings()
        self._logins: dict[tuple[str, str, str], tuple[str, str]] = {}
        """The user and password that each URL held, by its scheme, host and path."""
        # A pin's URLs hold no credentials, so they borrow those of an index on the same host.
        for url in filter(None, [*self.settings.extra_indexes, self.settings.main_index, index_url]):
            self._remember_login(url)
        self._session, self._session_without_netrc = requests.Session(), _SessionWithoutNetrc()
        adapter = TlsAdapter(self.settings, CONNECTIONS)
        client_cert = self.settings.get("client-cert")
        for session in (self._session, self._session_without_netrc):
            session.headers["User-Agent"] = f"series/{__version__}"
            session.cert = client_cert and os.path.expanduser(client_cert)
            for scheme in ("http://", "https://"):
                session.mount(scheme, adapter)
        self._slots = threading.Semaphore(CONNECTIONS)

    def _remember_login(self, url: str) -> None:
        with suppress(ValueError):  # a request to it will say what is wrong
            parts = urlsplit(url)
            if parts.username:
                place = parts.scheme, parts.netloc.rpartition("@")[2], parts.path
                self._logins[place] = unquote(parts.username), unquote(parts.password or "")

    def _login_for(self, url: SplitResult) -> tuple[str, str] | None:
        """The login of a known URL on the same host. Of several, as with pip, the one with the nearest path."""
        on_host = [(path, login) for (*host, path), login in self._logins.copy().items() if host == [*url[:2]]]
        on_host.sort(key=lambda row: len(posixpath.commonpath([row[0] or "/", url.path or "/"])))
        return on_host[-1][1] if on_host else None

    def get(self, url: str, headers: Mapping[str, str] | None = None) -> requests.Response:
        """The answer, with its whole body read."""

        def read(response: requests.Response) -> requests.Response:
            _ = response.content
            return response

        return self._exchange(url, headers or {}, read)

    def get_at_most(self, url: str, size: int) -> bytes:
        return self._exchange(url, {}, lambda response: body_of(response, size))

    def get_range(self, url: str, start: int, end: int) -> tuple[bytes, int] | None:
        """Bytes `start` up to `end` and the whole file's size; None if the server has no ranges."""

        def read(response: requests.Response) -> tuple[bytes, int] | None:
            answer = re.fullmatch(r"bytes (\d+)-(\d+)/(\d+)", response.headers.get("Content-Range", ""))
            if response.status_code != 206 or not answer or (int(answer[1]), int(answer[2]) + 1) != (start, end):
                return None
            data = response.raw.read(end - start + 1)
            if len(data) != end - start:
                raise PassingFault("the answer was cut short")
            return data, int(answer[3])

        return self._exchange(url, {**_RAW, "Range": f"bytes={start}-{end - 1}"}, read, tolerated=(416, 501))

    def download(self, url: str, path: Path, label: str) -> None:
        """Write a whole file to `path`, and report the progress under `label`."""
        with ResumingStream(url, lambda headers: self.send(url, headers, (416,))) as body, path.open("wb") as stream:
            while chunk := body.read(CHUNK):
                if not stream.tell():
                    self.reporter.expect(label, body.size)
                stream.write(chunk)
                self.reporter.advance(label, len(chunk))

    def send(
        self,
        url: str,
        headers: Mapping[str, str],
        tolerated: tuple[int, ...] = (),
        *,
        form: Mapping[str, str] | None = None,
        use_logins: bool = True,
    ) -> requests.Response:
        """Make one request, and give the answer with its body unread. Call it inside `with_retries`.

        An error status raises, unless it is `tolerated`. A `form` is sent by POST. With `use_logins` off, nothing
        from ~/.netrc or from an index URL is sent.
        """
        bare = without_credentials(url)
        parts = urlsplit(bare)
        _ = parts.port  # fails where a password's stray `/` or `#` split the URL early
        self._remember_login(url)
        proxy = self.settings.get("proxy")
        timeout = self.settings.get("timeout") or self.settings.get("default-timeout") or ""
        read_seconds = (re.fullmatch(r"\d+(\.\d+)?", timeout) and float(timeout)) or _READ_SECONDS
        response = (self._session if use_logins else self._session_without_netrc).request(
            "POST" if form else "GET",
            bare,
            headers=headers,
            data=form,
            auth=self._login_for(parts) if use_logins else None,
            proxies={"http": proxy, "https": proxy} if proxy else None,
            timeout=(min(_CONNECT_SECONDS, read_seconds), read_seconds),
            stream=True,
        )
        if not response.ok and response.status_code not in tolerated:
            with response:
                raise_for_status(response, url)
        return response

    def _exchange(
        self,
        url: str,
        headers: Mapping[str, str],
        read: Callable[[requests.Response], T],
        tolerated: tuple[int, ...] = (),
    ) -> T:
        """Make a request and pass its answer to `read`. Both are done again after a passing fault."""

        def attempt() -> T:
            with self._slots, self.send(url, headers, tolerated) as response:
                return read(response)

        return with_retries(url, attempt)
