"""An image registry. oras reads references and answers challenges; the requests go through `Http`."""

from __future__ import annotations

import logging
import os
import re
from collections.abc import Callable
from typing import IO, Any, TypeVar, cast

import oras.auth
import oras.defaults
import requests
from oras.container import Container

from patchseries.errors import SeriesError
from patchseries.outside.http import Http, NotFound, Untrusted, ca_bundle

T = TypeVar("T")

_LARGEST_DOCUMENT = 16 << 20
_DEFAULT = oras.defaults.registry
_LOOPBACK = re.compile(r"(localhost|127\.\d+\.\d+\.\d+|\[::1\])(:\d+)?")


class Registry:
    """One repository on one registry."""

    def __init__(self, http: Http, reference: str) -> None:
        logging.getLogger("oras.logger").disabled = True
        try:
            self._image = image = Container(reference)
        except ValueError:
            raise SeriesError(f"`{reference}` is not an image", hint="spell it docker://REPOSITORY:TAG") from None
        self._http, self._reference = http, reference
        self._logins = [image.registry]
        if image.registry in (_DEFAULT.index_name, _DEFAULT.index_hostname):
            self._logins = [_DEFAULT.index_server, _DEFAULT.index_name]
            image.registry, image.namespace = _DEFAULT.default_v2_registry["host"], image.namespace or "library"
        self._scheme = "https"
        self._authorization: dict[str, str] = {}
        self.digest: str | None = image.digest

    def manifest(self, digest: str | None = None) -> bytes:
        """The one that the reference names, by default."""
        accept = {"Accept": ", ".join(oras.defaults.default_manifest_accepted_media_types)}
        return self._get(self._image.manifest_url(digest), accept, lambda stream: stream.read(_LARGEST_DOCUMENT))

    def document(self, digest: str) -> bytes:
        return self.read_blob(digest, lambda stream: stream.read(_LARGEST_DOCUMENT))

    def read_blob(self, digest: str, read: Callable[[IO[bytes]], T]) -> T:
        return self._get(self._image.get_blob_url(digest), {}, read)

    def _get(self, address: str, headers: dict[str, str], read: Callable[[IO[bytes]], T]) -> T:
        def answer(response: requests.Response) -> list[T]:
            if response.status_code in (401, 403):
                self._authorization = self._answer_challenge(response)
                return []
            return [read(cast("IO[bytes]", response.raw))]

        for _ in range(2):  # a token may also run out between two layers
            try:
                sent = {"Accept-Encoding": "identity", **headers, **self._authorization}
                if results := self._http.exchange(f"{self._scheme}://{address}", sent, answer, (401, 403)):
                    return results[0]
            except Untrusted:
                if self._scheme == "http" or not _LOOPBACK.fullmatch(self._image.registry):
                    raise
                self._scheme = "http"  # as Docker allows, on this machine only
                return self._get(address, headers, read)
            except NotFound:
                raise SeriesError(
                    f"the registry has no {address.rpartition('/')[2]} for {self._reference}",
                    hint="check the name and the tag; registries purge nightly images",
                ) from None
        raise SeriesError(
            f"the registry refused access to {self._reference}",
            hint="check the name, and run `docker login` for that registry: its stored credentials are used",
        )

    def _answer_challenge(self, response: requests.Response) -> dict[str, str]:
        is_basic = response.headers.get("Www-Authenticate", "").lower().startswith("basic")
        backend: Any = oras.auth.get_auth_backend(
            "basic" if is_basic else "token", self._http.client, tls_verify=ca_bundle()
        )
        config = os.path.join(os.environ.get("DOCKER_CONFIG") or os.path.expanduser("~/.docker"), "config.json")
        try:
            backend._auth_config = oras.auth.utils.load_configs([config] if os.path.exists(config) else [])
            has_login = any(map(backend._load_auth, [*self._logins, f"https://{self._logins[0]}"]))
        except (ValueError, KeyError, AttributeError):
            raise SeriesError(f"{config} cannot be read as Docker's settings", hint="run `docker login`") from None
        return dict(backend.authenticate_request(response, {})[0]) if has_login or not is_basic else {}
