# shellcheck shell=bash
# Results, observations and saved state.

# shellcheck source=_record.sh
source "$WARDEN_LIB/_record.sh"

: "${WARDEN_PASS:=0}" "${WARDEN_FAIL:=0}" "${WARDEN_SKIP:=0}"

# Under `set -T`, the code that Warden runs before each of a plan's commands would treble the cost of a result.
_warden_result() {
  if [[ $- == *T* ]]; then
    set +T
    _warden_result "$@"
    set -T
    return
  fi
  local status=$1 word=skip
  _warden_share_secrets
  _warden_record result "$1" "$2" "$3" "${DATABASE_URL:-}"
  case $1 in
    pass) word="ok " WARDEN_PASS=$((WARDEN_PASS + 1)) ;;
    fail) word=FAIL WARDEN_FAIL=$((WARDEN_FAIL + 1)) ;;
    *) status=skip WARDEN_SKIP=$((WARDEN_SKIP + 1)) ;;
  esac
  _warden_say "  $word $2${3:+: $3}"
  _warden_say "WARDEN_RESULT $status $2${3:+ $3}"
}

export -f _warden_result

# warden_assert STATUS NAME [DETAIL]
warden_assert() {
  case ${1-} in
    pass | fail | skip | underpowered | unavailable) _warden_result "$1" "${2-}" "${3-}" ;;
    *)
      echo "warden_assert: '${1-}' is not pass, fail, skip, underpowered or unavailable" >&2
      if [[ ${1-} == [Ff][Aa][Ii][Ll]* || ${1-} == [Ee][Rr][Rr]* ]]; then
        _warden_record error "warden_assert: write the status of '${2-}' as fail, not $1."
      fi
      return 1
      ;;
  esac
}

# warden_observe NAME VALUE [NOTE]
warden_observe() {
  _warden_share_secrets
  _warden_record observation "$1" "${2-}" "${3-}"
  _warden_say "  obs  $1=${2-}${3:+ ($3)}"
}

warden_summary() {
  printf '\n%s passed, %s failed, %s skipped\n' "$WARDEN_PASS" "$WARDEN_FAIL" "$WARDEN_SKIP"
}

# warden_halt REASON
warden_halt() {
  local log
  _warden_share_secrets
  _warden_record result fail _halt "${1-}"
  _warden_say "  HALT ${1-}"
  _warden_say "WARDEN_RESULT fail _halt ${1-}"
  for log in "${WARDEN_SERVER_LOG:-}" /tmp/server.log "$WARDEN_RUNS/server.log"; do
    if [[ -f $log ]]; then
      _warden_say "The last 50 lines of $log:"$'\n'"$(tail -n 50 "$log")"
      break
    fi
  done
  exit 1
}

# State is KEY=VALUE lines. A line that starts with "=" continues the value above it.
# Sets _warden_value to the value of KEY, and _warden_others to the other lines.
_warden_read_state() {
  local line own=""
  _warden_value="" _warden_others=""
  [[ -f $WARDEN_RUNS/state ]] || return 0
  while IFS= read -r line || [[ -n $line ]]; do
    if [[ $line == "$1="* ]]; then
      own=yes _warden_value=${line#*=}
    elif [[ $line == =* && -n $own ]]; then
      _warden_value+=$'\n'${line#=}
    else
      own="" _warden_others+=$line$'\n'
    fi
  done <"$WARDEN_RUNS/state"
}

# warden_get_state KEY [DEFAULT]
warden_get_state() {
  _warden_read_state "$1"
  _warden_recode_state reveal "$1" "$_warden_value" || return
  printf '%s\n' "${_warden_value:-${2-}}"
}

# warden_save_state KEY VALUE
warden_save_state() {
  local state=$WARDEN_RUNS/state value=${2-} tries=0 status=0
  if [[ -z $1 || $1 == *[$'=\n']* ]]; then
    _warden_record error "warden_save_state: a key can't be empty, or hold '=' or a newline: $1"
    return 1
  fi
  _warden_recode_state protect "$1" "$value" || return
  value=$_warden_value
  # A writer holds the lock for milliseconds, so one that stands for ten seconds was left by a killed plan.
  until mkdir "$state.lock" 2>/dev/null || ((++tries > 500)); do sleep 0.02; done
  _warden_read_state "$1"
  (umask 077 && printf '%s%s=%s\n' "$_warden_others" "$1" "${value//$'\n'/$'\n'=}" >|"$state.new") &&
    mv -f "$state.new" "$state" || status=$?
  rmdir "$state.lock" 2>/dev/null || true
  if ((status)); then _warden_record error "warden_save_state could not write $state."; fi
  return "$status"
}
