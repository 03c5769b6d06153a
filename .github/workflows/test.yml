name: test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  # The trained models and clips are not in the repository, so the tests that need them skip here.
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, windows-2025, macos-15]
        python: ["3.11", "3.14"]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 40
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - name: Install Qt's system libraries
        if: runner.os == 'Linux'
        run: sudo apt-get update && xargs sudo apt-get install -y --no-install-recommends <assets/qt-packages.txt
      - run: python -m pip install --constraint constraints.txt --editable ".[test]"
      - name: Lint
        if: matrix.os == 'ubuntu-24.04' && matrix.python == '3.11'
        run: ruff check . && ruff format --check . && mypy && lint-imports
      - run: python -m pytest --numprocesses 2 --dist loadfile
      - run: python scripts/check_install.py wheel
