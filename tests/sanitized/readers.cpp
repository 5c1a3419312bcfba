// A libFuzzer target for every reader that the project wrote. The first byte chooses one of those that the
// variable READERS lists, and the rest is its input.
#include <unistd.h>

#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "probedyn/estimate/sensor_learner.hpp"
#include "probedyn/io/checkpoint.hpp"
#include "probedyn/io/dynamics_json.hpp"
#include "probedyn/io/log.hpp"
#include "probedyn/io/mat.hpp"
#include "probedyn/io/model_json.hpp"
#include "probedyn/io/read_c_header.hpp"
#include "probedyn/io/read_path.hpp"
#include "probedyn/io/urdf.hpp"
#include "probedyn/models/mechanism.hpp"
#include "rig/commands.hpp"

namespace {

using namespace probedyn;

std::filesystem::path as_file(std::string_view bytes) {
  static const auto path =
      std::filesystem::temp_directory_path() / ("input" + std::to_string(::getpid()) + ".mat");
  std::ofstream(path, std::ios::binary) << bytes;
  return path;
}

/// A form feed starts another file.
void read_logs(std::string_view bytes, const LogColumns& columns) {
  const auto open = [&](const std::filesystem::path& name,
                        const std::vector<std::string>&) -> Result<LogText> {
    const std::size_t cut = bytes.find('\f');
    return LogText(
        [text = std::string(name == "a" ? bytes.substr(0, cut) : bytes.substr(cut + 1))]() mutable {
          return Result<std::string>(std::exchange(text, ""));
        });
  };
  std::vector<std::filesystem::path> names{"a", "b"};
  names.resize(bytes.find('\f') == std::string_view::npos ? 1 : 2);
  const Result<Log> log = read_log(names, columns, open);
  if (log && !log->replay([](const Eigen::VectorXd& sample, bool) {
        if (!sample.allFinite()) std::abort();
      }))
    std::abort();
}

/// Past the checksum, which would stop every change.
void read_checkpoint(std::string_view bytes) {
  static const SensorLearner blank(mechanism_model({.joints = 1, .angles = {0}}), 0.05, {},
                                   {.refit_effort = 150, .buffer = 256});
  auto learner = blank;
  static_cast<void>(load_bytes(std::string(bytes), learner));
  static const std::string whole = detail::to_bytes(blank);
  std::string changed = whole;
  for (std::size_t k = 0; k + 2 < bytes.size(); k += 3) {
    const auto place = static_cast<std::uint8_t>(bytes[k]) * 256U + static_cast<std::uint8_t>(bytes[k + 1]);
    changed[(place < 32768 ? place : whole.size() * 65536 - place + 32768) % whole.size()] = bytes[k + 2];
  }
  static_cast<void>(detail::from_bytes(changed, checkpoint_version, learner, "bytes"));
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  static const std::string_view readers = std::getenv("READERS");
  if (size == 0 || readers.find(data[0]) == std::string_view::npos) return -1;
  const std::string_view bytes(data + 1, size - 1);
  switch (data[0]) {
    case 'n': read_logs(bytes, {{"x"}, {"u"}}); break;
    case '1': read_logs(bytes, {{"2"}, {"3"}, "1"}); break;
    case 'l': examples::rig::read_cells(bytes, 2), examples::rig::read_target(bytes); break;
    case 'p': static_cast<void>(read_path(as_file(bytes), 2)); break;
    case 'h': static_cast<void>(read_c_header(as_file(bytes))); break;
    case 'm': static_cast<void>(read_model(as_file(bytes))); break;
    case 'd': static_cast<void>(read_dynamics(as_file(bytes))); break;
    case 'u': static_cast<void>(parse_urdf(std::string(bytes))); break;
    case 'M': static_cast<void>(read_log({as_file(bytes)}, {{"x"}, {"run.u"}}, open_mat_or_text)); break;
    case 'c': read_checkpoint(bytes); break;
    default: return -1;
  }
  return 0;
}
