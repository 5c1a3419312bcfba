#pragma once

#include <concepts>

namespace probedyn {

/// What an object's `serialise(Archive auto& archive)` member is given, both to save and to load.
///
///     archive(a, b, c);        // state: written when saving, overwritten when loading
///     archive.expect(n, dt);   // settings: written when saving, compared when loading
///
/// The arguments may be numbers, enums, strings, Eigen matrices, std::array, std::vector, std::optional, or
/// objects with their own `serialise`. io/checkpoint.hpp has the archives.
template <class A>
concept Archive = requires(A& archive, double value) {
  { A::loading } -> std::convertible_to<bool>;
  archive(value);
  archive.expect(value);
};

}  // namespace probedyn
