"""A real JupyterLab on loopback, and a Chromium that looks at it."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import urlopen

import nbformat
from playwright.sync_api import sync_playwright

BROWSER = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
FIREFOX = shutil.which("firefox") or shutil.which("firefox-esr")
PROJECT = Path(__file__).parents[2]
_PATIENCE = 90  # seconds
_SETTINGS = {
    "notebook-extension/tracker": {"windowingMode": "none"},  # or cells off the screen are not rendered
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
}


class Lab:
    def __init__(self, folder, browser, address, token):
        self.folder, self.browser, self.address, self.token = folder, browser, address, token

    def open(self, name, cells, width=900, height=1400, scale=1):
        """A page that shows these cells. Outputs that they already hold are untrusted."""
        kernel = {"name": "python3", "display_name": "Python 3"}
        nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel}), self.folder / name)
        page = self.browser.new_page(viewport={"width": width, "height": height}, device_scale_factor=scale)
        page.set_default_timeout(1000 * _PATIENCE)
        page.goto(f"{self.address}doc/workspaces/{Path(name).stem}/tree/{name}?token={self.token}")
        page.wait_for_function("window.jupyterapp?.shell.currentWidget?.sessionContext?.kernelDisplayStatus == 'idle'")
        page.evaluate("jupyterapp.restored.then(() => jupyterapp.shell.collapseLeft())")
        page.wait_for_selector("#jupyterlab-splash", state="detached")
        return page

    def exported(self, name, kind, **query):
        """The file that File → Save and Export Notebook As gives."""
        address = f"{self.address}nbconvert/{kind}/{name}?{urlencode({'token': self.token, **query})}"
        with urlopen(address, timeout=_PATIENCE) as response:
            return response.read()

    def view(self, markup, width):
        """A page that may load nothing else."""
        page = self.browser.new_page(viewport={"width": width, "height": 1400}, offline=True)
        page.route("**", lambda route: route.abort())
        page.set_content(markup)
        return page


def in_firefox(folder, markup, function):
    """What the JavaScript function gives on this page. Firefox runs offline, and prints it while taking a picture."""
    profile = folder / "profile"
    profile.mkdir()
    settings = ("browser.dom.window.dump.enabled", "network.dns.disabled")
    (profile / "user.js").write_text("".join(f'user_pref("{name}", true);\n' for name in settings))
    script = f"<script>onload = () => dump(`\\nFOUND ${{JSON.stringify(({function})())}}\\n`)</script>"
    (page := folder / "page.html").write_text(markup + script, encoding="utf-8")
    arguments = ["--headless", "--offline", "--profile", profile, "--screenshot", folder / "page.png", page.as_uri()]
    environment = os.environ | {"HOME": str(folder)}
    ran = subprocess.run([FIREFOX, *arguments], env=environment, capture_output=True, text=True, timeout=_PATIENCE)
    [found] = (line.removeprefix("FOUND ") for line in ran.stdout.splitlines() if line.startswith("FOUND "))
    return json.loads(found)


def command(page, name, **arguments):
    page.evaluate("async ([name, args]) => { await jupyterapp.commands.execute(name, args) }", [name, arguments])


def set_theme(page, theme):
    command(page, "apputils:change-theme", theme=f"JupyterLab {theme}")
    page.wait_for_selector(f"body[data-jp-theme-name='JupyterLab {theme}']", state="attached")
    page.wait_for_selector("#jupyterlab-splash", state="detached")


def _private_environment(folder):
    """Nothing is read from the user's own Jupyter and IPython set-up, or written to it."""
    names = (
        "JUPYTER_CONFIG_DIR JUPYTER_DATA_DIR JUPYTER_RUNTIME_DIR JUPYTERLAB_SETTINGS_DIR JUPYTERLAB_WORKSPACES_DIR "
        "IPYTHONDIR"
    )
    folders = {name: folder / f".{name.lower()}" for name in names.split()}
    for name, values in _SETTINGS.items():
        path = folders["JUPYTERLAB_SETTINGS_DIR"] / "@jupyterlab" / f"{name}.jupyterlab-settings"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(values))
    return os.environ | {name: str(path) for name, path in (folders | {"PYTHONPATH": PROJECT}).items()}


def _address(server, runtime, log):
    """The server writes down the port that it took, once it listens."""
    deadline = time.monotonic() + _PATIENCE
    while server.poll() is None and time.monotonic() < deadline:
        if any(runtime.glob("jpserver-*-open.html")):
            return json.loads(next(runtime.glob("jpserver-*.json")).read_text())["url"]
        time.sleep(0.1)
    raise RuntimeError(f"JupyterLab did not start:\n{log.read_text()}")


@contextmanager
def running_server(folder):
    token, environment, log = secrets.token_hex(16), _private_environment(folder), folder / ".log"
    arguments = (
        "--no-browser --allow-root --ip=127.0.0.1 --port=0 --expose-app-in-browser --LabApp.extension_manager=readonly "
        "--ServerApp.jpserver_extensions=jupyter_lsp=False"
    )
    with log.open("w") as output:
        server = subprocess.Popen(
            [sys.executable, "-m", "jupyterlab", *arguments.split()],
            cwd=folder,
            env=environment | {"JUPYTER_TOKEN": token},
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
        )
    try:
        yield folder, _address(server, Path(environment["JUPYTER_RUNTIME_DIR"]), log), token
    finally:
        server.terminate()
        server.wait(_PATIENCE)


@contextmanager
def looking_at(folder, address, token):
    """Apart from the server, since Playwright holds the thread's event loop for as long as it runs."""
    with sync_playwright() as playwright:
        yield Lab(folder, playwright.chromium.launch(executable_path=BROWSER), address, token)


@contextmanager
def running_lab(folder):
    with running_server(folder) as server, looking_at(*server) as lab:
        yield lab
