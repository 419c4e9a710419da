"""Retake docs/report.png in a real JupyterLab: python -m tests.notebook.screenshot"""

import io
import shutil
import tempfile
from pathlib import Path

import nbformat
from PIL import Image

from tests.notebook.lab import PROJECT, command, running_lab

CELLS = [
    "%load_ext normeq_magic\nimport pandas as pd\ndf = pd.read_csv('ames.csv')",
    "%%normeq df price ~ area + age + quality",
    "",
    "",  # the last cell is left selected, and its outline would show
]


def main():
    with tempfile.TemporaryDirectory() as folder, running_lab(Path(folder)) as lab:
        shutil.copy(PROJECT / "examples" / "ames.csv", folder)
        page = lab.open("report.ipynb", list(map(nbformat.v4.new_code_cell, CELLS)), width=1060, scale=1.5)
        command(page, "notebook:run-all-cells")
        page.wait_for_selector(".jp-RenderedImage img")
        shot = page.locator(".jp-Cell:has(.normeq)").screenshot()
    image = Image.open(io.BytesIO(shot)).convert("RGB")
    image.quantize(256, Image.Quantize.MEDIANCUT).save(PROJECT / "docs" / "report.png", optimize=True)


if __name__ == "__main__":
    main()
