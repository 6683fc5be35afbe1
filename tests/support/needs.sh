#!/usr/bin/env bash
# usage: needs.sh TEST COMMAND...
# Runs the command if the system has what that test needs. If not, says why, and exits with 77.
set -euo pipefail
name=$1

lacks() {
  echo "Not run: $name needs $1."
  exit 77
}

programs() {
  for program in "$@"; do
    PATH=$PATH:/usr/sbin command -v "$program" >/dev/null || lacks "the program $program"
  done
}

case $name in
browser) programs chromedriver ;;
fashion_mnist)
  [[ -d /usr/share/datasets/fashion-mnist ]] || lacks "the data in /usr/share/datasets/fashion-mnist"
  ;;
full_disk) unshare --map-root-user --mount true || lacks "the right to make user namespaces" ;;
slurm)
  programs slurmctld slurmd sbatch munged mungekey ip unshare
  ((EUID == 0)) || unshare --map-current-user --keep-caps --net true ||
    lacks "root, or the right to make namespaces"
  ;;
esac
exec "${@:2}"
