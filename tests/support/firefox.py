"""The system's Firefox, driven through WebDriver BiDi. Playwright needs a patched build."""

import json
import shutil
from contextlib import contextmanager
from itertools import count

from websockets.sync.client import connect

from tests.support.processes import find_free_port, run_in_background, wait_until

FIREFOX = next(filter(None, map(shutil.which, ("firefox-esr", "firefox"))), None)
TIMEOUT_SECONDS = 120
# The remote agent turns off updates and telemetry itself. A browser for tests needs no lookups.
PREFERENCES = {"network.dns.disabled": True, "network.proxy.type": 0}


class FirefoxTab:
    """Each log-in prompt takes the next of `passwords`, and is cancelled when there is none."""

    def __init__(self, websocket):
        self._websocket, self._command_ids = websocket, count()
        self.passwords, self.prompt_count = [], 0
        self.run_command("session.new", capabilities={})
        self.context = self.run_command("browsingContext.create", type="tab")["context"]
        self.run_command("session.subscribe", events=["network.authRequired"])
        self.run_command("network.addIntercept", phases=["authRequired"])

    def run_command(self, method, **parameters):
        command_id = self._send_command(method, **parameters)
        while (message := json.loads(self._websocket.recv(TIMEOUT_SECONDS))).get(
            "id"
        ) != command_id:
            if message.get("method") == "network.authRequired":
                self._answer_prompt(message["params"]["request"]["request"])
        assert message["type"] == "success", message
        return message["result"]

    def open_url(self, url):
        self.run_command(
            "browsingContext.navigate", context=self.context, url=str(url), wait="complete"
        )

    def evaluate_script(self, expression):
        """Return the value of a JavaScript expression or promise, which must be a primitive."""
        response = self.run_command(
            "script.evaluate",
            expression=expression,
            target={"context": self.context},
            awaitPromise=True,
        )
        assert response["type"] == "success", response
        return response["result"].get("value")

    def wait_for_text(self, selector):
        expression = f"document.querySelector({json.dumps(selector)})?.innerText"
        return wait_until(lambda: self.evaluate_script(expression))

    def _send_command(self, method, **parameters):
        command = {"id": next(self._command_ids), "method": method, "params": parameters}
        self._websocket.send(json.dumps(command))
        return command["id"]

    def _answer_prompt(self, request_id):
        self.prompt_count += 1
        answer = {"action": "cancel"}
        if self.passwords:
            credentials = {"type": "password", "username": "any", "password": self.passwords.pop(0)}
            answer = {"action": "provideCredentials", "credentials": credentials}
        self._send_command("network.continueWithAuth", request=request_id, **answer)


@contextmanager
def launch_firefox(profile_directory):
    lines = (f'user_pref("{name}", {json.dumps(value)});' for name, value in PREFERENCES.items())
    (profile_directory / "user.js").write_text("\n".join(lines))
    port = find_free_port()
    options = "--headless", "--no-remote", "--profile", profile_directory
    with run_in_background(FIREFOX, *options, "--remote-debugging-port", port, port=port):
        # The port opens before the remote agent has registered its endpoint.
        wait_until((profile_directory / "WebDriverBiDiServer.json").exists)
        url = f"ws://127.0.0.1:{port}/session"
        with connect(url, max_size=None, proxy=None, open_timeout=TIMEOUT_SECONDS) as websocket:
            yield FirefoxTab(websocket)
