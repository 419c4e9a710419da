"""The manual's examples run, and its tables say what the code does."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from normeq_magic import compare, fit
from normeq_magic.notebook.cell import ALL_OPTIONS
from normeq_magic.options import flag
from normeq_magic.report.plots import PLOTS
from tests.notebook.shell import loaded_shell

PROJECT = Path(__file__).parents[1]
PAGES = [PROJECT / "README.md", *sorted(PROJECT.glob("docs/*.md"))]


def python_blocks(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)


def table_under(heading):
    section = (PROJECT / "docs" / "magic.md").read_text(encoding="utf-8").split(f"\n## {heading}\n")[1].split("\n#")[0]
    return dict(re.findall(r"^\| `(.+?)` \| (.+) \|$", section, re.MULTILINE))


@pytest.mark.parametrize("page", [page for page in PAGES if python_blocks(page)], ids=lambda page: page.name)
def test_the_examples_on_a_page_run_in_order(page, ames, tmp_path, monkeypatch, capsys):
    (tmp_path / "examples").mkdir()
    ames.to_csv(tmp_path / "examples" / "ames.csv", index=False)
    monkeypatch.chdir(tmp_path)
    with loaded_shell(df=ames, pd=pd, np=np, fit=fit, compare=compare) as shell:
        for block in python_blocks(page):
            outcome = shell.run_cell(block, store_history=True)
            assert outcome.success, f"{block}\n{outcome.error_before_exec or outcome.error_in_exec}"
            assert "Traceback" not in capsys.readouterr().out, block  # IPython only prints an error in displaying


@pytest.mark.parametrize("page", [*PAGES, PROJECT / "examples" / "README.md"], ids=lambda page: page.name)
def test_links_lead_to_files(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_option_table_is_the_help():
    documented = {usage: meaning.replace("`", "") for usage, meaning in table_under("Options").items()}
    assert documented == {f"{flag(name)} {spec.placeholder}".strip(): spec.help for name, spec in ALL_OPTIONS.items()}


def test_the_plot_table_has_every_plot():
    assert list(table_under("Plots")) == list(PLOTS)
