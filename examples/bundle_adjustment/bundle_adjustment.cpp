// Refines the cameras and points of a file in the format of Bundle Adjustment in the Large (BAL), and prints the cost.
#include <ridable/solvers/levenberg_marquardt.hpp>
#include <ridable/terms/least_squares_problem.hpp>

#include "reprojection.hpp"

#include <deque>
#include <fstream>
#include <iostream>

using namespace ridable;

/// Reads N numbers, which belong to record `index` of the type `record`.
template <class Scalar, int N>
Eigen::Vector<Scalar, N> read_numbers(std::istream& file, std::string_view record, int index) {
  Eigen::Vector<Scalar, N> numbers;
  for (Scalar& number : numbers) file >> number;
  if (file) return numbers;
  throw std::runtime_error(
      std::format("{} in {} {}", file.eof() ? "unexpected end of file" : "invalid number", record, index));
}

LeastSquaresProblem read_problem(const char* path) {
  std::ifstream file(path);
  if (!file) throw std::runtime_error("cannot open the file");
  const Eigen::Vector3i counts = read_numbers<int, 3>(file, "line", 1);  // of cameras, points and observations

  std::vector<std::pair<Eigen::Vector2i, Eigen::Vector2d>> observations;
  for (int k = 0; k < counts[2]; ++k) {
    const Eigen::Vector2i indices = read_numbers<int, 2>(file, "observation", k);
    if (indices.minCoeff() < 0 || indices[0] >= counts[0] || indices[1] >= counts[1]) {
      throw std::runtime_error(
          std::format("camera {} or point {} of observation {} is out of range", indices[0], indices[1], k));
    }
    observations.emplace_back(indices, read_numbers<double, 2>(file, "observation", k));
  }

  LeastSquaresProblem problem;
  std::vector<std::pair<Variable<SE3>, Variable<Eigen::Vector3d>>> cameras;
  for (int i = 0; i < counts[0]; ++i) {
    const auto read_vector = [&] { return read_numbers<double, 3>(file, "camera", i); };
    const SO3 rotation = SO3::exp(read_vector());
    const auto pose = problem.add_variable(SE3(rotation, read_vector()));
    cameras.emplace_back(pose, problem.add_variable(read_vector()));
  }
  std::deque<Variable<Eigen::Vector3d>> points;
  for (int j = 0; j < counts[1]; ++j) points.push_back(problem.add_variable(read_numbers<double, 3>(file, "point", j)));

  for (const auto& [indices, pixel] : observations) {
    const auto& [pose, intrinsics] = cameras[indices[0]];
    problem.add_residual(ReprojectionError{pixel}, pose, intrinsics, points[indices[1]]);
  }
  return problem;
}

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "Usage: bundle_adjustment BAL_FILE\n";
    return 2;
  }
  try {
    const auto result = LevenbergMarquardt().solve(read_problem(argv[1]));
    std::cout << std::format("{} after {} iterations, cost {:.10g}\n", to_string(result.status), result.iterations,
                             result.cost);
    return result.succeeded() ? 0 : 1;
  } catch (const std::exception& error) {
    std::cerr << argv[1] << ": " << error.what() << '\n';
    return 2;
  }
}
