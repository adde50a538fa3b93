name: Greetings Dashboard
description: Predicts what a change to Kubernetes would come to, or follows it to its verdict.
branding:
  icon: check-circle
  color: green
inputs:
  command:
    description: plan or wait
    required: true
  arguments:
    description: The command's arguments, quoted as in a shell. Nothing in them is expanded or run by a shell.
    required: true
outputs:
  exit-code:
    description: The command's exit code. After wait, roll back only on 1.
    value: ${{ steps.judge.outputs.exit-code }}
runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: "3.13"
        update-environment: false
    - name: Install
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        home="$RUNNER_TEMP/greetings-dashboard"
        if [ ! -x "$home/bin/greetings-dashboard" ]; then
          "$PYTHON" -m venv "$home"
          "$home/bin/pip" install --quiet --constraint "$GITHUB_ACTION_PATH/requirements.txt" "$GITHUB_ACTION_PATH"
        fi
    - id: judge
      name: Judge
      shell: bash
      env:
        COMMAND: ${{ inputs.command }}
        ARGUMENTS: ${{ inputs.arguments }}
      run: |
        bin="$RUNNER_TEMP/greetings-dashboard/bin"
        case "$COMMAND" in
          plan | wait) ;;
          *) echo "::error::The input command must be plan or wait."; echo "exit-code=2" >> "$GITHUB_OUTPUT"; exit 2 ;;
        esac
        code=0
        "$bin/python" - "$bin/greetings-dashboard" <<'END' || code=$?
        import os, shlex, sys
        try:
            words = shlex.split(os.environ["ARGUMENTS"])
        except ValueError as error:
            print(f"::error::The input arguments cannot be read: {error}.")
            sys.exit(2)
        os.execv(sys.argv[1], [sys.argv[1], os.environ["COMMAND"], *words])
        END
        echo "exit-code=$code" >> "$GITHUB_OUTPUT"
        exit "$code"
