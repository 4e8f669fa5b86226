"""The commands `lab`, `explain` and `studio`."""

import json
import sys
import time
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import deltaprop
from deltaprop.errors import SettingError
from deltaprop.runtime import files


def lab(name: str | None, source: bool, output: str, as_json: bool, **options: Any) -> None:
    if name is None:
        if source or any(value is not None for value in options.values()):
            raise SettingError("Name an experiment, as in 'deltaprop lab xor'; 'deltaprop lab' lists them.")
        return _list_experiments(as_json)
    script = deltaprop.lab.source(name, **options)  # which checks them
    if source:
        return print(json.dumps({"source": script}) if as_json else script.rstrip())
    folder = Path(output).expanduser()
    if folder.parent.is_dir():
        folder.mkdir(exist_ok=True)
    files.check_folder(folder)
    with redirect_stdout(sys.stderr if as_json else sys.stdout):
        started = time.perf_counter()
        if options["hidden"] is None:  # the summary names the usual sizes
            print(deltaprop.lab.summary(name), flush=True)
        result = deltaprop.lab.run(name, **options)
        scores = {"name": result.name, "seconds": time.perf_counter() - started, **result.scores}
        paths = result.save(folder)
    if as_json:
        print(json.dumps({**scores, "pictures": list(map(str, paths))}))


def _list_experiments(as_json: bool) -> None:
    summaries = {name: deltaprop.lab.summary(name) for name in deltaprop.lab.NAMES}
    print(
        json.dumps(summaries)
        if as_json
        else "\n".join(f"{name:12} {text}" for name, text in summaries.items())
    )
    print("\nRun one with 'deltaprop lab NAME'. Add --source for a script to change.", file=sys.stderr)


def explain(rate: float, digits: int, markdown: bool, file: str | None, as_json: bool, **given: Any) -> None:
    from deltaprop.teaching.demo_network import example

    net, x, y = example(**{name: value for name, value in given.items() if value is not None})
    step = deltaprop.explain(net, x, y, rate, digits=digits)
    text = step.markdown() if markdown or (file or "").lower().endswith(".md") else f"{step}\n"
    if file is not None:
        text = f"Saved the step to {files.write(files.check_output(file), text.encode())}\n"
    print(json.dumps(step.as_dict()) + "\n" if as_json else text, end="")


def studio(port: int | None, browser: bool, as_json: bool) -> None:
    from deltaprop.studio.server import serve

    def announce(address: str) -> None:
        print(
            json.dumps({"url": address}) if as_json else f"The studio is at {address} (Ctrl-C ends it)",
            flush=True,
        )

    serve(port, browser, announce)
