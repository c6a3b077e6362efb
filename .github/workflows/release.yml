# For each tag of a release, this workflow builds the wheels, tries each on the oldest glibc that it supports, and
# attaches them to a draft of the release.
name: Release
on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  wheel:
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: mamba-org/setup-micromamba@v2
      - name: Build
        run: scripts/build-wheel
      # AlmaLinux 8 has glibc 2.28, and its image has no compiler. The container needs privileges for the namespaces.
      - name: Measure over TCP and QUIC on glibc 2.28
        run: |
          docker run --rm --privileged --volume "$PWD/dist:/dist:ro" almalinux:8 bash -euc '
            dnf install --assumeyes --quiet python3.12
            python3.12 -m venv /venv
            /venv/bin/pip install --quiet --only-binary :all: /dist/*.whl
            /venv/bin/pqttlb run gate --transport tcp,quic --samples 20 --out /results
            /venv/bin/pqttlb export /results | grep --count ,ok, | grep --line-regexp 120'
      - uses: actions/upload-artifact@v4
        with:
          name: dist-${{ matrix.runner }}
          path: dist

  draft:
    if: github.ref_type == 'tag'
    needs: wheel
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --notes "See CHANGELOG.md." dist/*
