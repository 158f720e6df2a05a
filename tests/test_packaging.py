"""gradwatch works when installed away from the checkout, with no Node and no system `dot`."""

import ast
import json
import os
import shutil
import subprocess
import sys
import sysconfig
import venv
from importlib.metadata import distribution, packages_distributions
from pathlib import Path

import pytest
from hatchling.metadata.core import ProjectMetadata
from hatchling.plugin.manager import PluginManager
from packaging.requirements import Requirement

ROOT = Path(__file__).parents[1]
SHIPPED = ["pyproject.toml", "README.md", "LICENSE", ".gitignore", "gradwatch", "ipygradwatch"]
SHIPPED += ["hatch_build.py"]

SESSION = """
import json
from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.capture import capture_output

shell = InteractiveShell.instance()
shell.run_cell("%load_ext gradwatch")
shell.run_cell("import torch; w = torch.ones(3, requires_grad=True)")
with capture_output() as captured:
    shell.run_cell("torch.tensor([x * x for x in w]).sum().backward()")

import ipygradwatch
print(json.dumps({"home": ipygradwatch.__file__, "shown": [o.data for o in captured.outputs]}))
"""


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def project(tmp_path):
    """A copy of the working tree, so that changes not yet committed are tested too."""
    copy = tmp_path / "project"
    copy.mkdir()
    for name in SHIPPED:
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, copy / name)
    return copy


def wheel(project):
    # This makes the sdist, then the wheel from the sdist.
    run(sys.executable, "-m", "build", "--no-isolation", cwd=project)
    return next(project.glob("dist/*.whl"))


def git_url(project):
    author = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    no_settings = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull}
    for step in (["init"], ["add", "."], [*author, "commit", "-m", "test"]):
        run("git", *step, cwd=project, env=no_settings)
    return f"git+{project.as_uri()}"


@pytest.mark.parametrize("package", [wheel, git_url])
def test_an_installed_copy_draws_a_diagram_and_brings_the_extension(package, project, tmp_path):
    prefix = tmp_path / "env"
    venv.create(prefix, symlinks=True)
    python = prefix / "bin" / "python"
    # Borrow torch and the rest. An editable gradwatch stays behind, since it needs its own .pth.
    (next(prefix.glob("lib/*/site-packages")) / "borrowed.pth").write_text(
        str(distribution("torch").locate_file(""))
    )
    (prefix / "bin" / "git").symlink_to(shutil.which("git"))
    bare = {"cwd": prefix, "env": {"PATH": str(prefix / "bin"), "HOME": str(tmp_path)}}

    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--ignore-installed"]
    run(python, "-m", "pip", "install", "--no-compile", *offline, package(project), **bare)
    shutil.rmtree(project)
    result = json.loads(run(python, "-c", SESSION, **bare).splitlines()[-1])

    assert Path(result["home"]).is_relative_to(prefix)
    [shown] = result["shown"]
    [finding] = shown["application/vnd.gradwatch.report+json"]["findings"]
    assert "<svg" in finding["diagram"]["svg"]
    assert "data:image/svg+xml" in shown["text/html"]
    extension = prefix / "share/jupyter/labextensions/gradwatch"
    manifest = json.loads((extension / "package.json").read_text())
    assert (extension / manifest["jupyterlab"]["_build"]["load"]).is_file()

    # There is no editor on the path, so the command says where its file is.
    command = [prefix / "bin" / "gradwatch", "--install-vscode"]
    done = subprocess.run(command, capture_output=True, text=True, check=False, **bare)
    assert (done.returncode, "Install from VSIX" in done.stderr) == (2, True)
    vsix = Path(done.stderr.splitlines()[-1])
    assert vsix.is_relative_to(prefix)
    assert vsix.read_bytes() == (ROOT / "ipygradwatch" / vsix.name).read_bytes()


def test_an_editor_that_fails_to_install_the_extension_is_not_called_a_success(tmp_path):
    (tmp_path / "code").symlink_to(shutil.which("false"))
    command = [sys.executable, "-m", "gradwatch", "--install-vscode"]
    environment = os.environ | {"PATH": str(tmp_path)}
    done = subprocess.run(command, capture_output=True, text=True, check=False, env=environment)
    assert (done.returncode, done.stdout) == (2, "")
    assert "did not install" in done.stderr
    assert "Install from VSIX" in done.stderr


def test_whatever_a_module_imports_at_its_top_is_a_declared_dependency():
    imported = set()
    for path in ROOT.glob("ipygradwatch/**/*.py"):
        for node in ast.parse(path.read_bytes()).body:
            if isinstance(node, ast.Import):
                imported |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                imported.add(node.module.partition(".")[0])
    providers = packages_distributions()
    # Only pytest itself imports the plugin.
    foreign = imported - sys.stdlib_module_names - {"ipygradwatch", "pytest"}
    needed = {providers[name][0].lower().replace("_", "-") for name in foreign}
    extra = ProjectMetadata(str(ROOT), PluginManager()).core.optional_dependencies["notebook"]
    assert needed <= required("linux", "x86_64") | {Requirement(line).name for line in extra}


def required(system, machine):
    lines = ProjectMetadata(str(ROOT), PluginManager()).core.dependencies
    platform = {"sys_platform": system, "platform_machine": machine}
    return {r.name for r in map(Requirement, lines) if not r.marker or r.marker.evaluate(platform)}


@pytest.mark.parametrize(
    ("system", "machine", "host", "has_wheel"),
    [
        ("linux", "x86_64", "x86_64-pc-linux-gnu", True),
        ("darwin", "arm64", "aarch64-apple-darwin", True),
        ("win32", "AMD64", None, True),
        ("win32", "ARM64", None, False),
        ("linux", "ppc64le", "powerpc64le-unknown-linux-gnu", False),
        ("linux", "x86_64", "x86_64-alpine-linux-musl", False),
    ],
)
def test_pygraphviz_is_asked_for_only_where_it_has_a_wheel(
    monkeypatch, system, machine, host, has_wheel
):
    monkeypatch.setitem(sysconfig.get_config_vars(), "HOST_GNU_TYPE", host)
    assert ("pygraphviz" in required(system, machine)) is has_wheel
