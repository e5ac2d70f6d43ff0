name: Advisories
on:
  pull_request:
  push:
    branches: [main]
  # An advisory can appear for a dependency that has not changed.
  schedule:
    - cron: "17 5 * * 1"
  workflow_call:
permissions:
  contents: read

jobs:
  advisories:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - run: make check-advisories
