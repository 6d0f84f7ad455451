#include <ridable/framework/distributed/mpi.hpp>

extern "C" RIDABLE_API ridable::Communicator* ridable_create_communicator() {
  return ridable::make_mpi_communicator().release();
}
