"""Every command that rebases goes through one list of checks."""

import pytest

from patchseries import api
from patchseries.rebase.conflict import Conflict
from patchseries.restack import driver
from patchseries.restack.step import Objection
from support.project import CORE, DEMO, replacing, write


@pytest.fixture
def workspace(demo, index):
    index.publish("demo", "2.0", DEMO | {"demo/core.py": f"# licence\n{CORE}"})
    return api.Workspace(demo.root, index_url=index.url, cache_dir=demo.env["SERIES_CACHE_DIR"])


def refuse(monkeypatch, *names, leaves_out=False):
    """Add a check that objects to the first of these patches that is still in its series."""

    def check(rebase):
        steps = (step for name in names for step in rebase.every_step if step.patch.name == name)
        if step := next((step for step in steps if step.carried.patch), None):
            yield step, Objection(Conflict(step.patch.paths[0], None, "it is not wanted"), leaves_out=leaves_out)

    monkeypatch.setattr(driver, "CHECKS", (*driver.CHECKS, check))


def test_a_new_check_stops_a_move_an_outlook_and_the_farthest_clean_move(workspace, monkeypatch):
    refuse(monkeypatch, "demo/one.patch")
    (release,) = api.outlook(workspace, quick=True).pins[0].releases
    assert release.outcomes == {"demo/one.patch": "conflict", "demo/two.patch": "unchanged"}
    assert not api.move(workspace, ["demo"], as_far_as_clean=True, quick=True).pins
    (still_open,) = api.move(workspace, ["demo==2.0"], quick=True).waiting.open
    assert (still_open.path, still_open.reason) == ("demo/core.py", "it is not wanted")
    with pytest.raises(api.SeriesError, match="not settled yet: it is not wanted"):
        api.continue_move(workspace)


def test_a_new_check_stops_a_backport_and_a_parked_patch(demo, workspace, monkeypatch):
    refuse(monkeypatch, "demo/fix.patch", "demo/one.patch")
    write(demo.root / "series/img", "#demo/one.patch\ndemo/two.patch\n")
    write(demo.root / "fix.patch", replacing("x + 2", "x + 3"))
    with pytest.raises(api.SeriesError, match="it is not wanted"):
        api.import_patches(workspace, ["fix.patch"], "img", made_for=["demo==2.0"], quick=True)
    (parked,) = api.move(workspace, ["demo==2.0"], dry_run=True, quick=True).parked
    assert [conflict.reason for conflict in parked.conflicts] == ["it is not wanted"]


def test_a_patch_that_is_left_out_later_is_not_below_one_that_was_left_out_earlier(demo, workspace, monkeypatch):
    refuse(monkeypatch, "demo/two.patch", "demo/one.patch", leaves_out=True)
    report = api.move(workspace, ["demo==2.0"], quick=True)
    assert ([x.outcome for x in report.patches], report.waiting.patch) == (["conflict"] * 2, "demo/one.patch")
    assert api.skip_patch(workspace).waiting.patch == "demo/two.patch"
    assert "x + 20" not in demo.vendored("demo/core.py")
