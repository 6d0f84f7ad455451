#include <ridable/framework/linalg/sparse/conjugate_gradients.hpp>
#include <ridable/framework/linalg/task_queue.hpp>
#include <ridable/framework/linalg/vector.hpp>
#include <ridable/problems/pose_graph/pose_quadratic.hpp>
#include <ridable/problems/rotation_sync/initial_rotations.hpp>
#include <ridable/problems/rotation_sync/rotation_rounding.hpp>
#include <ridable/problems/rotation_sync/weighted_graph.hpp>

#include <utility>

namespace ridable {
namespace {

// Returns the connected graph of rotations whose weights are that member of the edges.
io::PoseGraph make_weighted_graph(const NodeGraph& nodes, double NodeEdge::* weight) {
  const Index d = nodes.dimension;
  io::PoseGraph graph{.pose_count = nodes.node_count, .rotations = Array({std::ssize(nodes.edges), d, d})};
  graph.edge_endpoints.reserve(2 * nodes.edges.size());
  graph.weights.reserve(nodes.edges.size());
  for (const NodeEdge& edge : nodes.edges) {
    as_row_matrix(graph.rotations.values().subspan(graph.edge_count() * d * d), d, d) =
        edge.rotation.topLeftCorner(d, d);
    graph.edge_endpoints.insert(graph.edge_endpoints.end(), {edge.source, edge.target});
    graph.weights.push_back(edge.source == edge.target ? 0 : edge.*weight);
  }
  return connect_components(std::move(graph));
}

bool contains_node(linalg::Range nodes, Index node) { return node >= nodes.begin && node < nodes.end; }

// Returns the edge's cost, and adds its terms of M Z to the `nodes` of `product`. The columns of Z are independent.
template <int D>
double accumulate_edge(const NodeEdge& edge, const NodePoses& poses, linalg::Range nodes, NodePoses& product) {
  const Index rank = poses.rank;
  const auto rotation = edge.rotation.topLeftCorner<D, D>();
  const auto a = edge.source_offset.head<D>();
  const auto b = edge.target_offset.head<D>();
  double cost = 0;
  for (Index c = 0; c < rank; ++c) {
    const auto get_column = [&](auto& z, Index node) {
      return Eigen::Vector<double, D>::Map(&z.rotations[node * D * rank + c], Eigen::InnerStride<>(rank));
    };
    const Eigen::Vector<double, D> x_i = get_column(poses, edge.source);
    const Eigen::Vector<double, D> x_j = get_column(poses, edge.target);
    const Eigen::Vector<double, D> r = x_j - rotation.transpose() * x_i;
    const double s = poses.translations[edge.target * rank + c] - poses.translations[edge.source * rank + c] +
                     b.dot(x_j) - a.dot(x_i);
    const double weighted_s = edge.translation_weight * s;
    cost += edge.rotation_weight * r.squaredNorm() + weighted_s * s;
    if (contains_node(nodes, edge.source)) {
      get_column(product, edge.source) -= edge.rotation_weight * (rotation * r) + weighted_s * a;
      product.translations[edge.source * rank + c] -= weighted_s;
    }
    if (contains_node(nodes, edge.target)) {
      get_column(product, edge.target) += edge.rotation_weight * r + weighted_s * b;
      product.translations[edge.target * rank + c] += weighted_s;
    }
  }
  return cost;
}

}  // namespace

// Each thread writes the rows of a range of nodes, so an edge between two ranges is evaluated twice.
const PoseQuadratic::Evaluation& PoseQuadratic::evaluate(const NodePoses& poses) {
  if (endpoints_.empty()) {
    endpoints_.reserve(graph_.edges.size());
    for (const NodeEdge& edge : graph_.edges) endpoints_.emplace_back(edge.source, edge.target);
  }
  NodePoses& product = evaluation_.product;
  product.rank = poses.rank;
  product.rotations.resize(poses.rotations.size());
  product.translations.resize(poses.translations.size());
  evaluation_.edge_costs.resize(graph_.edges.size());
  const auto accumulate = graph_.dimension == 2 ? accumulate_edge<2> : accumulate_edge<3>;
  const Index work_per_node = 32 * poses.rank * (1 + std::ssize(graph_.edges) / graph_.node_count);
  linalg::parallel_for(graph_.node_count, work_per_node, [&](linalg::Range nodes) {
    linalg::fill(nodes.slice(Span(product.rotations), graph_.dimension * poses.rank), 0);
    linalg::fill(nodes.slice(Span(product.translations), poses.rank), 0);
    for (Index k = 0; k < std::ssize(endpoints_); ++k) {
      const bool has_source = contains_node(nodes, endpoints_[k].first);
      if (!has_source && !contains_node(nodes, endpoints_[k].second)) continue;
      const double cost = accumulate(graph_.edges[k], poses, nodes, product);
      if (has_source) evaluation_.edge_costs[k] = cost;
    }
  });
  evaluation_.cost = as_vector(evaluation_.edge_costs).sum();
  return evaluation_;
}

void PoseQuadratic::analyze_translation_factor() {
  if (translation_factor_) return;
  translation_factor_.emplace(make_weighted_graph(graph_, &NodeEdge::translation_weight), 1, graph_.elimination_order)
      .analyze();
}

// A Newton step if the factor is exact, and otherwise preconditioned conjugate gradients.
void PoseQuadratic::optimize_translations(NodePoses& poses) {
  analyze_translation_factor();
  poses.translations.resize(graph_.node_count * poses.rank, 0);
  if (!translation_factor_->factor().is_factored()) return;
  Vector residual(poses.translations.size());
  linalg::scale(-1, evaluate(poses).product.translations, residual);
  if (translation_factor_->is_exact()) {
    translation_factor_->solve(residual, poses.rank);
    return linalg::axpy(2, residual, poses.translations);
  }
  NodePoses direction{poses.rank, Vector(poses.rotations.size(), 0), Vector(residual.size())};
  const auto multiply = [&](ConstSpan v, Span out) {
    linalg::copy(v, direction.translations);
    linalg::copy(evaluate(direction).product.translations, out);
  };
  const auto precondition = [&](ConstSpan v, Span out) {
    linalg::copy(v, out);
    translation_factor_->solve(out, poses.rank);
  };
  linalg::ConjugateGradients{multiply, precondition, 1e-10, graph_.node_count}.solve(residual, poses.translations);
}

NodePoses PoseQuadratic::estimate_poses(FunctionRef<void()> independent_task) {
  io::PoseGraph graph;
  std::optional<LaplacianFactor> factor;
  const auto analyze_rotation_factor = [&] {
    graph = make_weighted_graph(graph_, &NodeEdge::rotation_weight);
    factor.emplace(graph, graph_.dimension, graph_.elimination_order).analyze();
  };
  linalg::parallel_invoke(256 * std::ssize(graph_.edges), analyze_rotation_factor, independent_task,
                          [this] { analyze_translation_factor(); });
  return complete_poses(estimate_chordal_rotations(graph, factor->factor()));
}

NodePoses PoseQuadratic::round_to_poses(const NodePoses& relaxed_poses) {
  return complete_poses(round_to_rotations(relaxed_poses.rotations, relaxed_poses.rank, graph_.dimension));
}

NodePoses PoseQuadratic::complete_poses(Vector rotations) {
  NodePoses poses{graph_.dimension, std::move(rotations)};
  optimize_translations(poses);
  auto translations = as_row_matrix(poses.translations, graph_.node_count, poses.rank);
  translations.rowwise() -= translations.row(0).eval();
  return poses;
}

}  // namespace ridable
