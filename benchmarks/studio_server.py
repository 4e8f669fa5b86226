"""Times the studio's server through the requests that its page makes, without a browser.

python benchmarks/studio_server.py
"""

import io
import re
import signal
import subprocess
import sys
import time
from functools import partial

import httpx
import machine
import numpy as np
import polars as pl
from PIL import Image, ImageDraw, ImageFont

POLL_SECONDS = 0.01
NETWORK = {"hidden": [32], "activation": "relu", "solver": "adam", "rate": 0.01, "epochs": 2}
STEP = {
    "weights": [[[0.15, 0.25], [0.2, 0.3]], [[0.4, 0.5], [0.45, 0.55]]],
    "biases": [[0.35, 0.35], [0.6, 0.6]],
    "inputs": [0.05, 0.1],
    "targets": [0.01, 0.99],
    "activation": "sigmoid",
    "loss": "squared",
    "rate": 0.5,
}


def table_file(rows):
    x = np.random.default_rng(0).normal(size=(rows, 10))
    frame = pl.DataFrame(x).with_columns(y=np.sin(x[:, 0]) + x[:, 1] * x[:, 2])
    return frame.write_csv(float_precision=4).encode()


def picture_file(width, height, kind):
    picture = Image.new("RGB", (width, height), "white")
    ImageDraw.Draw(picture).text((width / 8, height / 3), "2468", "black", ImageFont.load_default(width / 5))
    file = io.BytesIO()
    picture.save(file, kind)
    return file.getvalue()


def show(name, call):
    """Prints the milliseconds of a first call and of a second one."""
    times = []
    for _ in ("first", "again"):
        start = time.perf_counter()
        call().raise_for_status()
        times.append(1e3 * (time.perf_counter() - start))
    print(f"| {name} | {times[0]:,.0f} | {times[1]:,.0f} |", flush=True)


def train(client, **data):
    run = client.post("/api/runs", json={"network": NETWORK, **data}).raise_for_status().json()["id"]
    while (response := client.get(f"/api/runs/{run}")).json()["status"] != "finished":
        assert response.json()["status"] != "failed", response.json()["message"]
        time.sleep(POLL_SECONDS)
    return response


def upload(client, name, content):
    return client.post("/api/uploads", params={"name": name}, content=content).json()["id"]


def read_photo(client, content):
    return client.get(f"/api/photos/{upload(client, 'photo.jpg', content)}")


def open_table(client, content):
    return client.post("/api/table", json={"upload": upload(client, "table.csv", content)})


def train_and_report(client, **data):
    return client.get(f"/api/runs/{train(client, **data).json()['id']}/report")


def time_requests(client):
    post = client.post
    show("read a drawing", partial(post, "/api/read", content=picture_file(800, 300, "PNG")))
    photo = picture_file(4000, 3000, "JPEG")
    show("read a 12-megapixel photo", partial(read_photo, client, photo))
    show("step", partial(post, "/api/step", json=STEP))
    for rows in (200, 300_000):
        content = table_file(rows)
        show(f"upload {rows:,} rows", partial(open_table, client, content))
        data = {"data": "table", "table": {"upload": upload(client, "table.csv", content), "target": "y"}}
        show("train on them for two epochs", partial(train, client, **data))
        show("the same, and their report", partial(train_and_report, client, **data))
    show("train on MNIST for two epochs", partial(train, client, data="mnist"))


def main():
    print(machine.describe())
    print("| Request | First, ms | Again |\n|---|---|---|")
    command = [sys.executable, "-m", "deltaprop", "studio", "--no-browser", "--port", "0"]
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as server:
        try:
            address, token = re.search(r"(http://[\d.:]+)/\?token=(\w+)", server.stdout.readline()).groups()
            with httpx.Client(
                base_url=address, params={"token": token}, timeout=120, trust_env=False
            ) as client:
                client.get("/").raise_for_status()
                print(f"| start, until the page is served | {1e3 * (time.perf_counter() - start):,.0f} | |")
                time_requests(client)
        finally:
            server.send_signal(signal.SIGINT)


if __name__ == "__main__":
    main()
