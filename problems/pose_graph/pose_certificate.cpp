#include <ridable/framework/base/cancellation.hpp>
#include <ridable/framework/linalg/random.hpp>
#include <ridable/framework/linalg/task_queue.hpp>
#include <ridable/problems/common/vertex_union_find.hpp>
#include <ridable/problems/pose_graph/pose_certificate.hpp>
#include <ridable/problems/rotation_sync/stiefel_blocks.hpp>
#include <ridable/problems/unit_diagonal/kernels/ritz_pair.hpp>

#include <cmath>

namespace ridable {
namespace {

template <int D>
void add_edge_terms(const NodeEdge& edge, linalg::BlockMatrix& matrix, Index edge_block) {
  using Block = Eigen::Matrix<double, D + 1, D + 1>;
  Eigen::Vector<double, D + 1> a;
  Eigen::Vector<double, D + 1> b;
  a << edge.source_offset.head<D>(), 1;
  b << edge.target_offset.head<D>(), 1;
  Block rotation_term = Block::Zero();
  rotation_term.diagonal().template head<D>().setConstant(edge.rotation_weight);
  const auto get_block = [&](Index index) { return matrix.get_block(index).template topLeftCorner<D + 1, D + 1>(); };
  get_block(edge.source) += rotation_term + edge.translation_weight * Block(a * a.transpose());
  get_block(edge.target) += rotation_term + edge.translation_weight * Block(b * b.transpose());
  rotation_term.template topLeftCorner<D, D>() = edge.rotation_weight * edge.rotation.topLeftCorner<D, D>();
  const Block coupling = -rotation_term - edge.translation_weight * Block(a * b.transpose());
  get_block(edge_block) = edge.source == edge.target ? Block(coupling + coupling.transpose()) : coupling;
}

linalg::BlockMatrix assemble_pose_matrix(const NodeGraph& graph) {
  linalg::BlockMatrix matrix(std::vector(graph.node_count, static_cast<SparseIndex>(graph.dimension + 1)));
  matrix.set_elimination_order(graph.elimination_order);
  matrix.reserve_blocks(2 * graph.node_count + std::ssize(graph.edges));
  for (Index k = 0; k < 2 * graph.node_count; ++k) matrix.add_block(k % graph.node_count, k % graph.node_count);
  for (const NodeEdge& edge : graph.edges) matrix.add_block(edge.source, edge.target);
  matrix.allocate_values();
  for (Index k = 2 * graph.node_count; const NodeEdge& edge : graph.edges) {
    (graph.dimension == 2 ? add_edge_terms<2> : add_edge_terms<3>)(edge, matrix, k++);
  }
  return matrix;
}

}  // namespace

// M is a sum of terms w v v', where v has at most 2 (d + 1) nonzeros, and |v| |v|' <= 2 (d + 1) diag(v)^2. An entry of
// M has one rounding for each term, and a few more in the terms, which include the R_ij's departure from orthogonality.
PoseCertificate::PoseCertificate(PoseQuadratic& quadratic)
    : quadratic_(quadratic),
      graph_(quadratic.get_graph()),
      node_size_(graph_.dimension + 1),
      matrix_(assemble_pose_matrix(graph_)),
      cholesky_(matrix_),
      diagonal_(matrix_.size()),
      assembly_errors_(matrix_.size()) {
  Vector rounding_counts(graph_.node_count, 12);
  for (const NodeEdge& edge : graph_.edges) {
    for (const Index node : {edge.source, edge.target}) ++rounding_counts[node];
  }
  for (Index row = 0; row < matrix_.size(); ++row) {
    diagonal_[row] = matrix_.get_block(row / node_size_)(row % node_size_, row % node_size_);
    assembly_errors_[row] =
        rounding_counts[row / node_size_] * static_cast<double>(node_size_) * epsilon * diagonal_[row];
  }
}

void PoseCertificate::move_to(NodePoses poses) {
  // The bound is first-order in the translations' error, but only second-order in the rotations' error.
  quadratic_.optimize_translations(poses);
  const Index d = graph_.dimension;
  const Vector multipliers =
      compute_block_multipliers(poses.rotations, quadratic_.evaluate(poses).product.rotations, poses.rank, d);
  linalg::parallel_for_each(graph_.node_count, 4 * d * d, [&](Index node) {
    matrix_.get_block(graph_.node_count + node).topLeftCorner(d, d) =
        -as_row_matrix(ConstSpan(multipliers).subspan(node * d * d), d, d);
  });
  choose_anchors(poses);
}

// The rounding errors are weighted by the squared distances from the anchor, so that is the node nearest to the mean.
void PoseCertificate::choose_anchors(const NodePoses& poses) {
  const Index n = graph_.node_count;
  VertexUnionFind sets(n);
  for (const NodeEdge& edge : graph_.edges) {
    if (edge.translation_weight > 0) sets.add_edge(edge.source, edge.target);
  }
  const auto t = as_row_matrix(poses.translations, n, poses.rank);
  const Eigen::VectorXd distances = (t.rowwise() - t.colwise().mean().eval()).rowwise().squaredNorm();
  std::vector<Index> anchors(n);
  for (Index node = 0; node < n; ++node) {
    const Index root = sets.find_root(node);
    if (root == node || distances[node] < distances[anchors[root]]) anchors[root] = node;
  }
  is_anchor_.resize(n);
  squared_anchor_distances_.resize(n);
  for (Index node = 0; node < n; ++node) {
    const Index anchor = anchors[sets.find_root(node)];
    is_anchor_[node] = anchor == node;
    squared_anchor_distances_[node] = (t.row(node) - t.row(anchor)).squaredNorm();
  }
}

// Adds the other rounding errors to those of the factorization. Returns nullopt if an error exceeds its margin.
std::optional<double> PoseCertificate::compute_bound(ConstSpan shifts, Span errors) const {
  const auto sum_over_nodes = [&](linalg::Range nodes) {
    long double bound = 0;
    double magnitude = 0;
    double excess_count = 0;
    for (Index node = nodes.begin; node < nodes.end; ++node) {
      const auto multipliers = -matrix_.get_block(graph_.node_count + node);
      for (Index a = 0, row = node * node_size_; a < node_size_; ++a, ++row) {
        // The last term covers the sums with Lambda and the shift.
        errors[row] += assembly_errors_[row] + 8 * epsilon * (multipliers.row(a).lpNorm<1>() + std::abs(shifts[row]));
        if (a == graph_.dimension) {
          excess_count += !is_anchor_[node] && errors[row] > margins_[row] ? 1 : 0;
          continue;
        }
        bound += multipliers(a, a) - shifts[row] - errors[row];
        magnitude += std::abs(multipliers(a, a)) + shifts[row] + errors[row];
      }
    }
    return std::array<long double, 3>{bound, magnitude, excess_count};
  };
  const auto [bound, magnitude, excess_count] = linalg::parallel_reduce(graph_.node_count, 64, sum_over_nodes);
  if (excess_count > 0) return std::nullopt;
  const long double relative_error = epsilon + matrix_.size() * std::numeric_limits<long double>::epsilon();
  return std::max(static_cast<double>(bound - relative_error * magnitude), 0.0);
}

std::optional<double> PoseCertificate::prove_bound(double gap) {
  const Index n = graph_.node_count;
  const Index d = graph_.dimension;
  const auto by_node = [&](auto& rows) { return as_row_matrix(rows, n, node_size_); };
  if (margins_.empty()) {
    // Before the first factorization, its errors are unknown. This spends a part of `gap` on them.
    const double moment = by_node(diagonal_).col(d).dot(as_vector(squared_anchor_distances_));
    margins_.resize(diagonal_.size());
    as_vector(margins_) = 2 * as_vector(assembly_errors_);
    by_node(margins_).col(d) += std::min(gap / (8 * moment), 1e-10) * by_node(diagonal_).col(d);
  }
  Vector shifts(matrix_.size());
  for (int attempt = 0; attempt < 3; ++attempt) {
    // The rows of the optimal poses are null vectors of M - Lambda. On them, the shift must outweigh the margins.
    const double margin_moment = by_node(margins_).col(d).dot(as_vector(squared_anchor_distances_));
    const double shift = (gap / static_cast<double>(d) + margin_moment) / static_cast<double>(n);
    as_vector(shifts) = as_vector(margins_).array() + shift;
    for (Index node = 0; node < n; ++node) {
      const Index row = node * node_size_ + d;
      shifts[row] = !is_anchor_[node] ? -margins_[row] : diagonal_[row] > 0 ? diagonal_[row] : 1;
    }
    if (!cholesky_.factor(shifts)) return std::nullopt;

    Vector errors = cholesky_.compute_row_rounding_errors();
    if (const std::optional<double> bound = compute_bound(shifts, errors)) return bound;
    as_vector(margins_) = 1.1 * as_vector(errors);
  }
  return std::nullopt;
}

// Bisects the logarithm of the gap. With a shift above the norm of Lambda, the matrix exceeds M.
double PoseCertificate::search_bound(double failed_gap) {
  double max_norm = 0;
  for (Index node = 0; node < graph_.node_count; ++node) {
    max_norm = std::max(max_norm, matrix_.get_block(graph_.node_count + node).norm());
  }
  double sufficient_gap = 2 * max_norm * static_cast<double>(graph_.node_count * graph_.dimension) + failed_gap;
  while (sufficient_gap > 2 * failed_gap && failed_gap > 0 && !poll_cancellation()) {
    const double gap = std::sqrt(failed_gap * sufficient_gap);
    (prove_bound(gap) ? sufficient_gap : failed_gap) = gap;
  }
  const std::optional<double> bound = prove_bound(sufficient_gap);
  is_factored_ = bound.has_value();
  return bound.value_or(0);
}

// Shift-and-invert Lanczos iteration.
Vector PoseCertificate::find_descent_column(std::uint64_t seed) {
  if (!is_factored_) return {};
  Vector column(graph_.node_count * graph_.dimension);
  Random(seed, Random::Stream::verification).fill_normal(column);
  const auto apply = [this](ConstSpan v, Span out) {
    as_vector(out) = -as_vector(v);
    solve(out, 1);
  };
  const auto is_converged = [](const linalg::RitzPair& pair) { return pair.residual < -1e-2 * pair.value; };
  linalg::compute_smallest_ritz_pair(apply, column, is_converged, /*max_product_count=*/100, 0);
  return column;
}

// The relative shift removes the null space, and exceeds the pivots' rounding errors.
bool PoseCertificate::factor_cost_matrix() {
  for (Index node = 0; node < graph_.node_count; ++node) matrix_.get_block(graph_.node_count + node).setZero();
  Vector shifts(matrix_.size());
  for (Index row = 0; row < matrix_.size(); ++row) {
    shifts[row] = diagonal_[row] > 0 ? (row < node_size_ ? 1 : 1e-12) * diagonal_[row] : 1;
  }
  return cholesky_.factor(shifts);
}

void PoseCertificate::solve(Span x, Index rank) {
  const Index block_size = graph_.dimension * rank;
  workspace_.resize(matrix_.size() * rank);
  const auto get_rows = [&](Index node) { return &workspace_[node * (block_size + rank)]; };
  linalg::parallel_for_each(graph_.node_count, 2 * block_size, [&](Index node) {
    std::fill_n(std::copy_n(&x[node * block_size], block_size, get_rows(node)), rank, 0);
  });
  cholesky_.solve(workspace_, rank);
  linalg::parallel_for_each(graph_.node_count, 2 * block_size,
                            [&](Index node) { std::copy_n(get_rows(node), block_size, &x[node * block_size]); });
}

}  // namespace ridable
