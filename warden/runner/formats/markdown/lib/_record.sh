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
  printf '%s\n' "${entry//$'\n'/$'\x1e'}" >>"${WARDEN_RESULTS:-/dev/null}" || true
}

# Later lines are indented, so that text inside a detail can't pose as a result.
_warden_say() {
  printf '%s\n' "${1//$'\n'/$'\n'    }"
}

# Lets Warden mask the variables that are named like secrets, however the plan came by them. It starts no process.
_warden_share_secrets() {
  local _warden_name _warden_all _warden_names=${WARDEN_RESULTS:-/dev/null}.names.${BASHPID:-$$}
  [[ -f ${WARDEN_RESULTS:-} ]] || return 0
  # Emptying the file would take longer than all the rest, so it is overwritten, and a NUL ends the list.
  {
    compgen -v || true
    printf '\0'
  } 1<>"$_warden_names"
  IFS= read -r -d '' _warden_all <"$_warden_names" || true
  if [[ $_warden_all != "${_warden_last_all:-}" ]]; then
    _warden_choose_names "$_warden_names"
    _warden_last_all=$_warden_all
  fi
  for _warden_name in ${_warden_chosen[@]+"${_warden_chosen[@]}"}; do
    if [[ ${_warden_shared:-} != *"$_warden_name=${!_warden_name-};"* ]]; then
      _warden_shared+="$_warden_name=${!_warden_name-};"
      _warden_keep_secret "$_warden_name" "${!_warden_name-}"
    fi
  done
}

# _warden_choose_names FILE sets _warden_chosen to the variables that may be secrets; config/secret_values.py decides.
# A lower-case `key` is left out, as it is most often a loop's.
_warden_choose_names() {
  local _warden_name _warden_restore=-u
  local _warden_hints='*TOKEN*|*SECRET*|*PASS*|*KEY*|*PW*|*CRED*|*AUTH*|*HOOK*|*COOKIE*|*JWT*|*BEARER*|*SESSION*'
  _warden_hints+='|*SALT*|*_PAT|*_SK|*DSN*|*_UR[LI]*|*HEADERS|*[Tt]oken|*[Ss]ecret|*[Pp]assword|*api*[Kk]ey'
  if shopt -q extglob; then _warden_restore=-s; fi
  shopt -s extglob
  {
    compgen -v -X "!@($_warden_hints)" || true
    echo
  } 1<>"$1"
  shopt "$_warden_restore" extglob
  _warden_chosen=()
  while IFS= read -r _warden_name && [[ -n $_warden_name ]]; do
    case $_warden_name in PWD | OLDPWD | WARDEN_PASS) ;; *) _warden_chosen+=("$_warden_name") ;; esac
  done <"$1"
}

# A short value is more often a word, like TOKEN=invalid, which would then vanish from the names of checks.
_warden_keep_secret() {
  if ((${#2} >= 10)); then
    _warden_record variable "$1" "$2"
    if [[ $1 =~ (TOKEN|SECRET|PASSWORD|KEY)$ ]]; then printf '%s\0' "$2" >>"$WARDEN_RESULTS.secrets"; fi
  fi
}

# _warden_recode_state protect|reveal KEY VALUE sets _warden_value. Secrets are stored encrypted: see state.py.
_warden_recode_state() {
  _warden_value=$3
  [[ -n $3 && -f ${WARDEN_RESULTS:-} && ($1 == protect || $3 == warden-secret-1:*) ]] || return 0
  if [[ $1 == protect ]]; then _warden_share_secrets; fi
  if ! _warden_value=$(printf '%s' "$3" | "$WARDEN_PYTHON" -P -m warden.runner.formats.markdown.state \
    "$1" "$2" "$WARDEN_RESULTS.secrets" "$WARDEN_STATE_KEY_FILE" && echo .); then
    _warden_record error "${_warden_value:-The state $2 could not be saved or read.}"
    return 1
  fi
  _warden_value=${_warden_value%.}
  if [[ $_warden_value != "$3" ]]; then
    local secret=$3
    if [[ $1 == reveal ]]; then secret=$_warden_value; fi
    _warden_record secret "$secret"
    printf '%s\0' "$secret" >>"$WARDEN_RESULTS.secrets"
  fi
}

# For a plan that exports warden_fail to a child shell.
export -f _warden_locate _warden_record _warden_say _warden_share_secrets _warden_choose_names _warden_keep_secret
