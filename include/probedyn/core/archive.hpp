#pragma once

#include <concepts>

namespace probedyn {

/// What an object's `serialise(Archive auto& archive)` member is given, both to save and to load.
///
///     archive(a, b, c);          // state: written when saving, overwritten when loading
///     archive.sized(A, b);       // the same, but a loaded matrix or list must have the size that it has now
///     archive.expect(n, dt);     // settings: written when saving, compared when loading
///     archive.require(k < n);    // fails the load unless what was loaded makes sense
///     archive.section("name", 2, [&](int version) { ... });
///
/// A section is saved with its name and the given version. When loading, its body is told the version that
/// was stored, and migrates from it. The arguments may be numbers, enums, strings, Eigen matrices,
/// std::array, std::vector, std::optional, or objects with their own `serialise`. byte_archive.hpp has the
/// archives.
template <class A>
concept Archive = requires(A& archive, double value, void (*body)(int)) {
  { A::loading } -> std::convertible_to<bool>;
  archive(value);
  archive.sized(value);
  archive.expect(value);
  archive.require(true);
  archive.section("", 1, body);
};

}  // namespace probedyn
