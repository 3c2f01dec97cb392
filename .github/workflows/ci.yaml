# Tests every change. On a tag it also publishes the release, for amd64 and arm64.
name: ci
on:
  push: {branches: [main], tags: ["v*"]}
  pull_request:
permissions: {contents: read}

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 150
    # The test cluster needs Debian, namespaces and control groups of its own, and a /tmp that is no overlay.
    container: {image: "rust:1.95-bookworm", options: --privileged --cgroupns host --volume /tmp}
    steps:
      - uses: actions/checkout@v5
        with: {fetch-depth: 0}
      - uses: actions/setup-go@v6
        with: {go-version: stable}
      - uses: actions/setup-node@v5
        with: {node-version: 22}
      - uses: mamba-org/setup-micromamba@v2
      - run: |
          git config --global --add safe.directory "$PWD"
          apt-get update -qq && apt-get install -qq python3-pip
      - run: .ci/run
      - run: make test-upgrade
      - if: github.ref_type == 'tag'
        shell: bash
        run: |
          make dist IMAGE="ghcr.io/${GITHUB_REPOSITORY,,}"
          test -f "dist/chancery-${GITHUB_REF_NAME#v}.tgz" || { echo "the tag is not the version in Cargo.toml"; exit 1; }
          make test-dist
      - if: github.ref_type == 'tag'
        uses: actions/upload-artifact@v5
        with: {name: amd64, path: dist}

  arm64:
    if: github.ref_type == 'tag'
    runs-on: ubuntu-24.04-arm
    container: rust:1.95-bookworm
    steps:
      - uses: actions/checkout@v5
      - uses: mamba-org/setup-micromamba@v2
      - shell: bash
        run: make dist IMAGE="ghcr.io/${GITHUB_REPOSITORY,,}"
      - uses: actions/upload-artifact@v5
        with: {name: arm64, path: "dist/*-aarch64.*"}

  publish:
    needs: [test, arm64]
    runs-on: ubuntu-24.04
    permissions: {contents: write, packages: write}
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/download-artifact@v6
        with: {path: dist, merge-multiple: true}
      - working-directory: dist
        run: |
          image=ghcr.io/${GITHUB_REPOSITORY,,}:${GITHUB_REF_NAME#v}
          echo "$GH_TOKEN" | docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin
          for machine in x86_64 aarch64; do
            skopeo copy "oci-archive:chancery-${GITHUB_REF_NAME#v}-linux-$machine.oci.tar" "docker://$image-$machine"
          done
          docker buildx imagetools create --tag "$image" "$image-x86_64" "$image-aarch64"
          rm SHA256SUMS
          sha256sum -- * >../SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --notes "See CHANGELOG.md." -- * ../SHA256SUMS
