"""Each Dockerfile and compose file of the manual, taken from its page, gives a container that runs the patched code."""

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


def assert_patched(base, printed):
    wanted, variable = {
        VLLM: ("patched 16", "FLASHINFER_WORKSPACE_BASE"),
        SGLANG: ("patched", "SGLANG_CACHE_DIR"),
    }[base]
    state, environment = json.loads(printed)
    assert state == wanted
    assert re.fullmatch("/root/.cache/[^/]+/series-[0-9a-f]{16}", environment[variable])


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
