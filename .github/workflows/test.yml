name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: .ci/run

  wheel:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
        python: ["3.11", "3.14"]
    runs-on: ${{ matrix.os }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - name: Build the wheel from the sdist
        run: pip install build && python -m build
      - name: Use it outside the checkout, without extras
        run: |
          pip install dist/*.whl
          cd "$RUNNER_TEMP"
          deltaprop train mnist --preset fast
          deltaprop lab xor
      - name: Test it
        run: pip install "$(echo dist/*.whl)[dev]" && pytest
