#!/usr/bin/env bash
# Does what a plugin author does, on an installation that has been moved: `strata new` of each kind,
# and the tutorials, from the files as their pages print them.
set -euo pipefail
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cmake --install "$1" --prefix "$work/first" >/dev/null
mv "$work/first" "$work/moved prefix"
prefix="$work/moved prefix"
export PATH="$prefix/bin:$PATH" STRATA_CACHE=$work/cache
cd "$work"

ldd "$prefix/bin/strata" | grep -F "$prefix/bin/../lib/libstrata_core.so"
grep -q 'strata run FILE' "$prefix/share/man/man1/strata.1"
strata check "$prefix/share/strata/pipelines/quickstart.toml"
bash -c 'source "$0"; COMP_WORDS=(strata describe similarity.sv); COMP_CWORD=2; _strata
  [[ ${COMPREPLY[*]} == similarity.svcca ]]' "$prefix/share/bash-completion/completions/strata"

build_and_test() {
  (cd "$1" && cmake -B build >/dev/null && cmake --build build && ctest --test-dir build --output-on-failure)
}

for kind in pde metric network reporter; do
  strata new "$kind" "my_$kind"
  build_and_test "my_$kind"
done
if strata new pde my_pde; then exit 1; fi
strata new pipeline mine
strata run mine.toml

# A code block that follows the line `NAME`: is that file of the project.
follow_tutorial() {
  local page=$prefix/share/doc/strata/docs/${4:-writing-a-$1}.md
  strata new "$1" "$2"
  awk -v folder="$2" '
    /^`[a-z_.]+`:$/ { name = folder "/" substr($0, 2, length($0) - 3) }
    /^```$/ { if (inside) name = ""; inside = 0 }
    inside { print > name }
    /^```[a-z]/ && name { inside = 1 }' "$page"
  (cd "$2" && eval "$(grep '^sed ' "$page" || true)")
  grep -q "$3" "$2/$2.cpp"
  build_and_test "$2"
}
follow_tutorial pde fisher 'Fisher'
follow_tutorial metric regression 'Regression'
follow_tutorial network gain 'GenericOp' writing-plugins
