#!/usr/bin/env bash
# two_hosts.sh FOLDER CUT_AT CMD...: runs CMD as one rank on each of two hosts, which are private
# network namespaces joined by a virtual cable. The cable is cut once the path CUT_AT exists.
# Exits with 77 where such namespaces are not allowed, and with 78 if a rank outlives mpirun.
set -euo pipefail
if [[ -z ${TWO_HOSTS_INSIDE:-} ]]; then
  private=(unshare --user --map-root-user --net --uts)
  "${private[@]}" ip link add name a type veth peer name b 2>/dev/null || exit 77
  TWO_HOSTS_INSIDE=1 exec "${private[@]}" bash "$0" "$@"
fi
folder=$1 cut_at=$2
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 TMPDIR=$folder

hostname host-a
unshare --net --uts sleep 600 &
export HOST_B=$!
# Prints the processes on host b, other than the one that keeps it alive.
on_host_b() {
  local process
  for process in /proc/[0-9]*; do
    if [[ $process/ns/net -ef /proc/$HOST_B/ns/net && $process != "/proc/$HOST_B" ]]; then
      echo "${process##*/}"
    fi
  done
}
trap '{ on_host_b && echo "$HOST_B"; } | xargs kill -KILL 2>/dev/null' EXIT
while [[ /proc/$HOST_B/ns/net -ef /proc/$$/ns/net ]]; do sleep 0.01; done

ip link add name a type veth peer name b netns "$HOST_B"
ip link set lo up && ip address add 10.77.0.1/24 dev a && ip link set dev a up
nsenter --target "$HOST_B" --net --uts sh -c \
  'hostname host-b && ip link set lo up && ip address add 10.77.0.2/24 dev b && ip link set dev b up'

# Stands in for ssh.
cat >"$folder/agent" <<'END'
#!/bin/sh
shift
exec nsenter --target "$HOST_B" --net --uts sh -c "$*"
END
chmod +x "$folder/agent"

mpirun -n 2 --host 10.77.0.1,10.77.0.2 --bind-to none --prtemca plm_ssh_agent "$folder/agent" \
  --mca pml ob1 --mca btl self,tcp "${@:3}" &
job=$!
while kill -0 "$job" 2>/dev/null && [[ ! -e $cut_at ]]; do sleep 0.01; done
if [[ -e $cut_at ]]; then nsenter --target "$HOST_B" --net ip link set dev b down; fi
status=0
wait "$job" || status=$?
for _ in {1..30}; do
  on_host_b | xargs -r -I{} cat /proc/{}/comm 2>/dev/null | grep -qx phasor || exit "$status"
  sleep 0.1
done
exit 78
