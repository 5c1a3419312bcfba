#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace testing {

/// A new empty folder, removed with the object.
class Scratch {
 public:
  Scratch();
  ~Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  std::string operator/(const std::string& name) const { return (path_ / name).string(); }

  /// Writes a file in the folder and returns its path.
  std::string write(const std::string& name, const std::string& contents) const;

 private:
  std::filesystem::path path_;
};

std::string read_file(const std::filesystem::path& path);

struct Finished {
  int status = 0;  ///< the exit status, or 128 plus the signal
  std::string out;
  std::string err;
};

/// Runs a program, found on PATH, with no shell.
Finished run(std::vector<std::string> command);

/// The path of a built example.
std::string example(const std::string& name);

}  // namespace testing
