"""Under FSDP, on two real ranks, a loop gets what it would get without."""

import itertools

import pytest

from tests.setups.ranks import CAN_FULLY_SHARD, assert_undisturbed, needs_loopback, on_two_ranks

pytestmark = needs_loopback

DATA = """import torch.distributed as dist
from torch.distributed.fsdp import FullyShardedDataParallel as FSDP, fully_shard
from torch.utils.checkpoint import checkpoint
torch.manual_seed(dist.get_rank())
x = 2 * torch.randn(16, 4)
y = x[:, :3].argmax(1)"""
NET = """class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.a, self.b = nn.Linear(4, 8), nn.Linear(8, 3)
        self.gain = nn.Parameter(torch.ones(1))  # one rank gets none of it
    def forward(self, x):
        h = self.a(x).tanh()
        return self.gain * self.b(h)"""
BUILD = """torch.manual_seed(0)
shard = lambda module: {}
net = Net()
net.a = shard(net.a)
model = shard(net)
opt = torch.optim.SGD(model.parameters(), 0.1)"""
LOOP = """for i in range(steps):
    opt.zero_grad()
    loss = F.cross_entropy(model(x), y)
    loss.backward()
    loss.item()
    opt.step()"""
WAYS = {
    "fully_shard": "fully_shard(module, mesh=dist.init_device_mesh('cpu', (2,)))",
    "flat": "FSDP(module, device_id=torch.device('cpu'))",
    "use_orig_params": "FSDP(module, device_id=torch.device('cpu'), use_orig_params=True)",
}
LOOPS = {  # the rule, the text that is replaced, and what takes its place
    "sound": (None, "", ""),
    "accumulation": (None, "loss.item()", "model(x).square().mean().backward()"),
    "by hand": (
        None,
        "    opt.step()",
        "    kept = [p.grad for p in model.parameters()]\n"
        "    opt.zero_grad()\n"
        "    model(x).square().mean().backward()\n"
        "    opt.step()",
    ),
    "checkpoint": (None, "self.a(x)", "checkpoint(self.a, x, use_reentrant=False)"),
    "no zero_grad": ("gradients-not-cleared", "opt.zero_grad()", "pass"),
    "no step": ("step-never-called", "opt.step()", "pass"),
    "cleared": ("gradients-cleared-early", "loss.item()", "opt.zero_grad()"),
    "cut": ("rewrapped-tensor", "self.b(h)", "self.b(torch.tensor(h))"),
    "softmax": ("probabilities-as-logits", "model(x)", "model(x).softmax(1)"),
    "rate": ("learning-rate-zero", "0.1", "0.0"),
}
PAIRS = list(itertools.product(WAYS, LOOPS))
# These are about one parameter of several, which a flat parameter does not tell apart.
LOOPS["frozen"] = (None, "net = Net()", "net = Net()\nnet.b.weight.requires_grad_(False)")
LOOPS["numpy"] = ("numpy-round-trip", "self.b(h)", "torch.from_numpy(self.b(h).detach().numpy())")
PAIRS += itertools.product(["fully_shard", "use_orig_params"], ["frozen", "numpy"])
PAIRS = [(way, loop) for way, loop in PAIRS if CAN_FULLY_SHARD or way != "fully_shard"]


@pytest.fixture(scope="module")
def results(tmp_path_factory, python_with_torch):
    notebooks = {}
    for way, loop in PAIRS:
        steps = 6 if LOOPS[loop][0] else 14  # a fault shows sooner than that a model learns
        cells = [f"{DATA}\nsteps = {steps}", NET, BUILD.format(WAYS[way]), LOOP]
        notebooks[f"{way} {loop}"] = [cell.replace(*LOOPS[loop][1:]) for cell in cells]
    return on_two_ranks(notebooks, tmp_path_factory.mktemp("ranks"), python_with_torch)


@pytest.mark.parametrize(("way", "loop"), PAIRS)
def test_a_loop_is_judged_as_a_plain_one(results, way, loop):
    rule = LOOPS[loop][0]
    for result in results[f"{way} {loop}"]:
        assert_undisturbed(result)
        assert (result["error"], result["hints"]) == (None, [])
        assert result["rules"] == ([rule] if rule else [])
        if loop == "frozen":
            assert "cut off" not in result["check"]
        elif rule is None:
            assert result["check"].startswith("Learning"), result["check"]
        elif result["has_patch"]:
            assert (result["patched"]["error"], result["patched"]["rules"]) == (None, [])
