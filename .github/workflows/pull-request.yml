name: Pull request

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    container: debian:12
    timeout-minutes: 45
    steps:
      # Without git, the checkout would be no repository.
      - run: apt-get update && apt-get install -y --no-install-recommends ca-certificates git
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory "$PWD"
      - uses: actions/cache@v4
        with:
          path: ~/.cache/ccache
          key: ccache-${{ github.sha }}
          restore-keys: ccache-
      - run: .ci/run
      - run: scripts/kerncheck conform --jobs "$(nproc)"
      - if: always() && hashFiles('out/summary.md') != ''
        run: cat out/summary.md >>"$GITHUB_STEP_SUMMARY"
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: conformance
          path: out
