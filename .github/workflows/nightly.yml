name: Nightly

on:
  schedule:
    - cron: "17 1 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  acceptance:
    runs-on: ubuntu-latest
    container: debian:12
    timeout-minutes: 360
    strategy:
      fail-fast: false
      matrix:
        part: [kernels, released, measurements, tests, sanitizers]
    steps:
      - run: apt-get update && apt-get install -y --no-install-recommends ca-certificates git
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory "$PWD"
      - run: scripts/nightly ${{ github.run_number }} ${{ matrix.part }}
      - if: always() && hashFiles('build/nightly/summary.txt') != ''
        run: sed 's/^/    /' build/nightly/summary.txt >>"$GITHUB_STEP_SUMMARY"
      - if: failure()
        uses: actions/upload-artifact@v4
        with:
          name: acceptance-${{ matrix.part }}
          path: |
            build/nightly
            build/parsers/work

  # The rest is how a project of your own would fuzz one kernel on four machines.
  fuzz:
    runs-on: ubuntu-latest
    container: debian:12
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/cache@v4
        with:
          path: kept
          key: corpus-${{ matrix.shard }}-${{ github.run_id }}
          restore-keys: corpus-${{ matrix.shard }}-
      - run: >
          scripts/kerncheck fuzz kernels/flash_attention.toml --time 3600 --jobs "$(nproc)"
          --seed ${{ github.run_number }} --shard ${{ matrix.shard }}/4 --corpus kept
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: shard-${{ matrix.shard }}
          path: out

  report:
    needs: fuzz
    if: always()
    runs-on: ubuntu-latest
    container: debian:12
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          pattern: shard-*
          path: parts
      - run: scripts/kerncheck report parts
      - if: always() && hashFiles('out/summary.md') != ''
        run: cat out/summary.md >>"$GITHUB_STEP_SUMMARY"
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: report
          path: out
