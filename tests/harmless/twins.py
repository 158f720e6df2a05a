"""Run the same cells without gradwatch and with it, and collect all that a user could see."""

import random
import traceback
import warnings
from dataclasses import dataclass

import numpy as np
import torch
from IPython.utils.capture import capture_output

from ipygradwatch.record.policy import Policy
from tests.notebook import Notebook

RECORDING = Policy(records_all=True, trace_nan="always")
# With so little allowed, the recorder comes and goes all the time.
RESTLESS = Policy(
    first_steps=1,
    small_model_steps=0,
    burst=1,
    first_gap=3,
    max_gap=2,
    loop_ops=2,
    data_ops=1,
    later_data_ops=1,
    graph_ops=4,
    skipped_data_calls=3,
    skipped_model_calls=2,
)

MODEL = """
net = nn.Sequential(nn.Linear(4, 8), nn.ReLU(), nn.Linear(8, 1))
optimizer = torch.optim.Adam(net.parameters(), lr=0.01)
x, y = torch.randn(16, 4), torch.randn(16, 1)
def train(steps=5, model=net):
    for _ in range(steps):
        optimizer.zero_grad()
        loss = F.mse_loss(model(x), y)
        loss.backward()
        optimizer.step()
    return [loss, *net.parameters()]
"""


@dataclass
class Seen:
    result: object  # the notebook's variable of that name, bit for bit
    random_state: tuple
    printed: str
    warnings: list
    error: str | None
    traceback: list


def bits(thing):
    if isinstance(thing, (list, tuple)):
        return [bits(item) for item in thing]
    if not isinstance(thing, torch.Tensor):
        return repr(thing)
    facts = (type(thing).__name__, thing.dtype, thing.shape, thing.device, thing.requires_grad)
    if thing.is_meta:
        return facts
    dense = (
        thing.detach()
        .to_dense()
        .resolve_conj()
        .flatten()
        .clone(memory_format=torch.contiguous_format)
    )
    data = dense.view(torch.uint8).cpu().numpy().tobytes()
    return *facts, data, bits(thing.grad if thing.is_leaf else None)


def observe(folder, cells, policy=None):
    """With no policy, gradwatch is not loaded."""
    with (
        Notebook(folder, watch=policy is not None) as notebook,
        warnings.catch_warnings(record=True) as warned,
        capture_output(display=False) as output,
    ):
        notebook.shell.InteractiveTB.set_mode("Minimal")
        if policy:
            notebook.sample_with(policy)
        warnings.simplefilter("default")
        error = notebook.run(*cells)
        frames = traceback.extract_tb(error.__traceback__) if error else []
        assert notebook.faults == []
        return Seen(
            bits(notebook.shell.user_ns.get("result")),
            (bits(torch.get_rng_state()), np.random.random(), random.random()),
            output.stdout,
            [(w.category, str(w.message), w.filename, w.lineno) for w in warned],
            error and repr(error),
            [(frame.filename, frame.lineno) for frame in frames],
        )


def assert_undisturbed(folder, *cells, variants=(RECORDING, RESTLESS)):
    """Returns what was seen, so that a test can show that its cells did what it meant."""
    plain = observe(folder, cells)
    if plain.warnings:
        plain = observe(folder, cells)  # without those that come only once in a process
    for policy in variants:
        assert observe(folder, cells, policy) == plain
    return plain
