"""Rebase whole series. `driver.py` is the one way to do that, and `step.py` has what it takes and gives.

`jobs/` says which series each command has carried and stores the result, `checks/` judges what was carried, and
`waiting/` keeps a job that has stopped at a conflict. One patch is carried by `one_patch.py`.
"""
