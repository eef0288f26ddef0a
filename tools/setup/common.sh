# Shared by tools/run, tools/test, tools/lint and .ci/run. Setting up writes only to standard error,
# leaves standard input alone, and fails with status 2, since 1 is the verdict `violated`.
# shellcheck shell=bash

root=$(CDPATH='' cd -- "$(dirname -- "${BASH_SOURCE[0]}")/../.." && pwd)

fail() {
  echo "error: $*" >&2
  exit 2
}

# has_include COMPILER FILE
has_include() {
  printf '#if !__has_include(<%s>)\n#error\n#endif\n' "$2" | "$1" -E -x c++ -
}

# Prints "PACKAGE WRAP" for each package of the given groups that is missing.
missing_packages() {
  local group package wrap probe
  while read -r group package wrap probe; do
    if [[ -n $group && " $* " == *" $group "* ]] && ! eval "$probe" </dev/null &>/dev/null; then
      echo "$package $wrap"
    fi
  done <"$root/tools/setup/packages.txt"
}

# Installs what the given groups lack, or names it where that is not possible.
require_packages() {
  local missing names as_root=()
  missing=$(missing_packages "$@")
  [[ -n $missing ]] || return 0
  mapfile -t names < <(cut -d' ' -f1 <<<"$missing")
  ((EUID == 0)) || as_root=(sudo)

  if command -v apt-get >/dev/null && command -v "${as_root[0]:-env}" >/dev/null; then
    echo "Installing with apt-get: ${names[*]}" >&2
    {
      "${as_root[@]}" apt-get update -q &&
        "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
          apt-get install -q -y --no-install-recommends "${names[@]}"
    } </dev/null >&2 || fail "could not install ${names[*]}"
  elif grep -qv ' wrap$' <<<"$missing"; then
    fail "please install these packages (by their Debian names): ${names[*]}"
  else
    echo "Not installed, so Meson will fetch them: ${names[*]}" >&2
  fi
}

# configure FOLDER [MESON OPTION...]
configure() {
  local folder=$root/$1
  shift
  if [[ -f $folder/build.ninja ]]; then
    meson setup --reconfigure "$@" "$folder" "$root"
  else
    meson setup "$@" "$folder" "$root"
  fi </dev/null >&2 || fail "could not configure $folder"
}

# compile FOLDER [TARGET...]; silent if there is nothing to do.
compile() {
  local folder=$root/$1
  shift
  [[ $(ninja -C "$folder" -n "$@" 2>&1 </dev/null) != *"no work to do"* ]] || return 0
  ninja -C "$folder" "$@" </dev/null >&2 || fail "the build in $folder failed"
}

# run_tests FOLDER [OPTION OF meson test...]; ends with the line "N passed, M failed".
run_tests() {
  local folder=$root/$1 status=0
  shift
  rm -f "$folder/meson-logs/testlog.json"
  meson test -C "$folder" --print-errorlogs "$@" || status=1
  [[ -f $folder/meson-logs/testlog.json ]] || fail "no test ran in $folder"
  python3 "$root/tools/setup/tally.py" "$folder/meson-logs/testlog.json" || status=1
  return "$status"
}
