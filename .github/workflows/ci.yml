name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: ubuntu-latest, rid: linux-x64, program: etp }
          - { os: windows-latest, rid: win-x64, program: etp.exe }
          - { os: macos-latest, rid: osx-arm64, program: etp }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-dotnet@v4
        with:
          dotnet-version: 10.0.x
      - if: runner.os == 'Linux'
        uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
      - run: rustup toolchain install
      - run: cargo fmt --check
      - run: cargo clippy --locked --all-targets -- --deny warnings
      - run: scripts/test --no-fail-fast
      - run: cargo build --locked --release
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.rid }}
          path: target/release/${{ matrix.program }}

  pack:
    needs: test
    runs-on: ubuntu-latest
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-dotnet@v4
        with:
          dotnet-version: 10.0.x
      - uses: actions/download-artifact@v4
        with:
          pattern: "{linux,win,osx}-*"
          path: binaries
      - run: >
          scripts/pack-tool packages linux-x64=binaries/linux-x64/etp
          win-x64=binaries/win-x64/etp.exe osx-arm64=binaries/osx-arm64/etp
      - uses: actions/upload-artifact@v4
        with:
          name: packages
          path: packages
