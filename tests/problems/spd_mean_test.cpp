#include <ridable/framework/checks/derivatives.hpp>
#include <ridable/framework/linalg/dense/orthogonal.hpp>
#include <ridable/problems/spd_mean/spd_mean.hpp>

#include "support/errors.hpp"
#include "support/problems.hpp"

namespace ridable {
namespace {

using Eigen::MatrixXd;
using Eigen::Vector3d;
using test::throws_input_error;

Array stack_matrices(const std::vector<MatrixXd>& matrices) {
  const Index n = matrices.front().rows();
  Array stacked_array({std::ssize(matrices), n, n});
  for (Index i = 0; i < stacked_array.rows(); ++i) stacked_array.matrix().row(i) = matrices[i].reshaped().transpose();
  return stacked_array;
}

Answer solve_spd_mean(const std::vector<MatrixXd>& matrices) {
  return Instance(SpdMean(stack_matrices(matrices))).solve(*test::get_registry().make_solver("trust-region"));
}

TEST(SpdMean, AllSolversRecoverPlantedMean) {
  for (const char* spec :
       {"spd-mean", "spd-mean:n=1", "spd-mean:n=19,count=4", "spd-mean:count=1", "spd-mean:n=2,count=3"}) {
    EXPECT_TRUE(check_derivatives(test::get_registry().make_instance(spec).problem()).passed()) << spec;
    for (const char* solver_name : {"trust-region", "gd", "perturbed-gd", "cg", "lbfgs"}) {
      const Answer answer = test::solve_builtin(spec, solver_name);
      EXPECT_EQ(answer.result.status, Status::solved) << spec << ", " << solver_name;
      EXPECT_LT(answer.metric("error"), 1e-8) << spec << ", " << solver_name;
    }
  }
}

// For diagonal D_i, the Karcher mean of the matrices G D_i G' is G D G', where D is the geometric mean of the D_i.
TEST(SpdMean, MatchesGeometricMeanAtExtremeScalesAndConditionNumbers) {
  Random random(1);
  const MatrixXd q = linalg::sample_orthogonal_matrix(3, random).matrix();
  for (const double eigenvalue_ratio : {10.0, 1e3, 1e6}) {
    for (const double scale : {1e-290, 1.0, 1e290}) {
      const MatrixXd g = Vector3d(scale == 1 ? 1e-40 : 1, 1, 2).asDiagonal() * q;
      const auto make_matrix = [&](double scale_factor, const Vector3d& d) -> MatrixXd {
        const MatrixXd a = (g * d.asDiagonal()).lazyProduct(g.transpose());
        return scale_factor * (a + a.transpose()) / 2;
      };
      const Answer answer =
          solve_spd_mean({make_matrix(scale, {eigenvalue_ratio, 1, 1 / eigenvalue_ratio}),
                          make_matrix(scale, {1 / eigenvalue_ratio, 8, 1}), make_matrix(1 / scale, {1, 1, 1})});
      const MatrixXd expected_mean = make_matrix(std::cbrt(scale), {1, 2, 1 / std::cbrt(eigenvalue_ratio)});
      EXPECT_TRUE(answer.result.succeeded()) << eigenvalue_ratio << ", " << scale;
      // Rounding the inputs perturbs the mean by epsilon times their condition number.
      EXPECT_LT(SymmetricPositiveDefinite(3).distance(as_span(expected_mean), answer.output.values()),
                1e-8 + epsilon * eigenvalue_ratio * eigenvalue_ratio)
          << eigenvalue_ratio << ", " << scale;
    }
  }
}

TEST(SpdMean, AcceptsAsymmetryWithinPrecisionOfData) {
  EXPECT_NO_THROW(
      solve_spd_mean({MatrixXd{{1, 0.3F}, {std::nextafter(0.3F, 1.0F), 1}}, MatrixXd{{1, 0.4123}, {0.4124, 1}}}));
  EXPECT_THAT([] { solve_spd_mean({MatrixXd{{1, 0.4123}, {0.4127, 1}}}); }, throws_input_error("is not symmetric"));
}

TEST(SpdMean, RejectsSingularAsymmetricOrMisshapedInput) {
  const MatrixXd valid_matrix = MatrixXd::Identity(2, 2);
  EXPECT_THAT([&] { solve_spd_mean({valid_matrix, MatrixXd::Ones(2, 2), valid_matrix}); },
              throws_input_error("matrix 2 of 3 is not positive definite"));
  EXPECT_THAT([&] { solve_spd_mean({valid_matrix, MatrixXd{{2, 1}, {0, 2}}}); },
              throws_input_error("matrix 2 is not symmetric"));
  EXPECT_THAT([&] { return SpdMean(valid_matrix); }, throws_input_error("shape count x n x n, got 2 x 2"));
}

}  // namespace
}  // namespace ridable
