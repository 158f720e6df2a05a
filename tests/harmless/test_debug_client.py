"""JupyterLab's debugger, in a real kernel: we stand aside only where it can stop."""

import itertools
import os
import subprocess

import pytest
from jupyter_client.manager import start_new_kernel

PATIENCE = 120  # seconds; only a failing test ever waits this long
CLIENT = {"clientID": "lab", "adapterID": "python3", "pathFormat": "path", "linesStartAt1": True}
MISTAKE = "(w * 2).detach().sum().backward()"
PAUSED = """import debugpy
def fit():
    debugpy.breakpoint()
    doubled = w * 2
    tripled = w * 3
    tripled.detach().sum().backward()
fit()"""
NOTICE = "does not watch while the debugger"


class Lab:
    def __init__(self, client):
        self._client, self._numbers = client, itertools.count(1)

    def debug(self, command, **arguments):
        request = {"type": "request", "command": command, "arguments": arguments}
        request["seq"] = next(self._numbers)
        self._client.control_channel.send(self._client.session.msg("debug_request", request))
        reply = self._client.control_channel.get_msg(timeout=PATIENCE)["content"]
        assert reply["success"], reply
        return reply.get("body")

    def run(self, code, on_stop=None):
        """Give all that the cell shows."""
        shown, request = "", self._client.execute(code, stop_on_error=False)
        while True:
            message = self._client.get_iopub_msg(timeout=PATIENCE)
            content, is_own = message["content"], message["parent_header"].get("msg_id") == request
            if content.get("event") == "stopped":
                on_stop(content["body"]["threadId"])
            elif is_own and content.get("execution_state") == "idle":
                assert "internal error" not in shown
                return shown
            elif message["msg_type"] in ("stream", "display_data"):
                shown += str(content)


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    pytest.importorskip("debugpy")
    home = tmp_path_factory.mktemp("kernel")
    env = os.environ | {"IPYTHONDIR": str(home)}
    manager, client = start_new_kernel(PATIENCE, cwd=home, env=env, stderr=subprocess.DEVNULL)
    try:
        lab = Lab(client)
        lab.run("%load_ext gradwatch\nimport torch\nw = torch.ones(3, requires_grad=True)")
        # The debugger is slow to take in each new file, so spare it imports and long tracebacks.
        lab.run(f"%xmode Minimal\n{MISTAKE}")
        lab.debug("initialize", **CLIENT)
        lab.debug("attach")
        lab.debug("configurationDone")
        yield lab
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


def test_a_client_with_no_breakpoint_changes_nothing(lab):
    shown = lab.run(MISTAKE)
    assert "detached-tensor" in shown
    assert NOTICE not in shown


def test_a_breakpoint_turns_watching_off_with_one_notice_until_it_is_removed(lab):
    source = {"path": lab.debug("dumpCell", code="never = 1")["sourcePath"]}
    lab.debug("setBreakpoints", source=source, breakpoints=[{"line": 1}])
    first, second = lab.run(MISTAKE), lab.run(MISTAKE)
    lab.debug("setBreakpoints", source=source, breakpoints=[])
    assert "detached-tensor" not in first + second
    assert (first.count(NOTICE), second.count(NOTICE)) == (1, 0)
    assert "detached-tensor" in lab.run(MISTAKE)


def test_stepping_from_a_stop_with_no_breakpoint_stays_in_the_users_code(lab):
    stops = []

    def step(thread):
        stops.append(lab.debug("stackTrace", threadId=thread)["stackFrames"][0]["name"])
        lab.debug("stepIn" if len(stops) < 3 else "continue", threadId=thread)

    assert "detached-tensor" in lab.run(PAUSED, step)
    assert stops == ["fit"] * 3
