"""The help for the options that `series` and an exported pyz both take. Standard library only."""

HELP = {
    "--installed": "Work on this interpreter's installed packages.",
    "--python": "Work on that interpreter's installed packages.",
    "--site": "Work on the packages in this site-packages folder.",
    "--without": "Leave this patch out. Repeats.",
    "--until": "Leave out every patch after this one.",
    "--allow-drift": "Patch another release, or files that differ from the pin, if every hunk matches exactly once.",
    "--allow-prebuilt": "Go on although prebuilt modules may bypass a patched source file.",
    "--replace": "Take the place of another series that is on the same packages.",
    "--on-top": "Keep another series that is on the same packages, and add this one above it.",
    "--force": "Discard unsaved edits.",
    "--json": "Print JSON.",
}
