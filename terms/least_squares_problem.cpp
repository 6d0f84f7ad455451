#include <ridable/framework/base/require.hpp>
#include <ridable/framework/linalg/vector.hpp>
#include <ridable/terms/covariance.hpp>
#include <ridable/terms/gauss_newton_preconditioner.hpp>
#include <ridable/terms/least_squares_problem.hpp>
#include <ridable/terms/term_sum.hpp>

#include <atomic>
#include <forward_list>
#include <mutex>

namespace ridable {
namespace {

std::uint32_t make_problem_id() {
  static std::atomic<std::uint32_t> last_id = 0;
  const std::uint32_t id = ++last_id;
  return id == 0 ? ++last_id : id;
}

Vector read_manifold_value(const Manifold& manifold, const StartPoint& value) {
  Vector coordinates(manifold.point_size());
  manifold.read_point(value, coordinates);
  if (!(manifold.constraint_error(coordinates) <= 4 * epsilon)) manifold.normalize(coordinates);
  return coordinates;
}

void require_finite_value(Index variable, ConstSpan coordinates) {
  require(as_vector(coordinates).allFinite(), "variable {}: the value is not finite, or cannot be normalized",
          variable);
}

}  // namespace

class LeastSquaresProblem::Implementation {
 public:
  bool has_variable(VariableId variable) const {
    return variable.problem == id && variable.index >= 0 && variable.index < std::ssize(locations);
  }

  const VariableLocation& find_variable(VariableId variable, const char* caller) const {
    require(has_variable(variable), "{}: the variable is not one of this problem", caller);
    return locations[variable.index];
  }

  TermGroup& find_group(GroupType type, Index row_count, std::span<const std::int32_t> variables) {
    const auto get_dimension = [&](std::int32_t variable) { return locations[variable].space->dimension; };
    for (const auto& group : std::views::reverse(groups)) {
      if (group->type_key == type.key && group->row_count == row_count &&
          std::ranges::equal(group->dimensions, variables, {}, {}, get_dimension))
        return *group;
    }
    TermGroup& group = *groups.emplace_back(type.make_group());
    group.row_count = row_count;
    group.term_indices.reserve(TermGroup::initial_capacity);
    group.variable_indices.reserve(TermGroup::initial_capacity * variables.size());
    for (const std::int32_t variable : variables) {
      group.first_columns.push_back(static_cast<int>(group.column_count));
      group.column_count += group.dimensions.emplace_back(get_dimension(variable));
    }
    return group;
  }

  const std::shared_ptr<const TermSum>& get_sum() {
    if (has_sum_.load(std::memory_order_acquire)) return sum_;
    const std::scoped_lock lock(mutex_);
    if (!has_sum_) sum_ = make_sum();
    has_sum_ = true;
    return sum_;
  }

  void invalidate_sum() { has_sum_.store(false, std::memory_order_relaxed); }

  std::uint32_t id = make_problem_id();
  std::forward_list<VariableSpace> spaces;
  std::vector<VariableLocation> locations;  // only the point offsets and the spaces
  std::vector<bool> is_constant;
  std::vector<double> values;
  std::vector<std::shared_ptr<TermGroup>> groups;
  std::int32_t term_count = 0;
  std::vector<std::int32_t> elimination_order;

 private:
  std::shared_ptr<const TermSum> make_sum() const {
    require(!locations.empty(), "LeastSquaresProblem: expected at least 1 variable, got 0");
    std::vector<VariableRun> runs;
    for (Index i = 0; i < std::ssize(locations); ++i) {
      if (i == 0 || locations[i].space != locations[i - 1].space || is_constant[i] != is_constant[i - 1])
        runs.push_back({*locations[i].space, 0, is_constant[i]});
      ++runs.back().count;
    }
    std::vector<TermSum::Group> sized_groups;
    sized_groups.reserve(groups.size());
    for (const auto& group : groups) sized_groups.push_back({group, group->size()});
    auto sum = std::make_shared<TermSum>(std::move(runs), values, std::move(sized_groups));
    for (const std::int32_t variable : elimination_order) {
      if (const SparseIndex node = sum->variable_nodes[variable]; node >= 0) sum->elimination_order.push_back(node);
    }
    return sum;
  }

  std::mutex mutex_;
  std::atomic<bool> has_sum_ = false;
  std::shared_ptr<const TermSum> sum_;
};

LeastSquaresProblem::LeastSquaresProblem() : implementation_(std::make_unique<Implementation>()) {}
LeastSquaresProblem::LeastSquaresProblem(LeastSquaresProblem&&) noexcept = default;
LeastSquaresProblem& LeastSquaresProblem::operator=(LeastSquaresProblem&&) noexcept = default;
LeastSquaresProblem::~LeastSquaresProblem() = default;

VariableId LeastSquaresProblem::append_variable(const VariableSpace& space, ConstSpan coordinates) {
  Implementation& data = *implementation_;
  require_finite_value(std::ssize(data.locations), coordinates);
  // A padded gradient has up to four entries for each coordinate.
  constexpr std::size_t max_point_size = std::numeric_limits<std::int32_t>::max() / autodiff::dual_lane_count;
  require(data.values.size() + coordinates.size() <= max_point_size,
          "LeastSquaresProblem: the variables may have at most {} coordinates", max_point_size);
  if (data.spaces.empty() || data.spaces.front() != space) data.spaces.push_front(space);
  data.locations.push_back({static_cast<std::int32_t>(data.values.size()), 0, -1, &data.spaces.front()});
  data.is_constant.push_back(false);
  data.values.append_range(coordinates);
  data.elimination_order.clear();
  data.invalidate_sum();
  return {data.id, static_cast<std::int32_t>(data.locations.size() - 1)};
}

VariableId LeastSquaresProblem::append_variable(std::shared_ptr<const Manifold> manifold, const StartPoint& value) {
  const Vector coordinates = read_manifold_value(*manifold, value);
  return append_variable(make_manifold_space(std::move(manifold)), coordinates);
}

void LeastSquaresProblem::assign_value(VariableId variable, ConstSpan coordinates) {
  const Index offset = implementation_->find_variable(variable, "set_value").point_offset;
  require_finite_value(variable.index, coordinates);
  linalg::copy(coordinates, Span(implementation_->values).subspan(offset));
  implementation_->invalidate_sum();
}

void LeastSquaresProblem::assign_value(VariableId variable, const StartPoint& value) {
  const Manifold& manifold = *implementation_->find_variable(variable, "set_value").space->manifold;
  assign_value(variable, ConstSpan(read_manifold_value(manifold, value)));
}

void LeastSquaresProblem::set_values(const LeastSquaresResult& result) {
  require(result.problem_id_ == implementation_->id, "set_values: the result is not one of this problem");
  linalg::copy(result.coordinates, implementation_->values);
  implementation_->invalidate_sum();
}

void LeastSquaresProblem::set_constant(VariableId variable, bool is_constant) {
  implementation_->find_variable(variable, "set_constant");
  implementation_->is_constant[variable.index] = is_constant;
  implementation_->invalidate_sum();
}

void LeastSquaresProblem::set_elimination_order(std::span<const std::int32_t> variable_indices) {
  const Index count = std::ssize(implementation_->locations);
  require(variable_indices.empty() || std::ssize(variable_indices) == count,
          "set_elimination_order: variable_indices must have 0 or {} entries, got {}", count, variable_indices.size());
  std::vector<bool> is_listed(count);
  for (const std::int32_t index : variable_indices) {
    require(index >= 0 && index < count && !is_listed[index],
            "set_elimination_order: variable_indices must be distinct and in [0, {}), got {}", count, index);
    is_listed[index] = true;
  }
  implementation_->elimination_order.assign_range(variable_indices);
  implementation_->invalidate_sum();
}

TermInput LeastSquaresProblem::validate_arguments(std::span<const VariableId> variables) const {
  const Implementation& data = *implementation_;
  for (Index a = 0; a < std::ssize(variables); ++a) {
    require(data.has_variable(variables[a]), "term {}: argument {} is not a variable of this problem", data.term_count,
            a);
    for (Index b = 0; b < a; ++b) {
      require(variables[a].index != variables[b].index, "term {}: arguments {} and {} are the same variable",
              data.term_count, b, a);
    }
  }
  return {data.locations.data(), data.values.data(), nullptr};
}

TermGroup& LeastSquaresProblem::append_term(GroupType type, Index row_count, std::span<const std::int32_t> variables,
                                            const TermOptions& options) {
  Implementation& data = *implementation_;
  require(data.term_count < std::numeric_limits<std::int32_t>::max(), "LeastSquaresProblem: at most {} terms",
          data.term_count);
  TermGroup& group = data.find_group(type, row_count, variables);
  if (!options.information.is_identity()) {
    const Index previous_end = std::ssize(group.weights);
    options.information.append_square_root(data.term_count, row_count, group.weights);
    group.weight_ends.resize(group.size(), previous_end);
    group.weight_ends.push_back(std::ssize(group.weights));
  }
  if (!options.loss.is_trivial()) {
    group.losses.resize(group.size());
    group.losses.push_back(options.loss);
  }
  for (const std::int32_t variable : variables) group.variable_indices.push_back(variable);
  group.term_indices.push_back(data.term_count++);
  data.invalidate_sum();
  return group;
}

const Manifold& LeastSquaresProblem::manifold() const { return *implementation_->get_sum()->manifold; }

std::unique_ptr<Evaluator> LeastSquaresProblem::make_evaluator() const {
  return TermWorkspace(implementation_->get_sum()).make_evaluator();
}

std::unique_ptr<Workspace> LeastSquaresProblem::make_workspace() const {
  return std::make_unique<TermWorkspace>(implementation_->get_sum());
}

std::unique_ptr<Preconditioner> LeastSquaresProblem::make_preconditioner() const {
  return make_gauss_newton_preconditioner(manifold());
}

// A factor does not pay if energies couple most variables, and has no curvature from those on general manifolds.
std::string LeastSquaresProblem::preferred_solver() const {
  constexpr Index max_energies_per_variable = 16;
  Index energy_count = 0;
  bool has_complete_model = true;
  for (const auto& group : implementation_->groups) {
    energy_count += group->is_energy ? group->size() : 0;
    has_complete_model &= !group->is_energy || group->has_second_derivatives;
  }
  const bool is_sparse = energy_count <= max_energies_per_variable * std::ssize(implementation_->locations);
  return has_complete_model && is_sparse ? "levenberg-marquardt" : choose_solver(*this, {.has_gradient = true});
}

void LeastSquaresProblem::start(Random& /*random*/, Span out) const { linalg::copy(implementation_->values, out); }

struct LeastSquaresResult::CovarianceCache {
  std::mutex mutex;
  std::unique_ptr<ModelEvaluator> evaluator;
  std::vector<double> point;
  std::unique_ptr<Covariance> covariance;
};

LeastSquaresResult::LeastSquaresResult(Result result, const LeastSquaresProblem& problem)
    : Result(std::move(result)),
      problem_id_(problem.implementation_->id),
      sum_(problem.implementation_->get_sum()),
      covariance_cache_(std::make_shared<CovarianceCache>()) {
  require(std::ssize(coordinates) == sum_->manifold->point_size(),
          "LeastSquaresResult: the result has {} coordinates, but the problem has {}", coordinates.size(),
          sum_->manifold->point_size());
}

const VariableLocation& LeastSquaresResult::find_variable(VariableId variable) const {
  require(variable.problem == problem_id_ && variable.index >= 0 && variable.index < std::ssize(sum_->locations),
          "the variable is not one of the problem that was solved");
  return sum_->locations[variable.index];
}

Array LeastSquaresResult::compute_covariance_array(std::span<const VariableId> variables) const {
  CovarianceCache& cache = *covariance_cache_;
  const std::scoped_lock lock(cache.mutex);
  if (!cache.evaluator) {
    cache.point.assign_range(coordinates);
    cache.evaluator = TermWorkspace(sum_).make_model_evaluator();
    cache.evaluator->move_to(cache.point);
  }
  // `embedding` maps the free coefficients in `rows` to the rows of the result.
  std::vector<Index> rows;
  std::vector<std::int32_t> row_variables;
  Eigen::MatrixXd embedding;
  for (const VariableId variable : variables) {
    const VariableLocation& location = find_variable(variable);
    const VariableRun& run = *std::prev(
        std::ranges::upper_bound(sum_->layout.runs(), location.point_offset, {}, &VariableRun::point_offset));
    const Index dimension = run.space.dimension;
    const bool is_embedded = run.space.kind > VariableSpace::Kind::group;
    const Index row_count = is_embedded ? run.space.point_size : dimension;
    const Index column_count = run.is_constant ? 0 : dimension;
    embedding.conservativeResizeLike(
        Eigen::MatrixXd::Zero(embedding.rows() + row_count, embedding.cols() + column_count));
    auto block = embedding.bottomRightCorner(row_count, column_count);
    block.setIdentity();
    if (is_embedded) {
      block =
          as_row_matrix(cache.evaluator->get_embeddings().subspan(location.embedding_offset), row_count, column_count);
    }
    const Index first_row =
        run.coefficient_offset + (location.point_offset - run.point_offset) / run.space.point_size * dimension;
    rows.append_range(std::views::iota(first_row, first_row + column_count));
    row_variables.resize(rows.size(), variable.index);
  }
  if (rows.empty()) return Eigen::MatrixXd::Zero(embedding.rows(), embedding.rows());
  if (!cache.covariance) cache.covariance = std::make_unique<Covariance>(*cache.evaluator);
  const auto block = cache.covariance->compute_block(rows);
  if (!block) {
    throw_input_error(
        "the covariance of variable {} is singular: the terms do not determine it; hold a variable "
        "constant or add a prior",
        row_variables[block.error()]);
  }
  const Eigen::MatrixXd product = embedding.lazyProduct(as_matrix(*block, embedding.cols(), embedding.cols()));
  return product.lazyProduct(embedding.transpose());
}

}  // namespace ridable
