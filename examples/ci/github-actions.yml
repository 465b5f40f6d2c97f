# Proves `src` in four shards, and sends the findings to code scanning.
# Set the repository variable WARPVET to what pip should install: a wheel's URL, or git+URL.
on: [push, pull_request]
env:
  WARPVET: ${{ vars.WARPVET }}
jobs:
  prove:
    runs-on: ubuntu-latest
    strategy: { fail-fast: false, matrix: { shard: [1, 2, 3, 4] } }
    steps:
      - uses: actions/checkout@v4
      - run: pipx install "$WARPVET" && warpvet setup
      # The merge gives the verdict, and fails if a report is missing.
      - run: warpvet prove src --shard ${{ matrix.shard }}/4 -o shard-${{ matrix.shard }}.json || true
      - uses: actions/upload-artifact@v4
        with: { name: "shard-${{ matrix.shard }}", path: shard-*.json }
  merge:
    needs: prove
    runs-on: ubuntu-latest
    permissions: { contents: read, security-events: write }
    steps:
      - uses: actions/checkout@v4
      - run: pipx install "$WARPVET"
      - uses: actions/download-artifact@v4
        with: { merge-multiple: true }
      - run: warpvet merge shard-*.json --format sarif -o warpvet.sarif
      - if: always()
        uses: github/codeql-action/upload-sarif@v3
        with: { sarif_file: warpvet.sarif }
