"""Packages as installed in images."""

import base64
import json
import tarfile
import uuid

import pytest

from support.images import SITE, Gate, Link, build_image, copy_image, installed
from support.project import CORE, DEMO, replacing, snapshot, tool, write

BASE = {"etc/os-release": "test", "bin": Link("usr/bin"), f"{SITE}/other/__init__.py": "not ours"}
EDITED = "LIMIT = 7\nNAME = 'util'\n"
LAYERS = [
    BASE,
    installed(DEMO | {"demo/_C.so": "binary", "demo/gone.py": "", "demo/old/a.py": "", "demo/dir/a.py": ""}),
    {
        f"{SITE}/demo/util.py": EDITED,
        f"{SITE}/demo/.wh.gone.py": "",
        f"{SITE}/demo/.wh.old": "",
        f"{SITE}/demo/dir/b.py": "B = 1\n",
        f"{SITE}/demo/dir/.wh..wh..opq": "",
        f"{SITE}/demo/linked.py": Link(f"{SITE}/demo/util.py", tarfile.LNKTYPE),
    },
]
MERGED = DEMO | {"demo/util.py": EDITED, "demo/linked.py": EDITED, "demo/dir/b.py": "B = 1\n"}


@pytest.fixture
def push(registry, tmp_path_factory):
    def pushed(layers, *options, name=None, architecture="amd64"):
        image = build_image(tmp_path_factory.mktemp("image") / "x", layers, architecture)
        return registry.push(image, name or f"{uuid.uuid4().hex}:v1", *options)

    return pushed


def pinned_tree(project, source, *options):
    project.run("pin add", f"demo @ {source}", *options)
    project.add("demo/one.patch", replacing("x + 2", "x + 20"))
    project.run("push 0")
    return {
        path: data.decode() for path, (data, _) in snapshot(project.root / "vendor/img", without=("-info",)).items()
    }


@pytest.mark.parametrize("options", [(), ("--dest-compress-format=zstd",), ("--format=v2s2",)])
def test_later_layers_win_and_the_tag_becomes_a_digest(project, push, options):
    assert pinned_tree(project, push([{"salt": str(options)} | layer for layer in LAYERS], *options)) == MERGED
    (pin,) = project.json("pin list")["pins"]
    assert (pin["version"], ":v1@sha256:" in pin["source"]) == ("1.0", True)
    project.clear_cache()
    project.run("vendor --full")


@pytest.mark.parametrize("layout", ["docker-archive:{}:demo:v1", "oci-archive:{}"])
def test_both_layouts_of_a_saved_image(project, tmp_path, layout):
    archive = project.root / "saved image.tar"
    copy_image(build_image(tmp_path / "image", LAYERS), layout.format(archive))
    assert pinned_tree(project, "docker-archive:saved image.tar") == MERGED
    assert str(tmp_path) not in project.read("vendor-pins.toml")
    project.clear_cache()
    project.run("check")
    project.clear_cache()
    archive.write_bytes(archive.read_bytes()[:3000])
    assert "cut short" in project.refused("check")


def test_an_editable_install(project, push):
    checkout = {f"sgl-workspace/demo/python/{path}": text for path, text in DEMO.items()}
    site = {
        "demo-1.0.dist-info/RECORD": "__editable__.demo.pth,,\n",
        "__editable__.demo.pth": "/sgl-workspace/demo/python\n",
    }
    strays = {"sgl-workspace/demo/README.md": "", "sgl-workspace/demo/python/demo.egg-info/PKG-INFO": "Version: 1.0\n"}
    cached = installed(DEMO, site="root/.cache/uv/archive")
    assert pinned_tree(project, push([checkout | strays, installed(site) | cached])) == DEMO


def test_a_platform_is_never_guessed(project, push, registry):
    name = uuid.uuid4().hex
    for architecture in ("amd64", "arm64"):
        push(
            [installed(DEMO | {"demo/arch.py": architecture})], name=f"{name}:{architecture}", architecture=architecture
        )
    source = registry.push_index(f"{name}:both", {arch: f"{name}:{arch}" for arch in ("amd64", "arm64")})
    assert "--platform" in project.refused("pin add", f"demo @ {source}")
    assert "linux/arm64" in project.refused("pin add --platform linux/s390x", f"demo @ {source}")
    assert pinned_tree(project, source, "--platform", "linux/aarch64")["demo/arch.py"] == "arm64"
    project.clear_cache()
    project.run("check")


def test_two_copies_are_a_question(project, push):
    venv = "opt/venv/lib/python3.12/site-packages"
    source = push([installed(DEMO), installed(DEMO | {"demo/util.py": EDITED}, site=venv)])
    assert "#path=" in project.refused("pin add", f"demo @ {source}")
    assert pinned_tree(project, f"{source}#path=/{venv}")["demo/util.py"] == EDITED


@pytest.mark.parametrize(
    ("layer", "said"),
    [
        (BASE, "not installed"),
        (installed(DEMO) | {f"{SITE}/demo/../../../../../../x.py": ""}, "leaves the tree"),
        (installed({"demo/__init__.py": Link("/root/.cache/uv/demo.py")}), "no source files"),
    ],
)
def test_bad_images(project, push, layer, said):
    assert said in project.refused("pin add", f"demo @ {push([layer])}")


@pytest.mark.parametrize("damage", [lambda data: data[: len(data) // 2], lambda data: data[:9] + b"\7" + data[10:]])
def test_a_damaged_layer_leaves_nothing_in_the_cache(project, push, registry, damage):
    source = push([installed(DEMO | {"demo/salt.py": uuid.uuid4().hex})])
    (layer,) = registry.layer_files(source.rpartition("/")[2])
    layer.write_bytes(damage(layer.read_bytes()))
    assert "digest" in project.refused("pin add", f"demo @ {source}")
    assert [path for path in snapshot(project.root.parent / "cache") if "/users/" not in path] == []


def test_a_missing_tag_or_digest(project, push):
    source = push([installed(DEMO)])
    for wrong in (source.replace(":v1", ":v2"), f"{source}@sha256:{'0' * 64}"):
        assert "the registry has no" in project.refused("pin add", f"demo @ {wrong}")


@pytest.mark.parametrize(("scheme", "login"), [("Bearer", None), ("Bearer", b"me:s3cret"), ("Basic", b"me:s3cret")])
def test_tokens_and_stored_credentials(project, push, registry, scheme, login):
    with Gate(registry, scheme, login) as gate:
        source = f"demo @ {push([installed(DEMO)]).replace(registry.host, gate.host)}"

        def log_in(secret):
            config = {"auths": {gate.host: {"auth": base64.b64encode(secret).decode()}}}
            write(project.root.parent / "home/.docker/config.json", json.dumps(config))

        if login:
            assert "docker login" in project.refused("pin add", source)
            log_in(b"me:wr0ng")
            assert "wr0ng" not in project.refused("pin add", source)
            log_in(login)
        project.run("pin add", source)


def test_no_layer_is_read_twice(project, push, registry):
    both = installed(DEMO) | installed({"kern/__init__.py": "A = 1\n"}, "kern")
    name = uuid.uuid4().hex
    with Gate(registry) as gate:
        first, second = (
            push([BASE, both, *more], name=f"{name}:{tag}").replace(registry.host, gate.host)
            for tag, more in (("a", []), ("b", [{f"{SITE}/demo/core.py": f"# new\n{CORE}"}]))
        )
        pinned_tree(project, first)
        project.run("pin add", f"kern @ {first}")
        project.clear_cache()
        gate.requests.clear()
        project.run("vendor")
        assert project.json("refresh --to", f"demo @ {second}")["patches"][0]["outcome"] == "shifted"
        layers = [path.parent.name for path in registry.layer_files(f"{name}:b")]
        assert [sum(layer in request for request in gate.requests) for layer in layers] == [1, 1, 1]


def test_a_purged_image_lives_on_in_the_cache_and_in_a_saved_file(project, push, registry):
    source = push([installed(DEMO | {"demo/salt.py": uuid.uuid4().hex})])
    pinned_tree(project, source)
    registry.layer_files(source.rpartition("/")[2])[0].unlink()
    project.pin({"kern/a.py": ""}, "kern")
    project.run("vendor --save ../trees.zip")
    project.clear_cache()
    assert "--restore" in project.refused("check")
    assert len(project.json("vendor --offline --restore ../trees.zip")["pins"]) == 2
    project.run("apply --offline")
    project.index.publish("demo", "2.0", DEMO)
    project.run("refresh --to demo==2.0")
    assert "source" not in project.read("vendor-pins.toml")
    write(project.root.parent / "trees.zip", "not a zip")
    assert "damaged" in project.refused("vendor --restore ../trees.zip")


def test_a_layer_without_its_final_padding(project, tmp_path):
    image = build_image(tmp_path / "image", [])
    for path, text in installed(DEMO).items():
        write(tmp_path / "files" / path, text)
    tool("umoci", "insert", "--rootless", "--image", image.removeprefix("oci:"), tmp_path / "files/usr", "/usr")
    copy_image(image, f"oci-archive:{tmp_path}/image.tar")
    assert pinned_tree(project, f"docker-archive:{tmp_path}/image.tar") == DEMO
