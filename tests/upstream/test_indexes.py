"""Nightlies, several indexes, pip's settings, and one platform's wheels."""

import io
import os
import re
import ssl
import zipfile
from hashlib import sha256

import pytest

from patchseries.api import Workspace
from support.index import Index
from support.project import CORE, DEMO, replacing, tool, write
from support.wheels import build_wheel

NIGHTLY = "1.1rc1.dev5+gabc"
AMD, ARM = "cp38-abi3-manylinux_2_28_x86_64", "cp38-abi3-manylinux2014_aarch64"


@pytest.fixture
def second():
    server = Index()
    yield server
    server.shutdown()
    server.server_close()


def only_pin(project):
    (pin,) = project.json("pin list")["pins"]
    return pin


def test_a_pin_records_a_named_index_and_a_move_looks_there_first(project, index, second):
    second.publish("demo", NIGHTLY, DEMO)
    second.login = b"me:s3cret"
    index.publish("demo", "1.0", DEMO)
    project.run("pin add demo --index-url", second.url.replace("//", "//me:s3cret@") + "/")
    assert (only_pin(project)["version"], only_pin(project)["index_url"]) == (NIGHTLY, second.url)
    project.add("demo/p.patch", replacing("x + 2", "x + 20"))
    project.clear_cache()
    assert "refused access" in project.refused("check")
    write(project.root.parent / "home/.netrc", "machine 127.0.0.1 login me password s3cret\n")
    project.run("check")
    second.publish("demo", "1.1rc1.dev9+gdef", DEMO | {"demo/core.py": f"# new\n{CORE}"})
    project.run("refresh --to demo")
    assert (only_pin(project)["version"], only_pin(project)["index_url"]) == ("1.1rc1.dev9+gdef", second.url)
    project.run("refresh --to demo==1.0")
    assert "127.0.0.1" not in project.read("vendor-pins.toml")


@pytest.mark.parametrize(
    ("specifier", "version"), [("", "1.0"), (">1.0", NIGHTLY), (">=0.9.dev0", NIGHTLY), ("==1.*", "1.0")]
)
def test_a_prerelease_counts_if_it_is_named_or_nothing_else_fits(project, index, specifier, version):
    for each in ("1.0", NIGHTLY):
        index.publish("demo", each, DEMO)
    assert project.json("pin add", f"demo{specifier}")["version"] == version


@pytest.mark.parametrize("by_url", [False, True])
def test_a_purged_nightly_names_the_ways_out(project, second, by_url):
    name = second.publish("demo", NIGHTLY, DEMO)
    project.run("pin add", f"demo @ {second.origin}/files/{name}" if by_url else "demo", "--index-url", second.url)
    project.clear_cache()
    del second.files[name], second.listed[name]
    said = project.refused("vendor")
    assert all(part in said for part in ("purged", "--restore", "series pin add"))


def test_an_extra_index_adds_releases_and_never_changes_a_pin(demo, index, second, tmp_path):
    pins = demo.read("vendor-pins.toml")
    second.publish("demo", "1.0", DEMO | {"demo/core.py": "other build\n"})
    second.publish("demo", "1.0", DEMO, tag=AMD)
    second.publish("demo", "2.0", DEMO)
    name, data = build_wheel("kern", "1.0", {"kern/a.py": ""})
    write(tmp_path / "local" / name, data)
    write(tmp_path / "local/kern/index.html", f'<a href="../{name}">a remark</a>')
    demo.env["PIP_EXTRA_INDEX_URL"] = f"{second.url} {(tmp_path / 'local').as_uri()}"
    demo.clear_cache()
    demo.run("check")
    assert not second.requests
    demo.run("pin add demo==1.0")
    assert demo.read("vendor-pins.toml") == pins
    assert demo.json("pin add demo --as newest")["version"] == "2.0"
    demo.run("pin add kern")
    assert "index_url" not in demo.read("vendor-pins.toml")
    demo.clear_cache()
    demo.env |= {"PIP_INDEX_URL": second.url, "UV_INDEX": f"ours={index.url}"}
    demo.run("check")
    index.faults = [403]
    assert "an extra index was left out" in demo.run("pin add demo --as newest").err


def test_pip_conf_is_read_in_pips_order(project, index, second, tmp_path):
    index.publish("demo", "1.0", DEMO)
    second.publish("demo", "2.0", DEMO)
    conf = tmp_path / "home/.config/pip/pip.conf"
    write(tmp_path / "home/.pip/pip.conf", f"[global]\nindex-url = {index.url}\n")
    write(conf, f"\ufeff[install]\r\nindex_url = {second.url} \r\n[global]\r\nindex-url = {index.url}\r\n")
    assert project.json("pin add demo --as by-variable")["version"] == "1.0"
    del project.env["PIP_INDEX_URL"]
    assert project.json("pin add demo --as by-file")["version"] == "2.0"
    write(conf, "index-url = http://me:s3cret@127.0.0.1/\n")
    said = project.refused("pin add demo")
    assert (str(conf) in said, "s3cret" in said) == (True, False)
    project.env["PIP_CONFIG_FILE"] = str(tmp_path / "home/.pip/pip.conf")
    assert project.json("pin add demo")["version"] == "1.0"


def test_certificates(project, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "store/ca.pem"
    certificate.parent.mkdir()
    request = ["req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-subj", "/CN=test"]
    tool("openssl", *request, "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate)
    tool("openssl", "rehash", certificate.parent)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    server = Index(context)
    server.publish("demo", "1.0", DEMO)
    usual = project.env | {"PIP_INDEX_URL": server.url}
    for name, value in {
        "SSL_CERT_DIR": certificate.parent,
        "PIP_CERT": certificate,
        "PIP_TRUSTED_HOST": "127.0.0.1",
    }.items():
        project.env = usual | {name: str(value)}
        assert not project.run("pin add demo").err
    project.env = usual | {"PIP_TRUSTED_HOST": "127.0.0.1:1"}
    assert "no trusted connection" in project.refused("pin add demo")
    project.env = usual | {"PIP_CERT": str(key)}
    assert "cannot be read as CA certificates" in project.refused("pin add demo")
    server.shutdown()
    server.server_close()


def test_a_wheel_that_is_listed_under_two_digests(project, index):
    name = index.publish("demo", "1.0", DEMO)
    index.stale_rows[name] = "0" * 64
    assert [wheel["sha256"] for wheel in project.json("pin add demo")["wheels"]] == [index.listed[name][1]]
    project.clear_cache()
    project.run("vendor --full")
    index.files[name] += b"\0"
    assert "none of the sha256 digests" in project.refused("pin add demo --as again")


def test_a_record_with_a_stronger_hash(project, index):
    name = project.pin(hash="sha512")
    project.add("demo/p.patch", replacing("x + 2", "x + 20"))
    project.run("vendor --save ../trees.zip")
    project.clear_cache()
    core, util = (sha256(DEMO[f"demo/{x}.py"].encode()).hexdigest().encode() for x in ("core", "util"))
    with zipfile.ZipFile(project.root.parent / "trees.zip") as saved, zipfile.ZipFile(project.root / "x.zip", "w") as x:
        for member in saved.namelist():
            x.writestr(member, saved.read(member).replace(core, util))
    assert "--offline" in project.refused("vendor --offline --restore x.zip")
    project.run("vendor --offline --restore ../trees.zip")
    project.run("apply --offline")
    assert project.vendored() == CORE.replace("x + 2", "x + 20")
    project.clear_cache()
    index.files[name] = build_wheel("demo", "1.0", DEMO, hash="sha512", lies={"demo/core.py": CORE.upper()})[1]
    assert "does not match its digest" in project.refused("check")
    index.publish("demo", "2.0", DEMO, hash="md5")
    assert "may not use md5" in project.refused("pin add demo==2.0 --as weak")


def test_a_platform_is_pinned_and_kept_through_a_move(project, index):
    on_arm = DEMO | {"demo/util.py": DEMO["demo/util.py"] + "ARM = True\n"}
    for version in ("1.0", "2.0", "3.0"):
        index.publish("demo", version, DEMO, tag=AMD)
    for version in ("1.0", "2.0"):
        index.publish("demo", version, on_arm, tag=ARM)
    assert "several platforms" in project.refused("pin add demo==1.0 --platform linux")
    assert AMD in project.refused("pin add demo==3.0 --platform linux/arm64")
    project.run("pin add demo==1.0 --platform linux/arm64/v8")
    project.add("demo/p.patch", replacing("LIMIT = 1", "LIMIT = 2", "demo/util.py", on_arm["demo/util.py"]))
    assert [x["version"] for x in project.json("outlook")["pins"][0]["releases"]] == ["2.0"]
    project.run("refresh --to demo")
    assert [wheel["filename"] for wheel in only_pin(project)["wheels"]] == [f"demo-2.0-{ARM}.whl"]
    project.run("refresh --to demo --platform linux/amd64")
    assert (only_pin(project)["version"], only_pin(project)["platform"]) == ("3.0", "linux/amd64")


def test_a_platform_that_a_source_cannot_use_is_refused(project, index):
    wheel = f"demo @ {index.origin}/files/{index.publish('demo', '1.0', DEMO, tag=AMD)}"
    assert "not a wheel for" in project.refused("pin add --platform linux/arm64", wheel)
    project.run("pin add --platform linux/amd64", wheel)
    for source in ("demo @ file:.", "demo @ git+file:///nowhere@main"):
        assert "--platform means nothing" in project.refused("pin add --platform linux/amd64", source, status=2)
    index.publish("pure", "1.0", {"pure/a.py": ""})
    assert "not a platform" in project.refused("pin add pure --platform /", status=2)
    assert project.json("pin add pure --platform linux/arm64")["platform"] == "linux/arm64"


def test_a_move_to_a_nightly_finds_the_old_release_on_the_default_index(demo, index, second, monkeypatch):
    second.publish("demo", NIGHTLY, DEMO)
    for name in [name for name in os.environ if name.startswith(("PIP_", "UV_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setattr("patchseries.upstream.wheels.index.DEFAULT_INDEX", index.url)
    workspace = Workspace(demo.root, index_url=second.url, cache_dir=demo.root.parent / "cold")
    assert workspace.tree(workspace.repo.pin("demo")).get("demo/core.py").data.decode() == CORE


def test_each_url_gets_the_login_of_the_nearest_index_on_its_host(project, index, second):
    name = second.publish("demo", "1.0", DEMO)
    second.login = b"me:s3 cret"
    ours = second.origin.replace("//", "//me:s3 cret@")
    project.run("pin add demo --index-url", f"{ours}/simple")
    assert "cret" not in project.read("vendor-pins.toml")
    project.env["PIP_EXTRA_INDEX_URL"] = f"{ours.replace(' ', '%20')}/team/simple"
    project.env["PIP_INDEX_URL"] = second.origin.replace("//", "//other:wrong@") + "/else/simple"
    said = project.run("pin add --as by-url", f"demo @ {second.origin}/team/files/{name}?key=1").err
    assert "stores the query" in said
    index.publish("demo", "1.0", DEMO)
    index.login = second.login
    assert "refused access" in project.refused("pin add --as elsewhere", f"demo @ {index.origin}/team/files/{name}")


def test_leaving_a_named_or_recorded_index_unasked_gets_a_warning(project, index, second):
    index.publish("demo", "1.0", DEMO)
    name = second.publish("demo", NIGHTLY, DEMO)
    project.run("pin add demo --index-url", second.url)
    project.add("demo/p.patch", replacing("x + 2", "x + 20"))
    project.run("vendor")
    del second.listed[name]
    assert "1.0 comes from your other indexes" in project.run("refresh --to demo").err
    project.env["PIP_EXTRA_INDEX_URL"] = index.url
    assert "1.0 comes from your other indexes" in project.run("pin add demo==1.0 --as x --index-url", second.url).err


def test_a_damaged_record_is_not_pinned(project):
    filename = project.index.publish("demo", "1.0", DEMO)
    stored = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(project.index.files[filename])) as wheel, zipfile.ZipFile(stored, "w") as copy:
        for name in wheel.namelist():
            copy.writestr(name, wheel.read(name))
    project.index.files[filename] = re.sub(rb"(?<=util.py,sha256=)....", b"AAAA", stored.getvalue())
    assert f"the RECORD of {filename} is damaged" in project.refused("pin add demo==1.0")
