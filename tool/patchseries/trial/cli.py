"""The arguments and output of `series test` and `series bisect`."""

from typing import Annotated

import typer

from patchseries.errors import at_most_one
from patchseries.terminal.app import Image, ImageOption, app, show, stop_as_on_ctrl_c, workspace
from patchseries.terminal.grammar import wants_json
from patchseries.terminal.options import (
    AllowDrift,
    AllowPrebuilt,
    Installed,
    Markdown,
    OnTop,
    Python,
    Site,
    image_and_command,
    targets_install,
)


@app.command(epilog="Example: series test glm53-sm90 --python /opt/venv/bin/python --junit tests.xml")
def test(
    image: Image = None,
    patches: Annotated[
        list[str] | None, typer.Option("-P", "--patch", metavar="PATCH", help="Test only this patch. Repeats.")
    ] = None,
    every: Annotated[bool, typer.Option("-a", "--all", help="Test every image.")] = False,
    installed: Annotated[bool, typer.Option("--installed", help="Run on views of this Python's packages.")] = False,
    python: Annotated[str | None, typer.Option(metavar="EXE", help="Run on views of that Python's packages.")] = None,
    site: Annotated[str | None, typer.Option(metavar="DIR", help="Run on views of the packages in DIR.")] = None,
    timeout: Annotated[float, typer.Option(metavar="SECONDS", help="The time limit of each run.")] = 600,
    jobs: Annotated[int, typer.Option("-j", "--jobs", metavar="N", help="Run N commands at once.")] = 1,
    as_markdown: Markdown = False,
    junit: Annotated[str | None, typer.Option(metavar="FILE", help="Also write JUnit XML to FILE.")] = None,
) -> None:
    """Run each patch's Test-Command with the patch and without it, to show that it works and is needed."""
    from patchseries.trial.output import junit_xml, markdown_lines, plain_lines
    from patchseries.trial.proof import prove

    at_most_one({"--json": wants_json(), "--markdown": as_markdown})
    stop_as_on_ctrl_c()
    opened = workspace()
    proofs = prove(
        opened,
        image,
        patches=patches or (),
        every=every,
        installed=targets_install(installed, python, site) and site is None,
        site=site,
        python=python,
        timeout=timeout,
        jobs=jobs,
    )
    show(proofs, *(markdown_lines if as_markdown else plain_lines)(proofs))
    if junit is not None:
        (report := opened.start / junit).parent.mkdir(parents=True, exist_ok=True)
        report.write_bytes(junit_xml(proofs))
    raise typer.Exit(0 if proofs.ok else 1)


@app.command(epilog="Example: series bisect glm53-sm90 --installed -- python3 check_answers.py")
def bisect(
    words: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[IMAGE] -- COMMAND...",
            help="The command exits with 0 for good, 125 for cannot test, and 1 to 127 for bad.",
        ),
    ] = None,
    image: ImageOption = None,
    installed: Installed = False,
    python: Python = None,
    site: Site = None,
    allow_drift: AllowDrift = False,
    allow_prebuilt: AllowPrebuilt = False,
    on_top: OnTop = False,
) -> None:
    """Find the first patch with which a command fails, in the vendor folder or in installed packages."""
    from patchseries.trial.bisect import bisect

    image, command = image_and_command("bisect", words, image)
    stop_as_on_ctrl_c()
    result = bisect(
        workspace(),
        image,
        command,
        installed=targets_install(installed, python, site),
        site=site,
        python=python,
        allow_drift=allow_drift,
        allow_prebuilt=allow_prebuilt,
        on_top=on_top,
    )
    if result.first_bad:
        show(result, f"{result.first_bad} is the first bad patch")
    else:
        show(
            result,
            "some states could not be tested; the first bad patch is one of:",
            *(f"  {x}" for x in result.candidates),
        )
    raise typer.Exit(0 if result.first_bad else 1)
