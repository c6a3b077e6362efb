# Copy this workflow to .github/workflows/. The workflow expects pqttlb as a submodule in pqttlb/, and the sweep
# and its baseline in ci/.
name: Handshake cost
on:
  pull_request:
  # The workflow also runs on main to fill the build cache, because a pull request can read only its own cache
  # and the cache of its base branch.
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  gate:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
        with:
          submodules: true
      - name: Keep the build of AWS-LC, which takes minutes
        uses: actions/cache@v4
        with:
          path: |
            ~/.cargo/registry
            pqttlb/target
          key: pqttlb-${{ runner.arch }}-${{ hashFiles('pqttlb/Cargo.lock') }}
      - name: Allow user namespaces, which Ubuntu 24.04 restricts
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - name: Measure
        run: pqttlb/scripts/pqttlb run ci/handshake.toml --out results
      - name: Check against the baseline and the budgets
        # Naming the shell turns on pipefail. --counts-only leaves times out, because runners differ in speed.
        shell: bash
        run: |
          pqttlb/scripts/pqttlb check ci/baseline.json results --counts-only --format markdown |
            tee -a "$GITHUB_STEP_SUMMARY"
          pqttlb/scripts/pqttlb check results --format markdown | tee -a "$GITHUB_STEP_SUMMARY"
      - name: Keep the samples
        if: failure()
        uses: actions/upload-artifact@v4
        with:
          name: handshake-results
          path: results
