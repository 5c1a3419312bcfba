#pragma once

#include <string>
#include <vector>

#include "probedyn/io/log.hpp"
#include "support/catch.hpp"
#include "support/process.hpp"

// Reads logs that are given as text.

namespace log_texts {

using namespace probedyn;

inline Result<Log> open(const std::vector<std::string>& texts, const LogColumns& columns) {
  const testing::Scratch scratch;
  std::vector<std::filesystem::path> files;
  files.reserve(texts.size());
  for (const std::string& text : texts) {
    files.emplace_back(scratch.write("log" + std::to_string(files.size()) + ".csv", text));
  }
  return read_log(files, columns);
}

/// The samples as text, with a bar before each segment, or the error.
inline std::string read(const std::vector<std::string>& texts,
                        const LogColumns& columns = {{"x"}, {"u"}, "t"}) {
  const Result<Log> log = open(texts, columns);
  if (!log) return log.message();
  std::string samples;
  REQUIRE(log->replay([&](const Eigen::VectorXd& sample, bool starts) {
    for (Index k = 0; k < sample.size(); ++k)
      samples += (k > 0 ? ":" : starts ? "|" : " ") + detail::brief(sample(k), 9);
  }));
  return samples;
}

inline const LogColumns by_name{{"x"}, {"u"}, ""};

inline std::string notes(const std::string& text, const LogColumns& columns = by_name) {
  const Result<Log> log = open({text}, columns);
  return log ? detail::joined(log->notes(), "\n") : log.message();
}

inline bool says(const std::string& message, const std::string& part) {
  UNSCOPED_INFO(message);
  return message.find(part) != std::string::npos;
}

}  // namespace log_texts
