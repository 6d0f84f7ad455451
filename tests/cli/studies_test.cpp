#include "cli/command.hpp"

#include <random>
#include <sstream>
#include <thread>

namespace ridable::test {
namespace {

using testing::HasSubstr;

class StudyCommandTest : public CommandTest {
 protected:
  // The study covers success by ground truth, success by lowest cost across seeds, and an unsupported pair.
  StudyCommandTest() {
    write_file("a.csv", "2,1,0\n1,2,1\n0,1,3\n");
    write_file("study.toml", R"(
      problems = [{name = "relu", units = [2, 4]}, "eigenvector:file=a.csv", "feasibility:loss=hinge"]
      solvers = ["trust-region", "cg"]
      seeds = 150
      max_iterations = 50)");
  }

  static Arguments make_study_arguments(const char* output_directory) {
    return {"compare", "study.toml", "--out", output_directory};
  }

  std::vector<Json> read_records_without_times(const std::string& output_directory) const {
    std::istringstream lines(read_file(output_directory + "/runs.jsonl"));
    std::vector<Json> records;
    for (std::string line; std::getline(lines, line);) {
      Json& record = records.emplace_back(Json::parse(line));
      record.erase("seconds");
      for (Json& row : record["trace"]) row.erase(0);
    }
    return records;
  }

  void expect_matches_uninterrupted_study(const std::string& output_directory) const {
    ASSERT_EQ(run_ridable(make_study_arguments("reference")).exit_code, 0);
    const std::vector<Json> expected = read_records_without_times("reference");
    const std::vector<Json> records = read_records_without_times(output_directory);
    ASSERT_EQ(records.size(), 1200);
    for (std::size_t k = 0; k < records.size(); ++k) ASSERT_EQ(records[k], expected.at(k));
  }

  /// Sends SIGKILL once `file` reaches `size_threshold` bytes, unless the process exits first.
  void kill_at_file_size(const Arguments& arguments, const char* file, std::uintmax_t size_threshold) const {
    const pid_t child_pid = spawn_process(arguments, "stdout", "stderr");
    while (waitpid(child_pid, nullptr, WNOHANG) == 0) {
      if (exists(get_path(file)) && file_size(get_path(file)) >= size_threshold) kill(child_pid, SIGKILL);
      std::this_thread::sleep_for(std::chrono::microseconds(200));
    }
  }

  ProcessResult run_with_launcher(const Arguments& launcher, const Arguments& arguments) const {
    return wait_for_exit(spawn_process(arguments, "stdout", "stderr", launcher));
  }
};

TEST_F(StudyCommandTest, ResumesAfterRepeatedSigkill) {
  std::mt19937 random(1);
  for (std::uintmax_t kill_count = 0; kill_count < 3; ++kill_count) {
    kill_at_file_size(make_study_arguments("killed"), "killed/runs.jsonl", 150'000 * kill_count + random() % 150'000);
  }
  ASSERT_EQ(run_ridable(make_study_arguments("killed")).exit_code, 0);
  expect_matches_uninterrupted_study("killed");
}

TEST_F(StudyCommandTest, ResumesAfterWriteFailure) {
  const ProcessResult result = run_with_launcher({"sh", "-c", R"(trap "" XFSZ; ulimit -f 99; exec "$0" "$@")"},  //
                                                 make_study_arguments("full"));
  EXPECT_EQ(result.exit_code, 2);
  EXPECT_THAT(result.standard_error, HasSubstr("full/runs.jsonl: File too large"));
  ASSERT_EQ(run_ridable(make_study_arguments("full")).exit_code, 0);
  expect_matches_uninterrupted_study("full");
}

TEST_F(StudyCommandTest, ResumesWithLargerSeedCount) {
  ASSERT_EQ(run_ridable({"compare", "study.toml", "--out", "extended", "--seeds", "3"}).exit_code, 0);
  EXPECT_EQ(read_records_without_times("extended").size(), 24);
  ASSERT_EQ(run_ridable(make_study_arguments("extended")).exit_code, 0);
  expect_matches_uninterrupted_study("extended");
}

TEST_F(StudyCommandTest, RejectsMultipleRanksWithoutMpiModule) {
  // The empty file shadows any installed MPI module on the library search path.
  write_file("libridable_mpi.so", "");
  const ProcessResult result = run_with_launcher(
      {"env", "OMPI_COMM_WORLD_SIZE=3", "LD_LIBRARY_PATH=" + directory().string()}, make_study_arguments("out"));
  EXPECT_EQ(result.exit_code, 2);
  EXPECT_THAT(result.standard_error, HasSubstr("launched with 3 processes, but cannot load the MPI module"));
  EXPECT_FALSE(exists(get_path("out")));
}

#ifdef RIDABLE_MPIEXEC
TEST_F(StudyCommandTest, ThreeRanksMatchSingleProcess) {
  const ProcessResult result =
      run_with_launcher(make_mpi_launcher(3), {"compare", "study.toml", "--out", "ranks", "--json"});
  ASSERT_EQ(result.exit_code, 0) << result.standard_error;
  EXPECT_EQ(result.parse_json().at("runs").size(), 1200);
  expect_matches_uninterrupted_study("ranks");
}

#ifdef __x86_64__
TEST_F(StudyCommandTest, RecordsProcessorOfExecutingRank) {
  if (!__builtin_cpu_supports("avx2")) GTEST_SKIP() << "requires two instruction sets";
  Arguments launcher = make_mpi_launcher(3);
  launcher.append_range(Arguments{"sh", "-c", R"(export RIDABLE_SIMD=avx2
      [ "${OMPI_COMM_WORLD_RANK:-$PMI_RANK}" = 0 ] || RIDABLE_SIMD=baseline; exec "$0" "$@")"});
  const ProcessResult result = run_with_launcher(launcher, {"compare", "study.toml", "--json"});
  EXPECT_THAT(result.standard_output, HasSubstr(R"("simd":"baseline")"));
}
#endif

TEST_F(StudyCommandTest, ReportsInputErrorOnceAcrossRanks) {
  const ProcessResult result = run_with_launcher(make_mpi_launcher(3), {"compare", "--problem", "rely"});
  EXPECT_EQ(result.exit_code, 2);
  EXPECT_THAT(result.standard_error, HasSubstr("did you mean 'relu'"));
  EXPECT_EQ(result.standard_error.find("did you mean"), result.standard_error.rfind("did you mean"));
}
#endif

TEST_F(StudyCommandTest, SolveRecordsProvenanceAndVerifyEvaluations) {
  Arguments arguments{"solve", "eigenvector", "a.csv", "--json"};
  const Json record = run_with_launcher({"env", "RIDABLE_SIMD=baseline"}, arguments).parse_json();
  EXPECT_THAT(record.at("build").at("compiler"), testing::MatchesRegex("(GCC|Clang) [0-9.]+"));
  EXPECT_NE(record.at("build").at("type"), "");
  EXPECT_NE(record.at("processor").at("model"), "");
  EXPECT_EQ(record.at("processor").at("simd"), "baseline");
  EXPECT_GT(record.at("verify_evaluations").at("hessian"), 0);
  arguments.back() = "--no-verify";
  EXPECT_THAT(run_ridable(arguments).standard_output,
              testing::ContainsRegex("verification +0 cost, 0 gradient, 0 Hessian"));
}

TEST_F(StudyCommandTest, KilledSolveLeavesValidCheckpoint) {
  const Arguments solve_arguments{"solve",     "eigenvector", "--solver", "gd:step=1e-6", "--max-iterations",
                                  "100000000", "--point",     "best.npy", "--save-every", "0.01"};
  kill_at_file_size(solve_arguments, "best.npy", 1);
  EXPECT_EQ(read_file("stdout"), "");
  const auto evaluate_initial_cost = [&](Arguments arguments) {
    arguments.insert(arguments.begin(), {"solve", "eigenvector", "--max-iterations", "0", "--json"});
    return run_ridable(arguments).parse_json().at("cost").get<double>();
  };
  EXPECT_LT(evaluate_initial_cost({"--start", "best.npy"}), evaluate_initial_cost({}));
  expect_input_error({"solve", "relu", "--save-every", "1"}, "--point");
}

}  // namespace
}  // namespace ridable::test
