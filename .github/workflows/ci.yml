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
  checks:
    name: ${{ matrix.name }}
    runs-on: ubuntu-24.04
    strategy:
      fail-fast: false
      matrix:
        include:
          - { name: tests and lint, run: .ci/run }
          - { name: sanitizers, run: ci/sanitize.sh }
          - { name: Clang, run: ci/clang.sh }
          - { name: from source, run: ci/source.sh }
          - { name: wheel on old libraries and CPUs, run: ci/wheel.sh python && ci/oldest.sh && ci/emulate.sh }
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: sudo apt-get update && sudo apt-get install --yes clang libomp-dev qemu-user
      - run: ${{ matrix.run }}

  wheels:
    name: wheel on ${{ matrix.os }}
    runs-on: ${{ matrix.os }}
    strategy:
      fail-fast: false
      matrix:
        include:
          - os: ubuntu-24.04
          - os: ubuntu-24.04-arm
          # Homebrew's libomp runs only on the macOS that it was installed on, or a later one.
          - { os: macos-15, target: "15.0" }
          - { os: macos-15-intel, target: "15.0" }
          - os: windows-2022
    steps:
      - uses: actions/checkout@v4
      - name: Install LLVM's OpenMP
        if: runner.os == 'macOS'
        run: |
          brew install libomp
          echo "LIBOMP_LICENCES=$(brew --prefix libomp)" >> "$GITHUB_ENV"
          echo "MACOSX_DEPLOYMENT_TARGET=${{ matrix.target }}" >> "$GITHUB_ENV"
      - name: Set up the Windows SDK
        if: runner.os == 'Windows'
        uses: ilammy/msvc-dev-cmd@v1
      - name: Find LLVM's OpenMP, and fetch its licence
        shell: pwsh
        if: runner.os == 'Windows'
        run: |
          $llvm = "$env:ProgramFiles\LLVM"
          $version = (& "$llvm\bin\clang" -dumpversion)
          $licences = New-Item -ItemType Directory "$env:RUNNER_TEMP\libomp"
          Invoke-WebRequest -OutFile "$licences\LICENSE.TXT" `
            "https://raw.githubusercontent.com/llvm/llvm-project/llvmorg-$version/openmp/LICENSE.TXT"
          "$llvm\bin" >> $env:GITHUB_PATH
          "LIB=$llvm\lib;$env:LIB" >> $env:GITHUB_ENV
          "LIBOMP_LICENCES=$licences" >> $env:GITHUB_ENV
      - run: pipx run cibuildwheel==4.4.0
      - uses: actions/upload-artifact@v4
        with:
          name: wheel-${{ matrix.os }}
          path: wheelhouse/*.whl

  sdist:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - run: pipx run build --sdist
      - uses: actions/upload-artifact@v4
        with:
          name: sdist
          path: dist/*.tar.gz
