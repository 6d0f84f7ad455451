#include <ridable/framework/io/g2o.hpp>

#include "support/errors.hpp"
#include "support/temporary_directory.hpp"

namespace ridable {
namespace {

using Eigen::MatrixXd;
using test::throws_input_error;
using testing::ElementsAre;
using testing::HasSubstr;

class ReadG2o : public test::TemporaryDirectoryTest {
 protected:
  io::PoseGraph read_text(const std::string& text) const { return io::read_g2o(write_file("graph.g2o", text)); }
};

TEST_F(ReadG2o, ReadsBothPlanarInformationOrders) {
  const MatrixXd information{{4, 1, 0.5}, {1, 3, 0.25}, {0.5, 0.25, 9}};
  for (const std::string line : {"EDGE_SE2 0 1 2 3 0.5 4 1 0.5 3 0.25 9\n", "EDGE2 0 1 2 3 0.5 4 1 3 9 0.5 0.25\n"}) {
    const io::PoseGraph graph = read_text(line + line);  // the second line takes the fast path
    for (const Index edge : {0, 1}) {
      EXPECT_EQ(graph.get_information(edge), information) << line;
      EXPECT_EQ(graph.get_translation(edge), Eigen::Vector2d(2, 3));
      EXPECT_DOUBLE_EQ(graph.get_rotation(edge)(1, 0), std::sin(0.5));
      EXPECT_DOUBLE_EQ(graph.get_weight(edge), 9);
      EXPECT_DOUBLE_EQ(graph.get_translation_weight(edge), 2 / (7.0 / 11));
    }
  }
}

// A quarter turn about x, followed by one about the world's z-axis, maps x to y, y to z and z to x.
TEST_F(ReadG2o, ReadsRollPitchAndYaw) {
  const io::PoseGraph graph = read_text("VERTEX3 0 1 2 3 0 0 0\nEDGE3 0 1 4 5 6 1.5707963267949 0 1.5707963267949\n");
  EXPECT_TRUE(graph.get_pose(1).isApprox(MatrixXd{{0, 0, 1, 5}, {1, 0, 0, 7}, {0, 1, 0, 9}}, 1e-12));
  EXPECT_DOUBLE_EQ(graph.get_weight(0), 1);
  EXPECT_DOUBLE_EQ(graph.get_translation_weight(0), 1);
}

TEST_F(ReadG2o, IntegratesOdometryWhereVerticesAreMissing) {
  const io::PoseGraph graph = read_text("VERTEX_SE2 5 10 20 0\nEDGE_SE2 5 6 1 0 0\nEDGE_SE2 8 6 0 2 0\nFIX 5 77\n");
  EXPECT_EQ(graph.get_pose(2), (MatrixXd{{1, 0, 11}, {0, 1, 18}}));
  EXPECT_THAT(graph.names, ElementsAre("5", "6", "8"));
  EXPECT_THAT(graph.fixed_poses, ElementsAre(0));
  EXPECT_EQ(graph.unsupported_record, "");
}

TEST_F(ReadG2o, WrittenTextHasTheSameGraph) {
  const std::string information = " 9 1 0 0 0 2 8 0 0 0 0 7 0 0 0 6 0 1 5 0 4\n";
  const io::PoseGraph graph = read_text(
      "PARAMS_SE3OFFSET 3 1 0 0 0 1 0 1\nVERTEX_SE3:QUAT 7 1 2 3 1 2 3 4\nFIX 7\nEDGE_SE3:QUAT 7 9 4 5 6 0 3 0 4" +
      information + "EDGE_SE3_PRIOR 9 3 7 8 9 1 0 0 0" + information + "EDGE_SE3_PRIORXYZ 9 1 1 1 2 0 0 2 0 2\n");
  ASSERT_EQ(graph.priors.size(), 2);
  EXPECT_TRUE(graph.priors[0].offset.matrix().isApprox(MatrixXd{{0, 0, 1, 1}, {0, 1, 0, 0}, {-1, 0, 0, 0}}));
  EXPECT_EQ(graph.priors[1].weight, 0);
  EXPECT_EQ(graph.priors[1].translation_weight, 2);

  const io::PoseGraph copy = read_text(io::format_g2o(graph));
  EXPECT_EQ(copy.names, graph.names);
  EXPECT_EQ(copy.fixed_poses, graph.fixed_poses);
  ASSERT_EQ(copy.priors.size(), 2);
  for (const auto array :
       {&io::PoseGraph::rotations, &io::PoseGraph::translations, &io::PoseGraph::information, &io::PoseGraph::poses}) {
    EXPECT_TRUE((copy.*array).matrix().isApprox((graph.*array).matrix(), 1e-14));
  }
  for (const auto array : {&io::PosePrior::measurement, &io::PosePrior::offset, &io::PosePrior::information}) {
    EXPECT_TRUE((copy.priors[0].*array).matrix().isApprox((graph.priors[0].*array).matrix(), 1e-14));
  }
  EXPECT_EQ(copy.priors[1].weight, 0);
}

TEST_F(ReadG2o, NamesRecordsThatItCannotRepresent) {
  const std::string edge = "EDGE_SE2 0 1 1 0 0\n";
  EXPECT_THAT(read_text(edge + "EDGE_SE2_XY 0 5 1 1 1 0 1\n").unsupported_record, HasSubstr("line 2: 'EDGE_SE2_XY'"));
  EXPECT_THAT(read_text(edge + "FIX 0 1\n").unsupported_record, HasSubstr("line 2: pose 0 is fixed, but no vertex"));
  EXPECT_THAT(read_text(edge + "EDGE_SE2 0 1 1 0 0 1 5 0 1 0 1\n").unsupported_record,
              HasSubstr("line 2: the translation block"));
  EXPECT_THAT(read_text("EDGE3 0 1 0 0 0 0 0 0\nEDGE_SE3_PRIOR 0 4 0 0 0 0 0 0 1\n").unsupported_record,
              HasSubstr("line 2: no earlier PARAMS_SE3OFFSET"));
}

TEST_F(ReadG2o, RejectsEveryTruncationBeforeTheLastNumber) {
  const std::string line = "EDGE_SE2 0 1 2 3 0.5 4 1 0 3 0 9\n";
  for (auto length = 1uz; length < line.size() - 1; ++length) {
    EXPECT_THAT([&] { read_text(line + line + line.substr(0, length)); }, throws_input_error("line 3")) << length;
  }
}

}  // namespace
}  // namespace ridable
