# Each build runs what no green one has tested. Each night, every test runs and the plan is audited.
# Set these variables: ETP_URL and ETP_SHA256, of a released program for Linux; ETP_STORE, such as az://etp;
# AZURE_STORAGE_ACCOUNT_NAME; and the secret STORE_SAS.
trigger: [main]
pr: [main]
schedules:
  - cron: "17 3 * * *"
    branches:
      include: [main]
    always: "true"

pool:
  vmImage: ubuntu-latest

steps:
  - checkout: self
    fetchDepth: "0"
  - task: UseDotNet@2
    inputs:
      version: 10.0.x
  - bash: |
      set -e
      etp=$AGENT_TEMPDIRECTORY/etp
      curl --fail --location --output "$etp" "$ETP_URL"
      echo "$ETP_SHA256  $etp" | sha256sum --check
      chmod +x "$etp"
      test "$BUILD_REASON" != Schedule || shadow=yes
      "$etp" workflow affected-tests run --store "$ETP_STORE" --junit "$AGENT_TEMPDIRECTORY/junit.xml" ${shadow:+--shadow}
    env:
      AZURE_STORAGE_SAS_KEY: $(STORE_SAS)
  - task: PublishTestResults@2
    condition: succeededOrFailed()
    inputs:
      testResultsFiles: $(Agent.TempDirectory)/junit.xml
