"""Several series on one install."""

import json

import pytest

from support.project import CORE, replacing, snapshot, write

BASE = CORE.replace("x + 2", "x + 20")
RECEIPT = "demo-1.0.dist-info/series-receipt.json"


@pytest.fixture
def site(demo):
    """An install that has `img`. The series `fix` changes another part of one of its files."""
    demo.add("demo/fix.patch", replacing("x + 7", "x + 70"), image="fix")
    site = demo.install()
    demo.run("apply img --site", site)
    return site


def core(site):
    return (site / "demo/core.py").read_text()


def test_two_series_share_a_file_and_come_off_in_either_order(demo, site):
    pristine, base_alone = snapshot(demo.install(name="pristine")), snapshot(site)
    alone = demo.json("status img --site", site)["fingerprint"]
    assert "--on-top" in demo.refused("apply fix --site", site)
    demo.run("apply fix --on-top --site", site)
    assert core(site) == BASE.replace("x + 7", "x + 70")
    lower, upper = (demo.json(f"status {image} --site", site) for image in ("img", "fix"))
    assert [each["image"] for each in lower["series"]] == ["img", "fix"]
    assert lower["fingerprint"] == upper["fingerprint"] != alone
    assert [demo.json(f"apply {words} --site", site)["files"] for words in ("img", "fix --on-top")] == [[], []]
    demo.run("revert fix --site", site)
    assert snapshot(site) == base_alone
    demo.run("apply fix --on-top --site", site)
    demo.run("revert img --site", site)
    assert core(site) == CORE.replace("x + 7", "x + 70")
    assert json.loads((site / RECEIPT).read_text())["format"] == 1
    demo.run("status fix --site", site)
    demo.run("revert fix --site", site)
    assert snapshot(site) == pristine


def test_the_lower_series_is_revised_or_replaced_beneath_the_upper(demo, site):
    demo.run("apply fix --on-top --site", site)
    write(demo.root / "patches/demo/one.patch", "Subject: One\n\n" + replacing("x + 3", "x + 30"))
    demo.run("apply img --site", site)
    assert core(site) == CORE.replace("x + 3", "x + 30").replace("x + 7", "x + 70")
    write(demo.root / "patches/demo/one.patch", replacing("x + 7", "x - 7"))
    assert "revert fix first" in demo.refused("apply img --site", site)
    demo.run("apply img --replace --site", site)
    assert core(site) == CORE.replace("x + 7", "x - 7")


def test_a_series_pinned_to_the_patched_package_depends_on_the_lower_one(demo, site):
    demo.run("pin add --as built", f"demo @ {site.as_uri()}")
    demo.add("built/more.patch", replacing("x + 20", "x + 21", text=BASE), image="more")
    demo.run("apply more --on-top --site", site)
    assert core(site) == CORE.replace("x + 2", "x + 21")
    assert "more was applied on top" in demo.refused("revert img --site", site)


def test_a_hunk_must_match_once(demo, site):
    demo.add("demo/clash.patch", replacing("x + 2", "x - 2"), image="clash")
    assert "does not apply" in demo.refused("apply clash --on-top --site", site)
    write(demo.root / "series/fix", "demo/two.patch\ndemo/fix.patch\n")
    assert "--without demo/two.patch" in demo.refused("apply fix --on-top --site", site)
    demo.run("apply fix --on-top --without two --site", site)


def test_a_hunk_does_not_slip_to_a_twin_when_the_lower_series_took_its_place(project):
    project.pin({"demo/core.py": CORE + CORE})
    project.add("demo/base.patch", replacing("x + 2", "x + 20"), sync=False)
    project.add("demo/fix.patch", replacing("y * 2", "y / 2"), image="fix")
    site = project.install()
    project.run("apply img --site", site)
    assert "several places" in project.refused("apply fix --on-top --site", site)


def test_on_top_never_takes_the_place_of_a_namesake_or_builds_on_an_edit(demo, site):
    write(site / "demo/util.py", "edited\n")
    assert "apply img again" in demo.refused("apply fix --on-top --force --site", site)
    demo.run("apply img --force --site", site)
    write(demo.root / "series/img", "demo/fix.patch\n")
    assert "another name" in demo.refused("apply img --on-top --site", site)
    demo.refused("apply fix --on-top --replace --site", site, status=2)


def test_series_that_span_two_packages_keep_their_order_and_can_be_cut_and_restored(demo):
    demo.pin({"kit/a.py": "A = 1\n", "kit/b.py": "B = 1\n"}, "kit")
    demo.add("kit/a.patch", replacing("1", "2", "kit/a.py", "A = 1\n"), sync=False)
    demo.add("demo/fix.patch", replacing("x + 7", "x + 70"), image="fix", sync=False)
    demo.add("kit/b.patch", replacing("1", "2", "kit/b.py", "B = 1\n"), image="last", sync=False)
    demo.add("demo/last.patch", replacing("x + 5", "x + 50"), image="last")
    site = demo.install()
    demo.run("apply img --until two --site", site)
    assert "kit is not patched" in demo.run("status img --site", site, status=1).out
    for words in ("fix --on-top", "last --on-top", "img"):
        demo.run(f"apply {words} --site", site)
        status = demo.json("status fix --site", site)
        assert [each["image"] for each in status["series"]] == ["img", "fix", "last"][: 2 + (words != "fix --on-top")]
    demo.run("status img --site", site)
    demo.run("revert last --site", site)
    assert [(site / f"kit/{name}.py").read_text() for name in "ab"] == ["A = 2\n", "B = 1\n"]
