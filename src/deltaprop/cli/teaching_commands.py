"""This module runs the commands `lab`, `explain` and `studio`."""

import json
import sys
import time
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any, Unpack

import deltaprop
from deltaprop.cli.messages import tell_user
from deltaprop.errors import SettingError
from deltaprop.lab import catalogue
from deltaprop.lab.catalogue import ExperimentOptions
from deltaprop.language import tr
from deltaprop.runtime import files, output_kinds


def lab(
    name: str | None, source: bool, output: str, as_json: bool, **options: Unpack[ExperimentOptions]
) -> None:
    """Lists the experiments, prints the script of one, or runs one."""
    if name is None:
        has_options = any(value is not None for value in options.values())
        if source or has_options:
            raise SettingError(
                tr("Name an experiment, as in 'deltaprop lab xor'; 'deltaprop lab' lists them.")
            )
        _list_experiments(as_json)
        return
    script = catalogue.source(name, **options)  # This checks the options before any folder is made.
    if not source:
        _run_experiment(name, options, Path(output).expanduser(), as_json)
    elif as_json:
        print(json.dumps({"source": script}))
    else:
        print(script.rstrip())


def _list_experiments(as_json: bool) -> None:
    summaries = {name: catalogue.summary(name) for name in catalogue.NAMES}
    if as_json:
        print(json.dumps(summaries))
    else:
        for name, summary in summaries.items():
            print(f"{name:12} {summary}")
    tell_user(tr("\nRun one with 'deltaprop lab NAME'. Add --source for a script to change."))


def _run_experiment(name: str, options: ExperimentOptions, folder: Path, as_json: bool) -> None:
    """Runs an experiment, and saves its pictures in the folder."""
    if folder.parent.is_dir():
        folder.mkdir(exist_ok=True)
    files.check_folder(folder)
    with redirect_stdout(sys.stderr if as_json else sys.stdout):
        started = time.perf_counter()
        if options.get("hidden") is None:  # The summary names the usual sizes, so it is wrong for others.
            print(catalogue.summary(name), flush=True)
        result = catalogue.run(name, **options)
        seconds = time.perf_counter() - started
        paths = [str(path) for path in result.save(folder)]
    if as_json:
        print(json.dumps({"name": result.name, "seconds": seconds, **result.scores, "pictures": paths}))


def explain(
    rate: float, digits: int, markdown: bool, file: str | None, as_json: bool, **options: Any
) -> None:
    """Prints or saves one training step. The other options are the fields of `DemoOptions`."""
    # This is imported here, so that the other commands start quickly.
    from deltaprop.teaching.demo_network import DemoOptions, make_demo

    chosen = {name: value for name, value in options.items() if value is not None}
    demo = make_demo(DemoOptions(**chosen))
    step = deltaprop.explain(demo.net, demo.x, demo.y, rate, digits=digits)
    is_markdown_file = file is not None and file.lower().endswith(".md")
    text = step.markdown() if markdown or is_markdown_file else f"{step}\n"
    if file is not None:
        path = files.write(files.check_output(file, output_kinds.EXPLANATION), text.encode())
        text = tr("Saved the step to {path}\n", path=path)
    if as_json:
        print(json.dumps(step.as_dict()))
    else:
        print(text, end="")


def studio(port: int | None, browser: bool, as_json: bool) -> None:
    """Serves the studio until Ctrl-C."""
    # This is imported here, so that the other commands start quickly.
    from deltaprop.studio.server import serve

    def announce(address: str) -> None:
        if as_json:
            print(json.dumps({"url": address}), flush=True)
        else:
            print(tr("The studio is at {address} (Ctrl-C ends it)", address=address), flush=True)

    serve(port, browser, announce)
