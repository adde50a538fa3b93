name: End to end
on:
  push:
    branches: [main]
  pull_request:
  workflow_call:
permissions:
  contents: read
jobs:
  kind:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0  # the upgrade starts from the released commit
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: helm/kind-action@v1
        with:
          install_only: true
      - run: kind create cluster --kubeconfig "$RUNNER_TEMP/kind.kubeconfig" --wait 5m
      - run: make browser e2e E2E_ARGS="--kubeconfig $RUNNER_TEMP/kind.kubeconfig"
