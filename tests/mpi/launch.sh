#!/bin/sh
# Usage: launch.sh RANK_COUNT COMMAND...
# Runs COMMAND under $MPIEXEC, by default mpiexec, and kills it after a timeout. The settings let Open MPI run as root
# and oversubscribe, and restrict its transports to shared memory and loopback.
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1 \
  OMPI_MCA_plm=isolated OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_btl_vader_single_copy_mechanism=none \
  OMPI_MCA_oob_tcp_if_include=lo OMPI_MCA_odls_base_sigkill_timeout=0 MPIEXEC_TIMEOUT=300
exec "${MPIEXEC:-mpiexec}" -n "$@"
