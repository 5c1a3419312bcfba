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
  // A last line with no line end was cut short by a kill.
  for (std::int64_t number = 2; std::getline(file, line) && !file.eof(); ++number) {
    const VectorXd values = read_numbers(line, ",").value_or(VectorXd());
    if (values.size() != 1 + n + m || !values.head(1 + n).allFinite()) {
      throw BadInput(path_.string() + ", line " + std::to_string(number) + ": the row is damaged");
    }
    last_row_ = std::exchange(end_, end_ + std::ssize(line) + 1);
    visit({std::llround(values(0) / settings_->dt), values.segment(1, n), values.tail(m)});
  }
}

void LogFile::append(const Row& row) {
  std::array<char, 32> time{};
  const double t = static_cast<double>(row.tick) * settings_->dt;
  std::to_chars(time.data(), &time.back(), t, std::chars_format::general, 14);
  write_line(time.data() + (',' + write_numbers(row.x, ',') + ',' + write_numbers(row.u, ',')));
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
