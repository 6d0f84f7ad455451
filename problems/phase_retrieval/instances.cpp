#include <ridable/framework/base/require.hpp>
#include <ridable/framework/io/files.hpp>
#include <ridable/framework/io/image.hpp>
#include <ridable/framework/linalg/vector.hpp>
#include <ridable/framework/registry/registry.hpp>
#include <ridable/problems/common/phase_distance.hpp>
#include <ridable/problems/phase_retrieval/coded_diffraction.hpp>

#include <algorithm>
#include <cmath>

namespace ridable {
namespace {

enum class MeasurementModel { gaussian, cdp, automatic };

struct PhaseRetrievalOptions {
  io::Input file;
  io::Input magnitudes;
  MeasurementModel model = MeasurementModel::automatic;
  io::Input image;
  std::optional<Index> n;
  std::optional<Index> m;
  std::optional<Index> mask_count;
  Field field = Field::complex;
  Index max_start_count = SignalSearch::default_max_start_count;
  PhaseRetrieval::Loss loss = PhaseRetrieval::Loss::robust;
  double gain_spread = 0;
  double noise = 0;
  double outlier_fraction = 0;
  std::optional<double> aperture;

  Index signal_length() const { return n.value_or(64); }
  bool is_coded_diffraction() const { return model == MeasurementModel::cdp || image || mask_count || aperture; }
};

template <class ProblemType>
SignalSearch make_signal_search(const PhaseRetrievalOptions& options, ProblemType problem) {
  return SignalSearch(std::make_shared<ProblemType>(std::move(problem)), options.max_start_count);
}

Instance read_phase_retrieval_instance(const PhaseRetrievalOptions& options, Source& source) {
  require(options.file && options.magnitudes,
          "phase-retrieval: expected both file=FILE ({}) and magnitudes=FILE, but '{}' is not set",
          options.is_coded_diffraction() ? "the masks" : "the matrix A", options.file ? "magnitudes" : "file");
  const RankGroup& ranks = source.claim_ranks();
  const Array a = io::read_local_rows(options.file, ranks);
  const Index row_count = RowPartition(ranks, a.rows()).total_row_count;
  const Array magnitudes = io::read_local_rows(options.magnitudes, ranks, {.group_count = row_count});
  source.data_ready();
  if (options.is_coded_diffraction())
    return make_signal_search(options, CodedDiffraction(a, magnitudes, Field::complex, options.loss, ranks));
  return make_signal_search(options, PhaseRetrieval(a, magnitudes, options.loss, ranks));
}

Array make_random_signal(const PhaseRetrievalOptions& options, Random& random) {
  Array x({options.signal_length()}, options.field);
  random.fill_normal(x.values());
  linalg::scale(1 / linalg::norm(x.values()), x.values(), x.values());
  return x;
}

Truth make_signal_ground_truth(const PhaseRetrievalOptions& options, const Array& x) {
  const auto compute_error = [x](const Answer& answer) {
    return compute_distance_up_to_phase(x.field(), answer.point.values(), x.values()) / linalg::norm(x.values());
  };
  return {compute_error, std::clamp(3 * options.noise, Truth().tolerance, 0.5)};
}

// Adds noise and outliers to `magnitudes`, and then multiplies each row of `a` and its magnitudes by a random gain.
void apply_sensor_model(const PhaseRetrievalOptions& options, Array& a, Array& magnitudes, Random& random) {
  if (options.noise == 0 && options.outlier_fraction == 0 && options.gain_spread == 0) return;
  const double rms_magnitude = linalg::norm(magnitudes.values()) / std::sqrt(static_cast<double>(magnitudes.size()));
  for (double& y : magnitudes.values()) {
    y = std::abs(y + options.noise * rms_magnitude * random.normal());
    if (random.uniform() < options.outlier_fraction) y = 10 * rms_magnitude * random.uniform();
  }
  for (Index i = 0; i < a.rows(); ++i) {
    const double gain = std::exp(options.gain_spread * random.normal());
    for (const Span values : {a.values(), magnitudes.values()}) {
      as_vector(linalg::Range{i, i + 1}.slice(values, std::ssize(values) / a.rows())) *= gain;
    }
  }
}

// Zeroes each image in `images`, of shape `shape`, outside the centered ellipse whose axes are `aperture` times its
// sides.
void apply_aperture(double aperture, const Shape& shape, Array& images) {
  const Index width = shape.back();
  const Index height = shape.size() == 2 ? shape.front() : 1;
  const auto get_coordinate = [](Index k, Index size) {
    return static_cast<double>(2 * k + 1 - size) / static_cast<double>(size);
  };
  const Index scalar_width = get_scalar_width(images.field());
  for (Index k = 0; k < images.size(); ++k) {
    if (std::hypot(get_coordinate(k / width % height, height), get_coordinate(k % width, width)) > aperture)
      linalg::fill(images.values().subspan(k * scalar_width, scalar_width), 0);
  }
}

template <class Scalar>
Array compute_magnitudes(const Array& a, const Array& x) {
  return (a.matrix<Scalar>() * as_vector<Scalar>(x.values())).cwiseAbs();
}

Instance generate_gaussian_instance(const PhaseRetrievalOptions& options, Source& source) {
  const Index n = options.signal_length();
  const Index m = options.m.value_or(8 * n);
  require(m >= 1, "phase-retrieval: m must be >= 1, got {}", m);
  require_memory(static_cast<double>(m) * static_cast<double>(13 * get_scalar_width(options.field) * n + 100),
                 fmt::format("phase retrieval with n={}, m={}", n, m));
  Array a({m, n}, options.field);
  source.random().fill_normal(a.values(), 1 / std::sqrt(static_cast<double>(get_scalar_width(a.field()))));
  const Array x = make_random_signal(options, source.random());
  Array y = a.field() == Field::real ? compute_magnitudes<double>(a, x) : compute_magnitudes<Complex>(a, x);
  apply_sensor_model(options, a, y, source.random());
  source.data_ready();
  return {make_signal_search(options, PhaseRetrieval(a, y, options.loss)), make_signal_ground_truth(options, x)};
}

// Entries are uniform on the annulus 1/2 <= |d| <= 1. With constant modulus, all unit impulses give equal magnitudes.
Array make_random_masks(Index mask_count, Shape shape, Random& random) {
  shape.insert(shape.begin(), mask_count);
  Array masks(shape, Field::complex);
  for (Complex& d : as_vector<Complex>(masks.values())) {
    do {
      d = {2 * random.uniform() - 1, 2 * random.uniform() - 1};
    } while (std::norm(d) > 1 || std::norm(d) < 0.25);
  }
  return masks;
}

Instance generate_diffraction_instance(const PhaseRetrievalOptions& options, Source& source) {
  require(!options.m, "phase-retrieval: model=cdp does not accept m={}; set 'masks' instead", options.m.value_or(0));
  require(!(options.image && options.n), "phase-retrieval: 'image' and n={} are mutually exclusive",
          options.signal_length());
  const Index mask_count = options.mask_count.value_or(8);
  require(mask_count >= 1, "phase-retrieval: masks must be >= 1, got {}", mask_count);
  const Array image = options.image ? io::read_image(options.image) : Array();
  const Index pixel_count = options.image ? image.size() : options.signal_length();
  require_memory((200 * static_cast<double>(mask_count) + 600) * static_cast<double>(pixel_count),
                 fmt::format("phase retrieval of {} pixels with masks={}", pixel_count, mask_count));
  Array x = options.image ? image : make_random_signal(options, source.random());
  Array masks = make_random_masks(mask_count, x.shape(), source.random());
  if (options.aperture) {
    apply_aperture(*options.aperture, x.shape(), x);
    apply_aperture(*options.aperture, x.shape(), masks);
  }
  require(linalg::norm(x.values()) > 0, "phase-retrieval: image must have a nonzero pixel{}, got all zeros",
          options.aperture ? fmt::format(" inside aperture={}", *options.aperture) : "");
  Array y = CodedDiffraction::compute_magnitudes(masks, x);
  apply_sensor_model(options, masks, y, source.random());
  source.data_ready();
  return {make_signal_search(options, CodedDiffraction(masks, y, x.field(), options.loss)),
          make_signal_ground_truth(options, x.convert_to_field(Field::complex))};
}

Instance make_phase_retrieval_instance(const PhaseRetrievalOptions& options, Source& source) {
  require(options.model != MeasurementModel::gaussian || !options.aperture,
          "phase-retrieval: 'aperture' requires model=cdp, got model=gaussian");
  require(options.model != MeasurementModel::gaussian || !options.is_coded_diffraction(),
          "phase-retrieval: 'image' and 'masks' require model=cdp, got model=gaussian");
  if (options.file || options.magnitudes) return read_phase_retrieval_instance(options, source);
  require(options.signal_length() >= 1, "phase-retrieval: n must be >= 1, got {}", options.signal_length());
  require(options.gain_spread >= 0 && options.gain_spread <= 10,
          "phase-retrieval: gain_spread must be in [0, 10], got {}", options.gain_spread);
  require(options.noise >= 0 && options.noise < infinity, "phase-retrieval: noise must be finite and >= 0, got {}",
          options.noise);
  require(options.outlier_fraction >= 0 && options.outlier_fraction <= 1,
          "phase-retrieval: outliers must be in [0, 1], got {}", options.outlier_fraction);
  require(options.aperture.value_or(1) > 0, "phase-retrieval: aperture must be > 0, got {}",
          options.aperture.value_or(1));
  return options.is_coded_diffraction() ? generate_diffraction_instance(options, source)
                                        : generate_gaussian_instance(options, source);
}

}  // namespace

[[gnu::cold]] void register_phase_retrieval(Registry& registry) {
  using K = Key<PhaseRetrievalOptions>;
  registry.add_problem<PhaseRetrievalOptions>(
      "phase-retrieval", "Recover a signal from the magnitudes of its linear measurements",
      {K("file", &PhaseRetrievalOptions::file, "the m x n matrix A, or for cdp the masks; real or complex"),
       K("magnitudes", &PhaseRetrievalOptions::magnitudes, "the m magnitudes |A x|"),
       K("model", &PhaseRetrievalOptions::model, {"gaussian", "cdp", "auto"},
         "dense matrix or coded diffraction patterns; auto is gaussian unless a key implies cdp"),
       K("loss", &PhaseRetrievalOptions::loss, {"robust", "intensity"},
         "robust scales the rows and rejects outliers; intensity is the unweighted cost of Sun, Qu and Wright"),
       K("starts", &PhaseRetrievalOptions::max_start_count, "the maximum number of random starts"),
       K("image", &PhaseRetrievalOptions::image, "a PNG image to measure and recover; implies cdp")
           .mark_generator_only(),
       K("n", &PhaseRetrievalOptions::n, "the length of the random signal; default 64").mark_generator_only(),
       K("m", &PhaseRetrievalOptions::m, "the number of rows of A; default 8n").mark_generator_only(),
       K("masks", &PhaseRetrievalOptions::mask_count, "the number of masks; default 8; implies cdp")
           .mark_generator_only(),
       K("field", &PhaseRetrievalOptions::field, {"real", "complex"}, "the field of the generated data")
           .mark_generator_only(),
       K("gain_spread", &PhaseRetrievalOptions::gain_spread, "the deviation of the log gain of each row or mask")
           .mark_generator_only(),
       K("noise", &PhaseRetrievalOptions::noise, "the deviation of the noise, relative to the RMS magnitude")
           .mark_generator_only(),
       K("outliers", &PhaseRetrievalOptions::outlier_fraction, "the fraction of magnitudes replaced by random ones")
           .mark_generator_only(),
       K("aperture", &PhaseRetrievalOptions::aperture,
         "the diameter outside which the masks are zero, relative to the side; implies cdp")
           .mark_generator_only()},
      make_phase_retrieval_instance);
}

}  // namespace ridable
