// Usage: mpirun principal_axis FILE
// The direction x that maximizes the mean of sqrt(1 + (a'x)^2) over the rows a of a file, each rank reading its own.
#include <ridable/framework/distributed/mpi.hpp>
#include <ridable/ridable.hpp>

#include <iostream>

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  const ridable::RankGroup ranks(ridable::make_mpi_communicator());  // or pass your own MPI_Comm
  const ridable::Array rows = ridable::io::read_local_rows(argv[1], ranks);
  const auto A = rows.matrix();

  auto local_problem = ridable::make_problem(
      ridable::Sphere(A.cols()), [&](auto x) { return (A * x).array().eval(); },
      {.cost = [](auto /*x*/, auto& y) { return -(1 + y.square()).sqrt().mean(); },
       .gradient = [&](auto /*x*/, auto& y,
                       auto out) { out = A.transpose() * (y * (1 + y.square()).rsqrt()).matrix() / -A.rows(); }});
  const auto result = ridable::minimize(ridable::distribute(local_problem, ranks, A.rows()));

  if (ranks.is_root()) std::cout << result << '\n';  // every rank has the result
  return result.succeeded() ? 0 : 1;
}
