"""Pull from a container registry, as the OCI distribution specification describes."""

from __future__ import annotations

import base64
import io
import json
import re
from functools import cached_property
from typing import IO, NamedTuple
from urllib.parse import urlencode, urlsplit

import requests
from oras.container import Container
from oras.defaults import registry as docker_hub

from patchseries.errors import SeriesError
from patchseries.upstream.network.docker_login import Login, stored_login
from patchseries.upstream.network.http import (
    Http,
    NotFound,
    PassingFault,
    ResumingStream,
    Untrusted,
    body_of,
    with_retries,
)

_LARGEST_DOCUMENT = 16 << 20
_LOOPBACK = re.compile(r"(localhost|127\.\d+\.\d+\.\d+|\[::1\])(:\d+)?")
_REFUSED = (401, 403)
_MANIFEST_TYPES = (
    "application/vnd.oci.image.index.v1+json",
    "application/vnd.oci.image.manifest.v1+json",
    "application/vnd.docker.distribution.manifest.list.v2+json",
    "application/vnd.docker.distribution.manifest.v2+json",
)


class _Challenge(NamedTuple):
    """What a Www-Authenticate header asks for."""

    scheme: str
    realm: str
    service: str
    scope: str


class Registry:
    """One repository on one registry."""

    def __init__(self, http: Http, reference: str) -> None:
        try:
            parsed = Container(reference)
        except ValueError:
            raise SeriesError(
                f"`{reference}` does not name a container image",
                hint="spell it docker://REPOSITORY:TAG",
                code="bad-source",
            ) from None
        self._http, self._reference = http, reference
        self._host, self._repository = parsed.registry, "/".join(filter(None, [parsed.namespace, parsed.repository]))
        if reference.startswith("localhost/"):  # the only host that has neither a dot nor a port
            self._host, _, self._repository = self._repository.partition("/")
        self._login_names = [self._host]
        if self._host in (docker_hub.index_name, docker_hub.index_hostname, docker_hub.default_v2_registry["host"]):
            self._host = docker_hub.default_v2_registry["host"]
            self._login_names = [docker_hub.index_server, docker_hub.index_hostname, docker_hub.index_name, self._host]
            self._repository = self._repository if parsed.namespace else f"library/{self._repository}"
        self._scheme = "https"
        self._authorization: str | None = None
        self._tag: str = parsed.tag
        self.digest: str | None = parsed.digest

    def manifest(self, digest: str | None = None) -> bytes:
        """The manifest or index with that digest; by default, the one that the reference names."""
        return self._document(f"manifests/{digest or self.digest or self._tag}", {"Accept": ", ".join(_MANIFEST_TYPES)})

    def configuration(self, digest: str) -> bytes:
        return self._document(f"blobs/{digest}", {})

    def open_layer(self, digest: str, size: int) -> IO[bytes]:
        """The layer's bytes. The stream outlasts broken connections and expired tokens."""
        path = f"blobs/{digest}"
        stream = ResumingStream(self._url(path), lambda headers: self._send(path, headers), size, patient=True)
        return io.BufferedReader(stream)

    def _url(self, path: str) -> str:
        return f"{self._scheme}://{self._host}/v2/{self._repository}/{path}"

    def _document(self, path: str, headers: dict[str, str]) -> bytes:
        def attempt() -> bytes:
            with self._send(path, headers) as response:
                return body_of(response, _LARGEST_DOCUMENT)

        try:
            return with_retries(self._url(path), attempt)
        except Untrusted:
            if self._scheme == "http" or not _LOOPBACK.fullmatch(self._host):
                raise
            self._scheme = "http"  # as Docker allows, on this machine only
            return self._document(path, headers)

    def _send(self, path: str, headers: dict[str, str]) -> requests.Response:
        """One try at a request, with whatever token requests it takes."""
        answered: list[_Challenge] = []
        while True:
            sent = headers | ({"Authorization": self._authorization} if self._authorization else {})
            try:
                response = self._http.send(self._url(path), sent, (*_REFUSED, 416), use_logins=False)
            except NotFound:
                raise SeriesError(
                    f"the registry has no {path.rpartition('/')[2]} for {self._reference}",
                    hint="check the name and the tag; it may have been purged, as nightly container images are",
                    code="no-such-container-image",
                ) from None
            if response.status_code not in _REFUSED:
                return response
            response.close()
            challenge = _challenge_in(response)
            if response.history and urlsplit(response.url).netloc != self._host:
                # The login is not for this host. Its signed link may have expired, and the registry gives a new one.
                raise PassingFault(f"the registry's storage answered {response.status_code}")
            if self._authorization and not answered:
                # The token has expired. Its refusal may name a realm that serves no anonymous client, so start over.
                self._authorization = None
            elif challenge and challenge not in answered and len(answered) < 2:
                self._authorization = self._answer(challenge)
                answered.append(challenge)
            else:
                raise self._access_refused()

    @cached_property
    def _login(self) -> Login:
        return stored_login(self._login_names, self._http.reporter)

    def _answer(self, challenge: _Challenge) -> str:
        """The Authorization header that meets a challenge."""
        login = self._login
        if challenge.scheme == "bearer":
            return f"Bearer {login.registry_token or self._request_token(challenge)}"
        if pair := (login.username, login.password) if login.password else requests.utils.get_netrc_auth(self._url("")):
            return _basic(*pair)
        raise self._access_refused()

    def _request_token(self, challenge: _Challenge) -> str:
        login, realm = self._login, challenge.realm
        if any(login) and not realm.startswith(("https://", f"{self._scheme}://")):
            raise SeriesError(
                f"the registry of {self._reference} asks for your login over plain HTTP",
                hint="have its token service use HTTPS",
            )
        scope = challenge.scope or f"repository:{self._repository}:pull"
        service = {"service": challenge.service} if challenge.service else {}
        headers, form = {}, None
        if login.identity_token:
            grant = {"grant_type": "refresh_token", "refresh_token": login.identity_token, "client_id": "series"}
            form = {**grant, **service, "scope": scope}
        else:
            realm += ("&" if "?" in realm else "?") + urlencode({**service, "scope": scope.split()}, doseq=True)
            headers = {"Authorization": _basic(login.username, login.password)} if login.password else {}
        with self._http.send(realm, headers, (400, *_REFUSED), form=form, use_logins=False) as response:
            if not response.ok:
                raise self._access_refused()
            try:
                granted = json.loads(body_of(response, _LARGEST_DOCUMENT))
                return str(granted.get("token") or granted["access_token"])
            except (ValueError, KeyError, AttributeError):
                raise PassingFault("the token service's answer holds no token") from None

    def _access_refused(self) -> SeriesError:
        return SeriesError(
            f"the registry refused access to {self._reference}",
            hint="check the name, and run `docker login` for that registry: its stored credentials are used",
            code="access-refused",
        )


def _challenge_in(response: requests.Response) -> _Challenge | None:
    """How a refusal asks the client to log in. Of two schemes, a token is preferred: it may need no password."""
    header = response.headers.get("Www-Authenticate", "")
    for scheme in ("bearer", "basic"):
        if found := re.search(rf"(?:^|,)\s*{scheme}\b(.*)", header, re.IGNORECASE):
            pairs = re.findall(r'(\w+)\s*=\s*(?:"([^"]*)"|([^\s,]*))', found[1])
            values = {key.lower(): quoted or bare for key, quoted, bare in reversed(pairs)}
            return _Challenge(scheme, values.get("realm", ""), values.get("service", ""), values.get("scope", ""))
    return None


def _basic(username: str, password: str) -> str:
    return f"Basic {base64.b64encode(f'{username}:{password}'.encode()).decode()}"
