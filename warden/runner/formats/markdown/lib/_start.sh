# shellcheck shell=bash
# Loaded before each plan, to see how and where it ends.

# shellcheck source=_record.sh
source "$WARDEN_LIB/_record.sh"

_warden_return() {
  return "$1"
}

# The script's last line. A plan that reaches neither this nor an `exit` of its own was stopped by something.
_warden_end() {
  local status=$?
  _warden_share_secrets
  _warden_record ended "$status"
  return "$status"
}

# `set -e` is about to end the script at line $1.
_warden_stopped() {
  _warden_share_secrets
  _warden_record stopped "$1"
}

exit() {
  local status=$?
  # In a trap, BASH_COMMAND is still the command that set it off. Anywhere else it is this very test.
  if [[ $BASH_SUBSHELL == 0 && $BASH_COMMAND == *BASH_COMMAND* ]]; then
    _warden_share_secrets
    _warden_record ended "${1-$status}" exit
  fi
  # Both branches see the status that the plan's own `exit` would have.
  if _warden_return "$status"; then builtin exit "$@"; else builtin exit "$@"; fi
}

command_not_found_handle() {
  _warden_record unknown "$1"
  _warden_locate
  printf '%s: line %s: %s: command not found\n' "$WARDEN_SCRIPT" "$_warden_line" "$1" >&2
  return 127
}

# The Warden that runs this plan, whether or not it is on PATH.
warden() {
  _warden_locate
  WARDEN_LINE=$_warden_line "$WARDEN_PYTHON" -P -m warden "$@"
}

# A destructive plan was cleared for one database, and no env file may steer it to another.
# This runs before each command, and is given $_ so that it leaves that as it was.
_warden_keep_database() {
  [[ ${DATABASE_URL:-$WARDEN_CLEARED_DATABASE} != "$WARDEN_CLEARED_DATABASE" ]] || return 0
  DATABASE_URL=$WARDEN_CLEARED_DATABASE
  _warden_record error "This destructive plan changed DATABASE_URL to a database that was not checked against the \
scratch list. Export it in warden.config.sh or in the environment instead."
  _warden_record ended 1
  builtin exit 1
}
