# Each pipeline runs what no green one has tested. A scheduled one runs every test, and audits the plan.
# Set these variables: ETP_URL and ETP_SHA256, of a released program for Linux; ETP_STORE, such as s3://bucket/etp; and
# the store's credentials.
test:
  image: mcr.microsoft.com/dotnet/sdk:10.0
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
      variables:
        SHADOW: "yes"
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  variables:
    GIT_DEPTH: "0"
  script:
    - curl --fail --location --output /usr/local/bin/etp "$ETP_URL"
    - echo "$ETP_SHA256  /usr/local/bin/etp" | sha256sum --check
    - chmod +x /usr/local/bin/etp
    - etp workflow affected-tests run --store "$ETP_STORE" --junit junit.xml ${SHADOW:+--shadow}
  artifacts:
    when: always
    reports:
      junit: junit.xml
