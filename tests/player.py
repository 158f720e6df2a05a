"""Play a case in a real shell, and say what gradwatch got wrong. The tests and the scorer share it.

Each `check_` function yields a `Remark` for whatever is amiss.
"""

import contextlib
import importlib
import pickle
import random
import re
import sys
import tempfile
import warnings
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from ipygradwatch.engine.rule_catalog import RULES
from tests.casefile import Version
from tests.notebook import Notebook
from tests.shapes import rearrange
from tests.spellings import SPELLINGS, Speller

MAX_CLICKS = 3


class Remark(NamedTuple):
    kind: str
    text: str

    @property
    def is_miss(self):
        """Correct code may get a hint, a shape need not suit every case, and advice will do."""
        return self.kind not in ("hinted", "not rearranged", "not respelled", "patch withheld")


class OwnFaultError(Exception):
    """gradwatch itself failed, or a patch could not be applied."""


@dataclass
class Outcome:
    version: Version  # with the patches that were clicked
    error: str | None = None
    findings: list = field(default_factory=list)  # the first of each run of a cell
    hints: list = field(default_factory=list)
    is_quiet: bool = True  # no finding was left standing
    values: list | None = None
    random_state: bytes = b""

    @property
    def verdict(self):
        """The rule and the cause of the first finding."""
        if not self.findings:
            return None, None
        cause = self.findings[0]["cause"]
        place = cause and (cause["cell_id"] or Path(cause["file"]).name, cause["line"])
        return self.findings[0]["rule"], place


def flatten(value):
    if isinstance(value, (list, tuple)):
        return [leaf for item in value for leaf in flatten(item)]
    return [None if value is None else torch.as_tensor(value).detach().to_dense().clone()]


def describe(error):
    return error and re.sub(r"0x[0-9a-f]+", "0x", f"{type(error).__name__}: {error}")


def random_state():
    states = torch.get_rng_state().numpy().tobytes(), np.random.get_state(), random.getstate()
    return pickle.dumps(states)


@contextlib.contextmanager
def fresh_notebook(files, watch):
    with tempfile.TemporaryDirectory() as name, warnings.catch_warnings(action="ignore"):
        folder = Path(name).resolve()
        for file, text in files.items():
            (folder / file).write_bytes(text.encode())
        sys.path.insert(0, str(folder))
        threads = torch.get_num_threads()
        torch.set_num_threads(1)  # on tiny tensors, more threads only spin
        try:
            with contextlib.chdir(folder), Notebook(folder, watch=watch) as notebook:
                yield notebook
        finally:
            torch.set_num_threads(threads)
            sys.path.remove(str(folder))
    if notebook.faults:
        raise OwnFaultError(notebook.faults)


def next_finding(notebook, outcome, takes_hints):
    findings = [finding for report in notebook.reports for finding in report["findings"]]
    if takes_hints:  # once the fault has been named, a hint about something else is no news
        rule, _ = outcome.verdict
        findings += [hint for hint in notebook.hints if rule in (None, hint["rule"])]
    return next(iter(findings), None)


def click(notebook, patch):
    try:
        return notebook.click(patch)
    except Exception as error:
        raise OwnFaultError(f"{patch['title']!r} does not apply: {describe(error)}") from error


def play(case, version, *, watch=True, clicks=0, first_patch=0):
    """Run a version of a case up to its first error, clicking at most `clicks` patches."""
    takes_hints = case.header.get("doubtful") and version is not case.fixed
    for module in case.header.get("needs", []):
        importlib.import_module(module)  # before seeding, since an import may draw random numbers
    outcome = Outcome(version)
    with fresh_notebook(version.files, watch) as notebook:
        for cell_id, text in version.cells.items():
            error = notebook.run(text, cell_id=cell_id)
            outcome.hints += notebook.hints
            while finding := next_finding(notebook, outcome, takes_hints):
                index = 0 if outcome.findings else first_patch
                outcome.findings.append(finding)
                if len(outcome.findings) > clicks or not finding["patches"]:
                    outcome.is_quiet = False
                    break
                error = click(notebook, finding["patches"][index])
            if error:
                outcome.error = describe(error).replace(str(notebook.folder), "")
                break
        outcome.random_state = random_state()
        with contextlib.suppress(Exception):  # after an error, or rearranged, they may not exist
            outcome.values = flatten(notebook[case.header["compare"]])
        files = {name: (notebook.folder / name).read_bytes().decode() for name in version.files}
        outcome.version = Version(version.cells | notebook.cells, files)
    return outcome


def are_close(got, wanted, **tolerance):
    try:
        torch.testing.assert_close(got, wanted, equal_nan=True, **tolerance)
    except (AssertionError, TypeError):
        return False
    return True


def is_same_program(one, other):
    """Whether two versions have the same lines in the same cells and files, blank ones aside."""

    def lines(version):
        texts = version.cells | version.files
        return {name: list(filter(str.strip, text.splitlines())) for name, text in texts.items()}

    return lines(one) == lines(other)


def check_case(case):
    """The case as written, after each patch that is offered, and as it should be."""
    right = play(case, case.written if case.is_healthy else case.fixed)
    yield from check_correct(right)
    if case.is_healthy:
        yield from check_undisturbed(case, right)
        return
    live = play(case, case.written, clicks=MAX_CLICKS)
    yield from check_finding(case, live)
    yield from check_first_patch(case, live, right)
    yield from check_other_patches(case, live)


def check_correct(outcome):
    if outcome.error:
        yield Remark("bad case", f"the correct code gives {outcome.error}")
    elif outcome.values is None:
        yield Remark("bad case", "the header's `compare` is missing, or gives no tensors")
    for kind, said in (("false alarm", outcome.findings), ("hinted", outcome.hints)):
        if said:
            yield Remark(kind, f"{said[0]['rule']}: {said[0]['title']}")


def check_undisturbed(case, watched):
    plain = play(case, case.written, watch=False)
    if watched.error != plain.error:
        yield Remark("disturbed", f"{watched.error}, in place of {plain.error}")
    elif not are_close(watched.values, plain.values, rtol=0, atol=0):
        yield Remark("disturbed", "the values differ")
    elif watched.random_state != plain.random_state:
        yield Remark("disturbed", "the random state differs")


def check_finding(case, live):
    if not live.findings:
        yield Remark("not located", f"nothing is reported; the error is {live.error}")
        return
    first, (rule, cause) = live.findings[0], live.verdict
    if cause not in (case.causes or {None}):
        yield Remark("not located", f"{rule} blames {cause}: {first['title']}")
    if case.folder in RULES and rule != case.folder:
        yield Remark("wrong rule", f"{rule}: {first['title']}")
    if first["severity"] == "error" and case.header["symptom"] != "raises":
        yield Remark("wrong severity", first["severity"])
    if case.causes and not (first["patches"] or first["advice"] or rule == "backward-error"):
        yield Remark("no help", "there is neither a patch nor advice")


def check_first_patch(case, live, right):
    kind = "not repaired" if case.is_exact else "bad patch"
    if not (live.findings and live.findings[0]["patches"]):
        if case.is_exact:
            yield Remark(kind, "no patch is offered")
        return
    title = repr(live.findings[0]["patches"][0]["title"])
    if live.error or not live.is_quiet:
        yield Remark(kind, f"{title} leaves {live.error or live.findings[-1]['title']}")
    elif case.is_exact:
        if is_same_program(live.version, right.version):
            return  # the patch is the fix itself
        patched = play(case, live.version, watch=False)
        if not are_close(patched.values, right.values, check_dtype=False, rtol=1e-4, atol=1e-6):
            yield Remark(kind, f"{title} does not give the fix's result")
    elif live.values is None or any(
        wanted is not None and (got is None or not got.isfinite().all())
        for got, wanted in zip(live.values, right.values or [], strict=False)
    ):
        yield Remark(kind, f"{title} leaves values that are missing or not finite")


def check_other_patches(case, live):
    patches = live.findings[0]["patches"] if live.findings else []
    for index, patch in enumerate(patches[1:], 1):
        outcome = play(case, case.written, clicks=1, first_patch=index)
        explained = any(
            finding["severity"] == "error" and finding["rule"] != "backward-error"
            for finding in outcome.findings[1:]
        )
        if outcome.error and not explained:
            yield Remark("bad patch", f"{patch['title']!r} brings {outcome.error}")


def check_shapes(case, shapes):
    """The rule and the cause line stay the same when the cells are rearranged."""
    written = play(case, case.written)
    for shape in shapes:
        try:
            version, origins = rearrange(case.written, shape)
        except SyntaxError:
            yield Remark("not rearranged", f"{shape}: the cells are not plain Python")
            continue
        outcome = play(case, version)
        rule, cause = outcome.verdict
        verdict = rule, origins.get(cause, cause)
        if outcome.error != written.error:
            plain = play(case, version, watch=False)
            if plain.error != outcome.error:
                yield Remark("disturbed", f"{shape}: {outcome.error}, in place of {plain.error}")
            if str(plain.error).partition(":")[0] != str(written.error).partition(":")[0]:
                yield Remark("not rearranged", f"{shape}: plain torch gives {plain.error}")
                continue
        if verdict != written.verdict:
            yield Remark("shape matters", f"{shape}: {verdict}, in place of {written.verdict}")


def check_spellings(case, spellings):
    """The rule and the cause line stay the same when the code is respelled, and a patch works."""
    try:
        speller = Speller(case.written, lambda version: play(case, version, watch=False))
    except SyntaxError:
        yield Remark("not respelled", "the cells are not plain Python")
        return
    written = play(case, case.written)
    right = None if case.is_healthy else play(case, case.fixed, watch=False)
    for spelling in spellings:
        version = speller.respelled(SPELLINGS[spelling])
        live = play(case, version, clicks=MAX_CLICKS)
        if live.verdict != written.verdict:
            plain = play(case, version, watch=False)
            if str(plain.error).partition(":")[0] != str(written.error).partition(":")[0]:
                yield Remark("not respelled", f"{spelling}: plain torch gives {plain.error}")
            else:
                found = f"{live.verdict}, in place of {written.verdict}"
                yield Remark("spelling matters", f"{spelling}: {found}")
        elif live.findings and live.findings[0]["patches"]:
            for kind, text in check_first_patch(case, live, right):
                yield Remark(kind, f"{spelling}: {text}")
        elif live.findings and written.findings[0]["patches"]:
            kind = "patch withheld" if live.findings[0]["advice"] else "no help"
            yield Remark(kind, f"{spelling}: {live.findings[0]['title']}")
