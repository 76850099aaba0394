name: Warden release
on: workflow_dispatch

permissions:
  contents: write # to commit the seal's log

concurrency: warden-release # each release must see the uses logged by the one before

jobs:
  release:
    runs-on: ubuntu-latest
    # EDIT: if your plans need your own Postgres, copy `services` and `env` from warden.yml
    steps:
      - uses: actions/checkout@v4
        with:
          ref: ${{ github.ref }} # the branch as it is now, even when an old job is run again
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      # EDIT: install what your plans import, as with `- run: pip install .`, and fetch any other gold

      # Only this step sees the token. Plans read env["SEALED_FILE"].
      - name: Fetch the sealed split
        env:
          SEALED_URL: ${{ vars.SEALED_URL }}
          GOLD_TOKEN: ${{ secrets.GOLD_TOKEN }}
        run: |
          sealed="$RUNNER_TEMP/sealed.jsonl"
          curl --fail --silent --show-error --location --oauth2-bearer "$GOLD_TOKEN" --output "$sealed" "$SEALED_URL"
          echo "SEALED_FILE=$sealed" >> "$GITHUB_ENV"

      # A use that could not be logged would be a free look, so find that out first.
      - name: Check that the log can be pushed
        run: git push --dry-run

      - name: Run every plan
        uses: YOUR-ORG/warden@main # EDIT: where your copy of Warden is
        with:
          args: --release --destructive

      # A release that failed has used the rows too.
      - name: Commit the seal's log
        if: always()
        run: |
          git config user.name "github-actions[bot]"
          git config user.email "41898282+github-actions[bot]@users.noreply.github.com"
          git add -- ':(glob)**/seals/*/*.json'
          if ! git diff --cached --quiet; then
            git commit --message "Log the use of the sealed rows"
            git pull --rebase --autostash
            git push
          fi
