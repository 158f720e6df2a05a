"""Training in the processes that a script starts, and runs in which no training is checked."""

import json
import multiprocessing
import subprocess
import sys
from pathlib import Path

import pytest

from ipygradwatch.engine.coverage import Coverage

NO_BACKWARD = f"gradwatch: {Coverage.NO_BACKWARD.notice}\n"
NOT_RECORDED = f"gradwatch: {Coverage.NOT_RECORDED.notice}\n"
TRAIN = """\
import atexit, multiprocessing, sys, time, torch

def train(rank, fault="softmax"):
    torch.manual_seed(0)
    model = torch.nn.Linear(4, 3)
    opt = torch.optim.SGD(model.parameters(), 0.1)
    for _ in range(20):
        opt.zero_grad()
        out = model(torch.randn(8, 4))
        if fault == "softmax":
            out = out.softmax(1)
        if fault == "detach":
            out = out.detach()
        loss = torch.nn.functional.cross_entropy(out, torch.randint(3, (8,)))
        loss.backward()
        opt.step()
    sys.stdout.write(f"{loss.item()}\\n")
    sys.stdout.flush()

def train_when_told(event):
    event.wait()
    train(0)

def train_and_idle(done):
    train(0, None)
    done.set()
    time.sleep(600)

class Modes(torch.utils.data.Dataset):
    def __len__(self):
        return 1
    def __getitem__(self, index):
        return torch._C._len_torch_function_stack(), "ipygradwatch" in sys.modules

if __name__ == "__main__":
"""
# The stand-in for a child hands its watcher a finding, to spare it the import of torch.
QUICK = """\
import multiprocessing, sys
from ipygradwatch.engine.watcher import Watcher
from ipygradwatch.report import Finding, Report

def find(rule):
    Watcher.current()._print(Report([Finding(rule, "warning", "Wrong", None)]))

class Worker(multiprocessing.Process):
    def run(self):
        find("wrong-mode")
        inner = multiprocessing.Process(target=find, args=["constant-loss"])
        inner.start()
        inner.join()
        sys.exit(7)

if __name__ == "__main__":
    multiprocessing.set_start_method(sys.argv[1])
    for worker in (Worker(), Worker()):
        worker.start()
        worker.join()
        print(worker.exitcode, "run" in vars(worker))
"""
# Its only `backward` ends a loop that is too long to record.
LATE = """\
import torch

def test_late():
    weight = torch.ones(3, requires_grad=True)
    for step in range(60_000):
        loss = weight * 2
        if step == 59_999:
            loss.sum().backward()

if __name__ == "__main__":
    test_late()
"""
needs_fork = pytest.mark.skipif(sys.platform != "linux", reason="torch is safe to fork on Linux")


def write(*lines):
    Path("train.py").write_text(TRAIN + "".join(f"    {line}\n" for line in lines))


def plain(python):
    done = subprocess.run([*python, "train.py"], capture_output=True, text=True, check=False)
    return done.returncode, done.stdout, done.stderr


def found():
    findings = json.loads(Path("out.json").read_text())["findings"]
    return [(each["rule"], each["cause"] and each["cause"]["line"]) for each in findings]


def test_spawned_ranks_have_one_finding_in_every_form(warm_gradwatch, tmp_path, monkeypatch):
    Path("tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    write("torch.multiprocessing.spawn(train, nprocs=2)")
    code, _, err = warm_gradwatch("--json", "out.json", "--html", "out.html", "train.py")
    assert (code, found()) == (1, [("probabilities-as-logits", 11)])
    assert err.count("[probabilities-as-logits]") == err.count("First seen in process") == 1
    assert "probabilities-as-logits" in Path("out.html").read_text(encoding="utf-8")
    assert not list(Path("tmp").glob("gradwatch-*"))


@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods())
def test_children_and_their_children_are_watched_in_each_start_method(gradwatch, method):
    Path("train.py").write_text(QUICK)
    code, out, err = gradwatch("--json", "out.json", "train.py", method)
    assert (code, out) == (1, "7 False\n" * 2)
    assert found() == [("wrong-mode", None), ("constant-loss", None)]
    assert err.count("[wrong-mode]") == err.count("[constant-loss]") == 1


@needs_fork
@pytest.mark.parametrize(
    "line",
    [
        "torch.multiprocessing.start_processes(train, ['detach'], start_method='fork')",
        "multiprocessing.get_context('fork').Process(target=train, args=[0, 'detach']).start()",
    ],
    ids=["torch", "multiprocessing"],
)
def test_an_error_in_a_child_is_explained_and_keeps_its_traceback(
    warm_gradwatch, python_with_torch, line
):
    write(line)
    code, _, err = warm_gradwatch("--json", "out.json", "train.py")
    assert (code, found()) == (1, [("detached-tensor", 13)])
    assert err.endswith(plain(python_with_torch)[2])


@needs_fork
def test_a_sound_child_that_is_terminated_has_the_same_numbers_and_no_notice(
    warm_gradwatch, python_with_torch
):
    write(
        "context = multiprocessing.get_context('fork')",
        "(child := context.Process(target=train_and_idle, args=[done := context.Event()])).start()",
        "done.wait()",
        "child.terminate()",
    )
    assert warm_gradwatch("train.py") == (0, plain(python_with_torch)[1], "")


@needs_fork
def test_a_child_that_outlives_the_script_counts(warm_gradwatch):
    write(
        "context = multiprocessing.get_context('fork')",
        "context.Process(target=train_when_told, args=[event := context.Event()]).start()",
        "atexit.register(event.set)",
    )
    code, _, _ = warm_gradwatch("--json", "out.json", "train.py")
    assert (code, found()) == (1, [("probabilities-as-logits", 11)])


@needs_fork
def test_the_workers_of_a_data_loader_are_left_alone(gradwatch):
    write(
        "for method in ('fork', 'spawn'):",
        "    options = dict(batch_size=None, num_workers=1, multiprocessing_context=method)",
        "    print(*torch.utils.data.DataLoader(Modes(), **options))",
    )
    assert gradwatch("train.py") == (0, "[0, True]\n[0, False]\n", NO_BACKWARD)


def test_training_in_a_thread_is_said_to_be_unchecked(warm_gradwatch):
    write("import threading", "(t := threading.Thread(target=train, args=[0])).start(); t.join()")
    code, _, err = warm_gradwatch("train.py")
    assert (code, err) == (0, NO_BACKWARD)


def test_training_in_a_block_counts_as_checked(warm_gradwatch):
    write("import gradwatch", "with gradwatch.watch():", "    train(0, None)")
    code, _, err = warm_gradwatch("train.py")
    assert (code, err) == (0, "")


def test_a_notebook_says_when_it_saw_no_backward(warm_gradwatch, save):
    save("idle.ipynb", "x = 1")
    assert warm_gradwatch("idle.ipynb") == (0, "", NO_BACKWARD)
    save("train.ipynb", TRAIN + "    train(0, None)", "x = 1")
    code, _, err = warm_gradwatch("train.ipynb")
    assert (code, err) == (0, "")


@pytest.mark.skipif(sys.version_info >= (3, 12), reason="a new line wakes the recorder in time")
def test_a_backward_that_was_not_recorded_is_said_to_be_unchecked(
    warm_gradwatch, python_with_torch
):
    Path("test_late.py").write_text(LATE)
    assert warm_gradwatch("test_late.py") == (0, "", NOT_RECORDED)
    command = [*python_with_torch, "-m", "pytest", "--gradwatch", "test_late.py"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    tests = " Tests with this: 1. The first is test_late.py::test_late.\n"
    assert NOT_RECORDED.strip() + tests in done.stdout
