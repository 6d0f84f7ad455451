// The formulas of stiefel.hpp, for one matrix or several contiguous ones.
#pragma once

#include <ridable/framework/linalg/dense/orthonormal_frames.hpp>
#include <ridable/framework/linalg/vector.hpp>
#include <ridable/framework/manifold.hpp>

namespace ridable {

/// `Frames` is BlasFrames or SmallFrames, and operates on one matrix at a time.
template <class Frames, class Base = TangentSpace>
class BasicStiefelTangentSpace : public Base {
 public:
  explicit BasicStiefelTangentSpace(const Layout& layout)
      : frames_(layout.rows, layout.columns, layout.field), block_size_(layout.size() / layout.copies) {}

  // retract() writes NaN if the step is so long that X + t V is numerically rank-deficient.
  bool is_valid() override { return linalg::all_finite(this->point()); }

  void project(Span v) override { gradient(v, v); }
  void gradient(ConstSpan g, Span out) override { subtract_symmetrized_product(g, this->point(), g, out); }

  void hessian(ConstSpan g, ConstSpan v, ConstSpan h, Span out) override {
    subtract_symmetrized_product(h, v, g, out);  // the Weingarten term
    gradient(out, out);
  }

  void retract(ConstSpan v, double t, Span out) override {
    linalg::axpby(1, this->point(), t, v, out);
    for (auto offset = 0uz; offset < out.size(); offset += block_size_) {
      frames_.orthonormalize(out.subspan(offset, block_size_));
    }
  }

 protected:
  Frames& frames() { return frames_; }

 private:
  // out = C - A sym(X'B)
  void subtract_symmetrized_product(ConstSpan c, ConstSpan a, ConstSpan b, Span out) {
    for (auto offset = 0uz; offset < out.size(); offset += block_size_) {
      const auto get_block = [&](auto coordinates) { return coordinates.subspan(offset, block_size_); };
      const auto coefficients = frames_.hermitian_adjoint_product(get_block(this->point()), get_block(b));
      frames_.subtract_product(get_block(c), get_block(a), coefficients, get_block(out));
    }
  }

  Frames frames_;
  std::size_t block_size_;
};

struct BlasFrames : linalg::FrameWorkspace {
  using FrameWorkspace::FrameWorkspace;

  /// out = c - x coefficients
  void subtract_product(ConstSpan c, ConstSpan x, ConstSpan coefficients, Span out) const {
    linalg::copy(c, out);
    FrameWorkspace::subtract_product(x, coefficients, out);
  }
};

/// Tangent space of the Stiefel manifold, and base class of the Grassmann and unitary tangent spaces.
class StiefelTangentSpace : public BasicStiefelTangentSpace<BlasFrames> {
 public:
  explicit StiefelTangentSpace(const Layout& layout) : BasicStiefelTangentSpace(layout), layout_(layout) {}

  void exp(ConstSpan v, double t, Span out) override;

 protected:
  Field field() const { return layout_.field; }
  Index columns() const { return layout_.columns; }

 private:
  Layout layout_;
};

}  // namespace ridable
