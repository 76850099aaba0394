# shellcheck shell=bash
# How a plan talks to Warden: one line appended to $WARDEN_RESULTS, so no redirection or subshell can lose a result.
# Like the other libraries, it must work in bash 3.2 and under `set -euo pipefail`.

# Sets _warden_line to the line of the plan that led here.
_warden_locate() {
  local frame
  _warden_line=${WARDEN_LINE:-0}
  for ((frame = 1; frame < ${#BASH_SOURCE[@]}; frame++)); do
    if [[ ${BASH_SOURCE[frame]} == "${WARDEN_SCRIPT:-}" ]]; then _warden_line=${BASH_LINENO[frame - 1]}; fi
  done
}

# _warden_record KIND [FIELD...]. Fields are parted by 0x1f, and a newline travels as 0x1e.
_warden_record() {
  local entry field
  _warden_locate
  entry=$_warden_line
  for field in "$@"; do entry+=$'\x1f'${field//$'\x1f'/ }; done
  printf '%s\n' "${entry//$'\n'/$'\x1e'}" >>"${WARDEN_RESULTS:-/dev/null}"
}

# Later lines are indented, so that text inside a detail can't pose as a result.
_warden_say() {
  printf '%s\n' "${1//$'\n'/$'\n'    }"
}

# A destructive plan was cleared for one database, and an env file must not steer it to another.
_warden_check_database() {
  if [[ -n ${WARDEN_CLEARED_DATABASE:-} && ${DATABASE_URL:-} != "$WARDEN_CLEARED_DATABASE" ]]; then
    _warden_record error "This destructive plan changed DATABASE_URL to a database that was not checked against the \
scratch list. Export it in warden.config.sh or in the environment instead."
    exit 1
  fi
}

# Lets Warden mask the secrets among the variables that the plan has loaded.
_warden_share_environment() {
  local _warden_name IFS=$'\n'
  for _warden_name in $(compgen -e); do _warden_record variable "$_warden_name" "${!_warden_name-}"; done
}
