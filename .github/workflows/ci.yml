name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version-file: .python-version
      - run: .ci/run
      - run: sudo apt-get update && sudo apt-get install --yes valgrind && scripts/memcheck
      - run: scripts/package
      - uses: actions/upload-artifact@v4
        with:
          name: sdist
          path: dist/*.tar.gz

  free-threaded:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: 3.14t
      - run: python -m pip install . hypothesis pytest pytest-timeout
      - run: python -c "import sys, nearmass; sys.exit(sys._is_gil_enabled())"
      - name: The tests that need NumPy alone
        run: python -m pytest -q tests/test_{any_input,dtm_bits,edge_cases,fit_neighbors,fits}.py

  wheels:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-15-intel, macos-15, windows-2025, windows-11-arm]
    runs-on: ${{ matrix.os }}
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version-file: .python-version
      - run: cargo test --locked
      - uses: PyO3/maturin-action@v1
        with:
          args: --release --locked --out dist
          manylinux: auto
      - name: Try the wheel with NumPy alone
        run: |
          python -m pip install dist/*.whl
          python -c "import nearmass as nm; print(nm.kplm(nm.datasets.torus(5000)[0], k=20, q=20))"
      - uses: actions/upload-artifact@v4
        with:
          name: wheel-${{ matrix.os }}
          path: dist/*.whl
