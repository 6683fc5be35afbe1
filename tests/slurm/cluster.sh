#!/usr/bin/env bash
# usage: cluster.sh COMMAND...
# Runs a command beside a Slurm cluster of one node. Both are in namespaces of their own, with no
# network but loopback, and every process in there ends with the command.
set -euo pipefail
export PATH=$PATH:/usr/sbin
if [[ $$ != 1 ]]; then
  as_user=(--map-current-user --keep-caps)
  ((EUID != 0)) || as_user=()
  exec unshare "${as_user[@]}" --net --uts --pid --fork --kill-child --mount-proc bash "$0" "$@"
fi
ip link set lo up
ip address add 127.0.0.2/8 dev lo # Slurm resolves no name on a machine that has only 127.0.0.1.
hostname localhost
state=$(mktemp -d)
# The daemons would write to it while it goes. As process 1, this reaches only its own namespace.
trap 'kill -KILL -1 || true; wait; rm -rf "$state"' EXIT
chmod 755 "$state"
export SLURM_CONF=$state/slurm.conf
cat >"$SLURM_CONF" <<CONF
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=$(id -un)
SlurmdUser=$(id -un)
AuthType=auth/munge
AuthInfo=socket=$state/munge.socket
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
StateSaveLocation=$state/controller
SlurmdSpoolDir=$state/node
SlurmctldPidFile=$state/controller.pid
SlurmdPidFile=$state/node.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
DefMemPerCPU=100
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
NodeName=localhost NodeAddr=127.0.0.1 CPUs=4 RealMemory=8000
PartitionName=main Nodes=localhost Default=YES
PartitionName=long Nodes=localhost
CONF
mungekey --create --keyfile "$state/munge.key"
munged --foreground --force --socket "$state/munge.socket" --key-file "$state/munge.key" \
  --pid-file "$state/munge.pid" --seed-file "$state/munge.seed" &>"$state/munge.log" &
await() {
  while ((SECONDS < 40)); do
    if "$@"; then return; fi
    sleep 0.1
  done
  tail "$state"/*.log >&2
  return 1
}
is_idle() { [[ $(sinfo --noheader --partition main --format %T 2>/dev/null) == idle ]]; }
await test -S "$state/munge.socket"
slurmctld -D &>"$state/controller.log" &
slurmd -D -N localhost &>"$state/node.log" &
await is_idle
"$@"
