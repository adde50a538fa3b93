name: Release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read
jobs:
  test:
    uses: ./.github/workflows/test.yml
  e2e:
    uses: ./.github/workflows/e2e.yml
  publish:
    needs: [test, e2e]
    runs-on: ubuntu-latest
    timeout-minutes: 60
    permissions:
      contents: write
      packages: write
    env:
      # docs/operate/deployment.md says how to name the registry.
      REGISTRY: ${{ vars.REGISTRY }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: azure/setup-helm@v4
      - name: Check the tag
        run: |
          : "${REGISTRY:?Set the repository variable REGISTRY to the host and path to publish under.}"
          version=$(python manage.py --version)
          if [ "$GITHUB_REF_NAME" != "v$version" ]; then
            echo "::error::The tag is $GITHUB_REF_NAME, and dashboard/__init__.py says $version."
            exit 1
          fi
          echo "VERSION=$version" >> "$GITHUB_ENV"
      - name: Build the wheel
        run: python -m pip wheel --quiet --no-deps --wheel-dir dist .
      - name: Build the chart
        run: |
          cp -RL deploy/chart "$RUNNER_TEMP/chart"
          sed -i "s|^  repository: \"\"$|  repository: $REGISTRY/greetings-dashboard|" "$RUNNER_TEMP/chart/values.yaml"
          helm package "$RUNNER_TEMP/chart" --version "$VERSION" --app-version "$VERSION" --destination dist
      - uses: docker/setup-qemu-action@v3
      - uses: docker/setup-buildx-action@v3
      - name: Publish the image and the chart
        env:
          LOGIN: ${{ vars.REGISTRY_USER || github.actor }}
          PASSWORD: ${{ secrets.REGISTRY_PASSWORD || github.token }}
        run: |
          printenv PASSWORD | docker login "${REGISTRY%%/*}" --username "$LOGIN" --password-stdin
          printenv PASSWORD | helm registry login "${REGISTRY%%/*}" --username "$LOGIN" --password-stdin
          docker buildx build --platform linux/amd64,linux/arm64 --tag "$REGISTRY/greetings-dashboard:$VERSION" --push .
          helm push "dist/greetings-dashboard-$VERSION.tgz" "oci://$REGISTRY/charts"
      - name: Publish the wheel
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" dist/* requirements.txt --verify-tag --notes-file CHANGELOG.md
