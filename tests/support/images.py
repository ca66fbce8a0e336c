"""Real container images, made with umoci and skopeo, and Debian's registry on loopback."""

import base64
import hashlib
import io
import json
import socket
import subprocess
import tarfile
import threading
import time
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from support.project import tool
from support.wheels import as_bytes

SITE = "usr/local/lib/python3.12/dist-packages"


class Link(NamedTuple):
    target: str
    kind: bytes = tarfile.SYMTYPE


def installed(files, package="demo", version="1.0", site=SITE):
    metadata = {f"{package}-{version}.dist-info/METADATA": f"Name: {package}\nVersion: {version}\n"}
    return {f"{site}/{path}": content for path, content in (files | metadata).items()}


def write_tar(path, files):
    with tarfile.open(path, "w") as tar:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            if isinstance(content, Link):
                member.linkname, member.type = content
                tar.addfile(member)
            else:
                member.size = len(as_bytes(content))
                tar.addfile(member, io.BytesIO(as_bytes(content)))
    return path


def build_image(folder, layers, architecture="amd64"):
    """Each layer is a tar file or a mapping of paths to content. Gives skopeo's name for the image."""
    folder.mkdir(parents=True)
    image = f"{folder}/oci:built"
    tool("umoci", "init", "--layout", folder / "oci")
    tool("umoci", "new", "--image", image)
    tool("umoci", "config", "--image", image, "--architecture", architecture, "--os", "linux")
    for layer in layers:
        tar = write_tar(folder / "layer.tar", layer) if isinstance(layer, dict) else layer
        tool("umoci", "raw", "add-layer", "--image", image, tar)
    return f"oci:{image}"


def copy_image(source, target, *options):
    tool("skopeo", "--insecure-policy", "copy", "-q", "--dest-tls-verify=false", *options, source, target)


class Registry:
    def __init__(self, folder):
        tool("docker-registry", "--version")
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port = probe.getsockname()[1]
        self.host, self.folder = f"127.0.0.1:{port}", folder
        storage = {"filesystem": {"rootdirectory": str(folder / "data")}}
        (folder / "config.yml").write_text(
            json.dumps({"version": "0.1", "storage": storage, "http": {"addr": self.host}})
        )
        with (folder / "log").open("wb") as log:
            self.process = subprocess.Popen(["docker-registry", "serve", folder / "config.yml"], stdout=log, stderr=log)
        for _ in range(300):
            with socket.socket() as probe:
                if not probe.connect_ex(("127.0.0.1", port)):
                    return
            time.sleep(0.05)
        raise AssertionError((folder / "log").read_text())

    def stop(self):
        self.process.terminate()
        self.process.wait()

    def push(self, image, name, *options):
        copy_image(image, f"docker://{self.host}/{name}", *options)
        return f"docker://{self.host}/{name}"

    def request(self, path, data=None, **headers):
        headers = {
            "Accept": "application/vnd.oci.image.manifest.v1+json, application/vnd.oci.image.index.v1+json"
        } | headers
        request = urllib.request.Request(f"http://{self.host}{path}", data, headers, method="PUT" if data else "GET")
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
            return response.read()

    def manifest(self, name):
        return self.request("/v2/{}/manifests/{}".format(*name.split(":")))

    def push_index(self, name, manifests):
        """`manifests` maps an architecture to the name of an image in the same repository."""
        rows = [
            {
                "mediaType": "application/vnd.oci.image.manifest.v1+json",
                "digest": f"sha256:{hashlib.sha256(self.manifest(image)).hexdigest()}",
                "size": len(self.manifest(image)),
                "platform": {"os": "linux", "architecture": architecture},
            }
            for architecture, image in manifests.items()
        ]
        kind = "application/vnd.oci.image.index.v1+json"
        index = json.dumps({"schemaVersion": 2, "mediaType": kind, "manifests": rows}).encode()
        self.request("/v2/{}/manifests/{}".format(*name.split(":")), index, **{"Content-Type": kind})
        return f"docker://{self.host}/{name}"

    def layer_files(self, name):
        digests = [layer["digest"].removeprefix("sha256:") for layer in json.loads(self.manifest(name))["layers"]]
        return [self.folder / f"data/docker/registry/v2/blobs/sha256/{digest[:2]}/{digest}/data" for digest in digests]


class Gate(ThreadingHTTPServer):
    """Stands before a registry, counts requests, and demands a token or a password."""

    def __init__(self, registry, scheme=None, login=None):
        super().__init__(("127.0.0.1", 0), GateHandler)
        self.registry, self.scheme, self.requests = registry, scheme, []
        self.basic = login and f"Basic {base64.b64encode(login).decode()}"
        self.host = f"127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, kwargs={"poll_interval": 0.01}, daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class GateHandler(BaseHTTPRequestHandler):
    def log_message(self, *args):
        pass

    def handle(self):
        if self.rfile.peek(1)[:1] == b"G":
            super().handle()
        else:
            self.wfile.write(b"HTTP/1.0 400 Not TLS\r\n\r\n")

    def do_GET(self):
        gate, given = self.server, self.headers["Authorization"]
        status, body = 401, b""
        if self.path.startswith("/token"):
            status, body = (200, b'{"token": "granted"}') if given == gate.basic else (401, b"")
        elif given == {None: None, "Bearer": "Bearer granted", "Basic": gate.basic}[gate.scheme]:
            gate.requests.append(self.path)
            status, body = 200, gate.registry.request(self.path)
        self.send_response(status)
        self.send_header("Www-Authenticate", f'{gate.scheme} realm="http://{gate.host}/token",service="gate"')
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)
