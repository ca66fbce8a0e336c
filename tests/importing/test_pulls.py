"""Pulling from a registry that breaks connections, expires tokens and wants a login."""

import base64
import itertools
import json
import random
from urllib.parse import parse_qs

import pytest

from support.images import ScriptedRegistry, TinyImage, installed
from support.project import DEMO, write

IMAGE = TinyImage({"etc/first": ""}, installed(DEMO) | {"usr/lib/big.so": random.Random(0).randbytes(600_000)})


@pytest.fixture
def server():
    with ScriptedRegistry(IMAGE) as registry:
        yield registry


def challenge(server, realm="token"):
    return 401, {"Www-Authenticate": f'Bearer realm="http://{server.host}/{realm}",service="test"'}, ""


def demand_token(server, grant):
    """`grant(request)` says whether the token service gives a token."""

    def intercept(request):
        if request.path.startswith("/token"):
            return (200, {}, '{"access_token": "granted"}') if grant(request) else (401, {}, "")
        return None if request.headers["Authorization"] == "Bearer granted" else challenge(server)

    server.intercept = intercept


def test_a_layer_is_resumed_more_often_than_a_request_is_retried(project, server):
    server.cut_after = lambda: 60_000
    project.run("pin add", f"demo @ {server.source}")
    assert [x.headers["Range"] for x in server.requests][-10:] == [f"bytes={n * 60_000}-" for n in range(1, 11)]


def test_a_registry_without_ranges_is_read_past_what_came_before(project, server):
    server.ranges, server.cut_after = False, iter([None, 300_000, 100_000, None]).__next__
    project.run("pin add", f"demo @ {server.source}")
    assert server.layer_reads() == [1, 3]


def test_finished_layers_are_not_read_again_after_a_failure(project, server):
    server.image = TinyImage(installed(DEMO), {"etc/last": ""})
    last = list(server.image.blobs)[-1]
    server.intercept = lambda request: (404, {}, "") if last in request.path else None
    assert "purged" in project.refused("pin add", f"demo @ {server.source}")
    server.intercept = lambda request: None
    project.run("pin add", f"demo @ {server.source}")
    assert server.layer_reads() == [1, 2]


def test_a_token_that_expires_within_a_layer_is_renewed_at_the_first_realm(project, server):
    uses, outages = {}, itertools.cycle([True, False])

    def intercept(request):
        token = (request.headers["Authorization"] or "").removeprefix("Bearer ")
        if request.path.startswith("/token"):
            uses[token := f"t{len(uses)}"] = 3
            return (503, {}, "") if next(outages) else (200, {}, json.dumps({"token": token}))
        if not uses.get(token):
            return challenge(server, "members-only" if token else "token")
        uses[token] -= 1
        return None

    server.intercept, server.cut_after = intercept, lambda: 200_000
    project.run("pin add", f"demo @ {server.source}")
    assert not any("members-only" in request.path for request in server.requests)


def test_netrc_replaces_no_token_and_storage_gets_no_credentials(project, server):
    write(project.root.parent / "home/.netrc", "machine 127.0.0.1 login me password for-the-index\n")
    demand_token(server, lambda request: request.headers["Authorization"] is None)
    check_token = server.intercept
    with ScriptedRegistry(IMAGE) as storage:

        def intercept(request):
            is_moved = request.path.startswith("/moved")
            host = storage.host if is_moved and "/blobs/" in request.path else server.host
            redirect = 307, {"Location": f"http://{host}/moved{request.path}"}, ""
            return check_token(request) or (None if is_moved and host == server.host else redirect)

        server.intercept = intercept
        project.run("pin add", f"demo @ {server.source}")
    assert {request.headers["Authorization"] for request in storage.requests} == {None}


@pytest.mark.parametrize("store", ["auths", "credsStore", "credHelpers"])
def test_an_identity_token_from_docker_config_alone(project, server, tmp_path, store):
    demand_token(server, lambda request: parse_qs(request.form).get("refresh_token") == ["identity"])
    helper = tmp_path / "bin/docker-credential-test"
    write(helper, f"""#!/bin/sh\n[ "$(cat)" = {server.host} ] && echo '{{"Username":"<token>","Secret":"identity"}}'""")
    helper.chmod(0o755)
    login = {"auth": base64.b64encode(b"nobody:").decode(), "identitytoken": "identity"}
    stores = {
        "auths": {f"https://{server.host}/v1/": login},
        "credsStore": "test",
        "credHelpers": {server.host: "test"},
    }
    write(tmp_path / "home/.docker/config.json", json.dumps({store: stores[store]}))
    project.env |= {"PATH": f"{helper.parent}:{project.env['PATH']}", "DOCKER_CONFIG": str(tmp_path / "empty")}
    assert "docker login" in project.refused("pin add", f"demo @ {server.source}")
    project.env["DOCKER_CONFIG"] = str(tmp_path / "home/.docker")
    project.run("pin add", f"demo @ {server.source}")


def test_a_missing_credential_helper_does_not_block_a_public_pull(project, server):
    demand_token(server, lambda request: "scope=repository%3Ateam%2Fdemo%3Apull" in request.path)
    write(project.root.parent / "home/.docker/config.json", '{"credsStore": "not-installed"}')
    assert "docker-credential-not-installed" in project.run("pin add", f"demo @ {server.source}").err
