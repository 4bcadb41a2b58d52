name: test
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    strategy:
      matrix:
        python: ["3.11", "3.13"]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - run: .ci/run
  neighbours:
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - run: make test-neighbours
  laptops:
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        os: [windows-latest, macos-latest]
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - run: python -m pip install -c constraints.txt -e ".[dev]"
      - run: scalegate fit
      - name: The tests that start no server
        run: >-
          python -m pytest -n auto --dist loadfile -k "not s3 and not bucket and not postgres"
          tests/cli/test_commands.py tests/config/test_load.py tests/parse tests/store tests/tools tests/version tests/write
          tests/storage/test_disks.py tests/sweep/test_sweep.py tests/sweep/test_roots.py
          tests/read/test_delimited.py tests/read/test_formats.py tests/read/test_listing.py tests/read/test_real_files.py
