#pragma once

#include <ridable/framework/base/api.hpp>
#include <ridable/framework/linalg/types.hpp>

namespace ridable::linalg {

/// The precision that data had before it was converted to doubles, inferred from its values: single precision, or a
/// number of significant digits or decimals. Small integers are exact.
class RIDABLE_API EntryPrecision {
 public:
  /// `values` must be finite.
  explicit EntryPrecision(ConstSpan values);

  /// Returns whether `x` and `y` may be two roundings of one number, which was computed from terms of size `scale`.
  bool explains_difference(double x, double y, double scale) const;

 private:
  double relative_error_ = 0;  // of single-precision arithmetic, relative to the scale
  double decimal_unit_ = 0;    // the unit of the last decimal, for a fixed number of decimals
  int digit_count_ = 0;        // for a fixed number of significant digits; otherwise 0
};

}  // namespace ridable::linalg
