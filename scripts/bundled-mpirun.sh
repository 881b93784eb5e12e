#!/usr/bin/env bash
# The mpirun that is installed with Phasor, as bin/phasor-mpirun.
set -euo pipefail
prefix=$(dirname "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")")
runtime=$prefix/lib/phasor
# Open MPI's parts would otherwise look for their files where they were first installed.
export OPAL_PREFIX=$runtime PRTE_PREFIX=$runtime PMIX_PREFIX=$runtime PATH="$prefix/bin:$PATH"
# It would give each of two ranks one core.
export PRTE_MCA_hwloc_default_binding_policy=${PRTE_MCA_hwloc_default_binding_policy:-none}
exec "$runtime/bin/mpirun" "$@"
