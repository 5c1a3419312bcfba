#pragma once

#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <system_error>
#include <vector>

#include "probedyn/core/result.hpp"

namespace probedyn::detail {

/// Rows of numbers in bounded memory. Past 8 MB they go to a nameless file in the temporary folder, so that a
/// long log is parsed once, even from a pipe, and every pass sees the same rows, even if the log still grows.
class RowStore {
 public:
  explicit RowStore(std::size_t width) : width_(width), block_(width * (block_values / width)) {}

  std::size_t size() const { return (stored_blocks_ * block_ + tail_.size()) / width_; }

  Outcome push_back(std::span<const double> row) {
    tail_.insert(tail_.end(), row.begin(), row.end());
    if (tail_.size() < block_) return {};
    if (!file_) file_.reset(open_nameless());
    if (!file_ || std::fwrite(tail_.data(), sizeof(double), block_, file_.get()) != block_ ||
        std::fflush(file_.get()) != 0) {
      return failure();
    }
    ++stored_blocks_;
    tail_.clear();
    return {};
  }

  /// Calls visit(const double*) on each row.
  template <class Visit>
  Outcome for_each(Visit&& visit) const {
    const auto visit_all = [&](const std::vector<double>& values) {
      for (std::size_t k = 0; k < values.size(); k += width_) visit(values.data() + k);
    };
    std::vector<double> values(stored_blocks_ > 0 ? block_ : 0);
    const std::size_t bytes = block_ * sizeof(double);
    for (std::size_t k = 0; k < stored_blocks_; ++k) {
      const ssize_t got = ::pread(::fileno(file_.get()), values.data(), bytes, static_cast<off_t>(k * bytes));
      if (got != static_cast<ssize_t>(bytes)) return failure();
      visit_all(values);
    }
    visit_all(tail_);
    return {};
  }

 private:
  static constexpr std::size_t block_values = 1 << 20;

  struct Close {
    void operator()(std::FILE* file) const { std::fclose(file); }
  };

  static std::FILE* open_nameless() {
    std::error_code error;
    std::string name = (std::filesystem::temp_directory_path(error) / "probedyn-XXXXXX").string();
    const int descriptor = error ? -1 : ::mkstemp(name.data());
    if (descriptor < 0) return nullptr;
    ::unlink(name.c_str());
    return ::fdopen(descriptor, "w+b");
  }

  static Outcome failure() {
    return {Status::io_error,
            "a long log needs room in the temporary folder (set TMPDIR to choose another): " +
                std::generic_category().message(errno)};
  }

  std::size_t width_;
  std::size_t block_;
  std::size_t stored_blocks_ = 0;
  std::vector<double> tail_;
  std::unique_ptr<std::FILE, Close> file_;
};

}  // namespace probedyn::detail
