#include "inputs.hpp"

#include <ridable/framework/base/require.hpp>
#include <ridable/framework/io/files.hpp>
#include <ridable/framework/linalg/threads.hpp>

namespace ridable::cli {

Spec to_spec(const ProblemArguments& problem, const RankGroup& ranks) {
  ranks.require_equal("the problem", fmt::format("'{} {}'", problem.spec, problem.file.value_or("").string()));
  Spec spec(problem.spec);
  if (!problem.file) return spec;
  const std::string file = problem.file->string();
  std::error_code error;
  require(!file.contains('=') || std::filesystem::exists(file, error),
          "file '{0}' does not exist; to set a key, append it to the problem name, as in {1}:{0}", file, spec.name);
  spec.set("file", file);
  return spec;
}

RunOptions to_options(const RunFlags& flags, RunOptions options) {
  const Index thread_count = flags.thread_count.value_or(0);
  require(thread_count >= 0, "--threads must be >= 0, got {}", thread_count);
  require(flags.seed.value_or(0) >= 0, "--seed must be >= 0, got {}", flags.seed.value_or(0));

  options.seed = flags.seed.value_or(options.seed);
  options.tolerance = flags.tolerance.value_or(options.tolerance);
  options.target = flags.target.value_or(options.target);
  options.max_iterations = flags.max_iterations.value_or(options.max_iterations);
  options.max_seconds = flags.max_seconds.value_or(options.max_seconds);
  options.verify &= !flags.no_verify;
  options.threads = static_cast<int>(std::min<Index>(thread_count, linalg::max_threads));
  options.validate();
  const linalg::ThreadLimit thread_limit(options.threads);
  if (flags.start_path) options.start = io::read_point(*flags.start_path);
  return options;
}

}  // namespace ridable::cli
