"""Every HTTP request, with pip's settings for proxies, certificates and credentials."""

from __future__ import annotations

import os
import re
import ssl
import threading
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import unquote, urlsplit

import requests
import urllib3

from patchseries import __version__
from patchseries.errors import SeriesError
from patchseries.outside.cache import CHUNK
from patchseries.outside.urls import redacted, without_credentials
from patchseries.reporter import Reporter

T = TypeVar("T")

CONNECTIONS = 8
_ATTEMPTS = 5
_TIMEOUT_SECONDS = (15, 60)
_PASSING_STATUSES = (408, 429, 500, 502, 503, 504)
_RAW = {"Accept-Encoding": "identity"}


class NotFound(SeriesError):
    """The server answered 404."""


class Untrusted(SeriesError):
    """No TLS connection could be made."""


class PassingFault(Exception):
    """Worth another try, after `wait` seconds at least."""

    def __init__(self, reason: str, wait: float = 0) -> None:
        super().__init__(reason)
        self.wait = wait


def ca_bundle() -> str | bool:
    names = ("PIP_CERT", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE")
    return next(filter(None, map(os.environ.get, names)), True)


def with_retries(url: str, attempt: Callable[[], T]) -> T:
    """Run one whole exchange, body included, again after each fault that may pass."""
    reason = ""
    for number in range(_ATTEMPTS):
        wait = 0.1 * 3**number
        try:
            return attempt()
        except requests.exceptions.SSLError as error:
            raise Untrusted(
                f"no trusted connection to {redacted(url)}: {_cause(error)}",
                hint="point PIP_CERT or SSL_CERT_FILE at your CA bundle",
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
        if number + 1 < _ATTEMPTS:
            time.sleep(wait)
    raise SeriesError(
        f"could not read {redacted(url)} in {_ATTEMPTS} tries: {reason}",
        hint="check the network, the proxy and the index URL, then run the same command again",
    )


def raise_for_status(response: requests.Response, url: str) -> None:
    status = f"{response.status_code} {response.reason}"
    if response.status_code in _PASSING_STATUSES:
        after = response.headers.get("Retry-After", "")
        raise PassingFault(status, min(int(after), 30) if after.isdecimal() else 0)
    if response.status_code in (401, 403):
        raise SeriesError(
            f"{redacted(url)} refused access: {status}",
            hint="put valid credentials in the URL or in ~/.netrc",
        )
    if not response.ok:
        kind = NotFound if response.status_code == 404 else SeriesError
        raise kind(f"{redacted(url)} answered {status}", hint="check the URL")


def _cause(error: BaseException) -> str:
    while inner := error.__cause__ or error.__context__:
        error = inner
    return redacted(str(error) or type(error).__name__)


class _TrustOnce(ssl.SSLContext):
    """urllib3 reads the CA bundle for each connection, which takes longer than the handshake."""

    lock = threading.Lock()
    trusted: object = None

    def load_verify_locations(self, *locations: Any) -> None:
        with self.lock:
            if self.trusted != locations:
                super().load_verify_locations(*locations)
                self.trusted = locations


class _Adapter(requests.adapters.HTTPAdapter):
    def __init__(self) -> None:
        self._context = _TrustOnce(ssl.PROTOCOL_TLS_CLIENT)
        super().__init__(pool_maxsize=CONNECTIONS)

    def build_connection_pool_key_attributes(self, *request: Any) -> Any:
        host, pool = super().build_connection_pool_key_attributes(*request)
        return host, {**pool, "ssl_context": self._context} if host["scheme"] == "https" else pool


class Http:
    def __init__(self, reporter: Reporter) -> None:
        self._reporter = reporter
        self._credentials: dict[tuple[str, str], tuple[str, str]] = {}
        self.client = requests.Session()
        self.client.headers["User-Agent"] = f"series/{__version__}"
        self.client.cert = os.environ.get("PIP_CLIENT_CERT")
        adapter = _Adapter()
        for scheme in ("http://", "https://"):
            self.client.mount(scheme, adapter)
        self._slots = threading.Semaphore(CONNECTIONS)

    def remember_credentials(self, url: str) -> None:
        """As with pip, the credentials in one URL serve every later request to that host."""
        parts = urlsplit(url)
        if parts.username:
            origin = parts.scheme, parts.netloc.rpartition("@")[2]
            self._credentials[origin] = unquote(parts.username), unquote(parts.password or "")

    def get(self, url: str, headers: Mapping[str, str] | None = None) -> requests.Response:
        def read(response: requests.Response) -> requests.Response:
            _ = response.content
            return response

        return self.exchange(url, headers or {}, read)

    def get_at_most(self, url: str, size: int) -> bytes:
        return self.exchange(url, {}, lambda response: bytes(response.raw.read(size, decode_content=True)))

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

        return self.exchange(url, {**_RAW, "Range": f"bytes={start}-{end - 1}"}, read, tolerated=(416, 501))

    def download(self, url: str, path: Path, label: str) -> None:
        def read(response: requests.Response) -> None:
            self._reporter.expect(label, int(response.headers.get("Content-Length", 0)))
            with path.open("wb") as stream:
                for chunk in response.iter_content(CHUNK):
                    stream.write(chunk)
                    self._reporter.advance(label, len(chunk))

        self.exchange(url, _RAW, read)

    def exchange(
        self,
        url: str,
        headers: Mapping[str, str],
        read: Callable[[requests.Response], T],
        tolerated: tuple[int, ...] = (),
    ) -> T:
        """`read` gets the open response, and runs again after a passing fault. It also gets `tolerated` errors."""

        def attempt() -> T:
            self.remember_credentials(url)
            bare = without_credentials(url)
            parts = urlsplit(bare)
            _ = parts.port  # fails where a password's stray `/` or `#` split the URL early
            proxy = os.environ.get("PIP_PROXY")
            with (
                self._slots,
                self.client.get(
                    bare,
                    headers=headers,
                    auth=self._credentials.get((parts.scheme, parts.netloc)),
                    proxies={"http": proxy, "https": proxy} if proxy else None,
                    verify=ca_bundle(),
                    timeout=_TIMEOUT_SECONDS,
                    stream=True,
                ) as response,
            ):
                if response.status_code not in tolerated:
                    raise_for_status(response, url)
                return read(response)

        return with_retries(url, attempt)
