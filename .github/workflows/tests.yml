name: Tests

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:
    inputs:
      faults:
        description: Also run the long fault suite, with this seed
        required: false

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
        python: ["3.11"]
        include:
          - os: ubuntu-latest
            python: "3.x"
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    env:
      AAHUB_LONG_FAULTS: ${{ inputs.faults }}
    steps:
      - name: Keep the line endings of the recordings
        run: git config --global core.autocrlf false
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
          fetch-depth: 0 # the tests run the earlier releases
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
          cache: pip
          cache-dependency-path: requirements.lock
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - name: Install the sandbox, ctags and tmux
        if: runner.os == 'Linux'
        run: |
          sudo apt-get update -qq
          sudo apt-get install -y -qq bubblewrap universal-ctags tmux
          # Ubuntu keeps bubblewrap, and so Codex's sandbox, from making a user namespace.
          sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - run: python scripts/test.py

  check:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: python scripts/test.py --install
      - run: .venv/bin/ruff check . && .venv/bin/ruff format --check .
      - run: for platform in linux darwin win32; do .venv/bin/mypy --platform "$platform"; done
      - run: .venv/bin/lint-imports
