#include <ridable/framework/base/require.hpp>
#include <ridable/framework/io/files.hpp>
#include <ridable/framework/registry/registry.hpp>
#include <ridable/problems/common/matching.hpp>
#include <ridable/problems/relu/relu.hpp>

#include <numbers>

namespace ridable {
namespace {

using std::numbers::pi;

struct ReluOptions {
  io::Input file;
  Index unit_count = 2;
  std::optional<Index> dimension;
  std::optional<std::string> angle;
};

double parse_teacher_angle(const std::string& text) {
  const bool is_in_degrees = text.ends_with("deg");
  const double value = ValueCodec<double>::parse(text.substr(0, text.size() - (is_in_degrees ? 3 : 0)));
  require(is_in_degrees || value <= pi, "relu: angle must be <= pi radians, got {0}; for degrees, write {0}deg", text);
  require(value >= 0 && value <= 180, "relu: angle must be in [0, 180deg], got {}", text);
  return is_in_degrees ? value / 180 * pi : value;
}

// Writes the Cholesky factor of the Gram matrix with unit diagonal and off-diagonal entries cos(angle).
void fill_equiangular_teachers(Array& teachers, double angle) {
  const Index unit_count = teachers.columns();
  require(unit_count <= teachers.rows(), "relu: 'angle' requires dimension >= units, got dimension={}, units={}",
          teachers.rows(), unit_count);
  const double max_angle = std::acos(-1 / std::max(1.0, static_cast<double>(unit_count - 1)));
  require(angle <= max_angle + 1e-12, "relu: angle must be <= {:.6g}deg for units={}, got {:.6g}deg",
          max_angle / pi * 180, unit_count, angle / pi * 180);
  const double versine = 2 * std::pow(std::sin(angle / 2), 2);
  auto v = teachers.matrix();
  v.setZero();
  double pivot = 1;
  for (Index j = 0; j < unit_count && pivot > 0; ++j) {
    v(j, j) = std::sqrt(pivot);
    v.row(j).tail(unit_count - 1 - j).setConstant((pivot - versine) / v(j, j));
    pivot = versine * (2 - versine / pivot);
  }
}

Array generate_teachers(const ReluOptions& options, Random& random) {
  const Index dimension = options.dimension.value_or(options.unit_count);
  require(options.unit_count >= 1, "relu: units must be >= 1, got {}", options.unit_count);
  require(dimension >= 1, "relu: dimension must be >= 1, got {}", dimension);
  Relu::check_network_size(dimension, options.unit_count);
  Array teachers({dimension, options.unit_count});
  if (options.angle) {
    fill_equiangular_teachers(teachers, parse_teacher_angle(*options.angle));
  } else if (options.unit_count <= dimension) {
    teachers.matrix().setIdentity();
  } else {
    random.fill_normal(teachers.values());
    teachers.matrix().colwise().normalize();
  }
  return teachers;
}

Instance make_relu_instance(const ReluOptions& options, Source& source) {
  const Array teachers = options.file ? io::read_array(options.file).convert_to_field(Field::real)
                                      : generate_teachers(options, source.random());
  source.data_ready();
  Relu problem(teachers);
  // Students have unit norm, so teachers of another norm are not a recoverable ground truth.
  if (!teachers.matrix().colwise().norm().isOnes(1e-6)) return problem;
  // Other students may compute the same function: teachers that sum to zero can be negated, and nearly parallel ones
  // are not determined. So an exact fit has no error, wherever its students are.
  const auto compute_error = [teachers, problem](const Answer& answer) {
    const double distance = compute_bottleneck_distance(answer.output, teachers, SignMatching::exact);
    return distance > Truth().tolerance && problem.is_exact_fit(answer.result.cost) ? 0 : distance;
  };
  return {std::move(problem), Truth{compute_error}};
}

}  // namespace

[[gnu::cold]] void register_relu(Registry& registry) {
  using K = Key<ReluOptions>;
  registry.add_problem<ReluOptions>(
      "relu", "Fit a ReLU network to a teacher network, in expectation over Gaussian inputs",
      {K("file", &ReluOptions::file, "the teachers, as columns"),
       K("units", &ReluOptions::unit_count, "the number of teachers, and of students").mark_generator_only(),
       K("dimension", &ReluOptions::dimension, "the input dimension; defaults to units").mark_generator_only(),
       K("angle", &ReluOptions::angle, "the pairwise teacher angle, in radians or as 60deg").mark_generator_only()},
      make_relu_instance);
}

}  // namespace ridable
