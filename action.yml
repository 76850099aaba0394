name: Warden
description: Run acceptance plans, with a step summary, annotations at each plan's line, and the report as an artifact.

inputs:
  args:
    description: Selectors and flags for `warden run`, separated by spaces. No shell expands them.
    default: ""
  require-verdict:
    description: Fail if any check is undecided. Anything but "false" means yes.
    default: "true"
  working-directory:
    description: A folder of the Warden project.
    default: .
  artifact:
    description: The name under which the run's folder is uploaded. Empty for no upload.
    default: warden-report

outputs:
  verdict:
    description: pass, fail or incomplete. Empty if the run was refused.
    value: ${{ steps.run.outputs.verdict }}
  folder:
    description: The run's folder, with report.html, summary.md, junit.xml and run.json.
    value: ${{ steps.run.outputs.folder }}

runs:
  using: composite
  steps:
    # Into the job's own Python, since plans import the project's code.
    - name: Install Warden
      shell: bash
      run: python -m pip install --quiet --disable-pip-version-check "$GITHUB_ACTION_PATH"

    - name: Run the plans
      id: run
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        RUN_ARGS: ${{ inputs.args }}
        RUN_REQUIRE_VERDICT: ${{ inputs.require-verdict }}
      run: |
        read -r -a args <<< "${RUN_ARGS//$'\n'/ }"
        [ "$RUN_REQUIRE_VERDICT" = false ] || args=(--require-verdict "${args[@]}")
        exec python -P -m warden run "${args[@]}"

    - name: Upload the report
      if: ${{ !cancelled() && inputs.artifact != '' && steps.run.outputs.folder != '' }}
      uses: actions/upload-artifact@v4
      with:
        name: ${{ inputs.artifact }}
        path: ${{ steps.run.outputs.folder }}
        include-hidden-files: true # the folder may be under .warden
