name: CI

on:
  pull_request:
  push:
    branches: [main]
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  scripts:
    name: ${{ matrix.name }}
    runs-on: ubuntu-24.04
    container: python:3.11-bookworm # Debian 12, which the scripts were written on.
    strategy:
      fail-fast: false
      matrix:
        include:
          - { name: tests, run: .ci/run }
          - { name: sanitizers, run: ci/sanitize.sh }
          - { name: source, run: ci/source.sh }
          - name: linux
            run: ci/linux.sh && ci/pythons.sh && ci/oldest.sh && ci/emulate.sh && ci/pytorch.sh
          - { name: aarch64, run: ci/aarch64.sh }
          - { name: windows, run: ci/windows.sh }
          - { name: macos, run: ci/macos.sh }
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: git config --global --add safe.directory '*' # The container's user does not own it.
      - run: ${{ matrix.run }}
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.name }}
          path: wheelhouse/
          if-no-files-found: ignore

  # The wheels that the scripts can only emulate or audit, on the machines that they are for.
  real-machines:
    name: ${{ matrix.wheel }} wheel on ${{ matrix.os }}
    needs: scripts
    runs-on: ${{ matrix.os }}
    strategy:
      fail-fast: false
      matrix:
        include:
          - { wheel: aarch64, os: ubuntu-24.04-arm }
          - { wheel: windows, os: windows-2022 }
          - { wheel: macos, os: macos-15 }
    steps:
      - uses: actions/checkout@v4
        with:
          path: checkout
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: actions/download-artifact@v4
        with:
          name: ${{ matrix.wheel }}
      - shell: bash
        run: python -m pip install "$(ls ./*.whl)[test]" && python -m pytest checkout/tests
