import re
import subprocess
import sys
from types import SimpleNamespace

import pytest
from IPython.core.completer import provisionalcompleter
from IPython.core.error import UsageError
from jupyter_client.manager import start_new_kernel

from normeq_magic import progress


def footprint(shell):
    manager = shell.magics_manager
    lists = shell.input_transformers_cleanup, shell.input_transformers_post, vars(shell.Completer)
    return [len(held) for held in (*lists, shell.configurables, manager.registry, *manager.magics.values())]


def test_reloading_adds_nothing_and_unloading_leaves_nothing(run, shell):
    loaded = footprint(shell)
    run("%reload_ext normeq_magic")
    assert footprint(shell) == loaded
    assert run("%%normeq df price ~ area").nobs == 2930
    run("%unload_ext normeq_magic")
    assert footprint(shell) == [size - 1 for size in loaded]
    with pytest.raises(UsageError, match="not found"):
        run("%normeq df price ~ area")


def test_other_magics_are_left_alone(run):
    with pytest.raises(UsageError, match="cell body is empty"):
        run("%%time")


def test_a_terminal_waits_for_the_body(shell):
    assert shell.check_complete("%%normeq df price")[0] == "incomplete"
    assert shell.check_complete("%%normeq df price ~ area\n\n")[0] == "complete"


def completed(shell, text):
    with provisionalcompleter():
        return {text[: found.start] + found.text for found in shell.Completer.completions(text, len(text))}


@pytest.mark.parametrize(
    ("start", "typed", "words"),
    [
        ("%%normeq df ", "pr", ["price"]),
        ("%%normeq df price~", "a", ["age", "area", "abs("]),
        ("%%normeq df price\narea\nlog(", "fr", ["frontage"]),
        ("x = 1\nm = %normeq df.query('age < 5') price ~ area:", "QU", ["quality"]),
        ("%normeq df price ~ area ", "--c", ["--counts", "--cov", "--cluster", "--cv"]),
        ("%%normeq df price ~ area\n", "--error-", ["--error-cov"]),
        ("%normeq df price ~ area --cov ", "ha", ["HAC"]),
        ("%normeq df price ~ area --plots qq,", "scale-", ["scale-location"]),
        ("%normeq df price ~ area --cluster ", "n", ["neighborhood"]),
        ("# a note\n%%normeq df price ~ area + ", "ind", ["index"]),
        ("%normeq odd 单价 ~ ", "面", ["面积"]),
        ("%%normeq df price ~ area + ", "ns", ["ns("]),
        ("%%normeq df price ~ ", "f", ["frontage", "first_floor", "fill("]),
        ("%%normeq df price --keep ", "qu", ["quality"]),
        ("%%normeq df price ~ area | ", "ne", ["neighborhood"]),
        ("%%normeq df price ", "--se", ["--search"]),
        ("%%normeq df price ~ area --show effects, ", "i", ["importance"]),
        ("%%normeq df price ~ area --plots ", "al", ["all"]),
        ("%normeq odd 单价 ~ ", "ne", ["`net cost`"]),
        ("%normeq odd 单价 ~ ", "`net c", ["`net cost`"]),
    ],
)
def test_tab_completes_columns_options_and_values(shell, ames, start, typed, words):
    shell.user_ns["odd"] = ames.rename(columns={"area": "面积", "lot": "net cost"}).drop(columns="neighborhood")
    assert completed(shell, start + typed) == {start + word for word in words}


@pytest.mark.parametrize(
    "start",
    ["", "%normeq ", "%%normeq ", "%normeq df y ~ x --predict ", "%%normeq df y\n--test ", "%normeq df y ~ x\n"],
)
@pytest.mark.parametrize("jedi", [False, True])
def test_python_completes_where_python_is_typed(shell, start, jedi):
    shell.Completer.use_jedi = jedi
    shell.user_ns["prices_today"] = 1
    assert completed(shell, start + "price") == {start + "prices_today"}


def test_completion_runs_no_code(shell):
    calls = []
    shell.user_ns["load"] = lambda: calls.append(1)
    completed(shell, "%normeq load() pri")
    assert not calls


@pytest.fixture
def kernel(private_ipython, project):
    manager, client = start_new_kernel(cwd=str(project))
    yield client
    client.stop_channels()
    manager.shutdown_kernel(now=True)


def outputs(kernel, cell):
    messages = []
    kernel.execute_interactive(cell, output_hook=messages.append, timeout=90)
    return [(m["msg_type"], m["content"]) for m in messages if m["msg_type"] not in ("status", "execute_input")]


def test_a_real_kernel(kernel):
    assert not outputs(kernel, "%load_ext normeq_magic\nimport pandas as pd\ndf = pd.read_csv('examples/ames.csv')")

    cell = "%%normeq df price\narea + fro"
    reply = kernel.complete(cell, reply=True, timeout=90)["content"]
    assert [cell[: reply["cursor_start"]] + match for match in reply["matches"]] == [cell + "ntage"]

    [(kind, content)] = outputs(kernel, "%%normeq df price ~ aera")
    assert kind == "stream" and content["text"].startswith("UsageError: The data has no column")

    outputs(kernel, "import normeq_magic.progress\nnormeq_magic.progress.DELAY = 0")
    messages = outputs(kernel, "%%normeq df price ~ area")
    report, picture, folds = (content["data"] for _, content in messages if not content["transient"])
    assert "<table" in report["text/html"] and "Coefficients" in report["text/plain"]
    assert "image/png" in picture and "Audit" in folds["text/html"]
    bars = [content for _, content in messages if content["transient"]]
    left = {content["transient"]["display_id"]: content["data"] for content in bars}
    assert not any(text for data in left.values() for text in data.values())

    [(_, content)] = outputs(kernel, "normeq_magic.progress.DELAY = 60\n_.plot().show()")
    assert "image/png" in content["data"]

    outputs(kernel, "import os, signal\ndef stop(x):\n    os.kill(os.getpid(), signal.SIGINT)\n    return x")
    [(kind, content)] = outputs(kernel, "%%normeq df price ~ stop(area)")
    assert (kind, content["traceback"]) == ("error", ["KeyboardInterrupt: stopped while fitting."])


def test_a_fit_and_its_report_count_their_passes_once(shell, monkeypatch):
    lines = []
    monkeypatch.setattr(progress, "open_screen", lambda: lines.append)
    monkeypatch.setattr(progress, "DELAY", 0)
    monkeypatch.setattr(progress, "_REFRESH", 0)
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: 0.0))
    repr(shell.run_line_magic("normeq", "df price ~ area"))
    doings, passes = zip(*re.findall(r"normeq: ([a-z ]+), pass (\d+)", " ".join(lines)), strict=True)
    assert doings[0] == "fitting" != doings[-1]
    assert list(map(int, passes)) == sorted(map(int, passes))


def test_terminal_ipython_prints_the_report_as_text(private_ipython, project):
    typed = "%load_ext normeq_magic\nimport pandas\ndf = pandas.read_csv('examples/ames.csv')\n"
    typed += "%%normeq df price\narea\nage\n\n\nprint(_.nobs, 'matplotlib.figure' in __import__('sys').modules)\n"
    command = [sys.executable, "-X", "utf8", "-m", "IPython", "--simple-prompt", "--no-banner"]
    ran = subprocess.run(command, input=typed, capture_output=True, encoding="utf-8", cwd=project, timeout=120)
    assert re.search(r"^area +95\.9 ", ran.stdout, re.MULTILINE), ran.stdout + ran.stderr
    assert "2930 False" in ran.stdout
