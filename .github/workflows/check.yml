name: check

on:
  push:
    branches: [main]
  pull_request:
  # New advisories appear without any change here.
  schedule:
    - cron: "17 5 * * 1"

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-24.04
    # No test is skipped in CI, and some need root, namespaces and a loop device.
    container:
      image: rust:1.95-bookworm
      options: --privileged --init
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: |
          git config --global --add safe.directory "$GITHUB_WORKSPACE"
          rustup component add clippy rustfmt
          rustup target add aarch64-apple-darwin
          apt-get update -qq
          apt-get install -qq --no-install-recommends python3-venv
      - uses: actions/setup-node@v5
        with:
          node-version: 22
      - uses: Swatinem/rust-cache@v2
      - run: .ci/run

  # The only place where Seatbelt really runs. CI is unset, so that tests for Linux alone are skipped.
  macos:
    runs-on: macos-15
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: |
          rustup toolchain install 1.95 --profile minimal
          rustup default 1.95
          brew install bash coreutils gnu-sed gnu-tar
          for name in coreutils gnu-sed gnu-tar; do echo "$(brew --prefix "$name")/libexec/gnubin" >> "$GITHUB_PATH"; done
      - uses: Swatinem/rust-cache@v2
      # The skipped ways need /proc, setsid, fallocate, renameat2 or a static C library.
      - run: >
          env -u CI cargo test --workspace --locked --no-fail-fast fenced --
          --skip proc_self --skip child --skip fallocate --skip exchange --skip static_binary

  dependencies:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: EmbarkStudios/cargo-deny-action@v2
        with:
          rust-version: "1.95"
