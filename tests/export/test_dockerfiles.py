"""Each Dockerfile, compose file and pod of the manual, taken from its page, gives a container with the patched code."""

import json
import re
import sys

import pytest
import yaml

from support.containers import Buildah
from support.images import SITE
from support.index import Index
from support.project import CHECKOUT, Project, replacing, snapshot, tool, write

pytestmark = pytest.mark.slow
PAGE = (CHECKOUT / "docs/guides/docker.md").read_text()
VLLM, SGLANG = "vllm/vllm-openai:v0.30.0", "lmsysorg/sglang:v0.5.21"
HEADER = "flashinfer/data/include/tile.cuh"
SGLANG_PASS = "sglang/srt/compilation/model.py"
# One of the modules that the real flashinfer-jit-cache holds.
BF16_MLA = (
    "batch_mla_attention_dtype_q_bf16_dtype_kv_bf16_dtype_o_bf16_dtype_idx_i32_head_dim_ckv_512_head_dim_kpe_64"
    "_profiler_False"
)
JIT_CACHE = {
    f"flashinfer_jit_cache/jit_cache/{BF16_MLA}/{BF16_MLA}.so": "",
    "flashinfer_jit_cache-0.6.18.post1+cu130.dist-info/METADATA": "Name: flashinfer-jit-cache\n",
}
SERVER = "import json, os\nfrom {0} import model\nprint(json.dumps([model.state(), dict(os.environ)]))\n"
VLLM_MODEL = "import flashinfer\n\n\ndef state():\n    return 'stock ' + flashinfer.TILE\n"
SGLANG_MODEL = "def state():\n    return 'stock'\n"
READS_HEADER = "TILE = open(__file__.replace('__init__.py', 'data/include/tile.cuh')).read().strip()\n"


def blocks(text, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


DOCKERFILES = [
    pytest.param(text, id=f"{page.stem}-{number}", marks=[pytest.mark.real] * ("patchseries-" in text))
    for page in sorted((CHECKOUT / "docs").rglob("*.md"))
    for number, text in enumerate(blocks(page.read_text(), "dockerfile"), 1)
]


@pytest.fixture(scope="module")
def shipped(tmp_path_factory):
    """Two series with the names that the manual uses, on tiny packages, exported as it says; and their two bases."""
    folder, index = tmp_path_factory.mktemp("shipped"), Index()
    project = Project(folder / "repo", {"SERIES_CACHE_DIR": str(folder / "cache"), "PIP_INDEX_URL": index.url}, index)
    project.run("init")
    vllm = {"vllm/__init__.py": "", "vllm/__main__.py": SERVER.format("vllm"), "vllm/model.py": VLLM_MODEL}
    sglang = {"sglang/__init__.py": "", "sglang/launch_server.py": SERVER.format("sglang.srt.compilation")}
    wheels = [
        project.pin(vllm, "vllm", "0.30.0"),
        project.pin({"flashinfer/__init__.py": READS_HEADER, HEADER: "32\n"}, "flashinfer-python", "0.6.18.post1"),
        project.pin(sglang | {SGLANG_PASS: SGLANG_MODEL}, "sglang", "0.5.21"),
    ]
    tile = "Prebuilt-Modules: *_e4m3_*\n\n" + replacing("32", "16", HEADER, "32\n")
    project.add("vllm/p.patch", replacing("stock", "patched", "vllm/model.py", VLLM_MODEL), "glm53-sm90", sync=False)
    project.add("flashinfer-python/p.patch", tile, "glm53-sm90", sync=False)
    project.add("sglang/p.patch", replacing("stock", "patched", SGLANG_PASS, SGLANG_MODEL), "qwen38-qsa")
    for command in re.findall(r"^series (export .*)", PAGE, re.MULTILINE):
        project.run(command)
    index.shutdown()
    index.server_close()

    def files_of(name, *filenames):
        return {path: data for path, (data, _) in snapshot(project.install(*filenames, name=name)).items()}

    buildah = Buildah(folder / "buildah")
    buildah.add_vllm_base(VLLM, files_of("vllm", *wheels[:2]) | JIT_CACHE)
    buildah.add_sglang_base(SGLANG, files_of("sglang", wheels[2]))
    return project, buildah


def assert_patched(base, printed, caches="/root/.cache"):
    wanted, variable = {
        VLLM: ("patched 16", "FLASHINFER_WORKSPACE_BASE"),
        SGLANG: ("patched", "SGLANG_CACHE_DIR"),
    }[base]
    state, environment = json.loads(printed)
    assert state == wanted
    assert re.fullmatch(caches + "/[^/]+/series-[0-9a-f]{16}", environment[variable])


@pytest.mark.parametrize("dockerfile", DOCKERFILES)
def test_dockerfile(shipped, dockerfile):
    project, buildah = shipped
    base = re.findall(r"^FROM (\S+)", dockerfile, re.MULTILINE)[-1]
    if "patchseries-" in dockerfile:
        tool(sys.executable, "-m", "pip", "wheel", "-q", "-w", project.root / "dist", CHECKOUT)
    image = buildah.build(dockerfile, project.root)
    assert_patched(base, buildah.run(image, buildah.entrypoint(image)))


def test_compose_file(shipped):
    project, buildah = shipped
    (service,) = yaml.safe_load(blocks(PAGE, "yaml")[0])["services"].values()
    for volume in service["volumes"]:
        (project.root / volume.partition(":")[0]).mkdir(exist_ok=True)
    volumes = [f"{project.root}/{volume}" for volume in service["volumes"]]
    assert json.loads(buildah.run(VLLM, ["vllm"]))[0] == "stock 32"
    assert_patched(VLLM, buildah.run(service["image"], service["entrypoint"] + service["command"], volumes))


@pytest.fixture
def pod(shipped, tmp_path):
    """Runs a command, by default its own, in the container of the manual's pod. Its volumes are as a kubelet's."""
    project, buildah = shipped
    spec = yaml.safe_load(blocks((CHECKOUT / "docs/guides/clusters.md").read_text(), "yaml")[0])["spec"]
    (container,) = spec["containers"]
    assert container["securityContext"]["readOnlyRootFilesystem"]
    write(tmp_path / "fixes/..data/fixes.pyz", (project.root / "dist/fixes.pyz").read_bytes())
    (tmp_path / "fixes/fixes.pyz").symlink_to("..data/fixes.pyz")
    for name in ("models", "scratch"):
        (tmp_path / name).mkdir()
        (tmp_path / name).chmod(0o777)

    def run(command=container["command"], env=container["env"], unmounted=None):
        mounts = (x for x in container["volumeMounts"] if x["name"] != unmounted)
        volumes = [f"{tmp_path / x['name']}:{x['mountPath']}:{'ro' if x.get('readOnly') else 'rw'}" for x in mounts]
        command = ["/usr/bin/env", "-u", "HOME", *(f"{x['name']}={x['value']}" for x in env), *command]
        user = f"{container['securityContext']['runAsUser']}:0"
        return buildah.run_hardened(container["image"], command, volumes, user)

    return run


def test_pod(pod):
    conditions = pod(["sh", "-c", f"id -u; touch /tmp/x /opt/x /{SITE}/x /dev/shm/x"])
    assert (conditions.stdout, conditions.stderr.count("Read-only file system")) == ("54321\n", 3), conditions.stderr
    first, second = pod(), pod()
    assert first.returncode == 0, first.stderr
    assert_patched(VLLM, first.stdout, "/tmp/.cache")
    assert json.loads(second.stdout)[1]["SERIES_VIEW"] == json.loads(first.stdout)[1]["SERIES_VIEW"]
    assert json.loads(pod(["vllm"]).stdout)[0] == "stock 32"


def test_pod_with_no_home(pod):
    done = pod(env=[])
    assert done.returncode == 0, done.stderr
    assert_patched(VLLM, done.stdout, "/tmp/.+")


def test_pod_with_no_writable_folder_is_told_what_to_mount(pod):
    done = pod(env=[], unmounted="scratch")
    assert (done.returncode, done.stdout) == (1, "")
    assert re.search("^error: there is no writable folder.*^hint: mount .*emptyDir", done.stderr, re.M | re.S)


@pytest.mark.real
def test_all_shipped_series_fit_in_one_config_map(glm):
    glm.copy_shipped(*(images := [path.name for path in (CHECKOUT / "series").iterdir()]))
    glm.run("export --format pyz -o fixes.pyz", *images)
    assert (glm.root / "fixes.pyz").stat().st_size < 2**20


@pytest.mark.real
def test_the_first_dockerfile_ships_the_real_series_beside_prebuilt_modules(glm, tmp_path):
    paths = glm.json("export glm53-sm90 --format pyz -o dist/glm53-sm90.pyz")["files"]
    glm.run("push 0")
    vendor = glm.root / "vendor/glm53-sm90"
    wanted = [*paths, *(path.relative_to(vendor) for path in vendor.glob("*.dist-info/METADATA"))]
    buildah = Buildah(tmp_path / "buildah")
    buildah.add_vllm_base(VLLM, {str(path): (vendor / path).read_bytes() for path in wanted} | JIT_CACHE)
    write(tmp_path / "context/dist/glm53-sm90.pyz", (glm.root / "dist/glm53-sm90.pyz").read_bytes())
    image = buildah.build(blocks(PAGE, "dockerfile")[0], tmp_path / "context")
    glm.run("apply")
    inside = buildah.run(image, ["/bin/cat", *(f"/{SITE}/{path}" for path in paths)])
    assert inside == "".join(glm.vendored(path, "glm53-sm90") for path in paths)
