"""Which files of a container image are a package's, and the forms that `docker save` writes."""

import gzip
import json
import lzma
import random
import re
import zlib
from pathlib import Path

import pytest
import zstandard

from patchseries.api import Workspace
from patchseries.errors import SeriesError
from patchseries.model.packages.editable import read_editable
from patchseries.model.patch.values import sha256
from patchseries.upstream.kinds import installed_in
from patchseries.upstream.snapshots.container.manifests import choose, images_in
from support.images import SITE, Link, ScriptedRegistry, TinyImage, installed, recorded, tar_bytes, write_tar
from support.project import DEMO, replacing, write

FINDER = "__editable___demo_1_0_finder.py"


def under(folder, files):
    return {f"{folder}/{path}": content for path, content in files.items()}


def editable(mapping, project):
    hooks = {"__editable__.demo-1.0.pth": f"import {FINDER[:-3]}", FINDER: f"MAPPING: dict[str, str] = {mapping!r}\n"}
    origin = json.dumps({"url": f"file://{project}", "dir_info": {"editable": True}})
    return recorded(hooks, **{"direct_url.json": origin})


def save(project, *layers):
    write_tar(project.root / "saved.tar", TinyImage(*layers).saved())
    return "docker-archive:saved.tar"


def workspace(project):
    return Workspace(project.root, cache_dir=Path(project.env["SERIES_CACHE_DIR"]))


def files_of(project, pin="demo"):
    opened = workspace(project)
    tree = opened.tree(opened.repo.pin(pin))
    return {path: tree.get(path).data.decode() for path in tree.entries if "-info/" not in path}


def test_record_says_which_folders_are_a_packages(project):
    kernel = {"dm_kernel/__init__.py": "", "dm_helper.py": "H = 1\n"}
    plugin = {"demo/plugins/other.py": "", "demo/by_plugin.py": ""}
    hotfix = {"demo/hotfix.py": "added by a later layer\n"}
    packages = recorded(DEMO) | recorded(kernel, "demo_kernel") | recorded(plugin, "plugin")
    source = save(project, packages, under(SITE, hotfix | {"demo/plugins/unlisted.py": ""}))
    assert project.json("pin add", f"demo @ {source}")["installed_in"] == f"/{SITE}"
    project.run("pin add", f"demo-kernel @ {source}")
    assert (files_of(project), files_of(project, "demo-kernel")) == (DEMO | hotfix, kernel)
    assert "not installed" in project.refused("pin add", f"demo-ascend @ {source}")
    assert "#top=" in project.refused("pin add --as x", f"demo @ {source}#top=nope")


def test_an_editable_package_reaches_its_headers_through_a_link(project):
    links = {
        "demo/data/include": Link("/src/include"),
        "demo/data/csrc": Link("../../csrc"),
        "demo/data/all": Link("/src"),
        "demo/data/loop": Link("loop"),
        "demo/data/system": Link("/etc"),
        "demo/.clang-format": Link("../csrc/k.cu"),
    }
    checkout = under("src", DEMO | links | {"include/k.cuh": "old", "csrc/k.cu": "kernel", "csrc/.git": ""})
    hooks = editable({"demo": "/src/demo", "demo.data": "/src"}, "/src")
    result = project.run(
        "pin add", f"demo @ {save(project, checkout | {'etc/passwd': ''}, hooks, {'src/include/k.cuh': 'new'})}"
    )
    assert "symlinks are left out: demo/.clang-format, demo/data/all, demo/data/loop, and 1 more" in result.err
    assert files_of(project) == DEMO | {"demo/data/include/k.cuh": "new", "demo/data/csrc/k.cu": "kernel"}
    assert project.json("pin list")["pins"][0]["installed_in"] == "/src"


def test_a_folder_that_is_imported_under_another_name_has_no_root(project):
    layer = {"work/src/__init__.py": "A = 1\n", "link": Link("work")} | editable({"demo": "/link/src"}, "/link")
    assert "installed_in" not in project.json("pin add", f"demo @ {save(project, layer)}")
    assert files_of(project) == {"demo/__init__.py": "A = 1\n"}


@pytest.mark.parametrize(
    ("hook", "text", "roots"),
    [
        ("demo.pth", "\ufeff# note\r\nimport os\r\n/my work/src \r\nimporter\r\n", ["/my work/src", "importer"]),
        (FINDER, "MAPPING = {'demo': \"/it's/demo\", 'demo.data': '/x', 'tool': '/b/tool'}\n", ["/it's", "/b"]),
        ("_editable_impl_demo.py", "F.install()\nF.map_module('demo', '/src/demo/__init__.py')\n", ["/src"]),
        (FINDER, "MAPPING = {'demo': open('x')}\n", None),
    ],
)
def test_the_hooks_of_each_build_backend(hook, text, roots):
    files = {"d.dist-info/RECORD": f"loader.pth,,\n{hook},,\n".encode(), hook: text.encode()}
    found = read_editable("d.dist-info", files.get)
    assert (found and found.roots) == roots


def test_several_packages_cost_one_pass_and_nothing_else_is_kept(project):
    stray = random.Random(0).randbytes(200_000).hex()
    checkout = under("work/demo", under("python", DEMO) | {"test/data.json": stray})
    site = editable({"demo": "/work/demo/python/demo"}, "/work/demo/python") | recorded({"kern/a.py": "A\n"}, "kern")
    with ScriptedRegistry(TinyImage(checkout, site | {"root/.cache/demo/x.json": stray[::-1]})) as registry:
        for package in ("kern", "demo"):
            project.run("pin add", f"{package} @ {registry.source}")
        assert registry.layer_reads() == [1, 1]
    assert files_of(project) == DEMO
    assert sum(x.stat().st_size for x in (project.root.parent / "cache").rglob("*") if x.is_file()) < 20_000


def test_a_file_that_was_not_kept_is_read_again_from_its_own_layer(project):
    table = zlib.compress(random.Random(0).randbytes(2 << 20))
    image = TinyImage(recorded(DEMO), recorded({"kern/table.npz": table}, "kern"))
    with ScriptedRegistry(image) as registry:
        for package in ("demo", "kern"):
            project.run("pin add", f"{package} @ {registry.source}")
        assert registry.layer_reads() == [1, 2]
    project.run("vendor --offline")


@pytest.mark.parametrize("kind", ["container", "folder"])
def test_a_pin_whose_files_were_chosen_by_name_still_verifies(project, kind):
    """Version 0.1 took every folder that is named like the package, whoever had installed it."""
    layer = recorded(DEMO) | recorded({"demo_kernel/a.py": "A\n", "extra.py": ""}, "demo_kernel")
    for path, text in layer.items():
        write(project.root / "copy" / path, text)
    source = save(project, layer) if kind == "container" else "file:copy"
    chosen = [*DEMO, "demo_kernel/a.py", "demo_kernel-1.0.dist-info/METADATA"]
    listing = {path: [sha256(layer[f"{SITE}/{path}"].encode()), False] for path in chosen}
    tree = sha256(json.dumps(listing, sort_keys=True, separators=(",", ":")).encode())
    pin = f'package = "demo-kernel"\nversion = "1.0"\nsource = "demo-kernel @ {source}"\ntree = "{tree}"\n'
    write(project.root / "vendor-pins.toml", f"format = 1\n[pins.old]\n{pin}")
    project.run("vendor --full")
    assert files_of(project, "old") == DEMO | {"demo_kernel/a.py": "A\n"}
    opened = workspace(project)
    assert installed_in(opened.access, opened.repo.pin("old")) == (f"/{SITE}" if kind == "container" else None)
    write(project.root / "vendor-pins.toml", project.read("vendor-pins.toml").replace(tree, tree[::-1]))
    assert "does not match" in project.refused("vendor")


@pytest.mark.parametrize("form", ["gzip", "xz", "zstd", "unpacked", "no index", "dot paths"])
def test_each_form_of_a_saved_container_image(project, form):
    files = TinyImage(installed(DEMO)).saved([] if form == "no index" else None)
    compress = {"gzip": gzip.compress, "xz": lzma.compress, "zstd": zstandard.compress}.get(form, bytes)
    if form == "unpacked":
        for path, content in files.items():
            write(project.root / "saved" / path, content)
    else:
        write(project.root / "saved", compress(tar_bytes(under(".", files) if form == "dot paths" else files)))
    project.run("pin add 'demo @ docker-archive:saved'")
    project.clear_cache()
    assert files_of(project) == DEMO


def test_tags_and_platforms_in_one_archive(project):
    amd, other = TinyImage(installed(DEMO)), TinyImage(installed(DEMO, version="2.0"))
    never_pulled = TinyImage(installed(DEMO, version="3.0"), architecture="arm64")
    rows = [amd.tagged("example.test/team/demo:latest"), amd.tagged("demo:v1"), never_pulled.tagged("demo:v1")]
    files = {path: x for path, x in never_pulled.saved().items() if x not in never_pulled.layers} | amd.saved(rows)
    write_tar(project.root / "one.tar", files)
    assert project.json("pin add 'demo @ docker-archive:one.tar'")["version"] == "1.0"
    write_tar(project.root / "two.tar", other.saved() | files | amd.saved([*rows, other.tagged("demo:v2")]))
    assert "#image=" in project.refused("pin add 'demo @ docker-archive:two.tar'")
    for name, version in {"team/demo": "1.0", "example.test/demo:v1": "1.0", "demo:v2": "2.0"}.items():
        source = f"demo @ docker-archive:two.tar#image={name}"
        assert project.json("pin add", source, "--as", re.sub(r"\W", "-", name))["version"] == version
    assert "no container image for linux/arm64" in project.refused("pin add --platform linux/arm64", source)


@pytest.mark.parametrize(
    ("name", "chosen"), [("demo:1", "a"), ("team/demo:1", "b"), ("other/demo:1", None), ("base:1", None), ("x", "d")]
)
def test_a_name_chooses_only_its_own_container_image(name, chosen):
    names = {"a": "demo:1", "b": "example.test/team/demo:1", "c": "c:1", "d": "localhost/x:latest"}
    base = {"org.opencontainers.image.base.name": "base:1"}
    rows = [
        {"digest": digest, "platform": {"os": "linux"}, "annotations": {"io.containerd.image.name": own} | base}
        for digest, own in names.items()
    ]
    images = list(images_in({"manifests": rows}, "", None, None, []))
    if chosen:
        assert choose(images, {"image": name}, "saved.tar").digest == chosen
    else:
        with pytest.raises(SeriesError, match="no container image for"):
            choose(images, {"image": name}, "saved.tar")


def test_a_copy_that_shadows_an_editable_install_gets_a_warning(project):
    layer = editable({"demo": "/src/demo"}, "/src") | under("src", DEMO)
    assert "warning" not in project.run("pin add", f"demo @ {save(project, layer)}").err
    shadowed = save(project, layer, under(SITE, DEMO))
    assert f"may import /{SITE}/demo instead" in project.run("pin add --as x", f"demo @ {shadowed}").err


def test_equal_files_in_another_folder_are_another_pin(project):
    """An overlay's mounts come from the pin, so two container images with different folders cannot share one."""
    venv = "opt/venv/lib/python3.12/site-packages"
    in_venv = {path.replace(SITE, venv): content for path, content in recorded(DEMO).items()}
    write_tar(project.root / "venv.tar", TinyImage(in_venv).saved())
    project.run("pin add", f"demo @ {save(project, recorded(DEMO))}")
    assert "exists already" in project.refused("pin add", "demo @ docker-archive:venv.tar")
    for image in ("stays", "moves"):
        project.add("demo/p.patch", replacing("x + 2", "x + 20"), image)

    def folder_of(image):
        mount = project.json(f"export {image} --format overlay -o ../{image}")["mounts"][-1]
        return mount.split(":")[1].removesuffix("/demo/core.py")

    project.run("refresh moves --to", "demo @ docker-archive:venv.tar")
    assert (folder_of("stays"), folder_of("moves")) == (f"/{SITE}", f"/{venv}")
    project.run("refresh moves --to", "demo @ docker-archive:saved.tar")
    assert (folder_of("moves"), len(project.json("pin list")["pins"])) == (f"/{SITE}", 1)
