"""Runs the code blocks of the manual and of the package's docstring."""

import doctest
import re
from pathlib import Path

import pytest

import ridable

ROOT = Path(__file__).parents[2]
CODE_BLOCKS = [
    pytest.param(block, id=page.name)
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
    for block in re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)
]


@pytest.mark.parametrize("block", CODE_BLOCKS)
def test_manual_code_block_runs(block):
    exec(block, {})


def test_package_doctest_passes():
    failure_count, test_count = doctest.testmod(ridable)
    assert test_count > 0 and failure_count == 0
