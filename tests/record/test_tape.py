"""What the tape keeps besides the flow of values."""

import pytest
import torch


@pytest.mark.parametrize(
    ("call", "wanted"),
    [
        ("x.softmax(0)", {"dim": 0}),
        ("torch.softmax(x, -1)", {"dim": -1}),
        ("nn.LogSoftmax(dim=1)(x)", {"dim": 1}),
        ("x.sum((0, 1), True)", {"dim": (0, 1), "keepdim": True}),
        ("x.mean(axis=1)", {"dim": 1}),
        ("x.sum(dtype=torch.float64)", {"dtype": torch.float64}),
        ("torch.cat([x, x], 1)", {"dim": 1}),
        ("F.dropout(x, 0.2)", {"p": 0.2, "training": True}),
        ("torch.dropout(x, 0.3, False)", {"p": 0.3, "training": False}),
        ("nn.Dropout(0.4).eval()(x)", {"p": 0.4, "training": False}),
        ("nn.MSELoss(reduction='sum')(x, x)", {"reduction": "sum"}),
        ("F.scaled_dot_product_attention(x, x, x, None, 0.1)", {"dropout_p": 0.1}),
    ],
)
def test_small_arguments_by_name(notebook, call, wanted):
    notebook.run("x = torch.ones(3, 3)", f"result = {call}")
    assert wanted.items() <= notebook.tape.ops[-1].arguments.items()


@pytest.mark.parametrize("call", ["x.view(1, 9)", "x.add(x)", "torch.tensor([0.5] * 1000)"])
def test_no_name_is_guessed_and_nothing_large_is_kept(notebook, call):
    notebook.run("x = torch.ones(3, 3)", f"result = {call}")
    assert notebook.tape.known(notebook["result"]).op.arguments == {}


def test_each_modules_mode_as_it_ran(notebook):
    cell = """
net = nn.Sequential(nn.Linear(2, 2), nn.BatchNorm1d(2).eval())
first, second = net(torch.ones(3, 2)), net.train()(torch.ones(3, 2))
net.eval()
"""
    notebook.run(cell)
    first, second = (notebook.tape.known(notebook[name]).op for name in ("first", "second"))
    assert (first.within.training, first.inputs[0].op.within.training) == (False, True)
    assert second.within.training is True


def test_each_steps_learning_rates(notebook):
    cell = """
a, b = nn.Linear(2, 2), nn.Linear(2, 1)
groups = [{"params": a.parameters()}, {"params": b.parameters(), "lr": torch.tensor(0.25)}]
optimizer = torch.optim.SGD(groups, lr=1)
schedule = torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.5)
for _ in range(2):
    optimizer.zero_grad()
    b(a(torch.ones(2))).sum().backward()
    optimizer.step()
    schedule.step()
"""
    notebook.run(cell)
    assert [step.learning_rates for step in notebook.tape.steps] == [(1, 0.25), (0.5, 0.125)]


def test_an_unseen_write_is_not_taken_for_an_earlier_one_to_the_same_memory(notebook):
    """The memory of a freed tensor is used again by chance. `.data` shares it on purpose."""
    cell = """
later = torch.zeros(3).add_(1).data
with torch._C.DisableTorchFunction():
    later.fill_(5)
result = later * 2
"""
    notebook.run(cell)
    assert notebook.tape.known(notebook["result"]).op.inputs[0].op is None
