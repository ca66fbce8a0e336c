"""A program on a view sees the patched packages, and the install stays as it is."""

import compileall
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import venv
from pathlib import Path
from py_compile import PycInvalidationMode

import pytest

from support.process import Fault
from support.project import replacing, snapshot, tool, unified, write

NOBODY = 54321
"""A user that the system does not list, and so knows no home of."""
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can become another user")
FILES = {
    "flashinfer/__init__.py": "",
    "flashinfer/core.py": "VALUE = 1\n",
    "flashinfer/env.py": "from pathlib import Path\nDATA = Path(__file__).resolve().parent / 'data'\n",
    "flashinfer/data/include/k.cuh": "int k = 1;\n",
    "flashinfer/data/csrc/k.cu": '#include "../include/k.cuh"\n',
    "flashinfer/old/gone.py": "GONE = 1\n",
    "flashinfer/weights.bin": "w" * (2 << 20),
}
PROBE = """
import importlib.metadata, importlib.resources, importlib.util, json, multiprocessing, os, sys

def value(_=None):
    from flashinfer.core import VALUE
    return VALUE

def in_worker(method):
    with multiprocessing.get_context(method).Pool(1) as pool:
        return pool.apply(value)

if __name__ == "__main__":
    values = [in_worker("spawn"), in_worker("fork"), value()]
    import flashinfer.env, added
    print(json.dumps({
        "values": values,
        "included": ((flashinfer.env.DATA / "csrc/k.cu").resolve().parent / "../include/k.cuh").read_text(),
        "resource": (importlib.resources.files("flashinfer") / "data/include/k.cuh").read_text(),
        "gone": importlib.util.find_spec("flashinfer.old") is None,
        "hooked": sys.hooked,
        "versions": [x.version for x in importlib.metadata.distributions(name="flashinfer-python")],
        "cache": "/series-" in os.environ["FLASHINFER_WORKSPACE_BASE"],
    }))
"""
PATCHED = {
    "values": [2, 2, 2],
    "included": "int k = 2;\n",
    "resource": "int k = 2;\n",
    "gone": True,
    "hooked": 1,
    "versions": ["1.0"],
    "cache": True,
}
SHOW = "import flashinfer.core as c; print(c.VALUE)"


def new_file(path, text):
    return unified(path, "", text).replace(f"a/{path}", "/dev/null")


class Environment:
    """A virtual environment with the package, and a repository whose image `img` patches it."""

    def __init__(self, project):
        self.project, self.folder = project, project.root.parent / "env"
        venv.create(self.folder, symlinks=True)
        self.python = self.folder / "bin/python"
        self.site = project.install(name=next(self.folder.glob("lib/*/site-packages")))

    def start(self, *command, options="img", **settings):
        return self.project.start(f"run {options} --python", self.python, "--", *command, **settings)

    def output(self, code, options="img"):
        done = self.start(self.python, "-c", code, options=options)()
        assert done.status == 0, done.err
        return done.out.strip()

    def view(self):
        return Path(self.output("import os; print(os.environ['SERIES_VIEW'])"))

    def make_editable(self, how):
        checkout = self.folder.parent / "checkout"
        checkout.mkdir()
        shutil.move(self.site / "flashinfer", checkout)
        for name in ("include", "csrc"):  # as FlashInfer's own editable install has them
            shutil.move(checkout / "flashinfer/data" / name, checkout)
            (checkout / "flashinfer/data" / name).symlink_to(checkout / name)
        # setuptools' finder is asked last and knows the top; scikit-build's is asked first and knows each module.
        finder = f"""MAPPING = {{'flashinfer': '{checkout}/flashinfer'}}
import os, sys, importlib.machinery as m
class F:
    def find_spec(name, *_):
        if name in MAPPING or name == 'flashinfer.core' and {how == "first"}:
            return m.PathFinder.find_spec(name, [os.path.dirname('{checkout}/' + name.replace('.', '/'))])
sys.meta_path.insert({0 if how == "first" else 9}, F)
"""
        write(self.site / "__editable___f_finder.py", "" if how == "path" else finder)
        write(self.site / "__editable__.f.pth", f"{checkout}\n" if how == "path" else "import __editable___f_finder\n")
        (info,) = self.site.glob("*.dist-info")
        write(info / "RECORD", "__editable__.f.pth,,\n__editable___f_finder.py,,\n")
        write(info / "direct_url.json", json.dumps({"url": checkout.as_uri(), "dir_info": {"editable": True}}))


@pytest.fixture
def env(project):
    project.pin(FILES, "flashinfer-python")
    header, gone = "flashinfer/data/include/k.cuh", "flashinfer/old/gone.py"
    files = replacing("1", "2", header, FILES[header]) + new_file("added.py", "ADDED = 1\n")
    files += new_file("added.pth", "import sys; sys.hooked = 1\n")
    files += unified(gone, FILES[gone], "").replace(f"b/{gone}", "/dev/null")
    project.add("flashinfer-python/files.patch", files, sync=False)
    project.add("flashinfer-python/value.patch", replacing("1", "2", "flashinfer/core.py", "VALUE = 1\n"))
    return Environment(project)


@pytest.mark.parametrize("install", ["plain", "baked", "path", "last", "first"])
def test_all_of_the_program_sees_the_series(env, tmp_path, install):
    if install == "baked":
        env.project.run("apply img --until files --python", env.python)
    elif install != "plain":
        env.make_editable(install)
    write(tmp_path / "bin/probe", f"#!{env.python}{PROBE}")
    (tmp_path / "bin/probe").chmod(0o755)
    before = snapshot(tmp_path, without=("cache/series-views",))
    done = env.start(tmp_path / "bin/probe")()
    assert done.status == 0, done.err
    assert json.loads(done.out) == PATCHED
    assert snapshot(tmp_path, without=("cache/series-views",)) == before


@pytest.mark.parametrize("editable", [False, True])
def test_a_view_can_take_back_or_add_to_what_is_baked(env, editable):
    if editable:
        env.make_editable("last")
    env.project.add("flashinfer-python/top.patch", new_file("top.py", "TOP = 3\n"), image="top")
    env.project.add("flashinfer-python/value.patch", env.project.read("patches/flashinfer-python/value.patch"), "top")
    env.project.run("apply top --python", env.python)
    assert env.start("true")().status == 1
    assert env.output(f"{SHOW}; import top, added", "img --on-top --without value") == "2"
    assert env.output(SHOW, "top --without value") == "1"
    assert "No module named 'top'" in env.start(env.python, "-c", "import top", options="img --replace")().err


def test_hooks_of_the_install_still_act(env):
    hook = "type('H', (), {'find_spec': lambda n, *_: print('hook') if n == 'flashinfer.core' else None})"
    write(env.site / "a.pth", f"import sys; sys.meta_path.insert(0, {hook})\n")
    write(env.site / "sitecustomize.py", "print('own')\n")
    assert set(env.output(SHOW).split()) == {"own", "hook", "2"}
    write(env.site / "b.pth", "import flashinfer.core\n")
    moved = "import os; assert '/series-' in os.environ['FLASHINFER_WORKSPACE_BASE']"
    assert env.output(f"{SHOW}; {moved}").split()[-2:] == ["own", "2"]


def test_the_guard_of_an_overlay_beside_the_view_still_judges_its_package(env):
    env.project.install(env.project.pin(), name=env.site)
    env.project.add("demo/new.patch", new_file("demo/new.py", "NEW = 5\n"), image="beside")
    env.project.run("export beside --format overlay -o", overlay := env.folder / "overlay")
    shutil.copytree(overlay, env.site, dirs_exist_ok=True)
    assert env.output("import demo.new; print(demo.new.NEW)") == "5"
    write(env.site / "demo-1.0.dist-info/METADATA", "Name: demo\nVersion: 2.0\n")
    assert "2.0 is installed" in env.start(env.python, "-c", "import demo")().err


def test_no_other_route_leads_to_the_installs_copy_of_a_patched_file(env):
    inside = env.site / "flashinfer"
    write(inside / "tool.py", "import core; print(core.VALUE)\n")
    done = env.start(env.python, inside / "tool.py")()
    assert (done.status, done.out) == (1, "")
    assert f"{inside}/core.py is the install's own file" in done.err
    write(env.site / "inside.pth", f"{inside}\n")
    assert env.output("import tool") == "2"


def test_the_installs_bytecode_serves_unpatched_files_alone(env):
    compileall.compile_dir(env.site, quiet=2, invalidation_mode=PycInvalidationMode.UNCHECKED_HASH)
    assert env.output(f"import flashinfer.env; {SHOW}") == "2"
    compiled = [path.name.partition(".")[0] for path in env.view().glob("bytecode/**/flashinfer/*.pyc@*")]
    assert sorted(compiled) == ["__init__", "core"]


def test_the_views_bytecode_does_not_outlive_a_file_beside_it(env):
    for value in "12":  # as in two reproducible container images that share a home
        write(env.site / "beside.py", f"print({value})\n")
        os.utime(env.site / "beside.py", (0, 0))
        assert env.output("import beside") == value


def test_a_relative_rpath_leads_out_of_the_package(env):
    (env.folder / "lib/deps").mkdir()
    tool("gcc", "-shared", "-xc", "-", "-o", env.folder / "lib/deps/libdep.so", stdin=b"int dep() { return 7; }")
    link = ["-L", env.folder / "lib/deps", "-ldep", "-Wl,-rpath,$ORIGIN/../../../deps"]
    source = b"int dep(); int f() { return dep(); }"
    tool("gcc", "-shared", "-xc", "-", "-o", env.site / "flashinfer/f.so", *link, stdin=source)
    assert env.output("import ctypes, flashinfer as f; print(ctypes.CDLL(f.__path__[0] + '/f.so').f())") == "7"


def test_the_status_and_signals_are_the_commands(env):
    assert env.start("sh", "-c", "exit 42")().status == 42
    assert env.start("sh", "-c", "kill -PIPE $$")().status == -signal.SIGPIPE


def test_a_command_that_cannot_see_the_view_is_refused(env, tmp_path):
    write(tmp_path / "script", f"#!{env.python} -sE\n")
    for command in [
        [env.python, "-X", "dev", "-uI", "-c", "pass"],
        [tmp_path / "script"],
        ["sh", "-c", f"exec {env.python} -S x.py"],
        ["bash", "-eo", "pipefail", "-c", f"cd /;{env.python} -I x.py"],
        ["sh", "-c", "cd / # why\nunset A PYTHONPATH; true"],
        ["sh", "-c", "cd / && gosu x true"],
        ["env", "-u", "A", "-i", "true"],
        ["srun", "-N2", "--export=A=1", "true"],
        ["torchrun", env.site / "flashinfer/core.py"],
        ["env", "PYTHONPATH=.", "true"],
        [env.python, env.site / "flashinfer/core.py"],
    ]:
        assert "would not see" in env.project.refused("run img --python", env.python, "--", *command)
    assert env.start("env", env.python, "-c", "pass", "-I", "-i", "ssh", "srun", "--export=ALL,A=1")().status == 0
    env.project.run("apply img --python", env.python)
    assert "added.pth" in env.project.refused("run img --without files --python", env.python, "--", "true")


def test_ranks_share_a_view_that_no_killed_start_has_spoilt(env, tmp_path):
    for at in (4, 25):
        assert env.start("true", fault=Fault("kill", at, str(tmp_path / "cache")))().status == -signal.SIGKILL
    ranks = [env.start("sh", "-c", "echo $SERIES_VIEW") for _ in range(8)]
    (view,) = {Path(rank().out.strip()) for rank in ranks}
    assert sorted(os.listdir(view.parent)) == [view.name, "lock"]
    assert Path(f"{view}/tree{env.site}/flashinfer/weights.bin").is_symlink()


def test_a_view_is_reused_only_while_it_and_the_install_are_unchanged(env):
    first, file = env.view(), env.site / "flashinfer/data/csrc/k.cu"
    times = (file.stat().st_atime_ns, file.stat().st_mtime_ns)
    os.utime(file, ns=times)  # as when the image is unpacked again
    assert env.view() == first
    write(file, file.read_text().upper())
    os.utime(file, ns=times)
    second = env.view()
    assert Path(f"{second}/tree{file}").read_text().startswith("#INCLUDE")
    write(Path(f"{second}/tree{env.site}/flashinfer/core.py"), "VALUE = 9\n")
    assert env.output(SHOW) == "2"
    (env.view() / "python/sitecustomize.py").unlink()
    assert env.output("import sys; print(sys.hooked)") == "1"


def test_a_cleaner_cannot_leave_a_later_worker_unpatched(env):
    done = env.start("sh", "-c", f"rm $SERIES_VIEW/tree{env.site}/added.pth; {env.python} -c 'print(1)'")()
    assert (done.status, done.out) == (1, "")
    assert "the view is damaged" in done.err
    view = env.view()
    Path(f"{view}/tree{env.folder}/bin").unlink()
    write(env.folder / "share/later", "")
    assert env.view() == view
    assert {"bin", "share"} <= set(os.listdir(f"{view}/tree{env.folder}"))


def test_pruning_takes_the_views_that_no_program_is_on(env):
    unused = env.view()
    prune = [sys.executable, "-m", "patchseries", "vendor", "--prune"]
    assert "of unused views" in env.project.run("vendor --prune --dry-run").out
    assert unused.exists()
    assert env.start("sh", "-c", '"$@"', "sh", *prune, options="img --without value")().status == 0
    assert not unused.exists()
    (used,) = unused.parent.glob("*-0")
    # As a worker whose launcher has ended.
    done = subprocess.run(prune, env={**env.project.env, "PYTHONPATH": f"{used}/python"}, cwd=env.project.root)
    assert (done.returncode, used.exists()) == (0, True)
    env.project.run("vendor --prune")
    assert not used.exists()
    assert (env.site / "flashinfer/weights.bin").exists()


@pytest.fixture
def public():
    """A folder that another user can reach."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        yield Path(folder)


@as_root
def test_a_user_with_no_home_gets_a_view_that_nobody_else_could_plant(env, public):
    env.project.run("export img --format pyz -o", public / "fix.pyz")
    site = env.project.install(name=public / "site")
    before, scratch = snapshot(site), public / "scratch"

    def run(group=NOBODY):
        code = f"{SHOW}; import os; os.environ['HOME']; os.makedirs(os.environ['FLASHINFER_WORKSPACE_BASE'])"
        command = ["/usr/bin/python3", public / "fix.pyz", "run", "--site", site, "--", "/usr/bin/python3", "-c", code]
        settings = {"SERIES_VIEW_DIR": str(scratch)}
        return subprocess.run(command, env=settings, cwd="/", user=NOBODY, group=group, capture_output=True, text=True)

    assert "hint: mount one" in run().stderr
    (scratch / f"series-views-{NOBODY}").mkdir(parents=True)
    assert "is not this user's alone" in run().stderr
    (scratch / f"series-views-{NOBODY}").rmdir()
    scratch.chmod(0o777)
    assert "another user could replace" in run().stderr
    os.chown(scratch, NOBODY, 100)
    scratch.chmod(0o770)
    assert "another user could replace" in run(group=100).stderr
    scratch.chmod(0o1777)
    done = run()
    assert (done.returncode, done.stdout) == (0, "2\n"), done.stderr
    assert snapshot(site) == before


@as_root
def test_bisect_uses_views_of_an_install_that_cannot_be_written(env, public):
    site = env.project.install(name=public / "site")
    shutil.copytree(env.project.root, public / "repo")
    (public / "scratch").mkdir()
    os.chown(public / "scratch", NOBODY, NOBODY)
    env.project.env["SERIES_CACHE_DIR"] = str(public / "scratch")
    before, test = snapshot(site), ["/usr/bin/python3", "-c", "import flashinfer.core as c; exit(c.VALUE - 1)"]
    done = env.project.run("bisect img --site", site, "--", *test, cwd=public / "repo", user=NOBODY)
    assert done.out == "flashinfer-python/value.patch is the first bad patch\n"
    assert snapshot(site) == before
    assert os.listdir(public / f"scratch/series-views-{NOBODY}") == []


def test_the_pyz_takes_a_view_when_asked_and_is_applied_in_it(env, tmp_path):
    env.project.run("export img --format pyz -o", pyz := tmp_path / "fix.pyz")
    before, settings = snapshot(env.site), {"SERIES_VIEW_DIR": str(tmp_path / "views"), "PYTHONPATH": ""}
    assert "img: applied" in tool(env.python, pyz, "run", "--view", "--", env.python, pyz, "status", env=settings)
    assert snapshot(env.site) == before
