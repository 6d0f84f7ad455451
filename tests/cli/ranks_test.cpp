#include <ridable/framework/io/files.hpp>
#include <ridable/problems/phase_retrieval/coded_diffraction.hpp>

#include "cli/command.hpp"
#include "support/matrices.hpp"

#include <fmt/format.h>

#ifdef RIDABLE_MPIEXEC
namespace ridable::test {
namespace {

using testing::HasSubstr;

class RanksCommandTest : public CommandTest {
 protected:
  ProcessResult run_on_ranks(int rank_count, const Arguments& arguments, const Arguments& wrapper = {}) const {
    Arguments launcher = make_mpi_launcher(rank_count);
    launcher.append_range(wrapper);
    return wait_for_exit(spawn_process(arguments, "stdout", "stderr", launcher));
  }

  /// Runs the shell command `action` before ridable on rank 1 of 2.
  ProcessResult run_with_action_on_rank(const std::string& action, const Arguments& arguments) const {
    const std::string script =
        R"(if [ "${OMPI_COMM_WORLD_RANK:-$PMI_RANK}" = 1 ]; then )" + action + R"(; fi; exec "$0" "$@")";
    return run_on_ranks(2, arguments, {"sh", "-c", script});
  }

  /// Returns, for each column of `reference`, the signed column of `matrix` that has the largest product with it.
  static Eigen::MatrixXd align_columns(const Eigen::MatrixXd& matrix, const Eigen::MatrixXd& reference) {
    Eigen::MatrixXd aligned(matrix.rows(), reference.cols());
    for (Index j = 0; j < reference.cols(); ++j) {
      const Eigen::VectorXd products = matrix.transpose().lazyProduct(reference.col(j));
      Index best_index = 0;
      products.cwiseAbs().maxCoeff(&best_index);
      aligned.col(j) = std::copysign(1.0, products[best_index]) * matrix.col(best_index);
    }
    return aligned;
  }

  /// Expects the status, metrics, cost and output of a single process. Returns the record.
  Json expect_matches_one_process(int rank_count, Arguments arguments, double tolerance,
                                  const std::string& output = "out.npy") const {
    SCOPED_TRACE(testing::PrintToString(arguments));
    arguments.append_range(Arguments{"--json", "--output", output});
    const Json expected = run_ridable(arguments).parse_json();
    const Array expected_output = io::read_array(get_path(output));
    std::filesystem::remove(get_path(output));
    const ProcessResult result = run_on_ranks(rank_count, arguments);
    EXPECT_EQ(result.exit_code, 0) << result.standard_error;
    Json record = result.parse_json();
    EXPECT_EQ(record.at("message"), expected.at("message"));
    EXPECT_NEAR(record.at("cost"), expected.at("cost"),
                tolerance * (1e-6 + std::abs(expected.at("cost").get<double>())));
    Array actual_output = io::read_array(get_path(output));
    EXPECT_EQ(actual_output.shape(), expected_output.shape());
    // The first epochs of sgd amplify rounding errors, and the cost of ica ignores the order and signs of its sources.
    if (record.at("solver") == "sgd") actual_output = align_columns(actual_output.matrix(), expected_output.matrix());
    EXPECT_TRUE(as_vector(actual_output.values()).isApprox(as_vector(expected_output.values()), tolerance));
    return record;
  }

  static void expect_error_on_ranks(const ProcessResult& result, const std::string& expected_substring) {
    EXPECT_EQ(result.exit_code, 2);
    EXPECT_THAT(result.standard_error, HasSubstr(expected_substring));
    EXPECT_EQ(result.standard_error.find("ridable: "), result.standard_error.rfind("ridable: "));
  }

  /// Four sources, of which `gaussian_count` are not heavy-tailed, in five channels with an offset and three decimals.
  Eigen::MatrixXd make_recording(Index sample_count, Index gaussian_count = 0) {
    Eigen::MatrixXd sources = make_gaussian_matrix(sample_count, 4, random);
    sources.rightCols(4 - gaussian_count) = sources.rightCols(4 - gaussian_count).array().cube();
    return (1e3 * sources * make_gaussian_matrix(4, 5, random)).array().round() / 1e3 + 100;
  }

  void write_fortran_npy(const std::string& name, const Eigen::MatrixXd& matrix) const {
    const std::string dictionary =
        fmt::format("{{'descr': '<f8', 'fortran_order': True, 'shape': ({}, {})}}\n", matrix.rows(), matrix.cols());
    write_file(name, std::string("\x93NUMPY\1\0", 8) + std::string{static_cast<char>(dictionary.size()), 0} +
                         dictionary +
                         std::string(reinterpret_cast<const char*>(matrix.data()), matrix.size() * sizeof(double)));
  }

  Random random{1};
};

// The text has several chunks, the output several blocks, and the start comes from a subsample.
TEST_F(RanksCommandTest, IcaMatchesOneProcessInEachFormat) {
  const Eigen::MatrixXd recording = make_recording(50'003);
  for (const char* name : {"x.npy", "x.csv", "x.mtx"}) io::write_array(get_path(name), recording);
  write_fortran_npy("fortran.npy", recording);
  EXPECT_EQ(expect_matches_one_process(2, {"solve", "ica", "x.npy"}, 1e-7).at("metrics").at("rank"), 4);
  expect_matches_one_process(3, {"solve", "ica", "fortran.npy"}, 1e-7, "out.csv");
  expect_matches_one_process(3, {"solve", "ica", "x.csv"}, 1e-7, "out.mtx");
  expect_matches_one_process(2, {"solve", "ica:output=mixing,contrast=cumulant", "x.mtx"}, 1e-7);
}

TEST_F(RanksCommandTest, IcaSupportsColumnsSolversAndMetrics) {
  io::write_array(get_path("x.csv"), make_recording(2000, 2), std::vector<std::string>(2000, "quoted label"));
  const Json record =
      expect_matches_one_process(3, {"solve", "ica:columns=2-5", "x.csv", "--solver", "trust-region"}, 1e-5);
  EXPECT_EQ(record.at("metrics").at("inseparable"), 2);
  io::write_array(get_path("x.npy"), make_recording(500));
  expect_matches_one_process(2, {"solve", "ica:columns=1-3", "x.npy", "--solver", "sgd"}, 1e-5);
  EXPECT_EQ(run_on_ranks(2, {"check", "ica", "x.npy"}).exit_code, 0);
}

TEST_F(RanksCommandTest, PhaseRetrievalMatchesOneProcess) {
  Eigen::MatrixXcd a = make_gaussian_matrix<Complex>(601, 20, random);
  a.topRows(300) *= 10;
  const Eigen::VectorXd noise = make_gaussian_matrix(601, 1, random);
  Eigen::VectorXd y = ((a * make_gaussian_matrix<Complex>(20, 1, random)).cwiseAbs() + 0.01 * noise).cwiseAbs();
  io::write_array(get_path("a.npy"), a);
  io::write_array(get_path("y.txt"), y);
  expect_matches_one_process(2, {"solve", "phase-retrieval:magnitudes=y.txt,loss=intensity", "a.npy"}, 1e-6);
  y(Eigen::seqN(5, 12, 50)).array() += 500;
  io::write_array(get_path("y.txt"), y);
  const Json record = expect_matches_one_process(3, {"solve", "phase-retrieval:magnitudes=y.txt", "a.npy"}, 1e-4);
  EXPECT_EQ(record.at("metrics").at("outliers"), 12);
}

TEST_F(RanksCommandTest, CodedDiffractionMatchesOneProcess) {
  const Array masks = Array(make_gaussian_matrix<Complex>(8, 144, random)).reshape({8, 12, 12});
  const Array signal = make_gaussian_matrix(144, 1, random);
  io::write_array(get_path("masks.npy"), masks);
  io::write_array(get_path("y.npy"), CodedDiffraction::compute_magnitudes(masks, signal).reshape({8 * Index{144}}));
  const Json record =
      expect_matches_one_process(3, {"solve", "phase-retrieval:magnitudes=y.npy,model=cdp", "masks.npy"}, 1e-6);
  EXPECT_EQ(record.at("status"), "solved");
}

TEST_F(RanksCommandTest, ReportsInputErrorOfOneRankOnce) {
  Eigen::MatrixXd recording = make_recording(1000);
  io::write_array(get_path("x.csv"), recording);
  write_file("bad.csv", read_file("x.csv") + "1,2,three,4,5\n");
  expect_error_on_ranks(run_on_ranks(3, {"solve", "ica", "bad.csv"}), "rank 2: bad.csv, line 1001");
  recording(700, 2) = not_a_number;
  write_fortran_npy("bad.npy", recording);
  expect_error_on_ranks(run_on_ranks(2, {"solve", "ica", "bad.npy"}), "rank 1: bad.npy: entry [700, 2] is nan");
  expect_error_on_ranks(run_with_action_on_rank("mkdir -p empty; cd empty", {"solve", "ica", "x.csv"}),
                        "rank 1: cannot read x.csv");
  expect_error_on_ranks(run_on_ranks(2, {"solve", "ica", "x.csv", "--output", "absent/out.npy"}), "absent/out.npy");
  expect_error_on_ranks(run_with_action_on_rank("set -- solve ica bad.csv", {"solve", "ica", "x.csv"}),
                        "the problem is 'ica bad.csv', but 'ica x.csv' on rank 0");
}

TEST_F(RanksCommandTest, RejectsWhatCannotBeSplit) {
  expect_error_on_ranks(run_on_ranks(2, {"solve", "maxcut", "--output", "cut.csv"}), "cannot be split between 2 ranks");
  EXPECT_FALSE(exists(get_path("cut.csv")));
  expect_error_on_ranks(run_on_ranks(2, {"solve", "ica", "-"}), "is a stream");
  EXPECT_THAT(run_on_ranks(2, {"landscape", "eigenvector"}).standard_error, HasSubstr("landscape cannot be split"));
}

TEST_F(RanksCommandTest, TimeLimitOrSignalOnOneRankEndsAllRanks) {
  io::write_array(get_path("x.npy"), make_recording(20'000));
  const Arguments arguments{"solve", "ica", "x.npy", "--json", "--output", "out.npy"};
  const ProcessResult result = run_with_action_on_rank(R"(set -- "$@" --max-seconds 0)", arguments);
  EXPECT_EQ(result.exit_code, 1);
  EXPECT_EQ(result.parse_json().at("status"), "limit");
  EXPECT_EQ(io::read_array(get_path("out.npy")).rows(), 20'000);

  // This step is too short to converge. The checkpoint shows that the solve has begun.
  const Arguments endless_arguments{"solve",         "ica",     "x.npy",     "--json",       "--solver",
                                    "sgd:step=1e-9", "--point", "point.npy", "--save-every", "1e-3"};
  const ProcessResult interrupted =
      run_with_action_on_rank("(until [ -e point.npy ]; do sleep 0.01; done; kill -INT $$) & :", endless_arguments);
  EXPECT_EQ(interrupted.parse_json().at("status"), "interrupted");
  EXPECT_THAT(interrupted.parse_json().at("message"), HasSubstr("by rank 1"));
  EXPECT_LT(interrupted.parse_json().at("iterations"), 100'000);
}

}  // namespace
}  // namespace ridable::test
#endif
