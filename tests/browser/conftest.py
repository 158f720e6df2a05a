"""A real Jupyter server and a real Chromium for the browser tests."""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.browser.driver import Notebook, Server

BUNDLE = Path(__file__).parents[2] / "ipygradwatch" / "labextension"
BROWSERS = [
    "chromium-headless-shell",  # Chromium without its own windows and menus, which is quicker
    *("chromium", "chromium-browser", "google-chrome", "google-chrome-stable"),
]
# The address bar's popup is a web page too, which would be loaded for each window.
UNUSED_FEATURES = "WebUIOmniboxPopup,WebUIOmniboxAimPopup,PreloadTopChromeWebUI"
BROWSER_FLAGS = ["--disable-gpu", f"--disable-features={UNUSED_FEATURES}"]
# Playwright waits for a toast to stand still, and each frame is drawn without a GPU. Animations
# keep some length, since a toast closes when its own has ended.
NO_ANIMATION = """
const sheet = new CSSStyleSheet();
sheet.replaceSync(`
    .Toastify--animate { animation-duration: 50ms !important; }
    * { animation-timing-function: step-end !important; transition-duration: 0s !important; }
`);
document.adoptedStyleSheets.push(sheet);"""
PATIENCE = 90  # seconds; only a failing test ever waits this long


@pytest.fixture(scope="package")
def browser():
    """Not for the whole session: Playwright keeps an event loop running, which upsets IPython."""
    path = os.environ.get("GRADWATCH_BROWSER") or next(
        filter(None, map(shutil.which, BROWSERS)), ""
    )
    if not path:
        give_up = pytest.fail if os.environ.get("GRADWATCH_REQUIRE_BROWSER") else pytest.skip
        give_up("no browser found: install Chromium, or set GRADWATCH_BROWSER to its path")
    expect.set_options(timeout=PATIENCE * 1000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=BROWSER_FLAGS)


@pytest.fixture(scope="package")
def server(tmp_path_factory, python_with_torch):
    """Serves both JupyterLab and Notebook 7, apart from the user's own Jupyter settings."""
    home = tmp_path_factory.mktemp("jupyter")
    root = home / "notebooks"
    root.mkdir()
    shutil.copytree(BUNDLE, home / "path" / "labextensions" / "gradwatch")
    warm = home / "path" / "kernels" / "warm"
    warm.mkdir(parents=True)
    argv = [*python_with_torch, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    spec = {"argv": argv, "display_name": "warm", "language": "python"}
    (warm / "kernel.json").write_text(json.dumps(spec | {"metadata": {"debugger": True}}))
    settings = home / "config/lab/user-settings/@jupyterlab/apputils-extension"
    settings.mkdir(parents=True)
    (settings / "notification.jupyterlab-settings").write_text('{"fetchNews": "false"}')
    (settings / "themes.jupyterlab-settings").write_text('{"adaptive-theme": true}')
    (home / "config/labconfig").mkdir()
    # Or each page that loads would start Node, to ask if JupyterLab should be built again.
    (home / "config/labconfig/page_config.json").write_text('{"buildCheck": false}')
    command = [
        *(sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root"),
        *("--ip=127.0.0.1", "--port=0", f"--ServerApp.root_dir={root}"),
        "--LabApp.expose_app_in_browser=True",
        "--JupyterNotebookApp.expose_app_in_browser=True",
        "--LabApp.extension_manager=readonly",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    ]
    environment = os.environ | {
        "JUPYTER_PATH": str(home / "path"),
        "JUPYTER_CONFIG_DIR": str(home / "config"),
        "JUPYTER_DATA_DIR": str(home / "data"),
        "JUPYTER_RUNTIME_DIR": str(home / "runtime"),
        "IPYTHONDIR": str(home / "ipython"),
    }
    log = home / "server.log"
    with log.open("w") as output:
        process = subprocess.Popen(command, env=environment, stdout=output, stderr=output)
    try:
        deadline = time.monotonic() + PATIENCE
        # The server writes this page once it is listening and its details are on disk.
        while not list(home.glob("runtime/jpserver-*-open.html")):
            assert process.poll() is None, log.read_text()
            assert time.monotonic() < deadline, log.read_text()
            time.sleep(0.1)
        details = json.loads(next(home.glob("runtime/jpserver-*.json")).read_text())
        yield Server(details["url"], details["token"], root)
    finally:
        process.kill()  # each test has shut its own kernel down
        process.wait()


@pytest.fixture(scope="package")
def page(browser):
    """One page for all the tests, since JupyterLab takes seconds to load."""
    context = browser.new_context()
    context.set_default_timeout(PATIENCE * 1000)
    context.add_init_script(NO_ANIMATION)
    yield context.new_page()
    context.close()


@pytest.fixture
def notebook(page, server):
    page.set_viewport_size({"width": 1280, "height": 900})
    page.emulate_media(color_scheme="light")
    notebook = Notebook(page, server)
    yield notebook
    notebook.close()
