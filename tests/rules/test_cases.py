"""Run every notebook in tests/cases: as written, after each patch, and as it should be."""

import copy
import itertools
import re
import zlib

import pytest

from ipygradwatch.engine.rule_catalog import RULES
from tests import engine_thread, score
from tests.casefile import Version, find_cases
from tests.player import check_case, check_shapes
from tests.shapes import SHAPES, rearrange

CASES = find_cases()
SAMPLE_SIZE = 12


def is_long(case):
    """Whether it takes thousands of steps."""
    return bool(re.search(r"\(\d{4}[,)]", "".join(case.written.cells.values())))


def assert_no_miss(remarks):
    misses = [f"{remark.kind}: {remark.text}" for remark in remarks if remark.is_miss]
    if misses:
        pytest.fail("\n".join(misses), pytrace=False)


def runs_in_backward(case):
    """Whether code of the user's, or a look for a NaN, runs inside its backward pass."""
    if case.name.startswith(("checkpoint_block_changes_between", "hook_reads_a_column")):
        return False  # nested so deep, torch itself loses a hook's error
    text = "".join(case.written.cells.values())
    is_hooked = re.search(r"Function\)|checkpoint\(|backward_hook|register_hook|grad_hook", text)
    return bool(is_hooked) or (case.folder == "non-finite-gradient" and not is_long(case))


@pytest.mark.parametrize("case", CASES, ids=str)
def test_case(case):
    if reason := case.reason_to_skip():
        pytest.skip(reason)
    assert_no_miss(check_case(case))


@pytest.mark.parametrize("case", [*filter(runs_in_backward, CASES)], ids=str)
def test_case_with_backward_on_torchs_thread(case, monkeypatch):
    engine_thread.use(monkeypatch)
    test_case(case)


@pytest.mark.parametrize(
    "name",
    [
        "optimizer_bound_to_model_before_copy",
        "optimizer_helper_uses_global_model",
        "optimizer_unfrozen_after_it_was_built",
    ],
)
def test_a_second_training_in_the_same_cell_is_judged_by_itself(name):
    (case,) = (case for case in CASES if case.name == name)
    assert_no_miss(check_shapes(case, SHAPES))


def sample(shape):
    """Drawn by a hash, so that a new case displaces one at most. `--shapes` scores them all."""
    cases = [case for case in CASES if case.folder != "any" and "needs" not in case.header]
    cases = itertools.filterfalse(is_long, cases)
    return sorted(cases, key=lambda case: zlib.crc32(f"{shape} {case.name}".encode()))[:SAMPLE_SIZE]


@pytest.mark.parametrize(
    ("shape", "case"), [(shape, case) for shape in SHAPES for case in sample(shape)], ids=str
)
def test_the_way_that_it_is_arranged_changes_nothing(shape, case):
    remarks = list(check_shapes(case, [shape]))
    assert_no_miss(remarks)
    if remarks:
        pytest.skip(remarks[0].text)


@pytest.mark.parametrize(
    ("shape", "cells", "last_line"),
    [
        ("one_cell", ["a = 1\nb = a\nprint(b)"], 3),
        ("many_cells", ["a = 1", "b = a", "print(b)"], 1),
        ("guarded", ["if M:\n    a = 1\n    b = a", "if M:\n    print(b)"], 2),
        ("in_main", ["def main():\n    a = 1\n    b = a\n    print(b)\nmain()"], 4),
        ("renamed", ["v0 = 1\nv1 = v0", "print(v1)"], 1),
    ],
)
def test_a_shape_knows_where_each_line_came_from(shape, cells, last_line):
    version, origins = rearrange(Version({"top": "a = 1\nb = a", "end": "print(b)"}), shape)
    assert [*version.cells.values()] == [c.replace("M", '__name__ == "__main__"') for c in cells]
    assert origins[[*version.cells][-1], last_line] == ("end", 1)


def after_a_statement(text):
    """Put wide and astral characters before each assignment, on its own line."""
    return re.sub(r"(?m)^(\s*)(?=[\w.]+ [-+/]?= .*[^,(\[]$)", r'\1"손실 損失 Потеря 🔥"; ', text)


STYLES = {  # what goes above each cell, and how its text changes
    "blank lines": ("\n\n", str),
    "line magic": ("%xmode Context\n", str),
    "timed": ("%%time\n", str),
    "captured": ("%%capture --no-display\n", str),
    "tabs": ("", lambda text: re.sub(r"(?m)^(    )+", lambda m: "\t" * (len(m[0]) // 4), text)),
    "crlf": ("", lambda text: text.replace("\n", "\r\n")),
    "not ascii": ("", after_a_statement),
    "alias": (
        "",
        lambda text: re.sub(
            r"(?m)^import torch$",
            "import torch as T; globals().pop('torch', None)",
            re.sub(r"(?<!from )(?<!import )\btorch\.", "T.", text),
        ),
    ),
}
STYLED = (
    "seed_list_rewrapped",
    "seed_custom_function_no_grad_backward",
    "in_place_token_ids_masked_after_lookup",
)


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("name", STYLED)
def test_the_way_that_it_is_typed_changes_nothing(name, style):
    (case,) = [copy.deepcopy(case) for case in CASES if case.name == name]
    head, retype = STYLES[style]
    case.written.cells = {key: head + retype(text) for key, text in case.written.cells.items()}
    case.causes = {(place, line + head.count("\n")) for place, line in case.causes}
    assert_no_miss(check_case(case))


def differ_clearly(one, other):
    """Whether they share under half of their lines."""
    ours, theirs = (
        {line.strip() for text in case.written.cells.values() for line in text.split("\n")}
        for case in (one, other)
    )
    return len(ours & theirs) < len(ours | theirs) / 2


@pytest.mark.parametrize("rule", sorted({*RULES, *(case.folder for case in CASES)} - {"any"}))
def test_each_rule_has_two_faults_and_a_look_alike(rule):
    cases = [case for case in CASES if case.folder == rule]
    faults = [case for case in cases if not case.is_healthy]
    pairs = itertools.combinations(faults, 2)
    assert any(itertools.starmap(differ_clearly, pairs)), "no two faults differ in half their lines"
    assert any(case.is_healthy for case in cases), "there is no healthy case"


def test_each_fault_is_in_the_folder_of_a_rule():
    folders = {case.folder for case in CASES if case.folder != "any" or not case.is_healthy}
    assert folders - set(RULES) == set()


def test_only_a_fault_that_was_not_recorded_has_no_cause():
    folders = {case.folder for case in CASES if not (case.is_healthy or case.causes)}
    assert folders <= {"not-recorded"}


DETACHED = """# /// case
# symptom = "raises"
# patch = "exact"
# compare = "[w.grad]"
# ///
# %%
w = torch.ones(2, requires_grad=True)
loss = w.detach().sum()  #! cause  #-
#+ loss = w.sum()
loss.backward()
"""


@pytest.mark.parametrize(
    ("old", "new", "status", "printed"),
    [
        ("", "", 0, "| 1 that raise | 1 of 1 (100%) | 1 of 1 (100%) | 0 | 0 | 0 |"),
        ("  #! cause", "", 1, "story: not located: detached-tensor blames ('cell-0', 2)"),
        ("= w.sum()", "= w.mean()", 1, "| 1 that raise | 1 of 1 (100%) | 0 of 1 (0%) | 0 | 0 |"),
        ("= w.sum()", "= w.data.sum()", 1, "story: false alarm: detached-tensor"),
        ("# patch", '# needs = ["not_installed"]\n# patch', 0, "skipped: it needs not_installed"),
    ],
    ids=["right", "other cause", "other fix", "faulty fix", "missing library"],
)
def test_the_scorer_takes_any_folder(tmp_path, capsys, old, new, status, printed):
    (tmp_path / "story.py").write_text(DETACHED.replace(old, new))
    assert score.main([str(tmp_path)]) == status
    assert printed in capsys.readouterr().out
