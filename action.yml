name: etp
description: Builds and runs only the .NET tests that no green run has covered
inputs:
  store:
    description: A folder, or an s3://, az:// or gs:// address, that all jobs share. By default the Actions cache
    default: ""
  configuration:
    description: The configuration to build and test, such as Release
    default: ""
  partitions:
    description: How many partitions to make at most
    default: ""
  arguments:
    description: More arguments for etp, split at spaces and line breaks, with quotes as in a shell
    default: ""
  command:
    description: "`run` for the whole workflow, `plan` for the receipt of `etp ci plan`, or `install` to only put etp on PATH"
    default: run
  etp-version:
    description: Fail unless the pinned commit of this action holds exactly this version, such as 0.1.0
    default: ""
  package-source:
    description: A folder with a built etp program, to use in place of a released one
    default: ""
  workspace:
    description: The folder whose projects count
    default: .
  base-ref:
    description: A commit to compare with, whose tests you know to pass. No store is used then
    default: ""
  head-ref:
    description: The commit to plan
    default: HEAD
  analysis-depth:
    description: How far to follow a change
    default: balanced
  output-file:
    description: Where `plan` writes its receipt, as JSON. By default in the runner's temporary folder
    default: ""
  summary-output-file:
    description: Where `plan` writes its summary. By default in the runner's temporary folder
    default: ""
  github-output-file:
    description: A file that gets a copy of the outputs
    default: ""
outputs:
  outcome:
    description: selected, empty, forced-full or conservative-fallback
    value: ${{ steps.etp.outputs.outcome }}
  has-tests:
    description: Whether any test is selected
    value: ${{ steps.etp.outputs.has-tests }}
  matrix:
    description: The partitions with work, for `strategy.matrix`
    value: ${{ steps.etp.outputs.matrix }}
  run-root:
    description: The folder with the receipt and the logs of `run`
    value: ${{ steps.etp.outputs.run-root }}
  certified:
    description: Whether `run` certifies the commit
    value: ${{ steps.etp.outputs.certified }}
runs:
  using: composite
  steps:
    - id: pin
      shell: bash
      env:
        ACTION_REF: ${{ github.action_ref }}
        ACTION_REPOSITORY: ${{ github.action_repository }}
        COMMAND: ${{ inputs.command }}
        STORE: ${{ inputs.store }}
        BASE_REF: ${{ inputs.base-ref }}
        JOB_IDENTITY: ${{ toJSON(matrix) }} ${{ inputs.configuration }} ${{ inputs.workspace }}
      run: '"$GITHUB_ACTION_PATH/scripts/action" pin'
    - if: inputs.package-source == '' && steps.pin.outputs.ref != ''
      uses: actions/cache@v4
      with:
        path: ${{ runner.temp }}/etp-${{ steps.pin.outputs.ref }}
        key: etp-${{ steps.pin.outputs.ref }}-${{ runner.os }}-${{ runner.arch }}

    # Two entries, so that a pull request's own never hides a newer one of the default branch.
    - if: steps.pin.outputs.cache-key != ''
      uses: actions/cache/restore@v4
      with:
        path: ${{ runner.temp }}/etp-cache/green-states/*/default-branch
        key: ${{ steps.pin.outputs.cache-key }}-default-${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: ${{ steps.pin.outputs.cache-key }}-default-
    - if: steps.pin.outputs.cache-key != ''
      uses: actions/cache/restore@v4
      with:
        path: |
          ${{ runner.temp }}/etp-cache/green-states/*/pull-requests
          ${{ runner.temp }}/etp-cache/green-states/*/forks
          ${{ runner.temp }}/etp-cache/green-states/*/branches
        key: ${{ steps.pin.outputs.cache-key }}-own-${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: ${{ steps.pin.outputs.cache-key }}-own-

    - id: etp
      shell: bash
      env:
        ACTION_REF: ${{ steps.pin.outputs.ref }}
        ACTION_REPOSITORY: ${{ steps.pin.outputs.repository }}
        COMMAND: ${{ inputs.command }}
        STORE: ${{ inputs.store }}
        BUILD_CONFIGURATION: ${{ inputs.configuration }}
        PARTITIONS: ${{ inputs.partitions }}
        ARGUMENTS: ${{ inputs.arguments }}
        WANTED_VERSION: ${{ inputs.etp-version }}
        PACKAGE_SOURCE: ${{ inputs.package-source }}
        WORKSPACE: ${{ inputs.workspace }}
        BASE_REF: ${{ inputs.base-ref }}
        HEAD_REF: ${{ inputs.head-ref }}
        ANALYSIS_DEPTH: ${{ inputs.analysis-depth }}
        OUTPUT_FILE: ${{ inputs.output-file }}
        SUMMARY_OUTPUT_FILE: ${{ inputs.summary-output-file }}
        OUTPUTS_COPY: ${{ inputs.github-output-file }}
      run: '"$GITHUB_ACTION_PATH/scripts/action" "$COMMAND"'

    # A red run is saved too, since it may have withdrawn what was green.
    - if: ${{ !cancelled() && steps.etp.outputs.save-default == 'true' }}
      uses: actions/cache/save@v4
      with:
        path: ${{ runner.temp }}/etp-cache/green-states/*/default-branch
        key: ${{ steps.pin.outputs.cache-key }}-default-${{ github.run_id }}-${{ github.run_attempt }}
    - if: ${{ !cancelled() && steps.etp.outputs.save-own == 'true' }}
      uses: actions/cache/save@v4
      with:
        path: |
          ${{ runner.temp }}/etp-cache/green-states/*/pull-requests
          ${{ runner.temp }}/etp-cache/green-states/*/forks
          ${{ runner.temp }}/etp-cache/green-states/*/branches
        key: ${{ steps.pin.outputs.cache-key }}-own-${{ github.run_id }}-${{ github.run_attempt }}
