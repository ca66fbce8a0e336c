"""Real container images, made with umoci and skopeo, and Debian's registry on loopback."""

import base64
import gzip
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
    path.write_bytes(tar_bytes(files))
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


def recorded(files, package="demo", site=SITE, **info):
    """As `installed`, with a RECORD. `info` adds files to the .dist-info folder."""
    info = {"RECORD": "".join(f"{path},,\n" for path in files), **info}
    folder = f"{package}-1.0.dist-info"
    return installed(files | {f"{folder}/{name}": text for name, text in info.items()}, package, site=site)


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
        if self.rfile.peek(1)[:1] in (b"G", b"P"):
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


def digest_of(data):
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


def tar_bytes(files):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as tar:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            if isinstance(content, Link):
                member.linkname, member.type = content
                tar.addfile(member)
            else:
                member.size = len(as_bytes(content))
                tar.addfile(member, io.BytesIO(as_bytes(content)))
    return buffer.getvalue()


class TinyImage:
    """A container image made in memory, which is far quicker than umoci."""

    def __init__(self, *layers, architecture="amd64"):
        tars = list(map(tar_bytes, layers))
        self.layers = [gzip.compress(tar, 1, mtime=0) for tar in tars]
        rootfs = {"type": "layers", "diff_ids": list(map(digest_of, tars))}
        self.config = json.dumps({"os": "linux", "architecture": architecture, "rootfs": rootfs}).encode()
        layer_rows = [self.row("layer.v1.tar+gzip", layer) for layer in self.layers]
        manifest = {"schemaVersion": 2, "config": self.row("config.v1+json", self.config), "layers": layer_rows}
        self.manifest = json.dumps(manifest).encode()
        self.blobs = {digest_of(blob): blob for blob in (self.manifest, self.config, *self.layers)}

    @staticmethod
    def row(kind, blob):
        return {"mediaType": f"application/vnd.oci.image.{kind}", "digest": digest_of(blob), "size": len(blob)}

    def tagged(self, name):
        return self.row("manifest.v1+json", self.manifest) | {"annotations": {"io.containerd.image.name": name}}

    def saved(self, rows=None):
        """The files of its archive, in both layouts at once as Docker 25 and later write them."""

        def path(blob):
            return f"blobs/{digest_of(blob).replace(':', '/')}"

        older = [{"Config": path(self.config), "RepoTags": None, "Layers": list(map(path, self.layers))}]
        index = {"schemaVersion": 2, "manifests": [self.tagged("demo:v1")] if rows is None else rows or None}
        documents = {"index.json": json.dumps(index), "manifest.json": json.dumps(older)}
        return {path(blob): blob for blob in self.blobs.values()} | documents


class ScriptedRegistry(ThreadingHTTPServer):
    """Serves one TinyImage on loopback. `intercept(request)` may give (status, headers, body) in its place."""

    def __init__(self, image):
        super().__init__(("127.0.0.1", 0), ScriptedHandler)
        self.image, self.requests, self.intercept = image, [], lambda request: None
        self.ranges, self.cut_after = True, lambda: None
        """`cut_after` gives how many bytes of a layer to send before hanging up."""
        self.host = f"127.0.0.1:{self.server_port}"
        self.source = f"docker://{self.host}/team/demo:v1"
        threading.Thread(target=self.serve_forever, kwargs={"poll_interval": 0.01}, daemon=True).start()

    __exit__ = Gate.__exit__

    def layer_reads(self):
        return [sum(digest_of(layer) in request.path for request in self.requests) for layer in self.image.layers]


class ScriptedHandler(GateHandler):
    def do_GET(self):
        registry = self.server
        self.form = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        registry.requests.append(self)
        blob = registry.image.blobs.get(self.path.rpartition("/")[2], registry.image.manifest)
        status, headers, body = registry.intercept(self) or (200, {}, blob)
        is_layer = body in registry.image.layers
        if is_layer and registry.ranges and self.headers["Range"]:
            start = int(self.headers["Range"].removeprefix("bytes=").rstrip("-"))
            status, headers, body = 206, {"Content-Range": f"bytes {start}-{len(body) - 1}/{len(body)}"}, body[start:]
        self.send_response(status)
        for key, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(key, str(value))
        self.end_headers()
        self.wfile.write(as_bytes(body)[: registry.cut_after() if is_layer else None])

    do_POST = do_GET
