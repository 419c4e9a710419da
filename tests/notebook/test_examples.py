import subprocess
import sys
from pathlib import Path

import nbclient
import nbformat
import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"
NOTEBOOKS = sorted(EXAMPLES.glob("*.ipynb"))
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


@pytest.fixture(scope="module")
def outputs_of(tmp_path_factory):
    """Each notebook's outputs. They share a kernel, which is slow to start, but none of its names."""
    cells = {path: nbformat.read(path, 4).cells for path in NOTEBOOKS}
    clear = "%unload_ext normeq_magic\n%reset -f"
    joined = nbformat.v4.new_notebook()
    joined.cells = [cell for own in cells.values() for cell in (*own, nbformat.v4.new_code_cell(clear))]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("IPYTHONDIR", str(tmp_path_factory.mktemp("ipython")))
        nbclient.execute(joined, cwd=EXAMPLES, timeout=120)
    return {path: [output for cell in own for output in cell.get("outputs", [])] for path, own in cells.items()}


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_is_stored_clean_and_shows_what_it_says(path, outputs_of):
    assert not any(cell.get("outputs") for cell in nbformat.read(path, 4).cells)
    assert f"({path.name})" in (EXAMPLES / "README.md").read_text(encoding="utf-8")
    outputs = outputs_of[path]
    assert [output for output in outputs if "data" not in output] == []
    shown = " ".join(word for output in outputs for word in output.data.get("text/plain", "").split())
    assert [claim for claim in CLAIMS[path.stem] if claim not in shown] == []


def test_the_script_prints_the_headline_report(project, private_ipython):
    command = [sys.executable, "-X", "utf8", "-m", "IPython", "examples/quickstart.ipy"]
    ran = subprocess.run(command, capture_output=True, encoding="utf-8", cwd=project, timeout=120, check=True)
    assert "price ~ area + age + quality\n" in ran.stdout and "63.1" in ran.stdout
