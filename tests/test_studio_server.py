import re
import socket
import threading
import time
from contextlib import closing
from http.client import HTTPConnection

import httpx
import pytest
import uvicorn

from deltaprop.cli import main
from deltaprop.studio import server
from deltaprop.studio.app import PAGE, make_app
from deltaprop.studio.guard import MAX_REQUEST_BYTES
from deltaprop.studio.trainer import BUSY, Trainer

FORM = {"data": "xor", "hidden": [4], "activation": "tanh", "solver": "adam", "rate": 0.05, "epochs": 10}


@pytest.fixture(scope="module")
def trainer(tmp_path_factory):
    with closing(Trainer(tmp_path_factory.mktemp("studio"))) as trainer:
        yield trainer


@pytest.fixture(scope="module")
def client(trainer):
    """The port that it listens on differs from the one that it is told, so that tests can spell that."""
    with server._listen(0) as listener:
        running = uvicorn.Server(uvicorn.Config(make_app(trainer, 8123), log_level="error", ws="none"))
        thread = threading.Thread(target=running.run, args=[[listener]])
        thread.start()
        address = f"http://127.0.0.1:{listener.getsockname()[1]}"
        with httpx.Client(base_url=address, headers={"Host": "127.0.0.1:8123"}, trust_env=False) as client:
            yield client
        running.should_exit = True
        thread.join()


def outcome(client):
    while (state := client.get("/api/run").json())["status"] in BUSY:
        time.sleep(0.05)
    return state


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
        connection.request("GET", "/api/choices", headers={"Host": "127.0.0.1:8123"} | headers)
        assert connection.getresponse().status == status


def test_no_path_is_taken_from_the_browser(client, trainer):
    assert client.get("/..%2fapp.py").status_code == client.get("/app.py").status_code == 404
    assert client.post("/api/run", json=FORM | {"data": "data.csv"}).status_code == 400
    assert client.post("/api/run", json=FORM | {"output": "x"}).status_code == 400
    answer = client.post("/api/table", params={"name": "../..\\up.csv"}, content=b"a,b\n1,2\n").json()
    assert answer == {"name": "up.csv", "rows": 1, "columns": ["a", "b"]}
    assert (trainer.model_file.parent / "upload.csv").exists()
    message = client.post("/api/table", params={"name": "空.csv"}, content=b"").json()["error"]
    assert message.startswith("空.csv is empty")


@pytest.mark.parametrize("change", [{"hidden": [1025]}, {"hidden": [2] * 5}, {"epochs": 10**6}, {"rate": 0}])
def test_limits(client, change):
    response = client.post("/api/run", json=FORM | change)
    assert response.status_code == 400
    assert response.json()["error"].startswith(next(iter(change)))


def test_the_server_outlives_its_worker(client, trainer):
    client.post("/api/run", json=FORM | {"epochs": 2000})
    assert "stop it first" in client.post("/api/run", json=FORM).json()["error"]
    trainer._process.kill()
    assert outcome(client)["status"] == "failed"
    assert "no model yet" in client.get("/api/model").json()["error"]
    client.post("/api/run", json=FORM | {"solver": "lm", "hidden": [1000, 1000]})
    assert "make it smaller" in outcome(client)["message"]
    client.post("/api/run", json=FORM | {"solver": "lm", "hidden": [6], "epochs": 40})
    assert outcome(client)["scores"]["accuracy"] > 0.95


def test_it_listens_on_loopback_and_says_when_a_port_is_taken(capsys):
    with server._listen(0) as taken:
        host, port = taken.getsockname()
        assert (host, taken.family) == ("127.0.0.1", socket.AF_INET)
        assert main(["studio", "--port", str(port)]) == 1
    assert f"Port {port} is in use" in capsys.readouterr().err


def test_every_text_has_both_languages():
    words = (PAGE / "words.js").read_text("utf-8")
    known = set(re.findall(r'(\w+): \[\s*"[^"]+",\s*"[^"]+",?\s*\]', words))
    sources = "".join(path.read_text("utf-8") for path in PAGE.iterdir() if path.is_file())
    used = set(re.findall(r'(?:data-text=|data-label=|say\()"(\w+)"', sources))
    assert len(used) > 50
    assert used <= known
