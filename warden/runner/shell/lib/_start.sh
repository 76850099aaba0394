# shellcheck shell=bash
# Loaded before each plan, to see how and where it ends.

# shellcheck source=_record.sh
source "$WARDEN_LIB/_record.sh"

_warden_return() {
  return "$1"
}

exit() {
  local status=$?
  if [[ $BASH_SUBSHELL == 0 ]]; then _warden_record exit; fi
  # Both branches see the status that the plan's own `exit` would have.
  if _warden_return "$status"; then builtin exit "$@"; else builtin exit "$@"; fi
}

command_not_found_handle() {
  if [[ $1 == warden_* ]]; then _warden_record unknown "$1"; fi
  _warden_locate
  printf '%s: line %s: %s: command not found\n' "$WARDEN_SCRIPT" "$_warden_line" "$1" >&2
  return 127
}

# The Warden that runs this plan, whether or not it is on PATH.
warden() {
  _warden_locate
  WARDEN_LINE=$_warden_line "$WARDEN_PYTHON" -P -m warden "$@"
}
