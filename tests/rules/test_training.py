"""The rules for mistakes that leave the graph whole, beyond what a small case shows."""

import pytest
import torch

from ipygradwatch.tape.axes import axis_in

DEEP = """
net = nn.Sequential(*(layer for _ in range(400) for layer in (nn.Linear(2, 2), nn.Tanh())))
opt, x, total, history = torch.optim.SGD(net.parameters(), lr=0.01), torch.randn(4, 2), 0, []
"""
LOOP = """for _ in range(14):
    opt.zero_grad()
    loss = net(x).square().mean()
    loss.backward()
    opt.step()
    {}"""


@pytest.mark.parametrize(
    ("line", "holder"), [("total += loss", "total"), ("history.append(loss)", "history")]
)
def test_graphs_that_pile_up_are_found_in_a_model_that_is_sampled(notebook, line, holder):
    notebook.run(DEEP, LOOP.format("pass"))
    assert notebook.counts.recorded < 10
    notebook.run(LOOP.format(line))
    assert notebook.finding["title"] == f"`{holder}` keeps 10 graphs alive"


ONE_STEP = "opt.zero_grad()\nnet(torch.tensor([1])).sum().backward()\nopt.step()"
STOPS = "def stop(*_):\n    raise KeyboardInterrupt\nopt.register_step_pre_hook(stop)"


@pytest.mark.parametrize(
    ("earlier", "error"),
    [
        (["net.sparse = True"], RuntimeError),
        ([ONE_STEP, "net.sparse = True"], RuntimeError),
        ([STOPS], KeyboardInterrupt),
    ],
    ids=["refused", "refused after a cell that trained", "interrupted"],
)
def test_a_step_that_raises_is_not_taken_for_a_small_one(notebook, earlier, error):
    notebook.run("net = nn.Embedding(4, 3)\nopt = torch.optim.Adam(net.parameters())", *earlier)
    assert isinstance(notebook.run(ONE_STEP), error)
    assert notebook.reports == []
    assert "rounding" not in notebook.watcher.learning().text


def test_a_cell_that_only_evaluates_is_told_each_time_it_runs(notebook):
    notebook.run("class Net(nn.Module):\n    forward = lambda self, x: F.dropout(x + 1)")
    for _ in range(2):
        notebook.run("Net().eval()(torch.ones(3));", cell_id="test")
        assert notebook.finding["rule"] == "dropout-ignores-eval"


def test_a_broadcast_shows_both_shapes_and_what_they_became(notebook):
    notebook.run("""net, y = nn.Linear(3, 1), torch.randn(5)
(net(torch.randn(5, 3)) - y).abs().mean().backward()
torch.optim.SGD(net.parameters(), lr=0.1).step()""")
    assert notebook.finding["title"] == "The shapes `[5, 1]` and `[5]` become `[5, 5]`"


@pytest.mark.parametrize(
    "expression",
    [
        *("t.permute(2, 0, 1)", "t.transpose(0, -1)", "t[:, -1]", "t[..., 0]", "t[1]", "t[:]"),
        *("t[:, None, :, 0]", "t.mean(1)", "t.sum((0, 2))", "t.unsqueeze(1)", "t.view(-1, 7)"),
        *("t.flatten(1)", "torch.stack([t, t], 1)", "t.relu()", "t[t[..., 0] > 0]"),
    ],
)
def test_an_axis_is_followed_back(notebook, expression):
    notebook.run(f"t = torch.ones(3, 5, 7)\nresult = {expression}")
    value, sizes = notebook.tape.known(notebook["result"]), torch.Size([3, 5, 7])
    found = [axis_in(value.op.inputs[0], value, axis) for axis in range(len(value.shape))]
    assert found == [sizes.index(size) if size in sizes else None for size in value.shape]
