"""Run notebooks on two ranks, each a process of its own, over the loopback interface."""

import gc
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
import torch.distributed as dist
from IPython.utils.capture import capture_output

from tests.notebook import Notebook

needs_loopback = pytest.mark.skipif(
    sys.platform != "linux", reason="it names Linux's loopback interface"
)
CAN_FULLY_SHARD = torch.__version__ >= "2.7"  # in torch 2.6 it does not run on the CPU


def on_two_ranks(notebooks, folder, python):
    """For each notebook, a list of cells, what each rank found. The cells build a `model`."""
    (folder / "notebooks.json").write_text(json.dumps(notebooks))
    env = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
    processes = []
    try:
        for rank in "01":
            command = [*python, "-m", "tests.setups.ranks", rank, str(folder)]
            processes.append(subprocess.Popen(command, env=env, cwd=Path(__file__).parents[2]))
        assert [process.wait(timeout=900) for process in processes] == [0, 0]
    finally:
        for process in processes:
            process.kill()
    ranks = [json.loads((folder / f"{rank}.json").read_text()) for rank in "01"]
    return {name: [rank[name] for rank in ranks] for name in notebooks}


def assert_undisturbed(result):
    """The same values and error as without gradwatch, and not one collective more."""
    assert result["faults"] == []
    for key in ("error", "values", "collectives"):
        assert result[key] == result["unwatched"][key], key


def outcome(notebook, error):
    findings = [finding for report in notebook.reports for finding in report["findings"]]
    return {
        "error": error and repr(error),
        "rules": [finding["rule"] for finding in findings],
        "hints": [hint["rule"] for hint in notebook.hints],
        "cause": notebook.cause if len(notebook.reports) == len(findings) == 1 else None,
        "has_patch": bool(findings and findings[0]["patches"]),
        "values": notebook["[p.detach().flatten()[:8].tolist() for p in local_parameters()]"],
    }


def play(cells, folder, *, watch):
    group = dist.group.WORLD
    before = group._get_sequence_number_for_group()
    with Notebook(folder, watch=watch) as notebook:
        notebook.shell.user_ns["local_parameters"] = lambda: [
            p.to_local() if hasattr(p, "to_local") else p for p in notebook["model"].parameters()
        ]
        result = outcome(notebook, notebook.run(*cells))
        result["collectives"] = group._get_sequence_number_for_group() - before
        if watch:
            with capture_output(stderr=False) as shown:
                notebook.shell.run_line_magic("gradwatch", "check")
            result["check"] = shown.stdout + "".join(o.data["text/plain"] for o in shown.outputs)
        if result["has_patch"]:
            result["patched"] = outcome(notebook, notebook.click())
    return result | {"faults": list(map(repr, notebook.faults))}


def main(rank, folder):
    store = dist.FileStore(str(folder / "store"), 2)
    dist.init_process_group("gloo", store=store, rank=rank, world_size=2)
    results = {}
    for name, cells in json.loads((folder / "notebooks.json").read_text()).items():
        gc.freeze()  # a click looks through every object that is not frozen
        results[name] = play(cells, folder, watch=True)
        results[name]["unwatched"] = play(cells, folder, watch=False)
    (folder / f"{rank}.json").write_text(json.dumps(results))
    dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    main(int(sys.argv[1]), Path(sys.argv[2]))
