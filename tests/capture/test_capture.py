"""Patch scripts as people write them, run against a scratch copy."""

import pytest

from patchseries.capture import landlock
from support.project import CORE, DEMO, snapshot, unified, write

FILES = DEMO | {"demo/__init__.py": "import torch_that_is_not_here\n"}
SITE = "/usr/local/lib/python3.12/dist-packages"
EDIT = '\npath = pathlib.Path(path)\npath.write_text(path.read_text().replace("x + 2", "x + 20"))\n'
PATCHED = CORE.replace("x + 2", "x + 20")


def python(finding):
    return f'"""Add twenty.\n\nTwo is too few.\n"""\nimport glob, os, pathlib, sys\n{finding}{EDIT}'


@pytest.fixture
def capture(project):
    project.pin(FILES)

    def command(text, name="fix.py", arguments=""):
        write(project.root.parent / "scripts" / name, text)
        runner = "python3" if name.endswith(".py") else "bash"
        return f"capture --into img --name fix -- {runner} ../scripts/{name} {arguments}"

    return command


FINDINGS = {
    "dist-packages": (f'path = "{SITE}/demo/core.py"', ""),
    "lib64 under a vendor prefix": ('path = "/usr/local/corex/lib64/python3/site-packages/demo" + "/core.py"', ""),
    "an f-string": ('path = f"/opt/venv/lib/python3.{sys.version_info[1]}/site-packages/demo/core.py"', ""),
    "a % format": ('path = "/usr/lib/python%d.%s/dist-packages/demo/%s" % (3, 12, "core.py")', ""),
    "in pieces": ('path = pathlib.Path("/usr/local/lib") / "python3.12" / "dist-packages" / "demo/core.py"', ""),
    "a glob": ('(path,) = glob.glob("/usr/lib/python3*/site-packages/demo/core.py")', ""),
    "candidates in turn": (
        f'path = next(p for p in ["/nowhere/x", "/opt/x/lib/python3/site-packages", "{SITE}"] if os.path.isdir(p))\n'
        'path += "/demo/core.py"',
        "",
    ),
    "a checkout": ('path = pathlib.Path("/sgl-workspace/demo/python") / "demo/core.py"', ""),
    "a file in a checkout": ('path = "/sgl-workspace/demo/python/demo/core.py"', ""),
    "a checkout's root": ('path = os.path.join("/sgl-workspace/demo", "python/demo/core.py")', ""),
    "a package's folder": ('path = os.path.join("/opt/demo", "core.py")', ""),
    "a variable's default": (f'path = os.environ.get("UNSET_ROOT", "{SITE}") + "/demo/core.py"', ""),
    "a variable": ('path = os.environ["DEMO_ROOT"] + "/core.py"', ""),
    "an argument and a mode": ('assert sys.argv[1] == "--apply"\npath = sys.argv[2]', f"--apply {SITE}/demo/core.py"),
    "the placeholder": ('path = sys.argv[1] + "/demo/core.py"', "{site}"),
    "__file__": ('import demo\npath = os.path.dirname(demo.__file__) + "/core.py"', ""),
    "__path__": ('import demo\npath = demo.__path__[0] + "/core.py"', ""),
    "a submodule": ("from demo import core\npath = core.__file__", ""),
    "find_spec": ('import importlib.util\npath = importlib.util.find_spec("demo.core").origin', ""),
    "sysconfig": ('import sysconfig\npath = sysconfig.get_path("purelib") + "/demo/core.py"', ""),
    "a backup and py_compile": (
        f'import py_compile, shutil\npath = "{SITE}/demo/core.py"\n'
        'shutil.copy(path, path + ".pre")\npy_compile.compile(path)',
        "",
    ),
}


@pytest.mark.parametrize("way", FINDINGS)
def test_each_way_to_find_the_package(project, capture, way):
    project.env["DEMO_ROOT"] = f"{SITE}/demo"
    finding, arguments = FINDINGS[way]
    project.run(capture(python(finding), arguments=arguments))
    assert project.read("patches/demo/fix.patch").startswith("Subject: Add twenty.\n\nTwo is too few.\n\ndiff")
    assert project.json("list img")["patches"][0]["files"] == ["demo/core.py"]
    assert (project.root.parent / "scripts/fix.py").read_text() == python(finding)
    project.run("apply")
    assert project.vendored() == PATCHED


def test_shell_with_a_helper_on_top_of_the_series_for_two_pins(project, capture):
    project.pin({"kern/__init__.py": "", "kern/a.py": "A = 1\n"}, "kern")
    project.add("kern/a.patch", unified("kern/a.py", "A = 1\n", "A = 2\n"))
    capture(python(f'path = "{SITE}/demo/core.py"'), "helper.py")
    script = '#!/bin/sh\n# Both at once\nset -e\ncd "$(dirname "$0")"\n'
    script += f"sed -i s/2/3/ {SITE}/kern/a.py\npython helper.py\necho skipped one\n"
    result = project.run(capture(script, "fix.sh").replace(" -- ", " --pin demo -- "))
    assert "skipped one" in result.err
    assert project.read("series/img") == "kern/a.patch\nkern/fix.patch\ndemo/fix.patch\n"
    assert project.read("patches/kern/fix.patch").startswith("Subject: Both at once\n")
    project.run("apply")
    assert (project.vendored("kern/a.py"), project.vendored()) == ("A = 3\n", PATCHED)


@pytest.mark.parametrize(
    ("script", "said"),
    [
        (python(f'path = "{SITE}/demo/core.py"') + 'sys.exit("anchor not found")', "anchor not found"),
        ('print("already patched")', "already patched"),
    ],
)
def test_a_script_that_fails_or_does_nothing_saves_nothing(project, capture, script, said):
    assert said in project.refused(capture(script))


def test_hunks_that_a_script_rejects_in_silence_are_refused(project, capture):
    diff = unified("demo/core.py", CORE, PATCHED) + unified("demo/util.py", "stale\n", "new\n")
    script = f"patch -f -p1 -d {SITE} >/dev/null <<'END' || true\n{diff}END\n"
    assert "left demo/util.py.rej" in project.refused(capture(script, "fix.sh"))


def test_a_path_that_the_script_writes_out_is_its_own_again(project, capture):
    project.run(capture(f'open("{SITE}/demo/util.py", "a").write("HOME = \'{SITE}/demo\'\\n")'))
    assert f"+HOME = '{SITE}/demo'" in project.read("patches/demo/fix.patch")


def test_a_module_that_the_script_copies_in_keeps_its_text(project, capture):
    module = 'import os\n\nHOME = os.path.join("/usr/lib", "python3", "dist-packages")\n'
    write(project.root.parent / "scripts/extra.py", module)
    project.run(capture(f"cp ../scripts/extra.py {SITE}/demo/", "fix.sh"))
    project.run("apply")
    assert project.read("vendor/img/demo/extra.py") == module


def test_copies_new_modules_and_other_paths_are_kept(project, capture):
    script = (
        f"cd {SITE}\ncp demo/util.py demo/util_legacy.py\necho 'X = \"/root/.cache/demo\"' | tee demo/util.py fix.py\n"
    )
    project.run(capture(script, "fix.sh"))
    assert project.json("list img")["patches"][0]["files"] == ["demo/util.py", "demo/util_legacy.py", "fix.py"]
    assert '+X = "/root/.cache/demo"' in project.read("patches/demo/fix.patch")


def test_an_overlay_replaces_no_stranger_and_says_what_it_undoes(project):
    project.pin(FILES | {"demo/models/config.py": "WIDTH = 1\n"})
    project.add("demo/one.patch", unified("demo/core.py", CORE, PATCHED))
    for name, text in {"core.py": CORE.replace("* 8", "* 80"), "config.py": "OURS = 1\n"}.items():
        write(project.root.parent / "overlay" / name, text)
    assert "undoes" in project.run("capture --overlay ../overlay --into img").err
    assert project.json("list img")["patches"][1]["files"] == ["demo/config.py", "demo/core.py"]


def test_a_real_install_is_never_changed(project, capture):
    site = project.install(name="venv/lib/python3.12/site-packages")
    before = snapshot(site)
    project.run(capture(python(f'path = "{site}/demo/core.py"')))
    venv = str(site.parents[2])
    in_pieces = capture(python(f'path = os.path.join("{venv}", "lib/python3.12", "site-packages/demo/core.py")'))
    assert "was not run" in project.refused(in_pieces)
    hidden = capture(python(f'path = bytes.fromhex("{bytes(site).hex()}").decode() + "/demo/core.py"'))
    assert "real install" in project.refused(hidden)
    project.env["VIRTUAL_ENV"] = venv
    searching = capture('cd "$VIRTUAL_ENV"/lib/*/site-packages && sed -i s/2/20/ demo/core.py', "fix.sh")
    assert "was not run" in project.refused(searching)
    assert snapshot(site) == before


def test_two_pins_of_a_package_need_a_choice(project, capture):
    project.run("pin add demo==1.0 --as again")
    command = capture(python(f'path = "{SITE}/demo/core.py"'))
    assert "--pin" in project.refused(command, status=2)
    project.run(command.replace(" -- ", " --pin again -- "))
    assert project.read("series/img") == "again/fix.patch\n"


@pytest.mark.parametrize("layout", ["demo/", "", f"{SITE[1:]}/demo/"])
def test_an_overlay(project, capture, layout):
    for name, text in {"core.py": PATCHED, "util.py": DEMO["demo/util.py"], "new.py": "NEW = 1\n"}.items():
        write(project.root.parent / f"overlay/{layout}{name}", text)
    project.run("capture --overlay ../overlay --into img --name whole")
    assert project.json("list img")["patches"][0]["files"] == ["demo/core.py", "demo/new.py"]
    assert "changes nothing" in project.refused("capture --overlay ../overlay --into img --name again")


@pytest.mark.skipif(not landlock.version(), reason="this kernel has no Landlock")
@pytest.mark.parametrize(
    "attempt", ["sed -i s/2/20/ $F", "echo more >> $F", "rm $F", "mv $F $F.old", "truncate -s 0 $F", "mkdir $F.d"]
)
def test_the_kernel_denies_a_write_that_no_path_gives_away(project, capture, attempt):
    site = project.install(name="elsewhere")
    write(project.root / "where.txt", f"{site}/demo/core.py")
    script = f"F=$(cat where.txt)\n{attempt}\nsed -i s/1/2/ {SITE}/demo/util.py\n"
    assert "denied" in project.refused(capture(script, "fix.sh"))


def test_a_system_without_landlock_is_named_before_the_script_runs(project, monkeypatch):
    from patchseries import api
    from patchseries.capture.capture import capture

    project.pin()
    monkeypatch.setattr(landlock, "version", lambda: 0)
    reporter = api.Reporter()
    reporter.warn = lambda message: write(project.root.parent / "warned", message)
    workspace = api.Workspace(project.root, cache_dir=project.root.parent / "cache", index_url=project.index.url)
    workspace.reporter = reporter
    capture(workspace, ["cp", str(project.root.parent / "warned"), "{site}/demo/seen.txt"], "img", "fix")
    assert "no Landlock" in project.read("patches/demo/fix.patch")


def test_a_script_has_its_temporary_files_its_logs_and_its_mount_point(project):
    project.pin(FILES)
    mods = project.root.parent / "mods"
    write(mods / "fix.diff", unified("demo/core.py", CORE, PATCHED))
    write(mods / "helper.sh", f"patch -p1 -d {SITE} < /tmp/series-test-copy.diff > log.txt 2> /dev/null\n")
    write(mods / "run.sh", 'set -e\ncp /opt/mods/fix.diff /tmp/series-test-copy.diff\necho > "$(mktemp)"\n')
    write(mods / "run.sh", (mods / "run.sh").read_text() + "touch /opt/mods/done\nbash /opt/mods/helper.sh\n")
    before = snapshot(mods)
    assert "--map" in project.refused("capture --into img --name fix -- bash ../mods/run.sh")
    assert "PATH=DIR" in project.refused("capture --into img --name fix --map mods -- true", status=2)
    project.run("capture --into img --name fix --map /opt/mods=../mods -- bash /opt/mods/run.sh")
    project.run("apply")
    assert (project.vendored(), snapshot(mods)) == (PATCHED, before)
    assert not (project.root / "log.txt").exists()


def test_a_script_or_an_overlay_for_another_release(project, capture):
    older = CORE[: CORE.index("def step_6")].replace("y * 4", "4 * y")
    project.index.publish("demo", "0.9", FILES | {"demo/core.py": older})
    write(project.root.parent / "overlay/demo/core.py", older.replace("x + 2", "x + 20"))
    refusal = project.refused("capture --overlay ../overlay --into stale")
    assert all(text in refusal for text in ("step_6", "--from demo==1.0"))
    assert "warning" not in project.run("capture --overlay ../overlay --into img --name whole --from demo==0.9").err
    finding = f'import demo\nassert demo.__version__ == "0.9"\npath = "{SITE}/demo/core.py"'
    project.run(capture(python(finding)).replace("img", "scripted --from demo==0.9"))
    for image in ("img", "scripted"):
        project.run(f"apply {image}")
        assert project.vendored(image=image) == PATCHED


@pytest.mark.parametrize("copy", ["cp ../overlay/core.py $F", "cp $F $F.bak; cat > $F <<'END'\n{}END"])
def test_a_script_that_copies_in_a_whole_file_must_name_its_release(project, capture, copy):
    older = CORE[: CORE.index("def step_6")]
    project.index.publish("demo", "0.9", FILES | {"demo/core.py": older})
    overlay = older.replace("x + 2", "x + 20")
    write(project.root.parent / "overlay/core.py", overlay)
    command = capture(f"F={SITE}/demo/core.py\n{copy.format(overlay)}\n", "fix.sh")
    assert "step_6" in project.refused(command)
    for image, version, wanted in (("old", "0.9", PATCHED), ("meant", "1.0", overlay)):
        project.run(command.replace("img --name fix", f"{image} --name {image} --from demo=={version}"))
        project.run(f"apply {image}")
        assert project.vendored(image=image) == wanted


def test_a_script_may_edit_many_places(project, capture):
    project.run(capture(f"sed -i 's/x + /x - /' {SITE}/demo/core.py", "fix.sh"))
    project.run("apply")
    assert project.vendored() == CORE.replace("x + ", "x - ")
