"""The shortcut for plain ops writes the tape that the long way would."""

import pytest

from ipygradwatch.record import private
from ipygradwatch.record.shortcut import Shortcut
from tests.harmless.programs import PROGRAMS, random_program
from tests.harmless.twins import MODEL, RECORDING
from tests.notebook import Notebook

ODD_OPS = """
norm, table = nn.BatchNorm1d(4), nn.Embedding(5, 4, max_norm=1.0)
for _ in range(3):  # the first result of a shape takes the long way
    leaf = torch.ones(16, 4, requires_grad=True)
    F.relu(norm(x) + leaf, inplace=True).contiguous()[..., 0:2].reshape(torch.Size([32]))
    table(torch.tensor([1, 2])).sum(dtype=torch.float64)
    torch.add(x, 1, out=torch.empty(16, 4))
    torch.cat((x, leaf)).split(2)
    torch.einsum("a,a,a,a,a,a,a,a,a->a", *x[:9])
    with torch.no_grad():
        net(x), net[0].weight.t()
    with torch.inference_mode():
        frozen = net(x)
    frozen + 1
    train(2)
"""
OTHERS = ["func", "higher derivatives", "checkpoints", "custom Function and hooks", "subclass"]


def tape_of(folder, program):
    """The tape as plain data. A record is named by its order of first sight."""
    order = {}

    def number(record):
        return order.setdefault(record, len(order))

    def described(value):
        facts = (value.shape, value.dtype, value.device, value.requires_grad, value.tracked)
        made = value.op and value.op.index
        sharing = value.op and [v.storage == value.storage for v in value.op.inputs if v.leaf]
        leaf = value.leaf and number(value.leaf)
        bounds = None if value.op and value.op.name == "empty" else repr(value.bounds)
        return number(value), made, *facts, value.version, sharing, leaf, bounds

    with Notebook(folder) as notebook:
        for name, value in RECORDING.items():
            setattr(notebook.watcher.settings, name, value)
        start = private.next_node_number()
        assert notebook.run(MODEL, "train(2);", program) is None
        assert notebook.faults == []
        return [
            (
                (op.index, op.name, op.kind, op.numbers, op.grad_enabled),
                (bool(op.module), bool(op.switch), bool(op.function)),
                (op.node and op.node.lineno, op.site and op.site.makes_tensors),
                [node - start for node in op.nodes],
                [list(map(described, values)) for values in (op.inputs, op.written)],
            )
            for op in notebook.watcher.inspector.run.tape.ops
        ]


@pytest.mark.parametrize(
    "program",
    [
        pytest.param(ODD_OPS, id="odd ops"),
        *(pytest.param(PROGRAMS[name], id=name) for name in OTHERS),
        *(pytest.param(random_program(seed), id=f"random {seed}") for seed in range(4)),
    ],
)
@pytest.mark.filterwarnings("ignore")
def test_the_tape_is_the_same(tmp_path, monkeypatch, program):
    taken, finish = [], Shortcut.finish
    monkeypatch.setattr(Shortcut, "finish", lambda *a: taken.append(finish(*a)) or taken[-1])
    short = tape_of(tmp_path, program)
    assert any(taken)
    monkeypatch.setattr(Shortcut, "begin", lambda *_: None)
    assert tape_of(tmp_path, program) == short
