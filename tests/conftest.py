import gc
import os
import shutil
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from support.downloads import made_once
from support.images import Registry
from support.index import Index
from support.project import DEMO, Project, replacing, tool

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    """Leave out the slow tests unless -m names them. A default -m would be lost to any other, such as `not real`."""
    if "slow" not in config.option.markexpr:
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("slow")])
        items[:] = [item for item in items if not item.get_closest_marker("slow")]


def pytest_collection_finish():
    gc.freeze()  # The modules and the tests stay to the end, so no collection needs to walk them.


def pytest_sessionfinish():
    gc.unfreeze()  # Triton reports as a leak whatever is not collected at exit.


@pytest.fixture
def index():
    with Index() as server:
        yield server
        server.shutdown()


def project_in(folder, index):
    env = {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "HOME": str(folder / "home"),
        "SERIES_CACHE_DIR": str(folder / "cache"),
        "PIP_INDEX_URL": index.url,
    }
    return Project(folder / "repo", env, index)


@pytest.fixture(scope="session")
def templates(tmp_path_factory):
    """What the commands behind `project` and `demo` leave on disk. Hundreds of tests start from a copy."""
    folder = tmp_path_factory.mktemp("templates")
    with Index() as index:
        project = project_in(folder / "demo", index)
        project.run("init")
        shutil.copytree(folder / "demo", folder / "empty")
        project.pin()
        project.add("demo/one.patch", "Subject: One\n\n" + replacing("x + 2", "x + 20"), sync=False)
        project.add("demo/two.patch", "Subject: Two\n\n" + replacing("LIMIT = 1", "LIMIT = 2", "demo/util.py"))
        index.shutdown()
    return folder


@pytest.fixture
def project(tmp_path, index, templates):
    """An empty repository, in a cleared environment that knows only the loopback index."""
    shutil.copytree(templates / "empty", tmp_path, dirs_exist_ok=True)
    return project_in(tmp_path, index)


@pytest.fixture
def demo(project, tmp_path, templates):
    """One image, `img`, with two patches on two files."""
    project.index.publish("demo", "1.0", DEMO)
    shutil.copytree(templates / "demo", tmp_path, dirs_exist_ok=True)
    return project


@pytest.fixture(scope="session")
def real_downloads(tmp_path_factory):
    """One folder for all tests on real releases, and for all of xdist's workers.

    Runs on the same commit share it too, if SERIES_TEST_DOWNLOADS names it.
    """
    if named := os.environ.get("SERIES_TEST_DOWNLOADS"):
        return Path(named).absolute()
    base = tmp_path_factory.getbasetemp()
    return (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "real"


@pytest.fixture
def glm(tmp_path, real_downloads):
    """A repository that holds only glm53-sm90, on the user's own index."""
    project = Project(tmp_path / "repo", os.environ | {"SERIES_CACHE_DIR": str(real_downloads / "cache")})
    project.copy_shipped("glm53-sm90")
    return project


@pytest.fixture(scope="session")
def real_wheel(real_downloads):
    """Gives the path of a release's x86-64 wheel, as pip downloads it."""

    def download(requirement):
        platforms = [f"--platform=manylinux{tag}_x86_64" for tag in ("1", "_2_28", "_2_34")]
        options = ["--no-deps", "--only-binary=:all:", "--python-version=3.12", *platforms]
        folder = made_once(
            real_downloads / "wheels" / requirement,
            lambda folder: tool(sys.executable, "-m", "pip", "download", *options, "-d", folder, requirement),
        )
        return next(folder.iterdir())

    return download


@pytest.fixture(scope="session")
def registry(tmp_path_factory):
    server = Registry(tmp_path_factory.mktemp("registry"))
    yield server
    server.stop()
