#pragma once

#include <array>

#include "probedyn/models/dynamics.hpp"

namespace probedyn::detail {

/// The sizes for which a designer allocated its workspace.
class ModelSizes {
 public:
  template <DynamicsModel M>
  explicit ModelSizes(const M& model)
      : sizes_{model.states(), model.inputs(), model.outputs(), model.parameters().size()} {}

  template <DynamicsModel M>
  Outcome check(const M& model) const {
    if (ModelSizes(model).sizes_ == sizes_) return {};
    return {Status::wrong_size, "the designer was built for a model of other sizes"};
  }

 private:
  std::array<Index, 4> sizes_;
};

}  // namespace probedyn::detail
