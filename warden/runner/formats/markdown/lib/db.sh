# shellcheck shell=bash
# psql on $DATABASE_URL. Arguments go into the SQL as they are, so they must be the plan's own text.

# shellcheck source=_record.sh
source "$WARDEN_LIB/_record.sh"

_warden_psql() {
  local url=${DATABASE_URL:?is not set}
  # The run's own address may name a driver, or have parameters that psql would refuse.
  if [[ $url == "${WARDEN_DATABASE_URL:-}" ]]; then url=${WARDEN_PSQL_URL:-$url}; fi
  PGCONNECT_TIMEOUT=${PGCONNECT_TIMEOUT:-10} psql --dbname "$url" \
    --no-psqlrc --no-password --quiet --no-align --tuples-only --set ON_ERROR_STOP=1 \
    --set VERBOSITY=terse --command "$1" # an error's DETAIL would put a row in the log
}

# Makes a query that a policy would filter an error, unless it asks for a role. Call it in a subshell.
_warden_psql_unfiltered() {
  local policies=off asked='set[[:space:]]+((local|session)[[:space:]]+)*(role|authorization)|set_config[(].role'
  shopt -s nocasematch
  if [[ $1 =~ $asked ]]; then policies=on; fi
  if [[ $1 =~ ^[[:space:]]*\\ ]]; then _warden_psql "$1"; else _warden_psql "set local row_security = $policies; $1"; fi
}

# warden_psql_exec SQL
warden_psql_exec() {
  _warden_psql "$1" >/dev/null
}

# warden_psql_one SQL prints the result, trimmed. After an error it prints nothing, which bash would read as 0, so
# Warden is told how each query went.
warden_psql_one() {
  local found status=0
  found=$(_warden_psql_unfiltered "$1") || status=$?
  _warden_record query "$status" "$1"
  ((status == 0)) || return "$status"
  found=${found#"${found%%[![:space:]]*}"}
  printf '%s' "${found%"${found##*[![:space:]]}"}"
}

# warden_psql_count TABLE [WHERE]
warden_psql_count() {
  warden_psql_one "select count(*) from $1${2:+ where $2}" && echo
}

# warden_psql_row_exists NAME TABLE WHERE
warden_psql_row_exists() {
  local count
  if ! count=$(warden_psql_count "$2" "$3"); then
    warden_fail "$1" "$2 could not be counted for ($3); the log has psql's error"
  elif [[ $count == 1 ]]; then
    warden_pass "$1" "$2 row exists ($3)"
  else
    warden_fail "$1" "$2 count=$count for ($3), expected 1"
  fi
}
