import os
import re
import subprocess
import sys

import pytest
from plants import EXAMPLES


@pytest.mark.parametrize("example", sorted(EXAMPLES.glob("*.py")), ids=lambda path: path.stem)
def test_an_example_is_short_and_succeeds(example, tmp_path):
    assert len(example.read_text().splitlines()) < 40
    done = subprocess.run(
        [sys.executable, example], cwd=tmp_path, env=os.environ | {"MPLBACKEND": "agg"}, capture_output=True
    )
    assert done.returncode == 0, done.stderr.decode()


def test_the_manuals_samples_are_excerpts_of_the_examples():
    root = EXAMPLES.parents[1]
    code = "".join("".join(path.read_text().split()) for path in EXAMPLES.glob("*.py"))
    for page in (root / "README.md", root / "docs/python.md"):
        samples = re.findall(r"```python(.*?)```", page.read_text(), re.DOTALL)
        assert samples and all("".join(sample.split()) in code for sample in samples)
