#include <ridable/framework/io/files.hpp>

#include "command.hpp"

namespace ridable::test {
namespace {

using testing::HasSubstr;
using LandscapeCommandTest = CommandTest;
using ReproduceCommandTest = CommandTest;

TEST_F(LandscapeCommandTest, WritesFilesMatchingJsonOutput) {
  const ProcessResult result = run_ridable({"landscape", "relu", "--json", "--out", "out"});
  EXPECT_EQ(result.exit_code, 0);
  EXPECT_EQ(read_file("out/landscape.json"), result.standard_output);
  const Json points = result.parse_json()["points"];
  ASSERT_EQ(points.size(), 4);
  EXPECT_EQ(points[3]["kind"], "maximum");
  EXPECT_EQ(points[3]["index"], 2);
  const Array coordinates = io::read_array(get_path("out/points.npy"));
  EXPECT_EQ(coordinates.shape(), (Shape{4, 2, 2}));
  EXPECT_NEAR(coordinates.values().back(), -std::sqrt(0.5), 1e-9);
  EXPECT_THAT(read_file("out/report.html"), HasSubstr("The cost on Oblique"));
}

TEST_F(LandscapeCommandTest, PlotsSliceAboveTwoDimensions) {
  EXPECT_THAT(run_ridable({"landscape", "eigenvector:n=5", "--out", "out"}).standard_output,
              testing::AllOf(HasSubstr("Benign"), HasSubstr("less than 0.99% of the starts")));
  EXPECT_THAT(read_file("out/report.html"), HasSubstr("a slice of"));
}

TEST_F(LandscapeCommandTest, RejectsInvalidInput) {
  write_file("file", "");
  expect_input_error({"landscape", "relu", "--starts", "1e9"}, "starts must be in [1, 100000], got 1000000000");
  expect_input_error({"landscape", "relu", "--out", "file/out"}, "cannot create directory");
  expect_input_error({"landscape", "ordinal:loss=hinge,items=5"}, "expected a smooth cost");
}

TEST_F(ReproduceCommandTest, ListsTheExperiments) {
  EXPECT_EQ(run_ridable({"reproduce", "--json"}).parse_json()["experiments"].size(), 9);
  expect_input_error({"reproduce", "rellu"}, "relu");
}

TEST_F(ReproduceCommandTest, OnlyGradientDescentFailsToEscapeSaddle) {
  const Json summaries =
      run_ridable({"reproduce", "saddle-escape", "--json"}).parse_json()["experiments"][0]["summaries"];
  ASSERT_EQ(summaries.size(), 3);
  for (const Json& summary : summaries) EXPECT_EQ(summary["successes"], summary["solver"] == "gd" ? 0 : 10);
}

TEST_F(ReproduceCommandTest, FindsSpuriousMinimumOfCounterexample) {
  const Json experiment =
      run_ridable({"reproduce", "counterexample", "--json", "--out", "out"}).parse_json()["experiments"][0];
  EXPECT_EQ(experiment["summaries"][0]["successes"], 0);
  const Json spurious_minimum = experiment["landscapes"][0]["points"][1];
  EXPECT_EQ(spurious_minimum["kind"], "spurious");
  EXPECT_NEAR(3 * spurious_minimum["cost"].get<double>(), 0.971055899, 1e-8);
  EXPECT_THAT(read_file("out/report.html"), HasSubstr("Without zero trace"));
}

}  // namespace
}  // namespace ridable::test
