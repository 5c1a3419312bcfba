#pragma once

#include "probedyn/core/archive.hpp"
#include "probedyn/core/types.hpp"

namespace probedyn {

/// The latest values of a signal, from age 0 to `longest`. Only the constructor allocates.
class DelayLine {
 public:
  DelayLine() = default;
  DelayLine(Index size, Index longest) : ring_(Eigen::MatrixXd::Zero(size, longest + 1)) {}

  /// As if the signal had always had this value.
  void fill(const Eigen::VectorXd& value) { ring_.colwise() = value; }

  void push(const Eigen::VectorXd& value) {
    newest_ = (newest_ + ring_.cols() - 1) % ring_.cols();
    ring_.col(newest_) = value;
  }

  Eigen::MatrixXd::ConstColXpr operator[](Index age) const {
    return ring_.col((newest_ + age) % ring_.cols());
  }

  void serialise(Archive auto& archive) {
    archive.sized(ring_, newest_);
    archive.require(newest_ >= 0 && newest_ < ring_.cols());
  }

 private:
  Eigen::MatrixXd ring_;
  Index newest_ = 0;
};

}  // namespace probedyn
