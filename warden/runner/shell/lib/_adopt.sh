# shellcheck shell=bash
# Loaded after a project's edited audit.sh. Its functions still run, and what they report is recorded as ours would be.

_warden_adopt() {
  local definition
  definition=$(declare -f "$1")
  if [[ $definition != *_warden_record* ]]; then eval "_edited_$definition"; else return 1; fi
}

# Sets _warden_masked to the arguments less known secrets, since edited functions write the history themselves.
_warden_mask() {
  local secret
  _warden_masked=("$@")
  while IFS= read -r -d '' secret; do
    _warden_masked=("${_warden_masked[@]//"$secret"/[redacted]}")
  done <"$WARDEN_RESULTS.secrets"
}

if _warden_adopt warden_assert; then
  warden_assert() {
    local status="" line code=0 said=$WARDEN_RESULTS.${BASHPID:-$$}
    _warden_mask "$@"
    _edited_warden_assert "${_warden_masked[@]}" >|"$said" || code=$?
    while IFS= read -r line; do
      if [[ $line != "WARDEN_RESULT "* ]]; then
        printf '%s\n' "$line"
      elif [[ -z $status ]]; then
        line=${line#WARDEN_RESULT } && status=${line%% *}
      fi
    done <"$said"
    if [[ -n $status || $code == 0 || $1 == fail ]]; then
      _warden_record result "${status:-$1}" "$2" "${3:-}" "${DATABASE_URL:-}" edited
      _warden_say "WARDEN_RESULT ${status:-$1} $2${3:+ $3}"
    fi
    return "$code"
  }
fi

if _warden_adopt warden_observe; then
  warden_observe() {
    _warden_record observation "$1" "${2-}" "${3:-}" edited
    _warden_mask "$@"
    _edited_warden_observe "${_warden_masked[@]}"
  }
fi

if _warden_adopt warden_halt; then
  warden_halt() {
    _warden_record result fail _halt "${1:-}"
    _edited_warden_halt "$@"
  }
fi
