"""The files that put `guard_program` beside a patched package, and those that load a checkout's new files.

A guard is NAME.py, the program with its data, and NAME.pth, which runs it when the package is imported. Python reads no
.pth file in a checkout or on PYTHONPATH, so the `__init__.py` of a package with a compile cache calls it too.

A package has one guard for all the series in its receipt. An overlay or a diff cannot know what else is there, so its
guard is named for its image too. Several guards work together, each with a cache folder inside the other's.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping

from patchseries.install import guard_program
from patchseries.install.caches import as_in_wheel, caches_at_risk
from patchseries.install.guard_program import CALL_MARK, PREFIX, Guard, less_call
from patchseries.install.receipt import Receipt
from patchseries.model.packages.metadata import import_names, normalized
from patchseries.model.patch.values import File, fingerprint, split_lines

# A start pays for this line alone. runpy leaves no bytecode, which could outlive a newer guard of the same size.
_FINDER = (
    "import sys; sys.meta_path.insert(0, type('SeriesGuard', (), {{'find_spec': staticmethod("
    "lambda name, path=None, target=None, folder=sys._getframe(1).f_locals['sitedir']: "
    "__import__('runpy').run_path(folder + '/{stem}.py')['GUARD'].find_spec(name) if name in {modules!a} else None"
    ")}}))\n"
)
_CALL = (
    '[__import__("runpy").run_path(str(guard))["GUARD"].enter() for guard in '
    'sorted(__import__("pathlib").Path(__path__[0]).parent.glob("{stem}[-.]*py"))]' + CALL_MARK + "\n"
)
_MODULE_FINDER = (
    "import sys; sys.meta_path.append(type('SeriesModules', (), {{'find_spec': staticmethod("
    "lambda name, path=None, target=None: __import__('importlib.machinery').machinery.PathFinder"
    ".find_spec(name, [{root!a}]) if name in {modules!a} else None"
    ")}}))\n"
)


def guard_of(package: str, digests: Mapping[str, str | None]) -> Guard:
    """The guard that moves the caches which the patched files with these digests put at risk."""
    paths = [as_in_wheel(package, path) for path in digests]
    tops = {path.partition("/")[0].removesuffix(".py") for path in paths}
    return Guard(
        normalized(package),
        sorted(filter(str.isidentifier, tops)),
        [cache.variable for cache in caches_at_risk(paths)],
        fingerprint(dict(digests)),
        sources=tuple(sorted(path for path in digests if path.endswith(".py"))),
    )


def receipt_guard(package: str, receipt: Receipt) -> Guard:
    """The guard that `apply` or a wheel leaves."""
    guard = guard_of(package, receipt.after)
    return guard._replace(
        bypassed_by=tuple(patch for layer in receipt.layers for patch in layer.bypassed_by),
        sources=() if any(layer.prebuilt for layer in receipt.layers) else guard.sources,
    )


def guard_files(guard: Guard) -> dict[str, File]:
    """By their paths in the folder that holds the package, or in its site folder."""
    stem = guard_stem(guard.package, guard.image)
    program = guard_program.__loader__.get_data(guard_program.__file__)  # type: ignore[union-attr]  # in a pyz too
    return {
        f"{stem}.pth": File(_FINDER.format(stem=stem, modules=guard.modules).encode()),
        f"{stem}.py": File(program + f"\n\nGUARD = {guard!a}\n".encode()),
    }


def calling_guards(package: str, init: File) -> File:
    """A package's `__init__.py` that first runs its guards, for a folder whose .pth files are not read."""
    import ast

    init = without_call(init)  # a pinned container image may have an overlay already
    lines, body = split_lines(init.data), ast.parse(init.data).body
    opening = body[:1] if body and isinstance(body[0], ast.Expr) and isinstance(body[0].value, ast.Constant) else []
    opening += [node for node in body if isinstance(node, ast.ImportFrom) and node.module == "__future__"]
    at = (opening[-1].end_lineno or 0) if opening else body[0].lineno - 1 if body else len(lines)
    if not opening and body and (decorators := getattr(body[0], "decorator_list", None)):
        at = decorators[0].lineno - 1
    bom = b"\xef\xbb\xbf" if init.data.startswith(b"\xef\xbb\xbf") else b""
    head, tail = (b"".join(part).removeprefix(bom) for part in (lines[:at], lines[at:]))
    head += b"\n" if head and not head.endswith(b"\n") else b""
    return init._replace(data=bom + head + _CALL.format(stem=guard_stem(package)).encode() + tail)


def without_call(file: File) -> File:
    return file._replace(data=less_call(file.data))


def is_guard_file(path: str) -> bool:
    return path.startswith(PREFIX) and "/" not in path


def checkout_loader(package: str, root: str, hidden: Iterable[str]) -> dict[str, File]:
    """A .pth file for the site, which loads the .pth files and top-level modules that a series adds to a checkout."""
    paths = sorted(hidden)
    modules = [found[1] for path in paths if (found := re.fullmatch(r"(\w+)(/__init__)?\.py", path))]
    lines = [_MODULE_FINDER.format(root=root, modules=modules)] if modules else []
    lines += [f"import site; site.addpackage({root!a}, {x!a}, None)\n" for x in paths if re.fullmatch(r"[^/]+\.pth", x)]
    return {loader_name(package): File("".join(lines).encode())} if lines else {}


def guard_stem(package: str, image: str = "") -> str:
    name = re.sub(r"[^A-Za-z0-9.-]", lambda found: f"_{ord(found[0]):x}", image)
    return f"{PREFIX}{import_names(package)[0]}" + (name and f"-{name}")


def loader_name(package: str) -> str:
    """It sorts after the .pth file of the editable install itself, so that what it loads can import the package."""
    return f"zz-series-checkout-{import_names(package)[0]}.pth"
