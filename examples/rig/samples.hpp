#pragma once

#include <limits>
#include <memory>
#include <vector>

#include "probedyn/learn/samples.hpp"
#include "rig/settings.hpp"

namespace examples::rig {

/// Every sample [x; u] of a run, as a SampleSource. Full blocks are shared between copies, so neither adding
/// a sample nor handing them all to another thread takes longer as the run goes on.
class Samples {
 public:
  Samples(Index states, Index inputs) : states_(states), inputs_(inputs) {}

  Index states() const { return states_; }
  Index inputs() const { return inputs_; }
  Index size() const { return size_; }

  /// An input that is not known is NaN. No transition leads into such a sample or out of it.
  void add(const VectorXd& x, const VectorXd& u) {
    if (size_ % block_size == 0) {
      if (size_ > 0) full_.push_back(std::make_shared<const MatrixXd>(std::move(open_)));
      open_.setZero(states_ + inputs_, block_size);
    }
    open_.col(size_++ % block_size) << x, u;
  }

  /// The next sample does not follow from the last.
  void add_seam() {
    constexpr double nan = std::numeric_limits<double>::quiet_NaN();
    add(VectorXd::Constant(states_, nan), VectorXd::Constant(inputs_, nan));
  }

  VectorXd operator[](Index k) const {
    return (k / block_size < std::ssize(full_) ? *full_[k / block_size] : open_).col(k % block_size);
  }

  probedyn::Outcome replay(const probedyn::SampleVisitor& visit) const {
    bool seam = true;
    for (Index k = 0; k < size_; ++k) {
      const VectorXd sample = (*this)[k];
      if (sample.allFinite()) visit(sample, seam);
      seam = !sample.allFinite();
    }
    return {};
  }

 private:
  static constexpr Index block_size = 1024;

  Index states_, inputs_, size_ = 0;
  std::vector<std::shared_ptr<const MatrixXd>> full_;
  MatrixXd open_;
};

}  // namespace examples::rig
