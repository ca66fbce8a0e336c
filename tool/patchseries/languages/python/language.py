"""Python, as the rebase knows it."""

from __future__ import annotations

import re

from patchseries.languages.language import Language
from patchseries.languages.lines import QUOTED
from patchseries.languages.python.outline import with_fields_as_code
from patchseries.languages.python.parsed import PythonFile

_NOT_CODE = re.compile(rb"#[^\n]*|(?:\b[rRbBfF]{1,2})?(?:\"\"\".*?\"\"\"|'''.*?'''|%s)" % QUOTED, re.DOTALL)

PYTHON = Language(
    suffixes=(".py", ".pyi"),
    comment=b"#",
    definition=re.compile(rb"(?:async )?(?:def|class) (\w+)"),
    deepest_definition=None,
    code_of=lambda text: _NOT_CODE.sub(b'""', with_fields_as_code(text)),
    read=lambda data: PythonFile(data).if_valid(),
)
