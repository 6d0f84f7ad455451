#include <ridable/framework/io/files.hpp>
#include <ridable/framework/io/g2o.hpp>
#include <ridable/framework/io/numbers.hpp>
#include <ridable/framework/io/rigid_motion.hpp>
#include <ridable/framework/io/row_reader.hpp>
#include <ridable/framework/io/string_interner.hpp>
#include <ridable/framework/io/string_utils.hpp>
#include <ridable/framework/linalg/vector.hpp>

#include <algorithm>
#include <map>
#include <optional>
#include <ranges>

namespace ridable::io {
namespace {

// A record is a tag, ids, a position, an orientation, and for a measurement an optional information matrix.
struct G2oRecordType {
  enum class Kind { vertex, edge, prior, offset };

  std::string_view tag;
  Kind kind;
  Index dimension;
  Index id_count;
  Index orientation_size;  // 1 for an angle, 3 for roll, pitch and yaw, 4 for a quaternion, or 0
  bool has_toro_order = false;

  Index get_pose_size() const { return dimension + orientation_size; }
  Index get_information_order() const { return orientation_size == 0 ? dimension : 3 * (dimension - 1); }
  Index get_information_size() const {
    return kind == Kind::edge || kind == Kind::prior ? get_information_order() * (get_information_order() + 1) / 2 : 0;
  }
};

const G2oRecordType* find_g2o_record_type(std::string_view lowercase_tag) {
  using enum G2oRecordType::Kind;
  static constexpr auto types = std::to_array<G2oRecordType>({{"VERTEX_SE2", vertex, 2, 1, 1},
                                                              {"VERTEX_SE3:QUAT", vertex, 3, 1, 4},
                                                              {"EDGE_SE2", edge, 2, 2, 1},
                                                              {"EDGE_SE3:QUAT", edge, 3, 2, 4},
                                                              {"EDGE_PRIOR_SE2", prior, 2, 1, 1},
                                                              {"EDGE_PRIOR_SE2_XY", prior, 2, 1, 0},
                                                              {"EDGE_SE3_PRIOR", prior, 3, 2, 4},
                                                              {"EDGE_SE3_PRIORXYZ", prior, 3, 1, 0},
                                                              {"PARAMS_SE3OFFSET", offset, 3, 1, 4},
                                                              {"VERTEX2", vertex, 2, 1, 1},
                                                              {"VERTEX", vertex, 2, 1, 1},
                                                              {"VERTEX3", vertex, 3, 1, 3},
                                                              {"EDGE2", edge, 2, 2, 1, true},
                                                              {"EDGE", edge, 2, 2, 1, true},
                                                              {"EDGE3", edge, 3, 2, 3}});
  const auto* type = std::ranges::find(types.data(), types.data() + types.size(), lowercase_tag,
                                       [](const auto& entry) { return to_lower(entry.tag); });
  return type == types.data() + types.size() ? nullptr : type;
}

/// `ids` contains the two endpoints of each edge, followed by other ids. They are replaced by pose indices.
void assign_pose_indices(PoseGraph& graph, std::vector<Index>& ids, Index edge_count) {
  std::vector<std::string> names = StringInterner().assign_indices(ids);
  graph.pose_count = std::ssize(names);
  graph.edge_endpoints.assign(ids.begin(), ids.begin() + 2 * edge_count);
  if (!is_index_sequence_from(0, names)) graph.names = std::move(names);
}

PoseGraph convert_to_pose_graph(const Array& array, const std::string& input_name, PoseWeights weight_source) {
  const Index d = array.columns() <= 10 ? 2 : 3;
  const bool has_translations = array.columns() != 2 + d * d;
  const bool has_weights = array.columns() == 4 + d * (d + 1);
  require(array.shape().size() == 2 && (!has_translations || has_weights || array.columns() == 2 + d * (d + 1)),
          "{} is a {} array, expected rows of 2 pose ids and 4 or 9 rotation matrix entries, or of 2 pose ids, the 6 "
          "or 12 entries of [R t] and optionally 2 weights",
          input_name, format_shape(array.shape()));
  PoseGraph graph;
  Array measurements({array.rows(), d, d + 1});
  std::vector<Index> ids;
  for (Index edge = 0; edge < array.rows(); ++edge) {
    const auto row = array.matrix().row(edge);
    for (const double id : row.head(2)) {
      require(id >= 0 && id == std::floor(id) && id <= 1 / epsilon,
              "{}, row {}: pose id must be an integer in [0, 2^52], got {}", input_name, edge + 1, id);
      ids.push_back(static_cast<Index>(id));
    }
    const auto entries = as_row_matrix(array.values().subspan(edge * row.size() + 2), d, has_translations ? d + 1 : d);
    const Isometry input_motion = make_rigid_motion(entries, entries.rightCols<1>());
    const Isometry motion = normalize_rotation(input_motion);
    const double error = (input_motion.linear() - motion.linear()).norm();
    require(error <= 1e-4, "{}, row {}: the matrix is not a rotation: expected error <= 1e-4, got {:.3g}", input_name,
            edge + 1, error);
    store_pose(motion, measurements, edge);
    if (!has_weights || weight_source == PoseWeights::unit) continue;
    graph.weights.push_back(row[row.size() - 2]);
    graph.translation_weights.push_back(row[row.size() - 1]);
  }
  assign_pose_indices(graph, ids, array.rows());
  set_measurements(graph, measurements);
  if (has_translations) {
    integrate_odometry(graph, std::vector<bool>(graph.pose_count));
  } else {
    graph.translations = {};
  }
  return graph;
}

// Returns n / tr(I^-1), the precision of the isotropic distribution with the same total variance (Rosen et al.,
// "SE-Sync", 2019). It is 0 if the n x n block `information` is singular, and nullopt if it is not positive
// semidefinite.
template <int N>
std::optional<double> compute_isotropic_precision(Eigen::Matrix<double, N, N> information) {
  const double scale = information.cwiseAbs().maxCoeff();
  if (scale == 0) return 0;
  information /= scale;
  const double trace = information.trace();
  const double adjugate_trace = N == 3 ? (trace * trace - information.squaredNorm()) / 2 : N == 2 ? trace : 1;
  const double determinant = information.determinant();
  constexpr double printed_precision = 1e-5;
  if (std::min({trace, adjugate_trace, determinant}) < -printed_precision) return std::nullopt;
  return determinant > 0 && adjugate_trace > 0 ? N * scale * determinant / adjugate_trace : 0;
}

Array copy_to_array(Shape shape, ConstSpan values) {
  Array array(std::move(shape));
  linalg::copy(values, array.values());
  return array;
}

class G2oReader {
 public:
  G2oReader(InputFile& file, PoseWeights weight_source)
      : row_reader_(file, detect_dialect(file)), parses_information_(weight_source == PoseWeights::information) {
    while (row_reader_.read_row()) {
      if (!parse_cells()) continue;
      store_record();
      // The fast path, for plain lines of the same type and length.
      while (row_reader_.try_read_tagged_row(type_->tag, get_record_ids(), get_record_numbers())) store_record();
    }
    require(!ids_.empty(), "{} has no EDGE_SE2, EDGE_SE3:QUAT, EDGE2 or EDGE3 line", file.name());
  }

  PoseGraph build_graph() && {
    const Index edge_count = std::ssize(ids_) / 2;
    ids_.append_range(vertex_ids_);
    for (const PosePrior& prior : graph_.priors) ids_.push_back(prior.pose);
    std::vector<Index> indices = ids_;
    assign_pose_indices(graph_, indices, edge_count);
    set_measurements(graph_, copy_to_array({edge_count, dimension_, dimension_ + 1}, measurements_));
    const Index order = 3 * (dimension_ - 1);
    if (parses_information_) graph_.information = copy_to_array({edge_count, order, order}, information_);
    // If every block of one kind is singular, they are placeholders.
    for (std::vector<double>* weights : {&graph_.weights, &graph_.translation_weights}) {
      if (std::ranges::none_of(*weights, [](double weight) { return weight > 0; })) weights->clear();
    }

    graph_.poses = Array({graph_.pose_count, dimension_, dimension_ + 1});
    std::vector<bool> has_vertex(graph_.pose_count);
    auto index = indices.begin() + 2 * edge_count;
    for (const auto vertex : std::views::chunk(vertices_, graph_.poses.columns())) {
      std::ranges::copy(vertex, graph_.poses.matrix().row(*index).begin());
      has_vertex[*index++] = true;
    }
    for (PosePrior& prior : graph_.priors) prior.pose = *index++;
    integrate_odometry(graph_, has_vertex);
    resolve_fixed_ids(indices, has_vertex);
    return std::move(graph_);
  }

 private:
  using Kind = G2oRecordType::Kind;

  std::span<Index> get_record_ids() { return std::span(record_ids_).first(type_->id_count); }
  Span get_record_numbers() {
    return Span(numbers_).first(type_->get_pose_size() + (has_information_ ? type_->get_information_size() : 0));
  }

  // Returns false if the row has no record to store.
  bool parse_cells() {
    const std::string tag = to_lower(row_reader_.cells()[0]);
    const bool had_information = has_information_;
    if (type_ == nullptr || row_reader_.cells()[0] != type_->tag) type_ = find_g2o_record_type(tag);
    if (type_ == nullptr) {
      parse_other_record(tag);
      return false;
    }

    // A missing or extra cell would shift the columns. A last line may also be cut before its information matrix.
    const Index pose_end = 1 + type_->id_count + type_->get_pose_size();
    has_information_ = row_reader_.size() != pose_end || (had_information && row_reader_.text().back() > '\r');
    if (has_information_) row_reader_.require_cell_count(pose_end + type_->get_information_size());
    Index column = 1;
    for (Index& id : get_record_ids()) id = parse_id(column++);
    for (double& number : get_record_numbers()) {
      if (column < pose_end || parses_information_) number = row_reader_.get_real(column++);
    }
    return true;
  }

  void parse_other_record(std::string_view tag) {
    if (tag == "fix") {
      for (Index column = 1; column < std::max<Index>(row_reader_.size(), 2); ++column) {
        fix_locations_.emplace(parse_id(column), row_reader_.format_location());
      }
    } else if ((tag.starts_with("edge_") && tag.contains("prior")) ||
               is_one_of(tag, {"edge_se2_xy", "edge_se3_xyz", "edge_se3_trackxyz", "edge_bearing_se2_xy"})) {
      report_unsupported(row_reader_.format_location(),
                         fmt::format("{} affects the poses, but only relative poses and priors on poses are supported",
                                     quote_for_message(row_reader_.cells()[0])));
    } else if (!tag.starts_with("params_") &&
               !is_one_of(tag, {"vertex_xy", "vertex_xyz", "vertex_trackxyz", "robotlaser1"})) {
      row_reader_.throw_parse_error("unknown record type {}; expected edges EDGE_SE2, EDGE_SE3:QUAT, EDGE2 or EDGE3",
                                    quote_for_message(row_reader_.cells()[0]));
    }
  }

  Index parse_id(Index column) const {
    const Index value = row_reader_.get_integer(column);
    if (value < 0) row_reader_.throw_parse_error("pose id must be >= 0, got {}", value);
    return value;
  }

  void report_unsupported(std::string_view location, std::string_view message) {
    if (graph_.unsupported_record.empty()) graph_.unsupported_record = fmt::format("{}: {}", location, message);
  }

  void store_record() {
    const Index d = type_->dimension;
    if (pose_.rows() != d) pose_ = Array({d, d + 1});
    store_pose(convert_pose(), pose_);
    if (type_->kind == Kind::offset) {
      offsets_[record_ids_[0]] = std::exchange(pose_, {});
      return;
    }
    if (dimension_ != 0 && dimension_ != d)
      row_reader_.throw_parse_error("this record is {}-D, but previous records are {}-D", d, dimension_);
    dimension_ = d;
    if (type_->kind == Kind::vertex) {
      vertex_ids_.push_back(record_ids_[0]);
      vertices_.append_range(pose_.values());
    } else if (type_->kind == Kind::edge) {
      store_edge();
    } else {
      store_prior();
    }
  }

  void store_edge() {
    if (record_ids_[0] == record_ids_[1])
      row_reader_.throw_parse_error("the edge joins pose {} to itself", record_ids_[0]);
    ids_.append_range(record_ids_);
    measurements_.append_range(pose_.values());
    if (!parses_information_) return;
    const auto [weight, translation_weight] = convert_information();
    graph_.weights.push_back(weight);
    graph_.translation_weights.push_back(translation_weight);
    information_.append_range(as_span(record_information_));
  }

  void store_prior() {
    const auto [weight, translation_weight] = convert_information();
    PosePrior& prior = graph_.priors.emplace_back(record_ids_[0], std::exchange(pose_, {}), Array(), weight,
                                                  translation_weight, record_information_);
    if (type_->id_count == 1) return;
    if (const auto offset = offsets_.find(record_ids_[1]); offset != offsets_.end()) {
      prior.offset = offset->second;
    } else {
      report_unsupported(row_reader_.format_location(),
                         fmt::format("no earlier PARAMS_SE3OFFSET line defines offset {}", record_ids_[1]));
    }
  }

  Isometry convert_pose() const {
    Isometry motion = Isometry::Identity();
    std::copy_n(numbers_.begin(), type_->dimension, motion.translation().begin());
    const double* orientation = &numbers_[type_->dimension];
    if (type_->orientation_size == 1) {
      motion.linear().topLeftCorner<2, 2>() = Eigen::Rotation2Dd(*orientation).toRotationMatrix();
    } else if (type_->orientation_size == 3) {
      for (const int axis : {2, 1, 0}) motion.rotate(Eigen::AngleAxisd(orientation[axis], Eigen::Vector3d::Unit(axis)));
    } else if (type_->orientation_size == 4) {
      const Eigen::Vector4d xyzw(orientation);
      if (xyzw.isZero(0)) row_reader_.throw_parse_error("the quaternion is zero");
      motion.linear() = Eigen::Quaterniond(xyzw.stableNormalized()).toRotationMatrix();
    }
    return motion;
  }

  // Sets record_information_, and returns the weights of the rotation and the translation.
  std::pair<double, double> convert_information() {
    auto& matrix = record_information_;
    matrix.setZero(3 * (dimension_ - 1), 3 * (dimension_ - 1));
    const double* entry = &numbers_[type_->get_pose_size()];
    for (Index i = 0; i < type_->get_information_order(); ++i) {
      matrix(i, i) = i < 3 ? 1 : 2;  // gives weights of 1
      if (!has_information_ || !parses_information_) continue;
      for (Index j = i; j < type_->get_information_order(); ++j) {
        constexpr std::array toro_indices = {0, 1, 4, 1, 2, 5, 4, 5, 3};
        matrix(i, j) = matrix(j, i) = type_->has_toro_order ? entry[toro_indices[3 * i + j]] : *entry++;
      }
    }
    const bool is_planar = dimension_ == 2;
    const auto weight = is_planar ? compute_isotropic_precision<1>(matrix.bottomRightCorner<1, 1>())
                                  : compute_isotropic_precision<3>(matrix.bottomRightCorner<3, 3>() / 2);
    const auto translation_weight = is_planar ? compute_isotropic_precision<2>(matrix.topLeftCorner<2, 2>())
                                              : compute_isotropic_precision<3>(matrix.topLeftCorner<3, 3>());
    constexpr std::string_view defect =
        "block of the information matrix is not positive semidefinite; set weights=unit to ignore it";
    if (!weight) row_reader_.throw_parse_error("the rotation {}", defect);
    if (!translation_weight)
      report_unsupported(row_reader_.format_location(), fmt::format("the translation {}", defect));
    return {*weight, translation_weight.value_or(0)};
  }

  // An id that is not a pose, such as a landmark's, constrains nothing. Neither does the value of a sole anchor.
  void resolve_fixed_ids(std::span<const Index> indices, const std::vector<bool>& has_vertex) {
    const bool is_sole_anchor = fix_locations_.size() + graph_.priors.size() == 1;
    for (const auto [id, pose] : std::views::zip(ids_, indices)) {
      const auto fix = fix_locations_.extract(id);
      if (!fix) continue;
      graph_.fixed_poses.push_back(pose);
      if (!has_vertex[pose] && !is_sole_anchor)
        report_unsupported(fix.mapped(), fmt::format("pose {} is fixed, but no vertex line gives its value", id));
    }
    std::ranges::sort(graph_.fixed_poses);
  }

  RowReader row_reader_;
  bool parses_information_;

  // The current record.
  const G2oRecordType* type_ = nullptr;
  bool has_information_ = false;
  std::array<Index, 2> record_ids_{};
  std::array<double, 7 + 21> numbers_{};
  Array pose_;
  Eigen::MatrixXd record_information_;

  PoseGraph graph_;
  Index dimension_ = 0;
  std::vector<Index> ids_;
  std::vector<Index> vertex_ids_;
  Vector measurements_;
  Vector vertices_;
  Vector information_;
  std::map<Index, Array> offsets_;
  std::map<Index, std::string> fix_locations_;
};

}  // namespace

PoseGraph read_g2o(const Input& input, PoseWeights weights) {
  if (input.matrix() != nullptr) return convert_to_pose_graph(read_array(input), input.name(), weights);
  return input.read_once(weights == PoseWeights::unit ? "g2o with unit weights" : "g2o", [&] {
    InputFile file(input);
    return G2oReader(file, weights).build_graph();
  });
}

}  // namespace ridable::io
