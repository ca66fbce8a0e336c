"""Folders of real material, which all tests and all of xdist's workers share."""

import fcntl


def made_once(folder, make):
    """Gives `folder`, which the first caller fills with `make(folder)` while the others wait."""
    folder.mkdir(parents=True, exist_ok=True)
    with folder.with_name(f"{folder.name}.lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        done = folder.with_name(f"{folder.name}.done")
        if not done.exists():
            make(folder)
            done.touch()
    return folder
