# Copy this workflow to .github/workflows/, and compare.toml to ci/. The workflow expects pqttlb as a submodule in
# pqttlb/. Change the two steps that name Go to build your own programs.
name: Handshake cost of this change
on:
  pull_request:
  # The workflow also runs on main to fill the build cache, because a pull request can read only its own cache
  # and the cache of its base branch.
  push:
    branches: [main]

permissions:
  contents: read
  pull-requests: write

defaults:
  run:
    shell: bash

jobs:
  compare:
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      # For a pull request, this is the commit that merges it. Its first parent is the base.
      - uses: actions/checkout@v4
        with:
          submodules: true
          fetch-depth: 2
          persist-credentials: false
      - uses: actions/setup-go@v5
        with:
          go-version: stable
      - name: Keep the build of AWS-LC, which takes minutes
        uses: actions/cache@v4
        with:
          path: |
            ~/.cargo/registry
            pqttlb/target
          key: pqttlb-${{ runner.arch }}-${{ hashFiles('pqttlb/Cargo.lock') }}
      - name: Allow user namespaces, which Ubuntu 24.04 restricts
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - name: Build the base and the change with Go
        run: |
          git worktree add --detach "$RUNNER_TEMP/base" HEAD^
          go -C "$RUNNER_TEMP/base" build -o "$PWD/build/base/" ./client ./server
          go build -o build/change/ ./client ./server
      - name: Measure
        run: pqttlb/scripts/pqttlb run ci/compare.toml --out results
      - name: Compare
        run: |
          pqttlb/scripts/pqttlb check results --baseline profile=base --format markdown |
            tee verdict.md | tee -a "$GITHUB_STEP_SUMMARY"
      # A pull request from a fork gets a token that may not comment. Its verdict is in the summary alone.
      - name: Comment on the pull request
        if: ${{ !cancelled() && hashFiles('verdict.md') != '' && github.event.pull_request.head.repo.full_name == github.repository }}
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
        run: gh pr comment "$NUMBER" --body-file verdict.md --edit-last --create-if-none
      - name: Keep the samples
        if: failure()
        uses: actions/upload-artifact@v4
        with:
          name: handshake-results
          path: results
