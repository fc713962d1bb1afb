name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-22.04
    timeout-minutes: 60
    env:
      CXX: g++-12
    strategy:
      fail-fast: false
      matrix:
        include:
          - { python: "3.10", numpy: "numpy==1.23.*" }
          - { python: "3.11", numpy: numpy }
          - { python: "3.12", numpy: numpy }
          - { python: "3.13", numpy: numpy }
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - run: make STRICT=1 all NUMPY="${{ matrix.numpy }}"
      # NumPy's own types differ from version to version, so one job lints.
      - run: make lint
        if: matrix.python == '3.11'
      - run: make STRICT=1 test
      - run: make sanitize
        if: matrix.python == '3.11'
      - run: make demo
      - run: make test-dist
      - uses: actions/upload-artifact@v4
        with:
          name: dist-${{ matrix.python }}
          path: dist
