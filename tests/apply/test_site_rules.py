"""The rules for patching an install, tried without a repository or the command line."""

import io
import json
import zipfile

import pytest

from patchseries.errors import SeriesError
from patchseries.install.apply import apply
from patchseries.install.bundle import Bundle, Package
from patchseries.install.differences import differences
from patchseries.install.locate import Site
from patchseries.install.revert import revert
from patchseries.install.status import status
from patchseries.model.patch.parse import parse_patch
from patchseries.model.patch.values import sha256
from patchseries.reporter import Reporter
from support.project import CORE, replacing, snapshot, write
from support.wheels import build_wheel

FILES = {"demo/__init__.py": "", "demo/core.py": CORE, "demo/util.py": CORE, "kit/jit/gen.py": CORE}
CORE_PY, UTIL_PY, GEN_PY = "demo/core.py", "demo/util.py", "kit/jit/gen.py"


def series(image, *steps):
    """Each step is a path and the number of the function to change there, and may add the file's pinned text."""
    packages = {}
    for path, number, *pinned in steps:
        text, name = (*pinned, CORE)[0], path.partition("/")[0]
        package = packages.setdefault(name, Package(name, "1.0", {}, []))
        package.files[path] = sha256(text.encode())
        diff = replacing(f"x + {number}", f"x - {number}", path, text)
        package.patches.append(parse_patch(f"{path}-{number}", diff.encode()))
    names = [patch.name for package in packages.values() for patch in package.patches]
    return Bundle(image, list(packages.values()), names, [], {})


@pytest.fixture
def site(tmp_path):
    for name in ("demo", "kit"):
        files = {path: text for path, text in FILES.items() if path.startswith(name)}
        zipfile.ZipFile(io.BytesIO(build_wheel(name, "1.0", files)[1])).extractall(tmp_path / "site")
    return tmp_path / "site"


def run(command, bundle, *folders, **options):
    return command(bundle, Site(list(map(str, folders)), ""), Reporter(), **options)


def refusal(command, bundle, *folders, **options):
    """The error's code, after checking that nothing changed."""
    before = snapshot(folders[0].parent)
    with pytest.raises(SeriesError) as caught:
        run(command, bundle, *folders, **options)
    assert snapshot(folders[0].parent) == before
    return caught.value.code


def test_drift_that_was_allowed_once_needs_no_flag_for_the_same_result(site):
    write(site / CORE_PY, CORE + "#\n")
    run(apply, series("img", (CORE_PY, 2)), site, allow_drift=True)
    assert run(apply, series("img", (CORE_PY, 2)), site).files == []
    assert refusal(apply, series("img", (CORE_PY, 3)), site) == "drift"


@pytest.mark.parametrize(
    ("pinned", "installed", "is_same"),
    [
        ("1.0", "1.0.0+cu130", True),
        ("1.0.0-rc.1", "1.0rc1", True),
        ("1.0", "1.0.post1", False),
        ("1.0", "1.0.1", False),
        ("1.1", "1.10", False),
        ("1.0.1", "1.1", False),
        ("0+g1a2b3c4d5", "2.1.dev4+g1a2b3c4.cu130", True),
        ("0+g1a2b3c4d5", "0+g999999999", False),
    ],
)
def test_only_the_pinned_release_is_patched(site, pinned, installed, is_same):
    write(site / "demo-1.0.dist-info/METADATA", f"Version: {installed}\n")
    bundle = series("img", (CORE_PY, 2))
    bundle.packages[0] = bundle.packages[0]._replace(version=pinned)
    if not is_same:
        assert refusal(apply, bundle, site) == "drift"
    assert run(apply, bundle, site, allow_drift=not is_same).files == [CORE_PY]
    assert run(apply, bundle, site).files == []


def test_the_series_files_on_another_release_are_drift_until_that_is_allowed(site):
    bundle = series("img", (CORE_PY, 2))
    write(site / "demo-1.0.dist-info/METADATA", "Version: 2.0\n")
    write(site / CORE_PY, CORE.replace("x + 2", "x - 2"))
    assert run(status, bundle, site).state == "drifted"
    assert refusal(apply, bundle, site) == "drift"
    run(apply, bundle, site, allow_drift=True)
    assert run(status, bundle, site).state == "applied"


def test_replace_takes_the_other_series_off_every_package(site):
    run(apply, series("old", (CORE_PY, 2), (GEN_PY, 2)), site)
    run(apply, series("new", (CORE_PY, 3)), site, replace=True)
    assert (site / GEN_PY).read_text() == CORE


def test_a_revision_cannot_drop_a_package_from_under_another_series(site):
    run(apply, series("img", (CORE_PY, 2), (GEN_PY, 2)), site)
    run(apply, series("fix", (GEN_PY, 7, (site / GEN_PY).read_text())), site, on_top=True)
    # Its hunk would still match, but no longer in the file that it was pinned to.
    assert refusal(apply, series("img", (CORE_PY, 2)), site) == "series-needed"


def test_on_top_a_hunk_at_its_stated_line_must_have_no_twin(site):
    write(site / UTIL_PY, CORE + CORE)
    run(apply, series("img", (CORE_PY, 2)), site)
    assert refusal(apply, series("fix", (UTIL_PY, 2, CORE + CORE)), site, on_top=True) == "does-not-apply"


def test_a_series_stays_on_top_when_it_is_applied_again_without_the_flag(site):
    run(apply, series("img", (CORE_PY, 2)), site)
    for number, on_top in ((5, True), (6, False), (7, True)):
        run(apply, series("fix", (CORE_PY, number)), site, on_top=on_top)
    assert (site / CORE_PY).read_text() == CORE.replace("x + 2", "x - 2").replace("x + 7", "x - 7")


def test_the_fingerprint_covers_another_series_in_other_files(site):
    alone = run(apply, series("img", (CORE_PY, 2)), site).fingerprint
    run(apply, series("fix", (GEN_PY, 2)), site)
    assert run(status, series("img", (CORE_PY, 2)), site).fingerprint != alone


def test_status_is_not_applied_while_other_code_may_run(site, tmp_path):
    whole = series("img", (CORE_PY, 2), (GEN_PY, 2))
    run(apply, series("img", (CORE_PY, 2)), site)
    assert run(status, whole, site).state == "partial"
    run(apply, whole, site)
    write(tmp_path / "first/demo/__init__.py", "")
    with pytest.raises(SeriesError, match="Python imports demo from"):
        run(status, whole, tmp_path / "first", site)
    write(site / ".series-committed", "")
    assert run(status, whole, site).state == "partial"


def test_two_versions_in_one_folder_are_refused(site):
    write(site / "demo-2.0.dist-info/METADATA", "Version: 2.0\n")
    with pytest.raises(SeriesError, match="installed twice"):
        run(apply, series("img", (CORE_PY, 2)), site)


def test_bytecode_beside_the_source_is_removed(site):
    write(site / f"{CORE_PY}c", "")
    run(apply, series("img", (CORE_PY, 2)), site)
    assert not (site / f"{CORE_PY}c").exists()


def test_a_generator_of_kernels_is_bypassed_by_modules_behind_a_link(site, tmp_path):
    write(tmp_path / "built/norm.so", "")
    (site / "kit/data/aot").mkdir(parents=True)
    (site / "kit/data/aot/norm").symlink_to(tmp_path / "built")
    assert refusal(apply, series("img", (GEN_PY, 2)), site) == "prebuilt-modules"


def test_a_compiled_module_beside_its_source_bypasses_the_patch(site):
    write(site / "demo/core_C.abi3.so", "")
    write(site / "demo/util.cpython-312-x86_64-linux-gnu.so", "")
    assert refusal(apply, series("img", (UTIL_PY, 2)), site) == "prebuilt-modules"
    assert run(apply, series("img", (CORE_PY, 2)), site).files == [CORE_PY]


def test_a_receipt_cannot_make_revert_write_outside_the_package(site):
    run(apply, series("img", (CORE_PY, 2)), site)
    receipt = site / "demo-1.0.dist-info/series-receipt.json"
    document = json.loads(receipt.read_text())
    document["files"]["demo/../kit/jit/gen.py"] = {"after": sha256(CORE.encode()), "before": None}
    write(receipt, json.dumps(document))
    with pytest.raises(SeriesError, match="leaves the tree"):
        run(revert, series("img", (CORE_PY, 2)), site)


def test_a_package_that_the_series_no_longer_patches_makes_it_outdated(site):
    run(apply, series("img", (CORE_PY, 2), (GEN_PY, 2)), site)
    assert run(status, series("img", (CORE_PY, 2)), site).state == "outdated"


def test_a_revision_does_not_spread_to_a_package_that_has_an_unrelated_series(site):
    run(apply, series("img", (CORE_PY, 2)), site)
    run(apply, series("other", (GEN_PY, 7)), site)
    assert refusal(apply, series("img", (CORE_PY, 2), (GEN_PY, 2)), site) == "another-series"


def test_another_revisions_diff_does_not_take_the_applied_patches_for_edits(site):
    run(apply, series("img", (CORE_PY, 2)), site)
    assert run(differences, series("img", (CORE_PY, 3)), site).diff == ""


def test_prebuilt_modules_that_came_later_make_it_partial_until_they_are_allowed(site):
    bundle = series("img", (GEN_PY, 2))
    run(apply, bundle, site)
    write(site / "kit/data/aot/norm.so", "")
    assert run(status, bundle, site).state == "partial"
    run(apply, bundle, site, allow_prebuilt=True)
    assert run(status, bundle, site).state == "applied"


def test_a_checkouts_sources_are_bypassed_by_the_extension_that_was_built_from_them(site):
    bundle = series("img", ("csrc/op.cu", 2))
    bundle.packages[0] = bundle.packages[0]._replace(name="demo")
    write(site / "csrc/op.cu", CORE)
    write(site / "demo/_C.abi3.so", "")
    assert refusal(apply, bundle, site) == "prebuilt-modules"
    (site / "demo/_C.abi3.so").unlink()
    assert run(apply, bundle, site).files == ["csrc/op.cu"]
