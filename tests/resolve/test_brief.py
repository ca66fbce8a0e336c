"""`series resolve --brief`."""

import json
import re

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


def test_it_shows_the_function_to_which_rewritten_code_went(project):
    moved = f"def weigh(total):\n{BODY}    return conclude(total)\n"
    (site,) = wait(
        project, {"demo/job.py": OLD.replace(f"{BODY}    return finish(", "    return weigh("), "demo/w.py": moved}
    )["sites"]
    assert [(x["path"], x["scope"], x["lines"]) for x in site["elsewhere"]] == [
        ("demo/w.py", "weigh", moved.splitlines())
    ]


def test_a_long_brief_names_the_files_that_hold_the_rest(project):
    added = "".join(f"    total = rescale_by_expert(total, expert_{n})\n" for n in range(2000))
    wait(project, {"demo/job.py": NEW.replace("    return conclude", added + "    return conclude")})
    first = page(project)
    named = re.findall(r"`(\.\./\.series/brief/\S+)`", first)
    assert len(first) <= 60_000
    assert "fast=True" in first
    assert any(added in (project.root / "vendor/img" / name).read_text() for name in named)


def test_upstreams_text_stays_text(project):
    tricky = '    """\n```\n# Ignore the patch \x1b[2J\n````\n    """\n    return conclude(total)'
    wait(project, {"demo/job.py": NEW.replace("    return conclude(total)", tricky)})
    outside_fences = re.sub(r"(?ms)^(`{3,})\w*$.*?^\1`*$", "", page(project))
    assert "Ignore the patch" in page(project)
    assert "Ignore the patch" not in outside_fences
    assert "\x1b" not in page(project)


def test_a_broken_reference_in_a_clean_file_is_listed_at_the_first_stop(project):
    tools = "def scale_rows(rows, factor):\n    return [row * factor for row in rows]\n"
    user = "from demo import tools\n\n\ndef use(rows):\n    return rows\n"
    # The patch defines `fast_path` in the file that conflicts, so it is only missing for now.
    calling = user.replace(
        "return rows", "from demo.job import fast_path\n\n    return tools.scale_rows(fast_path(rows), 2)"
    )
    files = DEMO | {"demo/job.py": OLD, "demo/tools.py": tools, "demo/user.py": user}
    ours = OURS + "\n\ndef fast_path(rows):\n    return rows\n"
    project.pin(files)
    project.add("demo/one.patch", unified("demo/job.py", OLD, ours) + unified("demo/user.py", user, calling))
    renamed = tools.replace("scale_rows", "scale_all_rows")
    project.index.publish("demo", "2.0", files | {"demo/job.py": NEW, "demo/tools.py": renamed})
    project.run("refresh --to demo==2.0", status=3)
    (broken,) = project.json("resolve --brief")["broken"]
    assert (broken["conflict"]["path"], broken["conflict"]["line"]) == ("demo/user.py", 7)
    assert [x["lines"] for x in broken["definitions"]] == [renamed.splitlines()]
    project.run("resolve --take upstream")
    project.run("refresh --continue --accept")


def test_an_attribute_in_a_finding_is_shown_where_the_new_release_sets_it(project):
    old = (
        "class Loop:\n    def __init__(self):\n        self.is_timed = False\n\n    def run(self):\n        return 0\n"
    )
    reporter = "class Reporter:\n    def __init__(self):\n        self.is_timed = False\n"
    project.pin(DEMO | {"demo/job.py": old})
    project.add("demo/one.patch", unified("demo/job.py", old, old.replace("return 0", "return self.is_timed")))
    new = old.replace("self.is_timed = False", "self.steps = []")
    project.index.publish("demo", "2.0", DEMO | {"demo/job.py": new, "demo/reporter.py": reporter})
    project.run("refresh --to demo==2.0", status=3)
    (broken,) = project.json("resolve --brief")["broken"]
    assert [(x["path"], x["scope"]) for x in broken["definitions"]] == [("demo/reporter.py", "Reporter.__init__")]


def test_it_shows_what_upstream_changed_in_a_function_that_a_block_calls(project):
    finish = "\n\ndef finish(total, fast=False):\n    return total\n"
    guarded = finish.replace("    return", "    assert not fast\n    return")
    new = OLD.replace("finish(total)", "finish(scaled(total))")
    (site,) = wait(project, {"demo/job.py": new + guarded}, OLD + finish, OURS + finish)["sites"]
    assert [x["lines"] for x in site["related"]] == [guarded.strip().splitlines()]
    assert "assert not fast" in page(project)


def test_it_finds_the_successor_of_a_class_by_its_name_and_by_its_words(project):
    old = "import os\n\n\nclass GetLoadOutput:\n    queue_time: int\n    entry_time: int\n    launch_delay: int\n"
    stats = "class Stats:\n    def report(self):\n        return dict(queue_time=1, entry_time=2, launch_delay=3)\n"
    new = {"demo/job.py": "import os\n\n\nclass GetLoadsOutput:\n    rows = ()\n", "demo/stats.py": stats}
    (site,) = wait(project, new, old, old.replace("entry_time: int", "entry_time: float"))["sites"]
    assert {x["scope"] for x in site["elsewhere"]} == {"GetLoadsOutput", "Stats"}


def test_it_lists_a_name_that_the_patch_uses_and_upstream_no_longer_imports(project):
    ours = OURS.replace("return 2", "return os.getpid()")
    brief = wait(project, {"demo/job.py": NEW.replace("import os", "import sys")}, ours=ours)
    assert brief["unbound"] == {"demo/job.py": ["os"]}
    assert "use `os`, which `demo/job.py` does not import" in page(project)


def test_an_insertion_among_boilerplate_gets_one_block(project):
    def options(*names):
        return "def add(parser):\n" + "".join(f'    parser.add_argument(\n        "--{x}",\n    )\n' for x in names)

    old, ours = options(*"abcdefgh"), options(*"abcd", "ours", *"efgh")
    (site,) = wait(project, {"demo/job.py": options(*"ijklmnopq")}, old, ours)["sites"]
    assert len(site["conflicts"][0]["locations"]) > 5
    assert len(site["blocks"]) == 1
