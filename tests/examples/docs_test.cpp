#include <cctype>
#include <filesystem>
#include <string>
#include <vector>

#include "support/catch.hpp"
#include "support/process.hpp"

namespace docs_test {
namespace fs = std::filesystem;

std::string without_spaces(std::string text) {
  std::erase_if(text, [](unsigned char c) { return std::isspace(c) != 0; });
  return text;
}

std::vector<fs::path> files(const std::string& folder, const std::string& extension) {
  std::vector<fs::path> found;
  for (const auto& entry : fs::recursive_directory_iterator(fs::path(PROBEDYN_SOURCE_DIR) / folder)) {
    if (entry.path().extension() == extension) found.push_back(entry.path());
  }
  return found;
}

std::string joined(const std::vector<fs::path>& paths) {
  std::string text;
  for (const fs::path& path : paths) text += testing::read_file(path);
  return text;
}

TEST_CASE("every C++ sample in the docs is an excerpt of compiled code") {
  const std::string code = without_spaces(joined(files("examples", ".cpp")) + joined(files("tests", ".cpp")));
  const std::string docs =
      testing::read_file(PROBEDYN_SOURCE_DIR "/README.md") + joined(files("docs", ".md"));
  const std::string fence = "```cpp";
  for (std::size_t at = docs.find(fence); at != std::string::npos; at = docs.find(fence, at)) {
    at += fence.size();
    const std::string sample = docs.substr(at, docs.find("```", at) - at);
    INFO(sample);
    CHECK(code.find(without_spaces(sample)) != std::string::npos);
  }
}

TEST_CASE("every short example succeeds") {
  int ran = 0;
  for (const fs::path& source : files("examples", ".cpp")) {
    // compare_your_own writes files, and has a test of its own.
    if (source.parent_path().filename() != "examples" || source.stem() == "compare_your_own") continue;
    const testing::Finished finished = testing::run({testing::example(source.stem().string())});
    INFO(source.stem().string() << ": " << finished.out << finished.err);
    CHECK(finished.status == 0);
    ++ran;
  }
  CHECK(ran >= 8);
}

}  // namespace docs_test
