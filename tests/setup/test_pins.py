import pytest

from support.project import DEMO, replacing, write


def test_a_range_takes_the_newest_final_release_that_is_not_yanked(project, index):
    for version in ("1.0", "1.1", "1.3rc1", "2.0"):
        index.publish("demo", version, DEMO)
    index.yanked.add(index.publish("demo", "1.2", DEMO))
    assert project.json("pin add 'demo<2'")["version"] == "1.1"
    assert project.json("pin add demo --as newest")["version"] == "2.0"
    assert "yanked" in project.run("pin add demo==1.2 --as exact").err
    assert "--as NAME" in project.refused("pin add demo==1.0")
    assert "1.1, 2.0" in project.refused("pin add demo==9")
    assert "no package named nope" in project.refused("pin add nope")
    assert "is not a source" in project.refused("pin add demo=1")
    assert "127.0.0.1" not in project.read("vendor-pins.toml")


def test_every_platform_is_pinned_and_a_file_that_differs_is_refused(project, index):
    index.publish("demo", "1.0", DEMO, tag="cp38-abi3-manylinux_2_28_x86_64")
    project.pin(DEMO | {"demo/util.py": "LIMIT = 64\n"}, tag="cp38-abi3-manylinux_2_28_aarch64")
    assert len(project.json("pin list")["pins"][0]["wheels"]) == 2
    project.add("demo/ok.patch", replacing("x + 2", "x + 20"))
    project.add("demo/p.patch", replacing("LIMIT = 1", "LIMIT = 2", "demo/util.py"), sync=False)
    for command in ("pin sync", "apply", "check"):
        said = project.refused(command)
        assert "demo/util.py differs between" in said
        assert "--platform" in said


def test_a_single_wheel_by_url_or_path(project, index):
    filename = index.publish("demo", "1.0", DEMO)
    write(project.root / "my wheels" / filename, index.files[filename])
    local = project.json("pin add", f"demo @ {(project.root / 'my wheels' / filename).as_uri()}")
    assert local["source"] == f"demo @ file:my%20wheels/{filename}"
    project.run("pin add --as nightly", f"demo @ {index.origin}/files/{filename}")
    assert "not of other" in project.refused("pin add", f"other @ {index.origin}/files/{filename}")
    project.clear_cache()
    for pin in ("demo", "nightly"):
        project.add(f"{pin}/p.patch", replacing("x + 2", "x + 20"), image=pin)
        project.run("apply", pin, cwd=project.root / "patches")
        assert "x + 20" in project.vendored(image=pin)


def test_edits_keep_comments_and_order(demo, index):
    text = demo.read("vendor-pins.toml").replace('version = "1.0"', 'version = "1.0"  # held back')
    text = "# our pins\n" + text.replace("[pins.demo.files]\n", "[pins.demo.files]\n# touched\n")
    write(demo.root / "vendor-pins.toml", text)
    demo.pin({"other/a.py": ""}, "other")
    assert demo.read("vendor-pins.toml").startswith(text)
    demo.run("pin remove other")
    assert demo.read("vendor-pins.toml") == text
    write(demo.root / "series/img", "demo/one.patch\n")
    assert demo.json("pin sync") == {"changed": ["demo"]}
    assert demo.read("vendor-pins.toml").splitlines() == [line for line in text.splitlines() if "util.py" not in line]
    assert "used by img" in demo.refused("pin remove demo")


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("format = 1", "format = 2", "upgrade series"),
        ("format = 1", "", "no format number"),
        ('"1.0"', "1.0", "`version` is missing or is not a quoted string"),
        ("package", "pakage", "unknown key `pakage`"),
        ('record = "', 'record = "0', "not a SHA-256"),
        ("[pins.demo]", "[pins.demo", "line 3"),
    ],
)
def test_a_bad_pins_file_is_explained(demo, old, new, reason):
    write(demo.root / "vendor-pins.toml", demo.read("vendor-pins.toml").replace(old, new, 1))
    assert reason in demo.refused("apply")


def test_finding_the_repository(demo, tmp_path):
    assert "series init" in demo.refused("list", cwd=tmp_path)
    assert "demo/one.patch  One" in demo.run("-C repo/patches list img", cwd=tmp_path).out
    assert demo.json("list -C repo", cwd=tmp_path)["images"][0]["pins"] == ["demo"]
    assert "did you mean img?" in demo.refused("apply imag")
    assert "already" in demo.refused("init")
    assert demo.run("--version").out.startswith("series 0.")
    demo.run("apply --no-such-flag", status=2)
