#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <string>
#include <string_view>
#include <system_error>

#include "probedyn/core/result.hpp"

namespace probedyn {

/// Gives `path` the new contents atomically (POSIX): after a crash or a power cut it holds the old contents
/// or the new, never a mixture. The bytes go to PATH.partial, are flushed to the disk, and are then renamed.
inline Outcome replace_file(const std::filesystem::path& path, std::string_view contents) {
  const std::string partial = path.string() + ".partial";
  const auto failure = [&] {
    const std::string reason = std::generic_category().message(errno);
    ::unlink(partial.c_str());
    return Outcome(Status::io_error, "cannot write " + path.string() + ": " + reason);
  };

  std::FILE* file = std::fopen(partial.c_str(), "wb");
  if (file == nullptr) return failure();
  const bool stored = std::fwrite(contents.data(), 1, contents.size(), file) == contents.size() &&
                      std::fflush(file) == 0 && ::fsync(::fileno(file)) == 0;
  if (std::fclose(file) != 0 || !stored || std::rename(partial.c_str(), path.c_str()) != 0) return failure();

  // The rename itself lasts only once the folder is flushed too.
  const int folder = ::open(path.has_parent_path() ? path.parent_path().c_str() : ".", O_RDONLY);
  if (folder >= 0) {
    ::fsync(folder);
    ::close(folder);
  }
  return {};
}

}  // namespace probedyn
