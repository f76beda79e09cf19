name: Test and publish the book

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    env:
      # The runner has no GPU, and CUDA's libraries would fill its disk.
      PIP_EXTRA_INDEX_URL: https://download.pytorch.org/whl/cpu
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version-file: .python-version
      - uses: actions/cache@v4
        with:
          path: ~/.cache/huggingface
          key: pretrained-${{ hashFiles('n2d3_core/*/config.py', 'n2d3_core/understanding/tasks/*.py') }}
      - run: make test
      - run: .venv/bin/playwright install --with-deps chromium && make pages
      - uses: actions/upload-pages-artifact@v3
        with:
          path: book/_build/html

  publish:
    if: github.event_name == 'push'
    needs: test
    runs-on: ubuntu-latest
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.pages.outputs.page_url }}
    steps:
      - id: pages
        uses: actions/deploy-pages@v4
