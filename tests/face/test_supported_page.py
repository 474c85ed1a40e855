import runpy
from pathlib import Path

import pytest


def test_the_page_of_supported_functions_is_current():
    generator = runpy.run_path(str(Path(__file__).parents[2] / "docs" / "supported.py"))
    written = generator["PAGE"].read_text("utf-8")
    if generator["VERSION"] not in written:
        pytest.skip("the page lists the names of another version of NumPy")
    assert written == generator["page"](), "run `python docs/supported.py`"
