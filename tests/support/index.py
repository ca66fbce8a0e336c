"""A package index on loopback that can be told to misbehave."""

import base64
import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

from support.wheels import build_wheel


class Index(ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.origin = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.url = f"{self.origin}/simple"
        self.files, self.listed, self.yanked = {}, {}, set()
        self.ranges, self.html, self.redirects, self.hashes, self.login = True, False, False, True, None
        self.stale_rows = {}
        """By file name, an older digest under which the file is listed too."""
        self.faults = []
        """What to do in place of the next answers: a status, "drop", "cut", or None for the usual."""
        self.requests, self.sent = [], 0
        threading.Thread(target=self.serve_forever, kwargs={"poll_interval": 0.01}, daemon=True).start()

    def publish(self, package, version, files, **options):
        filename, data = build_wheel(package, version, files, **options)
        self.files[filename] = data
        self.listed[filename] = package, hashlib.sha256(data).hexdigest()
        return filename

    def handle_error(self, request, client_address):
        """Clients hang up on answers that they do not want."""


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *args):
        pass

    def do_GET(self):
        index, path = self.server, unquote(urlsplit(self.path).path)
        index.requests.append(self.path)
        self.fault = index.faults.pop(0) if index.faults else None
        name = path.rstrip("/").rpartition("/")[2]
        if self.fault == "drop":
            self.close_connection = True
        elif isinstance(self.fault, int):
            self.answer(self.fault, b"", {"Retry-After": "0"})
        elif index.login and self.headers["Authorization"] != f"Basic {base64.b64encode(index.login).decode()}":
            self.answer(401, b"")
        elif index.redirects and not path.startswith("/moved"):
            self.answer(302, b"", {"Location": f"/moved{self.path}"})
        elif "/simple/" in path:
            self.page(name)
        elif name in index.files:
            self.file(index.files[name])
        else:
            self.answer(404, b"")

    def page(self, package):
        index = self.server
        stale = [(name, (index.listed[name][0], digest)) for name, digest in index.stale_rows.items()]
        rows = [
            {
                "filename": name,
                "url": f"../../files/{name}",
                "hashes": {"sha256": digest} if index.hashes else {},
                "size": len(index.files[name]),
                "yanked": name in index.yanked,
            }
            for name, (owner, digest) in [*index.listed.items(), *stale]
            if owner == package
        ]
        if not rows:
            self.answer(404, b"")
        elif index.html:
            links = "".join(
                f'<a href="{row["url"]}{"".join(f"#{k}={v}" for k, v in row["hashes"].items())}">{row["filename"]}</a>'
                for row in rows
            )
            self.answer(200, links.encode(), {"Content-Type": "text/html"})
        else:
            page = {"meta": {"api-version": "1.1"}, "name": package, "files": rows, "versions": []}
            self.answer(200, json.dumps(page).encode(), {"Content-Type": "application/vnd.pypi.simple.v1+json"})

    def file(self, data):
        wanted = re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers["Range"] or "")
        if wanted and self.server.ranges:
            start, end = int(wanted[1]), min(int(wanted[2] or len(data)), len(data) - 1)
            self.answer(206, data[start : end + 1], {"Content-Range": f"bytes {start}-{end}/{len(data)}"})
        else:
            self.answer(200, data)

    def answer(self, status, body, headers=None):
        self.send_response(status)
        for key, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(key, str(value))
        self.end_headers()
        if self.fault == "cut":
            body, self.close_connection = body[: len(body) // 2], True
        self.server.sent += len(body)
        self.wfile.write(body)
