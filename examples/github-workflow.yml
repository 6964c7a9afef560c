# Copy to .github/workflows/. It assumes that `make` builds ./app, and that gatord-py is installed on the runner.
name: inference time
on: pull_request
permissions:
  contents: read
  pull-requests: write
jobs:
  compare:
    runs-on: self-hosted
    steps:
      - uses: actions/checkout@v4
        with:
          path: new
      - uses: actions/checkout@v4
        with:
          path: base
          ref: ${{ github.event.pull_request.base.sha }}
      - name: Build both
        run: make -C base && make -C new && rm -f comparison.md
      - name: Compare
        run: gatord-py compare --isolate --exec base/app new/app -o comparison.md --junit comparison.xml
      - name: Post the comparison
        if: ${{ !cancelled() && hashFiles('comparison.md') != '' }}
        run: gh pr comment "$PULL_REQUEST" --body-file comparison.md
        env:
          GH_TOKEN: ${{ github.token }}
          PULL_REQUEST: ${{ github.event.pull_request.html_url }}
