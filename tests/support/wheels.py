"""Tiny, real wheels."""

import base64
import hashlib
import io
import zipfile


def as_bytes(content):
    return content.encode() if isinstance(content, str) else content


def build_wheel(package, version, files, *, tag="py3-none-any", requires=(), modes=None, lies=None, hash="sha256"):
    """Gives the file name and the bytes. `lies` replaces members after RECORD was written."""
    stem = f"{package.replace('-', '_')}-{version}"
    info = f"{stem}.dist-info"
    members = {path: as_bytes(content) for path, content in files.items()}
    fields = ["Metadata-Version: 2.1", f"Name: {package}", f"Version: {version}"]
    members[f"{info}/METADATA"] = "\n".join([*fields, *(f"Requires-Dist: {r}" for r in requires), ""]).encode()
    members[f"{info}/WHEEL"] = f"Wheel-Version: 1.0\nGenerator: tests\nRoot-Is-Purelib: true\nTag: {tag}\n".encode()
    rows = [
        f"{path},{hash}={base64.urlsafe_b64encode(hashlib.new(hash, data).digest()).decode().rstrip('=')},{len(data)}\n"
        for path, data in members.items()
    ]
    members[f"{info}/RECORD"] = "".join([*rows, f"{info}/RECORD,,\n"]).encode()
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for path, data in (members | (lies or {})).items():
            member = zipfile.ZipInfo(path)
            member.external_attr = (modes or {}).get(path, 0o100644) << 16
            archive.writestr(member, data, zipfile.ZIP_DEFLATED)
    return f"{stem}-{tag}.whl", buffer.getvalue()
