"""`series resolve --brief`."""

import json

from support.project import DEMO, unified

BODY = "".join(f"    total = accumulate_weighted(total, stage_{n})\n" for n in range(12))
OLD = f"import os\n\n\n@cached\ndef run(total):\n{BODY}    return finish(total)\n\n\ndef other():\n    return 1\n"
OURS = OLD.replace("finish(total)", "finish(total, fast=True)").replace("return 1", "return 2")
NEW = OLD.replace("finish(total)", "conclude(total)")


def wait(project, new, old=OLD, ours=OURS):
    project.pin(DEMO | {"demo/job.py": old})
    project.add("demo/one.patch", "Subject: Go fast\n\n" + unified("demo/job.py", old, ours))
    project.index.publish("demo", "2.0", DEMO | new)
    project.run("refresh --quick --to demo==2.0", status=3)
    return project.json("resolve --brief")


def page(project, name="brief.md"):
    return (project.root / "vendor/.series/brief" / name).read_text()


def test_it_has_the_whole_definition_in_three_versions(project):
    brief = wait(project, {"demo/job.py": NEW})
    (site,) = brief["sites"]
    for side, text in (("old", OLD), ("patched", OURS), ("new", NEW)):
        assert site[side] == {"path": "demo/job.py", "line": 4, "scope": "run", "lines": text.split("\n")[3:18]}
    assert site["blocks"][0]["upstream"] == ["    return conclude(total)"]
    assert brief["header"] == "Subject: Go fast"
    assert [x for x in brief["carried"].split("\n") if x.startswith("+ ")] == ["+    return 2"]
    assert json.loads(page(project, "brief.json")) == brief
    assert project.run("resolve --brief").out == page(project)
    project.run("resolve --take upstream")
    project.run("refresh --continue")
    assert "brief" not in (project.root / "patches/demo/one.patch").read_text()
