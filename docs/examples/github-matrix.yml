# One build, up to three test jobs, and one verdict. Make `finalize` the required check.
name: Tests
on:
  pull_request:
  push:
    branches: [main]
permissions:
  contents: read
env:
  # Such as s3://bucket/etp. The jobs `build` and `finalize` need its credentials.
  STORE: ${{ vars.ETP_STORE }}
jobs:
  build:
    runs-on: ubuntu-latest
    outputs:
      has-tests: ${{ steps.build.outputs.has-tests }}
      matrix: ${{ steps.build.outputs.matrix }}
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - uses: actions/setup-dotnet@v4
        with:
          dotnet-version: 10.0.x
      # Put in the repository that you take etp from, and the full commit id of a release, in each job.
      - uses: OWNER/etp@COMMIT
        with:
          command: install
      - run: etp workflow affected-tests plan --run-root etp-run --partition-count 3 --store "$STORE"
      - id: build
        run: etp workflow affected-tests build --run-root etp-run --github-output "$GITHUB_OUTPUT"
      # tar keeps the permissions and the hidden files that an upload would lose.
      - if: ${{ !cancelled() }}
        run: tar -cf "$RUNNER_TEMP/build.tar" etp-run
      - if: ${{ !cancelled() }}
        run: tar -cf "$RUNNER_TEMP/records-0.tar" --exclude etp-run/out etp-run
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: build
          path: ${{ runner.temp }}/build.tar
          overwrite: true
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: records-0
          path: ${{ runner.temp }}/records-0.tar
          overwrite: true

  test:
    needs: build
    if: needs.build.outputs.has-tests == 'true'
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.build.outputs.matrix) }}
    env:
      PARTITION: ${{ matrix.partition }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-dotnet@v4
        with:
          dotnet-version: 10.0.x
      - uses: OWNER/etp@COMMIT
        with:
          command: install
      - uses: actions/download-artifact@v4
        with:
          name: build
          path: ${{ runner.temp }}
      - run: tar -xf "$RUNNER_TEMP/build.tar"
      - run: etp workflow affected-tests test --run-root etp-run --partition "$PARTITION"
      - if: ${{ !cancelled() }}
        run: tar -cf "$RUNNER_TEMP/records-$PARTITION.tar" etp-run/test
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: records-${{ matrix.partition }}
          path: ${{ runner.temp }}/records-${{ matrix.partition }}.tar
          overwrite: true

  finalize:
    needs: [build, test]
    # A required check that is skipped counts as passed.
    if: always()
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - uses: OWNER/etp@COMMIT
        with:
          command: install
      - uses: actions/download-artifact@v4
        with:
          pattern: records-*
          merge-multiple: true
          path: ${{ runner.temp }}
      - run: for records in "$RUNNER_TEMP"/records-*.tar; do tar -xf "$records"; done
      - run: etp workflow affected-tests finalize --run-root etp-run --store "$STORE" --summary >>"$GITHUB_STEP_SUMMARY"
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: replay
          path: etp-run
          overwrite: true
