import json
import re
import socket
import threading
import time
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

import httpx
import pytest
import uvicorn
from helpers import run_python

import deltaprop as dp
from deltaprop.cli import main
from deltaprop.studio import server, worker
from deltaprop.studio.app import PAGE, make_app
from deltaprop.studio.forms import TrainingForm
from deltaprop.studio.guard import MAX_REQUEST_BYTES, Access
from deltaprop.studio.runs import BUSY, TrainingRuns
from deltaprop.studio.uploads import Uploads

NETWORK = {"hidden": [4], "activation": "tanh", "solver": "adam", "rate": 0.05, "epochs": 10}
ACCESS = Access(8123)


@pytest.fixture(scope="module")
def uploads(tmp_path_factory):
    return Uploads(tmp_path_factory.mktemp("studio"))


@pytest.fixture(scope="module")
def runs(uploads):
    with closing(TrainingRuns(uploads)) as runs:
        yield runs


@pytest.fixture(scope="module")
def client(uploads, runs):
    """The port that it listens on differs from the one that it is told, so that tests can spell that."""
    with server._listen(0) as listener:
        running = uvicorn.Server(
            uvicorn.Config(make_app(uploads, runs, ACCESS), log_level="error", ws="none")
        )
        thread = threading.Thread(target=running.run, args=[[listener]])
        thread.start()
        address = f"http://127.0.0.1:{listener.getsockname()[1]}"
        options = {"headers": {"Host": "127.0.0.1:8123"}, "params": {"token": ACCESS.token}, "timeout": None}
        with httpx.Client(base_url=address, trust_env=False, **options) as client:
            yield client
        running.should_exit = True
        thread.join()


def start(client, data="xor", **changes):
    return client.post("/api/runs", json={"data": data, "network": NETWORK | changes}).json()


def wait_for(client, run, is_awaited=lambda state: state["status"] not in BUSY):
    while not is_awaited(state := client.get(f"/api/runs/{run['id']}").json()):
        time.sleep(0.05)
    return state


def upload(client, name, content):
    return client.post("/api/uploads", params={"name": name, "token": ACCESS.token}, content=content).json()


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"Host": "localhost:8123", "Origin": "http://localhost:8123"}, 200),
        ({"Host": "example.test:8123"}, 403),
        ({"Host": "127.0.0.1:8124"}, 403),
        ({"Origin": "http://example.test"}, 403),
        ({"Origin": "http://127.0.0.1:8124"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Content-Length": str(MAX_REQUEST_BYTES + 1)}, 413),
        ({"Transfer-Encoding": "chunked"}, 411),
    ],
)
def test_only_its_own_page_is_answered(client, headers, status):
    with closing(HTTPConnection(client.base_url.host, client.base_url.port)) as connection:
        connection.request(
            "GET", f"/api/choices?token={ACCESS.token}", headers={"Host": "127.0.0.1:8123"} | headers
        )
        assert connection.getresponse().status == status


@pytest.mark.parametrize("token", ["", "wrong", "钥匙"])
def test_only_the_scripts_are_served_without_the_token(client, token):
    for path in ("/", "/index.html", "/api/choices", "/api/runs/a.js"):
        response = client.get(path, params={"token": token})
        assert response.status_code == 403
        assert ACCESS.token not in response.text
    assert client.get("/main.js", params={"token": token}).status_code == 200


def test_the_address_that_opens_the_browser_works_once(client):
    ticket = {"token": ACCESS.ticket}
    assert client.get("/api/choices", params=ticket).status_code == 403
    assert client.get("/", params=ticket).headers["location"] == f"/?token={ACCESS.token}"
    assert client.get("/", params=ticket).status_code == 403


def test_no_path_is_taken_from_the_browser(client, uploads, tmp_path_factory):
    assert client.get("/..%2fapp.py").status_code == client.get("/app.py").status_code == 404
    assert start(client, "data.csv") == {"field": "data"}
    assert start(client, output="x") == {"field": "output"}
    assert client.post("/api/table", json={"upload": "../data.csv"}).status_code == 410
    file = upload(client, "../..\\up.csv", b"a,b\n1,2\n")
    assert file["name"] == "up.csv"
    assert uploads.find(file["id"]).path.name == f"{file['id']}.csv"
    assert client.post("/api/table", json={"upload": file["id"]}).json()["cells"] == [["1", "2"]]
    empty = upload(client, "空.csv", b"")
    assert "空.csv is empty" in client.post("/api/table", json={"upload": empty["id"]}).text


@pytest.mark.parametrize("change", [{"hidden": [1025]}, {"hidden": [2] * 5}, {"epochs": 10**6}, {"rate": 0}])
def test_limits(client, change):
    assert start(client, **change) == {"field": next(iter(change))}


def test_the_server_outlives_its_worker(client, runs):
    run = start(client, epochs=2000)
    runs.find(run["id"]).worker.process.kill()
    assert "ended unexpectedly" in wait_for(client, run)["message"]
    assert "no model yet" in client.get(f"/api/runs/{run['id']}/model").json()["error"]
    assert "make it smaller" in wait_for(client, start(client, solver="lm", hidden=[1000, 1000]))["message"]
    assert wait_for(client, start(client, solver="lm", hidden=[6], epochs=40))["scores"]["accuracy"] > 0.95


def test_stop_keeps_the_model_while_it_is_scored(client, runs):
    training = runs.start(TrainingForm(data="xor", network=NETWORK | {"epochs": 1}))
    training.send_command("pause")  # After the only epoch, this holds the run in its scoring.
    run = wait_for(client, training.state, lambda state: state["status"] == "paused")
    client.post(f"/api/runs/{run['id']}/stop")
    state = wait_for(client, run)
    assert state["stopped"] == "in_scoring"
    assert "--stop-after" not in state["command"]
    Path("model").write_bytes(client.get(f"/api/runs/{run['id']}/model").content)
    assert dp.load("model").networks[0].sizes == [2, 4, 1]
    assert "<html" in client.get(f"/api/runs/{run['id']}/report").text


def test_stop_does_not_wait_for_an_epoch_that_never_ends():
    script = """
import threading, time
from deltaprop.studio.controls import Controls
controls = Controls()
controls.reset()
try:
    with controls.training():
        threading.Thread(target=controls.obey, args=["stop"]).start()
        while True:
            time.sleep(0.01)
except KeyboardInterrupt:
    print("interrupted")
"""
    assert run_python(script).stdout == "interrupted\n"


def test_an_unexpected_error_is_called_so(capsys):
    assert "unexpected error (KeyError)" in worker._describe_error(KeyError("x"))
    assert "KeyError" in capsys.readouterr().err


def test_it_listens_on_loopback_and_says_when_a_port_is_taken(capsys):
    with server._listen(0) as taken:
        host, port = taken.getsockname()
        assert (host, taken.family) == ("127.0.0.1", socket.AF_INET)
        assert main(["studio", "--port", str(port)]) == 1
    assert f"Port {port} is in use" in capsys.readouterr().err


def test_every_text_that_the_page_uses_exists():
    known = set(json.loads((PAGE / "texts.json").read_text("utf-8")))
    sources = "".join(path.read_text("utf-8") for path in PAGE.iterdir() if path.is_file())
    used = set(re.findall(r'(?:data-text=|data-label=|say\()"(\w+)"', sources))
    labels = re.search(r"const LABELS = {(.*?)}", sources, re.DOTALL)[1]
    used |= set(re.findall(r'"(\w+)"', labels))
    assert len(used) > 50
    assert used <= known
