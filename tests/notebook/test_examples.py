import subprocess
import sys
from pathlib import Path

import nbclient
import nbformat
import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"
CLAIMS = {
    "quickstart": ["63.1 to 69.6", "robust errors (HC3)"],
    "house-prices": ["`logged` predicts held-out `price` best", "extrapolated", "With and without the outliers"],
    "sensor-calibration": ["--weights pressure^", "no reason to doubt"],
    "find-a-model": ["What each variable adds", "Test set"],
    "event-study": ["--cluster state", "+7.2% homicide", "baseline", "Law in force"],
    "time-series": ["--ar1", "AR(1) errors"],
    "normal-equation": ["It converged", "It stalled", "It diverged", "dropped"],
}
"""What each notebook's text tells the reader to expect."""


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.ipynb")), ids=lambda path: path.stem)
def test_a_notebook_is_stored_clean_and_shows_what_it_says(path, private_ipython):
    notebook = nbformat.read(path, 4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    assert f"({path.name})" in (EXAMPLES / "README.md").read_text(encoding="utf-8")
    nbclient.execute(notebook, cwd=EXAMPLES, timeout=120)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert [output for output in outputs if "data" not in output] == []
    shown = " ".join(word for output in outputs for word in output.data.get("text/plain", "").split())
    assert [claim for claim in CLAIMS[path.stem] if claim not in shown] == []


def test_the_script_prints_the_headline_report(project, private_ipython):
    command = [sys.executable, "-X", "utf8", "-m", "IPython", "examples/quickstart.ipy"]
    ran = subprocess.run(command, capture_output=True, encoding="utf-8", cwd=project, timeout=120, check=True)
    assert "price ~ area + age + quality\n" in ran.stdout and "63.1" in ran.stdout
