#pragma once

#include <unistd.h>

#include <cerrno>
#include <concepts>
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

/// Rows of numbers in bounded memory. Full blocks go to a nameless file in the temporary folder, so that a
/// long log is parsed once, even from a pipe, and every pass sees the same rows, even if the log still grows.
class RowStore {
 public:
  static constexpr std::size_t default_block_values = 1 << 20;

  explicit RowStore(std::size_t width, std::size_t block_values = default_block_values)
      : width_(width), block_(width * (block_values / width)) {}

  /// Reads the rows in order, a block at a time.
  class Cursor {
   public:
    explicit Cursor(const RowStore& store) : store_(&store) {}

    /// The next row, valid until the next call. Null at the end, and after a failure.
    const double* next() {
      const std::size_t block = position_ / store_->block_;
      const std::size_t offset = position_ % store_->block_;
      if (block == store_->stored_blocks_ && offset == store_->tail_.size()) return nullptr;
      if (block < store_->stored_blocks_ && offset == 0) outcome_ = store_->load(block, values_);
      if (!outcome_) return nullptr;
      position_ += store_->width_;
      return (block < store_->stored_blocks_ ? values_ : store_->tail_).data() + offset;
    }

    const Outcome& outcome() const { return outcome_; }

   private:
    const RowStore* store_;
    std::size_t position_ = 0;
    std::vector<double> values_;
    Outcome outcome_;
  };

  std::size_t size() const { return (stored_blocks_ * block_ + tail_.size()) / width_; }

  Outcome push_back(std::span<const double> row) {
    tail_.insert(tail_.end(), row.begin(), row.end());
    if (tail_.size() < block_) return {};
    if (!file_) file_.reset(open_nameless());
    if (!file_ || ::fseeko(file_.get(), offset_of(stored_blocks_), SEEK_SET) != 0 ||
        std::fwrite(tail_.data(), sizeof(double), block_, file_.get()) != block_ ||
        std::fflush(file_.get()) != 0) {
      return failure();
    }
    ++stored_blocks_;
    tail_.clear();
    return {};
  }

  /// Keeps the first `rows` rows.
  Outcome truncate(std::size_t rows) {
    if (const std::size_t block = rows * width_ / block_; block < stored_blocks_) {
      if (Outcome loaded = load(block, tail_); !loaded) return loaded;
      stored_blocks_ = block;
    }
    tail_.resize(rows * width_ % block_);
    return {};
  }

  template <std::invocable<const double*> Visit>
  Outcome for_each(Visit&& visit) const {
    Cursor cursor(*this);
    while (const double* row = cursor.next()) visit(row);
    return cursor.outcome();
  }

 private:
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

  off_t offset_of(std::size_t block) const { return static_cast<off_t>(block * block_ * sizeof(double)); }

  Outcome load(std::size_t block, std::vector<double>& values) const {
    values.resize(block_);
    const std::size_t bytes = block_ * sizeof(double);
    const ssize_t got = ::pread(::fileno(file_.get()), values.data(), bytes, offset_of(block));
    return got == static_cast<ssize_t>(bytes) ? Outcome() : failure();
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
