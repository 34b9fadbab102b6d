name: release
on:
  push:
    tags: ["v*"]
permissions:
  contents: write
  packages: write
jobs:
  release:
    runs-on: ubuntu-latest
    env:
      VERSION: ${{ github.ref_name }}
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v4
        with:
          # The upgrade test builds an earlier release.
          fetch-depth: 0
      - uses: actions/setup-go@v5
        with:
          go-version-file: go.mod
      - run: .ci/run
      - run: docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
      - run: make image IMAGE="ghcr.io/$GITHUB_REPOSITORY"
      - run: make chart REPO="ghcr.io/$GITHUB_REPOSITORY_OWNER/charts"
      - run: make publish REPO="ghcr.io/$GITHUB_REPOSITORY_OWNER/modules" CHANNEL="$CHANNELS"
        env:
          # Clusters follow stable unless told otherwise, and refuse a pre-release on any channel.
          CHANNELS: ${{ !contains(github.ref_name, '-') && 'alpha,beta,early-access,stable' || '' }}
      - run: make plugin agent
      - run: gh release create "$VERSION" --verify-tag --generate-notes dist/kubectl-latchkey-*.tar.gz dist/latchkey-agent-*.tar.gz
