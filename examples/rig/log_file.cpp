#include "rig/log_file.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <array>
#include <charconv>
#include <cmath>
#include <fstream>
#include <stdexcept>

#include "probedyn/learn/samples.hpp"
#include "rig/text.hpp"
#include "support/errors.hpp"

namespace examples::rig {

constexpr const char* comment_start = "# ";
constexpr std::string_view stage_start = "# stage: ", target_start = "# target: ";

LogFile::LogFile(std::filesystem::path path, const Settings& settings)
    : path_(std::move(path)),
      settings_(&settings),
      file_(::open(path_.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666)) {
  if (!file_) throw BadInput("cannot write " + path_.string() + ": " + system_reason());
  if (::flock(file_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    throw BadInput(path_.string() + " is in use by a run that is still going");
  }
  size_ = ::lseek(file_.get(), 0, SEEK_END);
}

std::string LogFile::header() const {
  std::string text = "t";
  for (Index k = 0; k < settings_->states + settings_->inputs; ++k) {
    text += "," + probedyn::ChannelNames().of(k, settings_->states);
  }
  return text;
}

void LogFile::start() {
  end_ = 0;
  write_line(header());
}

void LogFile::read(const std::function<void(const Row&)>& visit) {
  const Index n = settings_->states;
  const Index m = settings_->inputs;
  std::ifstream file(path_, std::ios::binary);
  std::string line;
  if (!std::getline(file, line) || line != header()) {
    throw BadInput(path_.string() + " does not start with the header " + header());
  }
  end_ = std::ssize(line) + 1;
  stage_ = stage_before_ = "";
  std::string new_stage, target, comment;  // the lines above this row
  // A last line with no line end was cut short by a kill.
  for (std::int64_t number = 2; std::getline(file, line) && !file.eof(); ++number) {
    if (line.starts_with(comment_start) && comment.empty()) {
      (line.starts_with(stage_start) && new_stage.empty() ? new_stage
       : line.starts_with(target_start) && target.empty() ? target
                                                          : comment) = line + '\n';
      continue;
    }
    const VectorXd values = read_numbers(line, ",").value_or(VectorXd());
    const std::string_view note = probedyn::detail::trimmed(comment, "# \n");
    const std::string_view word = note.substr(0, note.find(' '));
    const std::optional<Mark> mark = mark_named(word);
    const VectorXd noted = read_numbers(note.substr(word.size()), " ").value_or(VectorXd());
    if (values.size() != 1 + n + m || !values.head(1 + n).allFinite() || !mark ||
        noted.size() != (mark == Mark::saturated ? m : 0)) {
      throw BadInput(path_.string() + ", line " + std::to_string(number) + ": the row is damaged");
    }
    last_row_ = std::exchange(end_, end_ + std::ssize(new_stage + target + comment + line) + 1);
    stage_before_ = stage_;
    if (!new_stage.empty()) stage_ = probedyn::detail::trimmed(new_stage.substr(stage_start.size()), "\n");
    visit(
        {std::llround(values(0) / settings_->dt), values.segment(1, n),
         noted.size() > 0 ? noted : VectorXd(values.tail(m)), *mark, stage_,
         read_numbers(target.empty() ? "" : target.substr(target_start.size()), " \n").value_or(VectorXd())});
    new_stage = target = comment = "";
  }
}

void LogFile::append(const Row& row) {
  std::array<char, 32> time{};
  const double t = static_cast<double>(row.tick) * settings_->dt;
  std::to_chars(time.data(), &time.back(), t, std::chars_format::general, 14);
  const bool saturated = row.mark == Mark::saturated;
  stage_before_ = std::exchange(stage_, row.stage);
  std::string text = stage_ == stage_before_ ? "" : std::string(stage_start) + stage_ + '\n';
  if (row.target.size() > 0) text += std::string(target_start) + write_numbers(row.target, ' ') + '\n';
  if (row.mark != Mark::clean) {
    text += comment_start + std::string(mark_words[static_cast<std::size_t>(row.mark)]) +
            (saturated ? ' ' + write_numbers(row.u, ' ') : "") + '\n';
  }
  const VectorXd u = saturated ? VectorXd::Constant(row.u.size(), std::nan("")) : row.u;
  write_line(text + time.data() + ',' + write_numbers(row.x, ',') + ',' + write_numbers(u, ','));
}

void LogFile::write_line(const std::string& line) {
  const std::string text = line + '\n';
  errno = ENOSPC;  // a short write sets none
  const bool placed = size_ == end_ || ::ftruncate(file_.get(), end_) == 0;
  size_ = end_ + std::ssize(text);
  if (!placed || ::write(file_.get(), text.data(), text.size()) != std::ssize(text)) {
    throw std::runtime_error("cannot write " + path_.string() + ": " + system_reason());
  }
  last_row_ = std::exchange(end_, size_);
}

void LogFile::sync() const {
  if (::fsync(file_.get()) != 0)
    throw std::runtime_error("cannot flush " + path_.string() + ": " + system_reason());
}

}  // namespace examples::rig
