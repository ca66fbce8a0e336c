"""Which certificates are trusted: the system's, and those that pip's settings add."""

from __future__ import annotations

import os
import ssl
import threading
from typing import Any
from urllib.parse import urlsplit

import requests
import urllib3

from patchseries.errors import SeriesError
from patchseries.upstream.network.pip_settings import PipSettings


class _LoadedContext(ssl.SSLContext):
    """A TLS context that loads its certificates once. urllib3 would load them again for each connection."""

    def __init__(self, protocol: int, bundles: list[str], folder: str | None) -> None:
        for path in dict.fromkeys(map(os.path.realpath, filter(None, [*bundles, folder]))):
            try:
                super().load_verify_locations(*((None, path) if os.path.isdir(path) else (path, None)))
            except OSError as error:
                raise SeriesError(
                    f"{path} cannot be read as CA certificates: {error.strerror}",
                    hint="check pip's `cert` setting, PIP_CERT, SSL_CERT_FILE and REQUESTS_CA_BUNDLE",
                ) from None

    def load_verify_locations(self, *locations: Any, **named: Any) -> None:
        """Everything is loaded already."""


class TlsAdapter(requests.adapters.HTTPAdapter):
    """Shares one TLS context between connections. It is made at the first, so that plain HTTP does not pay for it."""

    def __init__(self, settings: PipSettings, connections: int) -> None:
        self._settings = settings
        self._context: ssl.SSLContext | None = None
        self._lock = threading.Lock()
        super().__init__(pool_maxsize=connections)

    def send(self, request: requests.PreparedRequest, *args: Any, **options: Any) -> requests.Response:
        parts = urlsplit(request.url or "")
        options["verify"] = {parts.hostname, parts.netloc}.isdisjoint(self._settings.get_list("trusted-host"))
        if not options["verify"]:
            urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)
        return super().send(request, *args, **options)

    def build_connection_pool_key_attributes(self, request: Any, verify: Any, cert: Any = None) -> Any:
        host, pool = super().build_connection_pool_key_attributes(request, verify, cert)
        if host["scheme"] != "https" or not verify:
            return host, pool
        with self._lock:
            if self._context is None:
                system = ssl.get_default_verify_paths()  # it follows SSL_CERT_FILE and SSL_CERT_DIR
                added = [self._settings.get("cert"), *map(os.environ.get, ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"))]
                bundles = [
                    system.cafile or requests.utils.DEFAULT_CA_BUNDLE_PATH,
                    *map(os.path.expanduser, filter(None, added)),
                ]
                self._context = _LoadedContext(ssl.PROTOCOL_TLS_CLIENT, bundles, system.capath)
        return host, {**pool, "ssl_context": self._context}
