// Optimizes the 3-D pose graph in g2o format on the standard input, and prints the position of each pose.
#include <ridable/solvers/levenberg_marquardt.hpp>
#include <ridable/terms/least_squares_problem.hpp>

#include <iostream>
#include <map>

using namespace ridable;

int main() {
  LeastSquaresProblem problem;
  std::map<int, Variable<SE3>> poses;
  for (std::string tag; std::cin >> tag;) {
    const bool is_edge = tag == "EDGE_SE3:QUAT";
    std::vector<int> ids(is_edge ? 2 : 1);
    Eigen::Vector<double, 7> values;  // x y z qx qy qz qw
    Eigen::Matrix<double, 6, 6> information;
    for (int& id : ids) std::cin >> id;
    for (double& value : values) std::cin >> value;
    for (int i = 0; is_edge && i < 6; ++i) {
      for (int j = i; j < 6 && std::cin >> information(i, j); ++j) information(j, i) = information(i, j);
    }
    if (!std::cin || (!is_edge && tag != "VERTEX_SE3:QUAT")) throw std::runtime_error("invalid g2o record " + tag);
    const SE3 z(SO3(Eigen::Quaterniond(values.tail<4>())), values.head<3>());
    if (!is_edge) poses.emplace(ids[0], problem.add_variable(z));
    if (!is_edge) continue;
    problem.add_residual([z](const auto& a, const auto& b) { return log(z.inverse() * a.inverse() * b); },
                         {.information = information, .loss = CauchyLoss(3)}, poses.at(ids[0]), poses.at(ids[1]));
  }
  problem.set_constant(poses.at(0));
  const auto result = LevenbergMarquardt().solve(problem);
  for (const auto& [id, pose] : poses) std::cout << id << ' ' << result[pose].translation().transpose() << '\n';
  return result.succeeded() ? 0 : 1;
}
