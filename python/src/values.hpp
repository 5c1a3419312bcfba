#pragma once

#include <nanobind/eigen/dense.h>
#include <nanobind/nanobind.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <concepts>
#include <memory>
#include <stdexcept>
#include <string>
#include <utility>

#include "probedyn/core/result.hpp"
#include "probedyn/core/types.hpp"

// How numbers and failures cross between the two languages. Arrays are always copied.

namespace bindings {

namespace nb = nanobind;
using namespace nb::literals;
using namespace probedyn;
using Eigen::MatrixXd;
using Eigen::VectorXd;

/// Becomes probedyn.Error.
struct Error : std::runtime_error {
  using std::runtime_error::runtime_error;
};

inline void require(const Outcome& outcome, const std::string& context = "") {
  if (!outcome) throw Error(context + outcome.message);
}

template <std::move_constructible T>
T value_of(Result<T> result) {
  require(result.outcome());
  return *std::move(result);
}

/// An argument that takes whatever NumPy makes numbers of. None becomes NaN, and a matrix with one dimension
/// is a column.
template <Dense T>
struct Given : T {};

inline void require_size(const char* name, const VectorXd& values, Index size) {
  if (values.size() != size)
    throw Error(std::string(name) + " has " + std::to_string(values.size()) + " entries, but needs " +
                std::to_string(size));
}

template <Dense T>
bool convert_array(nb::handle source, T& values) {
  using Rows = Eigen::Matrix<double, Dynamic, Dynamic, Eigen::RowMajor>;
  static const nb::handle to_array =
      nb::object(nb::module_::import_("numpy").attr("ascontiguousarray")).release();
  try {
    const nb::object array = to_array(source, nb::handle(&PyFloat_Type));
    Py_buffer view;
    if (PyObject_GetBuffer(array.ptr(), &view, PyBUF_ND) != 0) throw nb::python_error();
    const std::unique_ptr<Py_buffer, void (*)(Py_buffer*)> release(&view, PyBuffer_Release);
    if (view.ndim > (T::IsVectorAtCompileTime ? 1 : 2)) return false;
    values =
        Rows::Map(static_cast<const double*>(view.buf), view.shape[0], view.ndim > 1 ? view.shape[1] : 1);
    return true;
  } catch (const std::exception&) {
    return false;
  }
}

}  // namespace bindings

namespace nanobind::detail {

template <probedyn::Dense T>
struct given_caster {
  NB_TYPE_CASTER(bindings::Given<T>, const_name("numpy.typing.ArrayLike"))

  bool from_python(handle source, uint8_t /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    return bindings::convert_array<T>(source, value);
  }
};

// Full specialisations, so that they come before nanobind's own for Eigen's types.
template <>
struct type_caster<bindings::Given<Eigen::VectorXd>> : given_caster<Eigen::VectorXd> {};
template <>
struct type_caster<bindings::Given<Eigen::MatrixXd>> : given_caster<Eigen::MatrixXd> {};

}  // namespace nanobind::detail
