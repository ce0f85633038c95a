# Publishes REGISTRY/pratique and oci://REGISTRY/charts/pratique. docs/internals/testing.md says how to choose the registry.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

defaults:
  run:
    # Naming it turns on pipefail.
    shell: bash

jobs:
  version:
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - name: Check that the tag, the package and the chart agree
        run: |
          package=$(jq -r .version package.json)
          chart=$(helm show chart chart | sed -n 's/^version: //p')
          app=$(helm show chart chart | sed -n 's/^appVersion: //p')
          if [[ $GITHUB_REF_NAME != "v$package" || $chart != "$package" || $app != "$package" ]]; then
            echo "::error::The tag is $GITHUB_REF_NAME, package.json has $package, and Chart.yaml has $chart and appVersion $app"
            exit 1
          fi

  checks:
    needs: version
    uses: ./.github/workflows/ci.yaml

  publish:
    needs: checks
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    permissions:
      contents: read
      packages: write
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - name: Name the image
        env:
          CHOSEN: ${{ vars.REGISTRY }}
        run: |
          registry=${CHOSEN:-ghcr.io/${GITHUB_REPOSITORY_OWNER,,}}
          {
            echo "REGISTRY=$registry"
            echo "VERSION=${GITHUB_REF_NAME#v}"
            echo "IMAGE=$registry/pratique:${GITHUB_REF_NAME#v}"
          } >>"$GITHUB_ENV"
      # They pull images of their own, which is done before there are credentials on the runner.
      - uses: docker/setup-qemu-action@v4
      - uses: docker/setup-buildx-action@v4
      - name: Log in
        env:
          USERNAME: ${{ secrets.REGISTRY_USERNAME }}
          PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
          TOKEN: ${{ github.token }}
        run: |
          host=${REGISTRY%%/*}
          # The workflow's token must go to no other registry than GitHub's.
          if [[ $host == ghcr.io && -z $PASSWORD ]]; then USERNAME=$GITHUB_ACTOR PASSWORD=$TOKEN; fi
          : "${USERNAME:?set the secret REGISTRY_USERNAME}" "${PASSWORD:?set the secret REGISTRY_PASSWORD}"
          docker login "$host" --username "$USERNAME" --password-stdin <<<"$PASSWORD"
          helm registry login "$host" --username "$USERNAME" --password-stdin <<<"$PASSWORD"
      - id: image
        uses: docker/build-push-action@v7
        with:
          context: .
          platforms: linux/amd64,linux/arm64
          push: true
          tags: ${{ env.IMAGE }}
          labels: |
            org.opencontainers.image.source=${{ github.server_url }}/${{ github.repository }}
            org.opencontainers.image.revision=${{ github.sha }}
            org.opencontainers.image.version=${{ env.VERSION }}
      - name: Package the chart, with that image and this tag's runbook as its defaults
        env:
          DIGEST: ${{ steps.image.outputs.digest }}
        run: |
          runbook=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/blob/$GITHUB_REF_NAME/docs/reference/alerts.md
          sed -i -e "s|^image:.*|image: $IMAGE|" -e "s|^imageDigest:.*|imageDigest: $DIGEST|" \
            -e "s|^runbookURL:.*|runbookURL: $runbook|" chart/values.yaml
          helm package chart
          # sed says nothing of a line that it does not find.
          helm template pratique "pratique-$VERSION.tgz" --set monitoring=true >rendered.yaml
          for text in "$REGISTRY/pratique" "@$DIGEST" "$runbook#"; do
            grep -qF "$text" rendered.yaml || { echo "::error::The chart does not use $text"; exit 1; }
          done
      - run: helm push "pratique-$VERSION.tgz" "oci://$REGISTRY/charts"
