#!/usr/bin/env bash
# usage: build_targets.sh TARGET... [-- COMMAND...]
# Builds CMake targets, shows the time left on standard error, and then executes COMMAND.
# CMake copies this script to lib/strata/ of the build tree that it builds.
set -euo pipefail
script_directory=$(dirname "${BASH_SOURCE[0]}")
build_directory=$script_directory/../..

targets=()
while (($#)) && [[ $1 != -- ]]; do
  targets+=("$1")
  shift
done

format_duration() {
  if (($1 < 90)); then echo "$(($1 / 10 * 10 + 10)) s"; else echo "$((($1 + 30) / 60)) min"; fi
}

# Filters Ninja's output. The time left is extrapolated from the latter half of the finished
# steps, since a build starts with its longest ones. On a terminal, each status overwrites the last.
show_progress() {
  local line finished total half seconds estimate finish_times=() erase='' terminator=$'\n'
  if [[ -t 1 ]]; then erase=$'\r\e[K' terminator=''; fi
  while IFS= read -r line; do
    if [[ $line == *'Re-checking globbed directories'* || $line == 'ninja: no work to do.' ]]; then
      continue
    elif [[ $line =~ ^\[([0-9]+)/([0-9]+)\] ]]; then
      finished=${BASH_REMATCH[1]} total=${BASH_REMATCH[2]}
      finish_times[finished]=$SECONDS half=$((finished / 2))
      estimate=''
      if ((finished >= 8 && finished < total)); then
        seconds=$(((SECONDS - ${finish_times[half]:-0}) * (total - finished) / (finished - half)))
        estimate=", about $(format_duration "$seconds") left"
      fi
      printf '%sBuilding: %d/%d%s%s' "$erase" "$finished" "$total" "$estimate" "$terminator"
    else
      printf '%s%s\n' "$erase" "$line"
    fi
  done
  printf '%s' "$erase"
}

run_build() {
  if ! NINJA_STATUS='[%f/%t] ' "@CMAKE_COMMAND@" --build "$build_directory" \
    -j "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" --target "$@" </dev/null | show_progress; then
    echo "error: The build did not finish. Repeat the command to continue it, once any error above is fixed."
    exit 1
  fi
}

{
  # Ninja takes no lock of its own. Status 75 means that another process holds this one; a file
  # system without locks gives another status, and the build then proceeds.
  flock --nonblock --conflict-exit-code 75 9 || if (($? == 75)); then
    echo "Waiting for another build in this directory."
    flock 9
  fi
  run_build strata_configure # Updates plugin_targets.txt.
  # The program loads every plugin library that exists, so none may be left out of date.
  while read -r name; do
    if [[ -f $script_directory/plugins/$name.so ]]; then targets+=("$name"); fi
  done <"$script_directory/plugin_targets.txt"
  run_build "${targets[@]}"
} 9>"$build_directory/build.lock" >&2

if (($#)); then exec "${@:2}"; fi
