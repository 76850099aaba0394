# shellcheck shell=bash
# Loaded before a script, with the file to report to. stages.py puts the calls of these functions into the script.
# 141 is SIGPIPE: the next stage had read enough.

_warden_report=$1
_warden_shell=

# _warden_note KEY DESCRIPTION. With no description, it says that the failure with this key is only "no match".
_warden_note() {
  printf '%s\t%s\n' "$1" "$2" >>"$_warden_report" || kill "$$" # a full disk must not hide a failure
}

# This knows the name, and sees a background job too. A missing path, or `env nope`, shows only in its status.
command_not_found_handle() {
  _warden_note missing "$1 was not found"
  echo "$1: command not found" >&2
  return 127
}

# _warden_stages STATUS... LAST_ARGUMENT runs before each command, and as each subshell ends. The last keeps $_ as it was.
_warden_stages() {
  local stage=1 stages=$(($# - 1)) status
  for status in "${@:1:stages}"; do
    if [[ $status == 127 ]]; then
      _warden_note missing "a command was not found"
    elif [[ $stage != "$stages" && $status != 0 && $status != 141 ]]; then
      _warden_note "$stage:$status" "stage $stage of $stages in a pipeline exited with $status"
    fi
    stage=$((stage + 1))
  done
  if [[ $_warden_shell != "$BASH_SUBSHELL" ]]; then
    _warden_shell=$BASH_SUBSHELL
    trap : EXIT # one more command to come before
  fi
}

# _warden_ignored STATUS COMMAND LAST_ARGUMENT runs where `set -e` would stop. Only the script's own commands count.
_warden_ignored() {
  ((${#BASH_SOURCE[@]} == 1 && $1 != 0 && $1 != 141)) || return 0
  case $1:$2 in
    1:*_warden_search* | 123:*_warden_search*) ;;          # no match
    1:false | 1:'(('* | 1:'let '* | 1:'read '*) ;;         # nothing went wrong
    1[3-9]?:wait*) ;;                                      # a background job that the script has stopped
    *) _warden_note ignored "a command exited with $1, and the script went on" ;;
  esac
}

# _warden_search STATUS STAGE COMMAND... runs a search whose "no match" is that status. STAGE is 0 unless it feeds a pipe.
_warden_search() {
  local _warden_search_status=0
  "${@:3}" || _warden_search_status=$?
  case $_warden_search_status:$2 in
    0:* | 141:* | "$1":0) ;;
    "$1":*)
      [[ -o pipefail ]] || return 0
      _warden_note "$2:$1" "" # the script has asked to see this status
      ;;
    *) _warden_note search "a search exited with $_warden_search_status" ;;
  esac
  return "$_warden_search_status"
}

# _warden_substitution STATUS starts a $(...) or <(...) whose status bash drops. That status means "no match".
_warden_substitution() {
  local before=$?
  _warden_no_match=$1
  trap '_warden_substitution_ended "$?"' EXIT
  return "$before"
}

_warden_substitution_ended() {
  if [[ $1 != 0 && $1 != "$_warden_no_match" && $1 != 141 ]]; then
    _warden_note substitution "a command in \$(...) or <(...) exited with $1"
  fi
}
