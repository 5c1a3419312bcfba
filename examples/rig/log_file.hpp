#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>

#include "rig/descriptor.hpp"
#include "rig/settings.hpp"

namespace examples::rig {

struct Row {
  std::int64_t tick = 0;  ///< the time over dt; it jumps at a seam
  VectorXd x, u;
  Mark mark = Mark::clean;  ///< of x
  std::string stage{};      ///< of the loop when it chose u; empty in the log of an older release
  VectorXd target{};        ///< that was set just before u was chosen, if one was
};

/// The CSV log, t,x1,...,u1,..., locked against other runs. Each row is one write to the system, so a row
/// survives the program being killed. A new stage, a new target and a mark are comments above their row. A
/// saturated row's inputs stand there too, and are NaN in the row, so that no reader learns from it.
class LogFile {
 public:
  /// Creates the file if need be. Throws BadInput if another run has it.
  LogFile(std::filesystem::path path, const Settings& settings);

  /// Empties the file and writes the header.
  void start();

  /// Visits the complete rows. The next append goes after them. Throws BadInput at a row that rig did not
  /// write.
  void read(const std::function<void(const Row&)>& visit);

  void append(const Row& row);

  /// Makes the next append take the place of the last row.
  void reopen_last_row() { end_ = last_row_, stage_ = stage_before_; }

  /// Flushes to the disk. Any thread may call it.
  void sync() const;

 private:
  std::string header() const;
  void write_line(const std::string& line);

  std::filesystem::path path_;
  const Settings* settings_;
  Descriptor file_;
  off_t last_row_ = 0, end_ = 0;  // where the last row starts, and where the next will
  off_t size_ = 0;
  std::string stage_, stage_before_;  // of the last row, and of the one before it
};

}  // namespace examples::rig
