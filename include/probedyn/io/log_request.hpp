#pragma once

#include <algorithm>
#include <cerrno>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <functional>
#include <memory>
#include <string>
#include <system_error>
#include <vector>

#include "probedyn/core/box.hpp"
#include "probedyn/io/detail/log_layout.hpp"

// What read_log() is asked.

namespace probedyn {

/// The most states and inputs, together, that a log may be asked for.
inline constexpr std::size_t max_log_columns = 200;

/// The columns to read: by their names in the header, or by their numbers, counted from 1.
struct LogColumns {
  std::vector<std::string> states;
  std::vector<std::string> inputs;
  std::string time;  ///< if empty, a column that is named like a clock serves where it advances evenly
  double dt = 0;     ///< the sample time of a log that has no clock
  /// The stretch of each file to use, by its clock. Times of day, and rows with no clock, count from the
  /// first row.
  double from = -unlimited, to = unlimited;
};

/// Gives the next part of a file's text, and nothing at its end. The first part holds the header.
using LogText = std::function<Result<std::string>()>;
/// Opens a file from which some columns are wanted. io/mat.hpp has one for MAT files.
using LogOpener =
    std::function<Result<LogText>(const std::filesystem::path&, const std::vector<std::string>&)>;

inline Result<LogText> open_text(const std::filesystem::path& path,
                                 const std::vector<std::string>& /*wanted*/) {
  const auto unreadable = [path] {
    return Outcome(Status::io_error,
                   "cannot read " + path.string() + ": " + std::generic_category().message(errno));
  };
  const auto stream = std::make_shared<std::ifstream>(path, std::ios::binary);
  if (!stream->is_open()) return unreadable();
  return LogText([=]() -> Result<std::string> {
    std::string bytes(detail::head_bytes, '\0');
    bytes.resize(static_cast<std::size_t>(stream->read(bytes.data(), std::ssize(bytes)).gcount()));
    if (stream->bad()) return unreadable();
    return bytes;
  });
}

/// Whether two logs were sampled at one rate. A sample time of zero is unknown, and agrees with any.
inline bool same_sample_time(double a, double b) {
  return a == 0 || b == 0 || std::abs(a - b) <= 0.1 * std::max(a, b);
}

}  // namespace probedyn
