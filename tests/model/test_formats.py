"""Edge cases of the small formats, which would be slow to reach one by one through the command line."""

import json
from dataclasses import replace

import pytest

from patchseries.errors import SeriesError
from patchseries.model.packages.editable import read_editable
from patchseries.model.packages.metadata import field_values, installed_path, package_of, record_line, record_paths
from patchseries.model.packages.platforms import are_for_one_machine, wheels_for_platform
from patchseries.model.pins import outside_package, parse_pins, pin_fields, pin_from, pin_named
from patchseries.model.series_file import find_patch

DIGEST = "ab" * 32
WHEEL = {"filename": "demo-1-py3-none-any.whl", "sha256": DIGEST, "record": DIGEST}
RELEASE = {"package": "demo", "version": "1", "wheels": [WHEEL]}
COMMIT = {"package": "demo", "version": "1", "source": "demo @ git+file:///x@1", "tree": DIGEST}


def test_a_pins_optional_fields_are_saved_and_compared():
    fields = RELEASE | {"index_url": "http://127.0.0.1/simple", "platform": "linux/arm64"}
    pin = pin_from("demo", fields)
    assert pin_fields(replace(pin, name="other")) == fields
    assert pin != replace(pin, platform=None)


@pytest.mark.parametrize(
    ("name", "fields", "said"),
    [
        ("../demo", RELEASE, "cannot be a folder's"),
        ("demo", RELEASE | COMMIT, "either a list of `wheels` or a `source`"),
        ("demo", RELEASE | {"wheels": []}, "either a list of `wheels` or a `source`"),
        ("demo", RELEASE | {"wheels": ["x.whl"]}, "expected a table"),
        ("demo", RELEASE | {"platform": " "}, "`platform` is missing"),
        ("demo", RELEASE | {"files": {"../a.py": DIGEST}}, "leaves the tree"),
    ],
)
def test_bad_pins(name, fields, said):
    with pytest.raises(SeriesError, match=said):
        pin_from(name, fields)


def test_a_newer_pins_file_is_not_read_as_this_format():
    with pytest.raises(SeriesError, match="newer than this tool"):
        parse_pins("format = 2\n")


def test_a_package_name_serves_only_where_one_pin_has_it():
    pins = {name: pin_from(name, RELEASE) for name in ("old", "new")}
    assert pin_named("Demo", {"old": pins["old"]}).name == "old"
    with pytest.raises(SeriesError, match="several pins"):
        pin_named("demo", pins)


def test_only_a_commit_has_paths_outside_its_package():
    paths = ["demo/a.py", "csrc/k.cu"]
    assert [outside_package(pin_from("demo", x), paths) for x in (COMMIT, RELEASE)] == [["csrc/k.cu"], []]


def test_wheel_metadata():
    members = ["d-1.data/purelib/d/a.py", "d-1.data/platlib/d/b.py", "d-1.data/scripts/run", "d/c.data/e.py"]
    assert list(map(installed_path, members)) == ["d/a.py", "d/b.py", None, "d/c.data/e.py"]
    assert list(map(package_of, ["A_b-1.0.dist-info", "a_b.egg-info", "a_b-1.0.data"])) == ["a-b", "a-b", None]
    assert field_values(b"version: 1 \r\n\r\nVersion: 2\n", "Version") == ["1"]
    assert record_paths(record_line("a,b.py", b"x") + b"\n./c.py,,\r\n") == ["a,b.py", "c.py"]


@pytest.mark.parametrize(("is_editable", "roots"), [(True, ["/my work/python"]), (False, None)])
def test_a_local_install_is_editable_only_if_it_says_so(is_editable, roots):
    origin = {"url": "file:///my%20work", "subdirectory": "python", "dir_info": {"editable": is_editable}}
    found = read_editable("d.dist-info", {"d.dist-info/direct_url.json": json.dumps(origin).encode()}.get)
    assert (found and found.roots) == roots


def test_a_platforms_own_wheels_go_before_one_that_runs_anywhere():
    tags = ["py3-none-any", "cp312-cp312-manylinux1_x86_64", "cp311-cp311-musllinux_1_2_x86_64", "cp38-abi3-win_amd64"]
    names = [f"arm64_tools-1-{tag}.whl" for tag in tags]
    assert wheels_for_platform("linux/amd64", names) == names[1:3]
    assert wheels_for_platform("linux/arm64", names) == names[:1]
    assert (are_for_one_machine(names[1:3]), are_for_one_machine(names[1:])) == (True, False)


def test_only_top_level_hooks_and_modules_give_a_root():
    mapping = b"MAPPING = {'demo': '/a/demo', 'demo.data': '/b', 'renamed': '/c/src'}\n"
    files = {"d.dist-info/RECORD": b"x.pth,,\nd_finder.py,,\ndemo/weights.pth,,\n", "d_finder.py": mapping}
    found = read_editable("d.dist-info", (files | {"demo/weights.pth": b"/d\n"}).get)
    assert (list(found.modules), found.roots) == (["demo", "renamed"], ["/a"])


def test_a_finder_hides_only_the_python_files_that_it_does_not_map():
    files = {
        "d.dist-info/RECORD": b"d.pth,,\nd_finder.py,,\n",
        "d.pth": b"# the hook\nimport d_finder; d_finder.install()\n",
        "d_finder.py": b"MAPPING = {'demo': '/a/demo'}\n",
    }
    found = read_editable("d.dist-info", files.get)
    paths = ["demo/new.py", "new.py", "boot.pth", "notes.txt"]
    assert (found.roots, list(filter(found.hides, paths))) == (["/a"], ["new.py", "boot.pth"])


@pytest.mark.parametrize("typed", ["fix", "fix.diff", "demo/fix", " patches/demo/fix.diff"])
def test_a_patch_may_be_named_without_its_folder_or_suffix(typed):
    assert find_patch(typed, ["demo/fix.diff", "demo/fix-too.patch"], "patch") == "demo/fix.diff"


def test_a_name_that_fits_two_patches_is_refused():
    with pytest.raises(SeriesError, match=r"could be demo/fix\.diff or other/fix\.patch"):
        find_patch("fix", ["other/fix.patch", "demo/fix.diff"], "patch")
