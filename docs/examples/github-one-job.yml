# Each event runs what no green run has tested. Each night, every test runs and the plan is audited.
name: Tests
on:
  pull_request:
  merge_group:
  push:
    branches: [main]
  schedule:
    - cron: "17 3 * * *"
permissions:
  contents: read
jobs:
  test:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-dotnet@v4
        with:
          dotnet-version: 10.0.x
      # Put in the repository that you take etp from, and the full commit id of a release.
      - uses: OWNER/etp@COMMIT
        with:
          arguments: ${{ github.event_name == 'schedule' && '--shadow' || '' }}
