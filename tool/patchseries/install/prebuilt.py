"""Prebuilt modules, which a package that compiles at run time loads without a look at the patched source.

A package `x` takes them from the distribution `x-jit-cache`, or from its own `x/data/aot`. A patch's header may say
which of them are built from what it changes, in a `Prebuilt-Modules:` field.

Python itself does the like with an extension module that stands beside the source file of its name.
"""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase

from patchseries.errors import SeriesError, abridged
from patchseries.install.bundle import Package
from patchseries.install.guard_program import extensions_beside, modules_in
from patchseries.install.locate import Site
from patchseries.model.packages.metadata import import_names, normalized
from patchseries.model.patch.values import Patch

FIELD = "Prebuilt-Modules"
_KNOWN_TO_SHIP_MODULES = ("flashinfer",)
_BUILD_INPUTS = (".c", ".cc", ".cpp", ".cu", ".cuh", ".h", ".hpp", ".inl", ".hip", ".rs", ".cmake", "CMakeLists.txt")


def _may_be_bypassed(patch: Patch, declared: Mapping[str, list[str]]) -> bool:
    """Whether prebuilt modules could bypass the patch: as its header says, or else unless it changes only Python."""
    if patch.name in declared:
        return bool(declared[patch.name])
    return any(not path.endswith((".py", ".pyi")) or "/jit/" in path for path in patch.paths)


def bypassable(patches: list[Patch], declared: Mapping[str, list[str]]) -> tuple[tuple[str, list[str]], ...]:
    """Each patch that prebuilt modules may bypass, with the globs of their names, for a guard to look for."""
    return tuple((x.name, declared.get(x.name, ["*"])) for x in patches if _may_be_bypassed(x, declared))


def bypass_warnings(package: str, patches: list[Patch], declared: Mapping[str, list[str]]) -> Iterator[str]:
    """A warning for each patch that prebuilt modules may bypass, for exports that cannot look at the install."""
    top = import_names(package)[-1]
    for patch in (patch for patch in patches if _may_be_bypassed(patch, declared)):
        if patch.name in declared or top in _KNOWN_TO_SHIP_MODULES:
            named = f" named {' or '.join(declared[patch.name])}" if patch.name in declared else ""
            yield (
                f"prebuilt modules{named} in {top}-jit-cache or {top}/data/aot would bypass {patch.name}; "
                f"where they are installed, importing {top} will fail"
            )


def prebuilt_errors(package: Package, declared: Mapping[str, list[str]], root: str, site: Site) -> list[SeriesError]:
    """An error for each patch and each place whose prebuilt modules may bypass it."""
    patches = [patch for patch in package.patches if _may_be_bypassed(patch, declared)]
    errors = [
        SeriesError(
            f"Python imports the prebuilt {compiled} in place of {path}",
            hint="delete it, or pass --allow-prebuilt if it is for another version of Python",
            code="prebuilt-modules",
        )
        for path in package.pristine_digests()
        for compiled in extensions_beside(os.path.join(root, path))
    ]
    errors += _unbuilt_errors(package.name, patches, root)
    for place, removal, modules in _module_folders(package, root, site) if patches else ():
        for patch in patches:
            if patch.name not in declared:
                message = f"{place} holds prebuilt modules, which may bypass {patch.name}"
                details = [f"its header has no {FIELD} field to say which modules are built from what it changes"]
                hint = f"add `{FIELD}: none` or their names to the header; or {removal}, or pass --allow-prebuilt"
            elif found := [name for name in modules if any(fnmatchcase(name, glob) for glob in declared[patch.name])]:
                message, details = f"{place} holds prebuilt modules that bypass {patch.name}", abridged(found)
                hint = f"delete those modules, or {removal}; or pass --allow-prebuilt if you use none of them"
            else:
                continue
            errors.append(SeriesError(message, details=details, hint=hint, code="prebuilt-modules"))
    return errors


def _unbuilt_errors(package: str, patches: list[Patch], root: str) -> Iterator[SeriesError]:
    """Errors for sources such as a checkout's csrc/, from which the package's extension modules were built already."""
    own = [name for name in import_names(package) if os.path.isdir(os.path.join(root, name))]
    for patch in patches:
        sources = [x for x in patch.paths if x.partition("/")[0] not in own and x.endswith(_BUILD_INPUTS)]
        built = [f"{top}/{x}" for top in own for x in sorted(os.listdir(f"{root}/{top}")) if x.endswith(".so")]
        if sources and built:
            yield SeriesError(
                f"{built[0]} was built before {patch.name} changed {sources[0]}",
                hint=f"pass --allow-prebuilt, then build {package} again; or add `{FIELD}: none` to the patch's header",
                code="prebuilt-modules",
            )


def _module_folders(package: Package, root: str, site: Site) -> Iterator[tuple[str, str, list[str]]]:
    """Each place that the package takes prebuilt modules from: its name, how to be rid of it, and its modules."""
    tops = sorted({*import_names(package.name), *(path.partition("/")[0] for path in package.pristine_digests())})
    for top in tops:
        folder = os.path.join(root, top, "data", "aot")
        if modules := modules_in(folder):
            yield folder, "delete that folder", modules
        for name, (install, *_) in site.installs.items():
            if name.startswith(f"{normalized(top)}-jit-cache"):
                own = sorted({f"{top}_jit_cache", name.replace("-", "_")})
                modules = [module for each in own for module in modules_in(f"{install.find_root(own)}/{each}")]
                yield name, f"run `pip uninstall {name}`", modules
