// Common driver for the programs that minimize a user's cost with one data matrix. They implement the protocol in
// ../protocol.py, with the method name as the task argument.
#pragma once

#include "binary_io.hpp"

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <iostream>
#include <string>
#include <vector>

struct SolveRequest {
  std::string method;
  Eigen::MatrixXd a;
  Eigen::VectorXd start;
  double tolerance;
};

struct SolveResult {
  Eigen::VectorXd x;
  long evaluation_count = 0;
  double verify_seconds = 0;
  double seconds = 0;
};

/// Returns the thread count that the harness requests.
inline int get_requested_thread_count() {
  const char* text = std::getenv("OMP_NUM_THREADS");
  return text == nullptr ? 1 : std::stoi(text);
}

// The matrix has `row_count` rows, or as many as the start has entries. A solve may take microseconds, so this reports
// the median of those that fit in a tenth of a second.
inline int run_benchmark(int argc, char** argv, SolveResult (*solve)(const SolveRequest&), Eigen::Index row_count = 0) {
  if (argc != 6) {
    std::cerr << "Usage: " << argv[0] << " METHOD MATRIX START OUTPUT TOLERANCE\n";
    return 2;
  }
  const Eigen::VectorXd start = read_doubles(argv[3]);
  const SolveRequest request{argv[1],
                             read_doubles(argv[2]).reshaped(row_count > 0 ? row_count : start.size(), Eigen::AutoSize),
                             start, std::stod(argv[5])};
  std::vector<SolveResult> results;
  for (double total_seconds = 0; total_seconds < 0.1;) {
    SolveResult& result = results.emplace_back();
    const auto start_time = std::chrono::steady_clock::now();
    result = solve(request);
    const std::chrono::duration<double> elapsed_time = std::chrono::steady_clock::now() - start_time;
    total_seconds += elapsed_time.count();
    result.seconds = elapsed_time.count() - result.verify_seconds;
  }
  std::ranges::sort(results, {}, &SolveResult::seconds);
  const SolveResult& median = results[results.size() / 2];
  std::cout << median.seconds << ' ' << median.evaluation_count << ' ' << median.verify_seconds << '\n';
  return write_doubles(argv[4], median.x) ? 0 : 1;
}
