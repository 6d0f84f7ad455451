// Sparse PCA by ADMM on the splitting X = Z, with the penalty on Z and orthonormal columns in X. The variance is
// concave, so its linearization bounds it above, and the X step is one polar factor:
//
//   X = polar(2 A X + rho (Z - U)),   Z = shrink(X + U, l1_weight / rho),   U += X - Z.
//
// Writes Z to OUTPUT, and prints the elapsed seconds and the iteration count. All files are raw column-major doubles.
#include "binary_io.hpp"

#include <Eigen/Eigenvalues>

#include <chrono>
#include <iostream>
#include <string>

int main(int argc, char** argv) {
  if (argc != 9) {
    std::cerr << "Usage: sparse_pca_admm FACTOR START OUTPUT VARIABLE_COUNT L1_WEIGHT RHO TOLERANCE MAX_ITERATIONS\n";
    return 2;
  }
  const Eigen::Index n = std::stol(argv[4]);
  const double l1_weight = std::stod(argv[5]);
  const double rho = std::stod(argv[6]);
  const double tolerance = std::stod(argv[7]);
  const long max_iterations = std::stol(argv[8]);
  const Eigen::MatrixXd s = read_doubles(argv[1]).reshaped(n, Eigen::AutoSize);  // A = S S'
  Eigen::MatrixXd x = read_doubles(argv[2]).reshaped(n, Eigen::AutoSize);

  const auto start_time = std::chrono::steady_clock::now();
  Eigen::MatrixXd z = x;
  Eigen::MatrixXd u = Eigen::MatrixXd::Zero(n, x.cols());
  Eigen::MatrixXd previous_z = z;
  Eigen::MatrixXd target;
  Eigen::MatrixXd scores;
  Eigen::MatrixXd gram;
  Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd> eigen(x.cols());
  long iteration = 0;
  for (double residual = tolerance; residual >= tolerance && iteration < max_iterations; ++iteration) {
    scores.noalias() = s.transpose() * x;
    target = rho * (z - u);
    target.noalias() += 2 * s * scores;
    gram.noalias() = target.transpose() * target;
    gram = eigen.compute(gram).operatorInverseSqrt();
    x.noalias() = target * gram;
    previous_z.swap(z);
    u += x;
    z = u - u.cwiseMin(l1_weight / rho).cwiseMax(-l1_weight / rho);
    u -= z;
    if (iteration % 10 == 9) residual = rho * std::max((x - z).norm(), (z - previous_z).norm());
  }
  const std::chrono::duration<double> elapsed_time = std::chrono::steady_clock::now() - start_time;
  std::cout << elapsed_time.count() << ' ' << iteration << '\n';
  return write_doubles(argv[3], z.reshaped()) ? 0 : 1;
}
