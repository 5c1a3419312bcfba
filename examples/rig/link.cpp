#include "rig/link.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "probedyn/learn/detail/wording.hpp"
#include "rig/text.hpp"

namespace examples::rig {
namespace {

using Event = Connection::Event;

constexpr std::string_view blanks = " \t\r";
constexpr std::size_t longest_line = 1 << 16;
constexpr double largest_value = 1e100;  // sums of squares stay finite
constexpr double start_up_time = 10;     // s, for an interpreter to load or a board to reset

std::string seconds(double time) { return probedyn::detail::brief(time) + " s"; }

/// A wrong baud rate gives bytes that are no text in any encoding.
std::string in_ascii(std::string text) {
  std::ranges::replace_if(text, [](unsigned char byte) { return byte > '~'; }, '?');
  return probedyn::detail::shown(text);
}

/// An empty line, or a comment.
bool says_nothing(std::string_view line) {
  line = probedyn::detail::trimmed(line, blanks);
  return line.empty() || line.starts_with('#');
}

}  // namespace

void stop_if_requested() {
  if (const int number = stop_signal(); number != 0) {
    throw Ending{"interrupted",
                 "stopped by signal " + std::to_string(number) + " (" + ::strsignal(number) + ")",
                 Exit::other};
  }
}

Link::Link(const LinkOptions& options, const Settings& settings)
    : options_(options),
      settings_(&settings),
      connection_(options.endpoint),
      in_force_(to_vector(settings.safe_input)) {}

Clock::time_point Link::deadline(double timeout) const {
  return Clock::now() + std::chrono::duration_cast<Clock::duration>(Seconds(timeout));
}

std::optional<std::string> Link::take_line() {
  for (std::size_t end = 0; (end = received_.find('\n')) != std::string::npos;) {
    std::string line = received_.substr(0, end);
    received_.erase(0, end + 1);
    if (!says_nothing(line)) return line;
  }
  return std::nullopt;
}

bool Link::line_waiting() {
  if (received_.size() < longest_line) connection_.read(received_, {});
  const std::optional<std::string> line = take_line();
  if (line) received_.insert(0, *line + '\n');
  return line.has_value();
}

std::string Link::await_line(double timeout) {
  for (const Clock::time_point end = deadline(timeout);;) {
    stop_if_requested();
    if (std::optional<std::string> line = take_line()) return *line;
    if (received_.size() > longest_line)
      throw Ending{"plant_nonsense", "the plant sent 64 KiB with no line end"};
    const Event event = connection_.read(received_, end);
    if (event == Event::closed) throw Ending{"plant_exited", "the plant closed the connection"};
    if (Clock::now() < end || line_waiting()) continue;
    const std::string hint = !received_.empty() ? "; it left unfinished " + in_ascii(received_)
                             : lines_ == 0      ? "; it must speak first, and flush each line"
                                                : "";
    throw Ending{"plant_silent", "the plant was silent for " + seconds(timeout) + hint};
  }
}

/// A device may have been talking before it was opened, so its old lines and one broken line are passed over.
std::string Link::first_line() {
  std::string line = await_line(std::max(options_.timeout, start_up_time));
  if (options_.endpoint.device.empty()) return line;
  for (const Clock::time_point end = deadline(options_.timeout); line_waiting() && Clock::now() < end;) {
    line = await_line(options_.timeout);
  }
  if (fault_in(line).empty()) return line;
  try {
    return await_line(options_.timeout);
  } catch (const Ending&) {
    stop_if_requested();
    return line;
  }
}

/// Why a line is no state line; empty if it is one.
std::string Link::fault_in(const std::string& line) const {
  const std::optional<VectorXd> values = read_numbers(line, blanks);
  if (!values) return "is not numbers separated by spaces";
  const Index both = settings_->states + settings_->inputs;
  if (values->size() != settings_->states && values->size() != both) {
    return "has " + std::to_string(values->size()) + " numbers, where --states and --inputs call for " +
           std::to_string(settings_->states) + " or " + std::to_string(both);
  }
  return (values->array().abs() <= largest_value).all() ? "" : "has a value that is NaN or beyond 1e100";
}

Reading Link::receive() {
  const std::string line = lines_ == 0 ? first_line() : await_line(options_.timeout);
  const Clock::time_point now = Clock::now();
  if (lines_++ > 0 && Seconds(now - arrival_).count() < settings_->dt / 2) ++quick_lines_;
  arrival_ = now;
  if (const std::string fault = fault_in(line); !fault.empty()) {
    throw Ending{"plant_nonsense",
                 "the plant's line " + std::to_string(lines_) + ", " + in_ascii(line) + ", " + fault};
  }
  const VectorXd values = read_numbers(line, blanks).value_or(VectorXd());
  const bool reports_input = values.size() > settings_->states;
  return {values.head(settings_->states), reports_input ? values.tail(settings_->inputs).eval() : in_force_};
}

void Link::send(const VectorXd& u) {
  const bool overrun = line_waiting();
  const Event event = connection_.write(write_numbers(u, ' ') + '\n', deadline(options_.timeout));
  if (event == Event::timed_out) {
    throw Ending{"plant_silent", "the plant read no input for " + seconds(options_.timeout)};
  }
  if (event == Event::closed && !overrun) throw Ending{"plant_exited", "the plant closed the connection"};
  const double taken = Seconds(Clock::now() - arrival_).count();
  timing_.longest_reply = std::max(timing_.longest_reply, taken);
  timing_.overruns += overrun ? 1 : 0;
  timing_.late += overrun || taken > settings_->dt ? 1 : 0;
  in_force_ = u;
  if (overrun) in_force_.setConstant(std::numeric_limits<double>::quiet_NaN());
}

std::string Link::release() {
  if (!std::exchange(released_, true)) {
    const std::string line = write_numbers(to_vector(settings_->safe_input), ' ') + '\n';
    left_safe_ = connection_.write(line, deadline(1)) == Event::done;
  }
  return connection_.close();
}

bool Link::can_wait() const {
  return options_.lock_step || (timing_.overruns == 0 && 2 * quick_lines_ > lines_);
}

}  // namespace examples::rig
