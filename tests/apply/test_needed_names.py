"""`--without` refuses to leave out a patch whose names a later one uses."""

import subprocess
import sys

import pytest

from support.project import unified

FAR = "\n" * 10
FILES = {
    "demo/__init__.py": "",
    "demo/lib.py": f"# top\n{FAR}class Request:\n    def __init__(self, size):\n        pass\n{FAR}# bottom\n",
    "demo/app.py": "from demo import lib\n\n\ndef run(request):\n    return request.size\n",
    "demo/kernel.cuh": f"// top\n{FAR}// bottom\n",
}
APP = "demo/app.py", "return request.size"


def two_patches(project, first, second):
    filename = project.pin(FILES)
    files = dict(FILES)
    for name, (path, old, new) in (("first", first), ("second", second)):
        before = files.get(path, "")
        files[path] = before.replace(old, new) if before else new
        project.add(f"demo/{name}.patch", unified(path, before, files[path]))
    return filename


@pytest.mark.parametrize(
    ("first", "second", "name"),
    [
        (("demo/lib.py", "# top", "def helper(): ..."), (*APP, "return lib.helper()"), "helper"),
        (("demo/lib.py", "# top", "LIMIT = 1"), (*APP, "from demo.lib import LIMIT"), "LIMIT"),
        (("demo/lib.py", "# top", "import os"), ("demo/lib.py", "# bottom", "os.getcwd()"), "os"),
        (("demo/lib.py", "pass", "self.ids = []"), (*APP, "return request.ids"), "ids"),
        (("demo/lib.py", "size)", "size, pad=0)"), (*APP, "return lib.Request(1, pad=2)"), "pad"),
        (("demo/lib.py", "# top", "LIMIT = 1"), (*APP, "return f'at most {lib.LIMIT}'"), "LIMIT"),
        (("demo/extra.py", "", "X = 1\n"), (*APP, "import demo.extra"), "extra"),
        (("demo/kernel.cuh", "// top", "int tile();"), ("demo/kernel.cuh", "// bottom", "int n = tile();"), "tile"),
    ],
)
def test_a_patch_whose_name_is_used_cannot_be_left_out(project, first, second, name):
    two_patches(project, first, second)
    said = project.refused("apply --without first")
    assert "demo/second.patch needs demo/first.patch" in said
    assert f"it uses {name}," in said
    project.run("apply --without first --without second")


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (("demo/lib.py", "# top", "def helper(): ..."), (*APP, "return 'lib.helper'  # lib.helper")),
        (("demo/lib.py", "# top", "import os"), (*APP, "import os")),
        (("demo/lib.py", "# top", "import os"), ("demo/lib.py", "# bottom", "import os\nos.getcwd()")),
        (("demo/lib.py", "pass", "self.size = size"), (*APP, "return request.size + 1")),
        (("demo/lib.py", "pass", "count = 1"), (*APP, "return request.count")),
    ],
)
def test_a_name_that_is_only_spelled_alike_is_no_need(project, first, second):
    two_patches(project, first, second)
    assert "demo/first.patch was left out" in project.run("apply --without first").out


def test_installs_and_exports_refuse_too(project):
    site = project.install(two_patches(project, ("demo/lib.py", "# top", "LIMIT = 1"), (*APP, "return lib.LIMIT")))
    assert "it uses LIMIT" in project.refused("export --format diff -o ../out --without first")
    project.run("export --format pyz -o", pyz := site.parent / "img.pyz")
    done = subprocess.run([sys.executable, "-S", pyz, "--site", site, "--without", "first"], capture_output=True)
    assert (done.returncode, b"it uses LIMIT" in done.stderr) == (1, True)
    project.run("apply --site", site)
    project.clear_cache()
    assert "it uses LIMIT" in project.refused("--offline apply --without first --site", site)
