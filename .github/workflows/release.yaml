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

  build:
    needs: ci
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
      - name: Build the image, and take the program from it
        run: |
          version=${GITHUB_REF_NAME#v}
          docker build -t configurator --build-arg "VERSION=$version" --build-arg "REVISION=$GITHUB_SHA" \
            --build-arg "SOURCE=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" .
          docker build --target binary --output out .
          [ "$(docker run --rm configurator --version)" = "configurator $version" ] ||
            { echo "::error::the tag is not Cargo.toml's version"; exit 1; }
          cp LICENSE out
          ln -s configurator out/kubectl-configurator
          tar -czf "configurator-$version-linux-$ARCH.tar.gz" -C out configurator kubectl-configurator LICENSE
      - name: Push the image
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          image=$REGISTRY/${GITHUB_REPOSITORY,,}:${GITHUB_REF_NAME#v}-$ARCH
          docker login "$REGISTRY" -u "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          docker tag configurator "$image"
          docker push "$image"
      - uses: actions/upload-artifact@v4
        with:
          name: binary-${{ matrix.arch }}
          path: configurator-*.tar.gz

  publish:
    needs: build
    runs-on: ubuntu-24.04
    permissions: {contents: write, packages: write}
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - uses: actions/download-artifact@v4
        with: {pattern: binary-*, path: dist, merge-multiple: true}
      - name: Publish the image for both architectures, the chart and the files
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          image=$REGISTRY/${GITHUB_REPOSITORY,,} version=${GITHUB_REF_NAME#v}
          docker login "$REGISTRY" -u "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          docker buildx imagetools create -t "$image:$version" "$image:$version"-{amd64,arm64}

          sed -i -E -e "s,^( *(repository|newName):) localhost/configurator,\1 $image," \
            -e "s,^( *(tag|newTag):) dev,\1 '$version'," \
            deploy/chart/values.yaml deploy/image/kustomization.yaml
          kubectl kustomize deploy >dist/configurator.yaml
          helm package deploy/chart --destination dist
          helm registry login "$REGISTRY" -u "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          helm push "dist/configurator-$version.tgz" "oci://$image/charts"

          (cd dist && sha256sum configurator* >SHA256SUMS)
          gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes dist/*
