#pragma once

#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

#include "probedyn/io/replace_file.hpp"
#include "support/errors.hpp"

namespace examples {

/// The folder of --out. A list in it names the files that the last run wrote, and no other is ever replaced
/// or removed.
class OutputFolder {
 public:
  /// Throws BadInput unless every one of `names` may be written, and no file that is `given` would be
  /// removed.
  OutputFolder(std::filesystem::path folder, std::vector<std::string> names,
               const std::vector<std::filesystem::path>& given)
      : folder_(std::move(folder)), names_(std::move(names)) {
    if (folder_.empty()) return;
    std::ifstream list(folder_ / list_name);
    for (std::string name; std::getline(list, name);) {
      if (std::filesystem::path(name).filename() == name && std::filesystem::is_regular_file(folder_ / name))
        earlier_.push_back(name);
    }
    for (const auto* outputs : {&names_, &earlier_}) {
      for (const std::string& name : *outputs) {
        std::error_code absent;
        for (const std::filesystem::path& file : given) {
          if (std::filesystem::equivalent(file, folder_ / name, absent))
            throw BadInput("--out would replace the input " + file.string() + "; choose another folder");
        }
        if (std::ranges::count(earlier_, name) == 0 && std::filesystem::exists(folder_ / name))
          throw BadInput("--out would replace " + (folder_ / name).string() +
                         ", which is not from the last identify there; move it, or choose another folder");
      }
    }
  }

  /// Removes the last run's files, since its controller must not lie beside a refusal, and calls `write`.
  /// Returns the files that are worth showing.
  std::vector<std::string> fill(const std::invocable auto& write) const {
    if (folder_.empty()) return {};
    for (const std::string& name : earlier_) std::filesystem::remove(folder_ / name);
    record(names_);  // in case it is cut short
    write();
    std::vector<std::string> written = names_;
    std::erase_if(written, [&](const std::string& name) { return !std::filesystem::exists(folder_ / name); });
    record(written);
    std::erase_if(written, [](const std::string& name) { return name.ends_with(".gp"); });
    return written;
  }

 private:
  static constexpr const char* list_name = ".identify-files";

  void record(const std::vector<std::string>& names) const {
    std::string text;
    for (const std::string& name : names) text += name + '\n';
    if (const auto saved = probedyn::replace_file(folder_ / list_name, text); !saved)
      throw std::runtime_error(saved.message);
  }

  std::filesystem::path folder_;
  std::vector<std::string> names_, earlier_;
};

}  // namespace examples
