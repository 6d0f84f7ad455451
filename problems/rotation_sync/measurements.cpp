#include <ridable/problems/rotation_sync/measurements.hpp>
#include <ridable/terms/term_group.hpp>

namespace ridable {
namespace {

// Calls visit<D, Width>(first_column) on strips of columns that fit in registers.
template <int D>
void for_each_column_strip(Index rank, const auto& visit) {
  call_vectorized([&] {
    Index column = 0;
    for (; column + 4 <= rank; column += 4) visit.template operator()<D, 4>(column);
    if (rank - column == 3) visit.template operator()<D, 3>(column);
    if (rank - column == 2) visit.template operator()<D, 2>(column);
    if (rank - column == 1) visit.template operator()<D, 1>(column);
  });
}

// `Width` columns of one pose's rows of X, transposed.
template <int D, int Width>
using PoseStrip = Eigen::Matrix<double, Width, D, Width == 1 ? Eigen::RowMajor : Eigen::ColMajor>;

template <int D, int Width>
PoseStrip<D, Width> load_pose_strip(double factor, const double* x, Index rank) {
  PoseStrip<D, Width> strip;
  for (int a = 0; a < D; ++a) strip.col(a) = factor * Eigen::Vector<double, Width>::Map(x + a * rank);
  return strip;
}

// Subtracts R X, for a row-major R or its transpose.
template <class Strip>
void subtract_rotated_strip(const double* rotation, bool is_transposed, const Strip& x, Strip& sum) {
  constexpr int d = Strip::ColsAtCompileTime;
  const Index row_step = is_transposed ? 1 : d;
  const Index column_step = is_transposed ? d : 1;
#pragma GCC unroll 9
  for (int k = 0; k < d * d; ++k) sum.col(k % d) -= rotation[k % d * row_step + k / d * column_step] * x.col(k / d);
}

}  // namespace

RotationMeasurements::RotationMeasurements(io::PoseGraph graph)
    : graph_(connect_components(validate_rotations(std::move(graph)))),
      degrees_(compute_pose_degrees(graph_)),
      mean_degree_(as_vector(degrees_).mean()),
      incident_edges_(list_incident_edges(graph_)) {}

void RotationMeasurements::multiply(double factor, ConstSpan x, Index rank, Span out) const {
  const double* const rotations = graph_.rotations.values().data();
  const Index work_per_pose = (1 + incident_edges_.item_count() / pose_count()) * dimension() * (4 + 2 * rank);
  linalg::parallel_for(pose_count(), work_per_pose, [&](linalg::Range poses) {
    const auto multiply_strip = [=, this]<int D, int Width>(Index column) {
      for (Index pose = poses.begin; pose < poses.end; ++pose) {
        auto sum = load_pose_strip<D, Width>(degrees_[pose], &x[pose * D * rank + column], rank);
        for (const auto [neighbor, endpoint, weight] : incident_edges_[pose]) {
          subtract_rotated_strip(rotations + Index{endpoint >> 1} * D * D, (endpoint & 1) != 0,
                                 load_pose_strip<D, Width>(weight, &x[Index{neighbor} * D * rank + column], rank), sum);
        }
        for (int a = 0; a < D; ++a)
          Eigen::Vector<double, Width>::Map(&out[(pose * D + a) * rank + column]) = factor * sum.col(a);
      }
    };
    dimension() == 2 ? for_each_column_strip<2>(rank, multiply_strip) : for_each_column_strip<3>(rank, multiply_strip);
  });
}

double RotationMeasurements::compute_cost(ConstSpan x, Index rank) const {
  const double* const rotations = graph_.rotations.values().data();
  return linalg::parallel_reduce(graph_.edge_count(), dimension() * (4 + 2 * rank), [&](linalg::Range edges) {
    double cost = 0;
    const auto add_strip = [&]<int D, int Width>(Index column) {
      const auto load_pose = [&](Index endpoint) {
        return load_pose_strip<D, Width>(1, &x[graph_.edge_endpoints[endpoint] * D * rank + column], rank);
      };
      for (Index edge = edges.begin; edge < edges.end; ++edge) {
        auto residual = load_pose(2 * edge + 1);
        subtract_rotated_strip(rotations + edge * D * D, true, load_pose(2 * edge), residual);
        cost += graph_.get_weight(edge) * residual.squaredNorm();
      }
    };
    dimension() == 2 ? for_each_column_strip<2>(rank, add_strip) : for_each_column_strip<3>(rank, add_strip);
    return std::array{cost};
  })[0];
}

HermitianMatrix RotationMeasurements::subtract_block_multipliers(ConstSpan multipliers) const {
  const Index d = dimension();
  SparseEntries entries;
  for (Index i = 0; i < row_count(); ++i) {
    for (Index b = 0; b < d; ++b) entries.add(i, i - i % d + b, i % d == b ? degrees_[i / d] : -multipliers[i * d + b]);
    for (const auto [neighbor, endpoint, weight] : incident_edges_[i / d]) {
      const auto rotation = graph_.get_rotation(endpoint / 2);
      for (Index b = 0; b < d; ++b)
        entries.add(i, neighbor * d + b, -weight * (endpoint % 2 == 0 ? rotation(i % d, b) : rotation(b, i % d)));
    }
  }
  return SparseMatrix(row_count(), row_count(), std::move(entries));
}

}  // namespace ridable
