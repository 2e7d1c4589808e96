# A tag such as v0.2.0 publishes the programs that action.yml downloads.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        # The older Ubuntu's programs run on the newer ones too.
        os: [ubuntu-22.04, ubuntu-22.04-arm, windows-latest, macos-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup toolchain install
      - run: cargo install --locked --path . --root built
      - run: test "$(built/bin/etp --version)" = "etp ${GITHUB_REF_NAME#v}"
      - run: mkdir assets && cp built/bin/etp* "assets/etp-$GITHUB_SHA-$RUNNER_OS-$RUNNER_ARCH"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.os }}
          path: assets

  publish:
    needs: build
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: for program in etp-*; do sha256sum "$program" >"$program.sha256"; done
      - run: gh release create "$GITHUB_REF_NAME" etp-* --repo "$GITHUB_REPOSITORY" --verify-tag --notes "See CHANGELOG.md."
        env:
          GH_TOKEN: ${{ github.token }}
