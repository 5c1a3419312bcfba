#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "probedyn/core/archive.hpp"
#include "probedyn/core/status.hpp"
#include "probedyn/core/types.hpp"

namespace probedyn::detail {

static_assert(std::endian::native == std::endian::little, "checkpoints are little-endian");

/// Saves to bytes, or loads from them. Integers, enums and booleans take 8 bytes on every machine; a
/// floating-point number keeps its own size; a container is its size followed by its elements.
template <bool Loading>
class ByteArchive {
 public:
  static constexpr bool loading = Loading;

  ByteArchive() = default;
  /// Format 1 has no headers on its sections, all of which are of version 1.
  explicit ByteArchive(std::string_view bytes, bool headers = true) : unread_(bytes), headers_(headers) {}

  template <class... Ts>
  void operator()(Ts&... values) {
    (transfer(values), ...);
  }

  template <class... Ts>
  void expect(Ts... values) {
    ByteArchive<false> expected;
    expected(values...);
    if constexpr (!Loading) {
      written_ += expected.bytes();
    } else if (unread_.starts_with(expected.bytes())) {
      unread_.remove_prefix(expected.bytes().size());
    } else {
      fail();
    }
  }

  template <class... Ts>
  void sized(Ts&... values) {
    const bool outer = std::exchange(keep_sizes_, true);
    (transfer(values), ...);
    keep_sizes_ = outer;
  }

  void require(bool holds) {
    if (Loading && !holds) fail();
  }

  /// A section is its name, its version, its length and its body.
  template <std::invocable<int> Body>
  void section(std::string_view name, int latest, Body body) {
    if (failed_) return;
    const bool outer_sizes = std::exchange(keep_sizes_, false);
    const std::string_view outer_name = std::exchange(section_, name);
    if (!headers_) {
      body(1);
    } else if constexpr (Loading) {
      load_section(name, latest, body);
    } else {
      expect(std::string(name), latest, std::size_t{0});
      const std::size_t start = written_.size();
      body(latest);
      const auto length = static_cast<std::int64_t>(written_.size() - start);
      std::memcpy(written_.data() + start - sizeof length, &length, sizeof length);
    }
    keep_sizes_ = outer_sizes;
    if (!failed_) section_ = outer_name;
  }

  /// Passes over the rest of the section, for a migration that rebuilds it from elsewhere.
  void skip_rest() { unread_ = {}; }

  /// Where loading failed, and whether that was for a version that this release does not know.
  std::string_view failed_section() const { return section_; }
  bool met_newer() const { return newer_; }

  const std::string& bytes() const { return written_; }

  /// Whether loading used every byte and met every expectation.
  bool matched() const { return !failed_ && unread_.empty(); }

 private:
  void fail() {
    failed_ = true;
    unread_ = {};
  }

  template <class Body>
  void load_section(std::string_view name, int latest, Body& body) {
    std::int64_t version = 0;
    expect(std::string(name));
    transfer(version);
    const std::size_t length = count(0);
    newer_ = version > latest;
    if (failed_ || newer_ || version < 1) return fail();
    const std::string_view rest = unread_.substr(length);
    unread_ = unread_.substr(0, length);
    body(static_cast<int>(version));
    if (!matched()) return fail();
    unread_ = rest;
  }

  void raw(void* data, std::size_t size) {
    if (size == 0) return;
    if constexpr (!Loading) {
      written_.append(static_cast<const char*>(data), size);
    } else if (size <= unread_.size()) {
      std::memcpy(data, unread_.data(), size);
      unread_.remove_prefix(size);
    } else {
      fail();
    }
  }

  /// A loaded count can be no larger than the bytes that remain, which bounds what a bad file can allocate.
  std::size_t count(std::size_t size) {
    transfer(size);
    if (Loading && size > unread_.size()) fail();
    return failed_ ? 0 : size;
  }

  template <class T>
  void transfer(T& value) {
    if constexpr (std::is_floating_point_v<T>) {
      raw(&value, sizeof value);
    } else if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
      auto wide = static_cast<std::int64_t>(value);
      raw(&wide, sizeof wide);
      if constexpr (Loading) value = static_cast<T>(wide);
    } else if constexpr (Dense<T>) {
      transfer_matrix(value);
    } else {
      value.serialise(*this);
    }
  }

  template <Dense M>
  void transfer_matrix(M& matrix) {
    Index rows = matrix.rows();
    Index cols = matrix.cols();
    (*this)(rows, cols);
    if constexpr (Loading) {
      const auto fits = [](Index size, int fixed) { return fixed == Dynamic ? size >= 0 : size == fixed; };
      const auto room = static_cast<Index>(unread_.size() / sizeof(typename M::Scalar));
      if (!fits(rows, M::RowsAtCompileTime) || !fits(cols, M::ColsAtCompileTime)) return fail();
      if (keep_sizes_ && (rows != matrix.rows() || cols != matrix.cols())) return fail();
      if (rows > 0 && cols > room / rows) return fail();
      matrix.resize(rows, cols);
    }
    raw(matrix.data(), static_cast<std::size_t>(matrix.size()) * sizeof(typename M::Scalar));
  }

  void transfer(std::string& text) {
    const std::size_t size = count(text.size());
    if constexpr (Loading) text.resize(size);
    raw(text.data(), size);
  }

  template <class T, std::size_t N>
  void transfer(std::array<T, N>& values) {
    for (T& value : values) transfer(value);
  }

  template <class T>
  void transfer(std::vector<T>& values) {
    const std::size_t size = count(values.size());
    if (keep_sizes_ && size != values.size()) return fail();
    if constexpr (Loading) values.resize(size);
    for (T& value : values) transfer(value);
  }

  template <class T>
  void transfer(std::optional<T>& value) {
    bool present = value.has_value();
    transfer(present);
    if constexpr (Loading) value = present ? std::optional<T>(std::in_place) : std::nullopt;
    if (value) transfer(*value);
  }

  std::string written_;
  std::string_view unread_;
  std::string_view section_;
  bool headers_ = true, keep_sizes_ = false, failed_ = false, newer_ = false;
};

using ByteWriter = ByteArchive<false>;
using ByteReader = ByteArchive<true>;

}  // namespace probedyn::detail
