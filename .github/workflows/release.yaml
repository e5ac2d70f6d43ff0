name: Release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read
defaults:
  run: {shell: bash}
env:
  REGISTRY: ghcr.io

jobs:
  ci:
    uses: ./.github/workflows/ci.yaml

  advisories:
    uses: ./.github/workflows/advisories.yaml

  build:
    needs: [ci, advisories]
    strategy:
      matrix:
        include:
          - {arch: amd64, runner: ubuntu-24.04}
          - {arch: arm64, runner: ubuntu-24.04-arm}
    runs-on: ${{ matrix.runner }}
    permissions: {contents: read, packages: write}
    env:
      ARCH: ${{ matrix.arch }}
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - run: scripts/name-image "$REGISTRY/$GITHUB_REPOSITORY" "${GITHUB_REF_NAME#v}"
      - name: Build the image, and take the program from it
        run: |
          version=${GITHUB_REF_NAME#v}
          for target in configurator k8s-sidecar; do
            docker build --target "$target" -t "$target" --build-arg "VERSION=$version" \
              --build-arg "REVISION=$GITHUB_SHA" --build-arg "SOURCE=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" .
          done
          docker build --target binary --output out .
          [ "$(docker run --rm configurator --version)" = "configurator $version" ] ||
            { echo "::error::the tag is not Cargo.toml's version"; exit 1; }
          scripts/archive "$version" "linux-$ARCH" out/configurator
      - name: Push the image
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          image=$REGISTRY/${GITHUB_REPOSITORY,,} tag=${GITHUB_REF_NAME#v}-$ARCH
          docker login "$REGISTRY" -u "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          docker tag configurator "$image:$tag"
          docker tag k8s-sidecar "$image/k8s-sidecar:$tag"
          docker push "$image:$tag"
          docker push "$image/k8s-sidecar:$tag"
      - uses: actions/upload-artifact@v4
        with:
          name: binary-${{ matrix.arch }}
          path: configurator-*.tar.gz

  # The command line alone, for operators' own machines.
  desktop:
    needs: [ci, advisories]
    strategy:
      matrix:
        include:
          - {platform: darwin-arm64, target: aarch64-apple-darwin, runner: macos-15, program: configurator}
          - {platform: darwin-amd64, target: x86_64-apple-darwin, runner: macos-15, program: configurator}
          - {platform: windows-amd64, target: x86_64-pc-windows-msvc, runner: windows-2025, program: configurator.exe}
    runs-on: ${{ matrix.runner }}
    env:
      PLATFORM: ${{ matrix.platform }}
      TARGET: ${{ matrix.target }}
      PROGRAM: ${{ matrix.program }}
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - run: scripts/name-image "$REGISTRY/$GITHUB_REPOSITORY" "${GITHUB_REF_NAME#v}"
      - run: rustup toolchain install 1.95 --profile minimal --target "$TARGET" && rustup default 1.95
      - name: Build the program
        run: |
          cargo build --locked --release --bin configurator --target "$TARGET"
          scripts/archive "${GITHUB_REF_NAME#v}" "$PLATFORM" "target/$TARGET/release/$PROGRAM"
      - uses: actions/upload-artifact@v4
        with:
          name: binary-${{ matrix.platform }}
          path: configurator-*.tar.gz

  publish:
    needs: [build, desktop]
    runs-on: ubuntu-24.04
    permissions: {contents: write, packages: write}
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - run: scripts/name-image "$REGISTRY/$GITHUB_REPOSITORY" "${GITHUB_REF_NAME#v}"
      - uses: actions/download-artifact@v4
        with: {pattern: binary-*, path: dist, merge-multiple: true}
      - name: Publish the image for both architectures, the chart and the files
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          image=$REGISTRY/${GITHUB_REPOSITORY,,} version=${GITHUB_REF_NAME#v}
          docker login "$REGISTRY" -u "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          for name in "$image" "$image/k8s-sidecar"; do
            docker buildx imagetools create -t "$name:$version" "$name:$version"-{amd64,arm64}
          done

          kubectl kustomize deploy >dist/configurator.yaml
          helm package deploy/chart --destination dist
          helm registry login "$REGISTRY" -u "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          helm push "dist/configurator-$version.tgz" "oci://$image/charts"

          scripts/krew-manifest "$version" "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" dist >dist/configurator-krew.yaml
          (cd dist && sha256sum configurator* >SHA256SUMS)
          gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes dist/*
