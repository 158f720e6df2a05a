"""`gradwatch train.ipynb`, with real kernels. Most notebooks leave torch out, to stay quick."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from ipygradwatch.source.notebook_file import NotebookError, read_cells

UNCLEARED = """\
%%capture
opt = torch.optim.SGD([weight], lr=0.001)
for _ in range(50):
    weight.pow(2).sum().backward()
    opt.step()
"""
SAVES_WHEN_STOPPED = """\
import pathlib, time
try:
    print("training", flush=True)
    time.sleep(200)
except KeyboardInterrupt:
    pathlib.Path("checkpoint").touch()
"""
# The kernel flushes its streams after a request to shut down. This makes that slow.
FLUSHES_LATE = """\
import pathlib, sys, threading, time
def flush(flush=sys.stdout.flush, sender=sys.stdout.pub_thread.thread):
    if threading.current_thread() is get_ipython().kernel.control_thread:
        time.sleep(0.5)
        pathlib.Path("could send").write_text(str(sender.is_alive()))
    flush()
sys.stdout.flush = flush
"""


def test_a_notebook_is_reported_by_cell_and_line_in_every_form(gradwatch, save):
    Path("my course").mkdir()
    Path("my course/neighbour.py").touch()
    file = save(
        "my course/학습.ipynb",
        "%load_ext gradwatch\n%reload_ext gradwatch\nimport sys, neighbour\nprint(sys.prefix)",
        "",
        "import torch\n!echo from a shell\nweight = torch.ones(3, requires_grad=True)",
        UNCLEARED,
        "%%time\n\nloss = torch.tensor([v * v for v in weight]).sum()",
        "loss.backward()",
        "print('too far')",
    )
    before = file.read_bytes(), file.stat().st_mtime_ns
    code, out, err = gradwatch("--json", "-", "--html", "page.html", "--ignore", "typo", file)

    warning, error = json.loads(out)["findings"]
    assert (code, warning["rule"], error["rule"]) == (
        1,
        "gradients-not-cleared",
        "rewrapped-tensor",
    )
    assert (error["cause"]["cell_id"], error["cause"]["line"]) == ("c5", 3)
    assert (error["patches"][0]["command"], error["patches"][0]["rerun"]) == (None, [])
    assert f"{sys.prefix}\nfrom a shell" in err
    assert err.index("RuntimeError") < err.index("gradwatch error") < err.index("Cell [4], line 3")
    assert "Cell [5] failed with RuntimeError" in err
    assert "--ignore typo did nothing" in err
    page = Path("page.html").read_text()
    assert "Cell [4], line 3" in page
    assert not any(text in err + page for text in ("%gradfix", "too far", "\x1b"))
    assert (file.read_bytes(), file.stat().st_mtime_ns) == before


def test_options_tags_and_an_exit_code_are_heeded(warm_gradwatch, save):
    file = save(
        "train.ipynb",
        "1 / 0",
        "print('skipped')",
        "settings = get_ipython().config.GradWatch\nsettings.ignore, settings.record",
        "raise SystemExit(3)",
        "print('too far')",
    )
    notebook = json.loads(file.read_bytes())
    for cell, tag in zip(
        notebook["cells"][1:], ("raises-exception", "skip-execution"), strict=False
    ):
        cell["metadata"]["tags"] = [tag]
    file.write_text(json.dumps(notebook))
    code, out, err = warm_gradwatch("--ignore", "no-leaf", "--record", "always", file)
    assert (code, out) == (3, "(['no-leaf'], 'always')\n")
    assert "ZeroDivisionError" in err
    assert err.endswith("gradwatch: Cell [3] ended the run with exit code 3.\n")


def test_a_dead_kernel_is_named_with_its_cell(warm_gradwatch, save):
    file = save("train.ipynb", "pass", "import os; os.kill(os.getpid(), 9)", "print('on')")
    code, out, err = warm_gradwatch("--json", "report.json", file)
    assert (code, out) == (1, "")
    assert err.startswith("gradwatch: the kernel died in cell [2], with signal 9.")
    assert json.loads(Path("report.json").read_text())["findings"] == []


def test_a_timeout_lets_the_cell_save_its_work(warm_gradwatch, save):
    code, out, err = warm_gradwatch(
        "--timeout", "3", save("train.ipynb", SAVES_WHEN_STOPPED, "'on'")
    )
    assert (code, out) == (1, "training\n")
    assert err == "gradwatch: Cell [1] was stopped: the notebook ran past --timeout 3.\n"
    assert Path("checkpoint").exists()


def test_an_interrupt_lets_the_cell_save_its_work(start, save, python_with_torch):
    process = start(save("train.ipynb", SAVES_WHEN_STOPPED, "'on'"), python=python_with_torch)
    assert process.stdout.readline() == "training\n"
    process.send_signal(signal.SIGINT)
    assert (process.communicate(timeout=60), process.returncode) == (("", ""), -signal.SIGINT)
    assert Path("checkpoint").exists()


def test_the_kernel_ends_its_last_request_before_it_closes_its_streams(warm_gradwatch, save):
    """In the other order, that request can wait for minutes on a thread that has just ended."""
    assert warm_gradwatch(save("train.ipynb", FLUSHES_LATE))[0] == 0
    assert Path("could send").read_text() == "True"


def test_a_file_that_cannot_run_gets_one_line(gradwatch, save):
    Path("cut.ipynb").write_text('{"cells": [')
    code, out, err = gradwatch("cut.ipynb")
    assert (code, out, err.count("\n")) == (2, "", 1)
    assert err.startswith("gradwatch: cut.ipynb is damaged: it is not JSON")

    hidden = "import sys; sys.modules['nbclient'] = None\n"
    hidden += "from ipygradwatch.hosts.cli import main; main()"
    words = [sys.executable, "-c", hidden, save("train.ipynb", "pass")]
    done = subprocess.run(words, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert "gradwatch[notebook]" in done.stderr


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"\n", "is empty"),
        (b'{"cells": ["\xe9"]}', "not UTF-8"),
        (b'{\n<<<<<<< HEAD\n"cells": []}', "merge conflict"),
        (b"[" * 100_000, "not JSON"),
        (b"[]", "no list of cells"),
        (b'{"nbformat": 5, "cells": []}', "format 5"),
        (b'{"nbformat": 3}', "does not follow notebook format 3"),
        (b'{"cells": [7]}', "cell 1 has no type"),
        (b'{"cells": [{"cell_type": "Code"}]}', "unknown type 'Code'"),
        (b'{"cells": [{"cell_type": "code", "source": [1]}]}', "cell 1 is not text"),
        (b'{"cells": [], "metadata": {"kernelspec": {"language": "julia"}}}', "written in julia"),
        (b'{"cells": [], "metadata": {"language_info": {"name": "R"}}}', "written in R"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_cause_of_a_refusal_is_named(data, reason):
    with pytest.raises(NotebookError) as refusal:
        read_cells(data)
    assert reason in refusal.value.message("train.ipynb")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_every_cell_gets_an_id_of_its_own(encoding):
    cells = [{"id": "a"}, {"id": "a"}, {"metadata": {"id": "colab"}}, {}]
    notebook = {"cells": [{"cell_type": "code", "source": ["é\n", "x"], **c} for c in cells]}
    read = read_cells(json.dumps(notebook, ensure_ascii=False).encode(encoding))
    assert [cell.id for cell in read] == ["a", "#2", "colab", "#4"]
    assert {cell.text for cell in read} == {"é\nx"}


def test_a_notebook_of_format_3_is_read():
    cell = {"cell_type": "code", "input": ["x\n", "y"], "outputs": [], "metadata": {}}
    notebook = {"nbformat": 3, "metadata": {}, "worksheets": [{"cells": [cell]}]}
    assert [cell.text for cell in read_cells(json.dumps(notebook).encode())] == ["x\ny"]
