#include <ridable/framework/base/require.hpp>
#include <ridable/framework/linalg/vector.hpp>
#include <ridable/problems/phase_retrieval/diffraction_map.hpp>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ridable/problems/phase_retrieval/diffraction_map.cpp"
#include <hwy/foreach_target.h>
// Must follow foreach_target.h.
#include <ridable/problems/phase_retrieval/image_pattern-inl.hpp>
#include <ridable/problems/phase_retrieval/signal_pattern-inl.hpp>

HWY_BEFORE_NAMESPACE();
namespace ridable::linalg::HWY_NAMESPACE {

// Implements LinearMap::sweep() in precision T, with each thread taking a range of masks.
template <class T, template <class> class Pattern>
class DiffractionKernel {
 public:
  DiffractionKernel(const Array& masks, double mask_scale, auto... sides)
      : pattern_(sides...),
        mask_count_(masks.rows()),
        pixel_count_(masks.columns()),
        plane_size_(pattern_.get_layout().pack_count),
        workspace_size_(plane_size_ + pattern_.compute_work_size()),
        mask_scale_(mask_scale),
        masks_(mask_count_ * plane_size_) {
    for (Index k = 0; k < mask_count_; ++k) {
      pattern_.get_layout().pack_image(Range{k, k + 1}.slice(masks.values(), 2 * pixel_count_), 1 / mask_scale,
                                       &masks_[k * plane_size_]);
    }
  }

  void sweep(ConstSpan v, LinearMap::WeightFunction compute_weights, Span out, Scratch& scratch) const {
    const StripLayout<T>& layout = pattern_.get_layout();
    const int partition_count =
        static_cast<int>(std::min<Index>(mask_count_, choose_partition_count(8 * mask_count_ * pixel_count_)));
    scratch.resize(std::max(scratch.size(), (plane_size_ + partition_count * workspace_size_) * sizeof(Pack<T>)));
    auto* const input = reinterpret_cast<Pack<T>*>(scratch.data());
    const double input_norm = norm(v);
    if (input_norm != 0) layout.pack_image(v, 1 / input_norm, input);

    std::array<PatternSweep<T>, max_threads> sweeps;
    run_tasks(partition_count, [&](int k) HWY_ATTR {
      Pack<T>* const sum = input + plane_size_ + k * workspace_size_;
      sweeps[k] = {.input = input,
                   .input_scale = input_norm * mask_scale_,
                   .sum = out.empty() ? nullptr : sum,
                   .work = sum + plane_size_};
      if (!out.empty()) std::fill_n(sum, plane_size_, StripLayout<T>::make_zero_pack());
      const Range mask_range = partition(mask_count_, k, partition_count, 1);
      for (Index mask_index = mask_range.begin; mask_index < mask_range.end; ++mask_index) {
        pattern_.sweep_pattern(&masks_[mask_index * plane_size_], mask_index * pixel_count_, compute_weights,
                               sweeps[k]);
      }
    });
    if (out.empty()) return;
    fill(out, 0);
    layout.for_each_pack([&](Index row, Index strip) HWY_ATTR {
      for (int k = 0; k < partition_count; ++k) {
        layout.accumulate_pack(out, row, strip, sweeps[k].sum_scale * mask_scale_,
                               sweeps[k].sum[strip * layout.height + row]);
      }
    });
  }

 private:
  Pattern<T> pattern_;
  Index mask_count_;
  Index pixel_count_;
  Index plane_size_;
  Index workspace_size_;
  double mask_scale_;
  Buffer<Pack<T>> masks_;
};

template <template <class> class Pattern>
class DiffractionMap : public LinearMap {
 public:
  DiffractionMap(const Array& masks, double mean_square, auto... sides)
      : row_count_(masks.size()),
        column_count_(masks.columns()),
        mean_square_(mean_square),
        single_precision_kernel_(masks, std::sqrt(mean_square), sides...),
        double_precision_kernel_(masks, std::sqrt(mean_square), sides...) {}

  Index rows() const override { return row_count_; }
  Index columns() const override { return column_count_; }
  Field field() const override { return Field::complex; }
  double mean_square() const override { return mean_square_; }

  void sweep(ConstSpan v, WeightFunction compute_weights, Span out, Precision precision,
             Scratch& scratch) const override {
    if (precision == Precision::single) return single_precision_kernel_.sweep(v, compute_weights, out, scratch);
    double_precision_kernel_.sweep(v, compute_weights, out, scratch);
  }

 private:
  Index row_count_;
  Index column_count_;
  double mean_square_;
  DiffractionKernel<float, Pattern> single_precision_kernel_;
  DiffractionKernel<double, Pattern> double_precision_kernel_;
};

std::shared_ptr<const LinearMap> make_map_for_target(const Array& masks, double mean_square) {
  const Index height = masks.shape()[1];
  const Index width = masks.shape()[2];
  if (height == 1 || width == 1)
    return std::make_shared<DiffractionMap<SignalPattern>>(masks, mean_square, height * width);
  return std::make_shared<DiffractionMap<ImagePattern>>(masks, mean_square, height, width);
}

}  // namespace ridable::linalg::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ridable::linalg {

std::shared_ptr<const LinearMap> make_diffraction_map(const Array& masks) {
  require(masks.shape().size() == 3 && !masks.empty() && masks.field() == Field::complex,
          "masks must be complex with shape count x height x width, got {}", format_shape(masks.shape()));
  const double squared_norm = dot(masks.values(), masks.values());
  require(std::isfinite(squared_norm), "masks must be finite with magnitude <= 1e150, got squared norm {}",
          squared_norm);
  require(squared_norm > 0, "masks must have a nonzero entry, got all zeros");
  return RIDABLE_DISPATCH(make_map_for_target)(masks, squared_norm / static_cast<double>(masks.size()));
}

}  // namespace ridable::linalg
#endif
