#include "rig/link.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <utility>

#include "probedyn/core/wording.hpp"
#include "rig/commands.hpp"

namespace examples::rig {
namespace {

using Event = Connection::Event;

constexpr std::string_view blanks = " \t\r";
constexpr std::size_t longest_line = 1 << 16, most_commands = 1000;
constexpr double largest_value = 1e100;   // sums of squares stay finite
constexpr double start_up_time = 10;      // s, for an interpreter to load or a board to reset
constexpr double opening_time = 0.25;     // s: a line begun by then may be stale, or may have lost its start
constexpr double reset_time = 3.5;        // s: a board that resets on opening has spoken again by then
constexpr double release_time = 1;        // s, for the safe input to leave
constexpr double plain_precision = 1e-4;  // the share of an input that nine digits may lose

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
      in_force_(to_vector(settings.safe_input)) {
  if (connection_.wire().kind == Wire::Kind::pipe) return;
  const auto is_lost = [](double value) {
    return std::abs(*probedyn::detail::parse_decimal(format_plain(value)) - value) >
           plain_precision * std::abs(value);
  };
  const std::string advice =
      " for a device, which is sent nine digits and no exponent; have the plant take other units";
  if (std::ranges::any_of(settings.safe_input, is_lost))
    throw BadInput("--safe-input is too small or too large" + advice);
  const double reach =
      probedyn::InputSet<double>(settings.input_limits(), settings.inputs).reach().minCoeff();
  if (reach < plain_precision) throw BadInput("--max-input is too small" + advice);
  const auto shortest_state = static_cast<std::size_t>(2 * settings.states);
  if (const std::string why = why_too_slow(shortest_state); !why.empty()) throw BadInput(why);
}

/// Empty if a state line of this length and the longest reply both pass within a sample.
std::string Link::why_too_slow(std::size_t state_bytes) const {
  constexpr std::size_t longest_number = most_plain_digits + 3;  // with a sign, a point and a separator
  const Wire& wire = connection_.wire();
  const double needed =
      wire.time_for(state_bytes + longest_number * static_cast<std::size_t>(settings_->inputs));
  if (options_.lock_step || needed <= settings_->dt) return "";
  return "at " + std::to_string(wire.baud) + " baud a state and its reply take " + seconds(needed) +
         ", which is longer than --dt; raise the rate, on the board and with --baud, to over " +
         std::to_string(std::llround(wire.baud * needed / settings_->dt));
}

std::string Link::line_for(const VectorXd& u) const {
  return write_numbers(u, ' ', connection_.wire().kind == Wire::Kind::pipe ? format_number : format_plain) +
         '\n';
}

Clock::time_point Link::deadline(double timeout) const {
  return Clock::now() + std::chrono::duration_cast<Clock::duration>(Seconds(timeout));
}

std::optional<std::string> Link::take_line() {
  for (std::size_t end = 0; (end = received_.find('\n')) != std::string::npos;) {
    std::string line = received_.substr(0, end);
    received_.erase(0, end + 1);
    if (!is_command(line) && !says_nothing(line)) return line;
    if (is_command(line) && commands_.size() < most_commands) commands_.push_back(std::move(line));
  }
  return std::nullopt;
}

bool Link::line_waiting() {
  if (received_.size() < longest_line) connection_.read(received_, {});
  const std::optional<std::string> line = take_line();
  if (line) received_.insert(0, *line + '\n');
  return line.has_value();
}

void Link::read_more(Clock::time_point end) {
  if (received_.size() > longest_line)
    throw Ending{"plant_nonsense", "the plant sent 64 KiB with no line end"};
  if (connection_.read(received_, end) == Event::closed)
    throw Ending{"plant_exited", "the plant closed the connection"};
}

Ending Link::silence(double time) const {
  const std::string hint = !received_.empty() ? "; it left unfinished " + in_ascii(received_)
                           : lines_ == 0      ? "; it must speak first, and flush each line"
                                              : "";
  return {"plant_silent", "the plant was silent for " + seconds(time) + hint};
}

std::string Link::await_line(double timeout) {
  for (const Clock::time_point end = deadline(timeout);;) {
    stop_if_requested();
    if (std::optional<std::string> line = take_line()) return *line;
    read_more(end);
    if (Clock::now() >= end && !line_waiting()) throw silence(timeout);
  }
}

/// The last state among this one and the lines that are waiting behind it.
std::string Link::latest_state(std::string line) {
  for (const Clock::time_point end = deadline(options_.timeout); line_waiting() && Clock::now() < end;) {
    if (std::string next = await_line(options_.timeout); fault_in(next).empty()) line = std::move(next);
  }
  return line;
}

/// Opening a port may cut a line, find stale ones, and reset the board. So the run starts on a state that was
/// begun after the opening, and all else is passed over. If none comes, the plant may be waiting for a reply.
/// On a cable it gets the safe input, to make it speak again. A pseudo-terminal loses no bytes, so there its
/// last state serves.
std::string Link::first_line_of_device() {
  const bool cable = connection_.wire().kind == Wire::Kind::cable;
  const bool doubts = cable || !options_.lock_step;
  const double patience = std::max({options_.timeout, start_up_time, 2 * (reset_time + settings_->dt)});
  const Clock::time_point end = deadline(patience);
  Clock::time_point reset = deadline(reset_time + settings_->dt);
  for (const Clock::time_point opened = deadline(doubts ? opening_time : 0); Clock::now() < opened;) {
    if (connection_.read(received_, opened) != Event::done) break;
  }

  // The last state of the opening, unless text follows it; and the last line that was no state.
  std::optional<std::string> old_state, nonsense;
  while (std::optional<std::string> line = take_line()) {
    old_state.reset();
    (fault_in(*line).empty() ? old_state : nonsense) = std::move(line);
  }
  bool begun_early = !received_.empty();
  const Clock::time_point finished_soon = deadline(opening_time);
  const bool heard = old_state || nonsense || begun_early;

  while (Clock::now() < end) {
    stop_if_requested();
    if (const std::size_t stop = received_.find('\n'); stop != std::string::npos) {
      std::string line = received_.substr(0, stop);
      received_.erase(0, stop + 1);
      const bool early = std::exchange(begun_early, false);
      if (is_command(line) && commands_.size() < most_commands) commands_.push_back(line);
      if (is_command(line) || says_nothing(line)) continue;
      old_state.reset();
      if (!fault_in(line).empty()) {
        nonsense = std::move(line);
      } else if (!early) {
        return latest_state(std::move(line));
      } else if (Clock::now() < finished_soon) {  // any later, and a reset has glued two lines together
        old_state = std::move(line);
      }
    } else if (Clock::now() >= reset) {
      if (!cable && old_state) return *old_state;
      if (cable && heard) write_safe_input();
      reset = end;
    } else {
      read_more(reset);
    }
  }
  if (!nonsense) throw silence(patience);
  throw Ending{"plant_nonsense", "the plant sent no state in " + seconds(patience) + ". Its last line, " +
                                     in_ascii(*nonsense) + ", " + fault_in(*nonsense) +
                                     (cable ? "; is --baud right?" : "")};
}

namespace {

/// A state line's numbers, and the mark that may follow them.
std::pair<std::optional<VectorXd>, Mark> read_state_line(std::string_view line, Index states) {
  line = probedyn::detail::trimmed(line, blanks);
  const std::size_t last_word = line.find_last_of(blanks) + 1;
  const std::optional<Mark> mark = mark_named(line.substr(last_word));
  return {read_cells(mark ? line.substr(0, last_word) : line, states), mark.value_or(Mark::clean)};
}

}  // namespace

/// Why a line is no state line; empty if it is one.
std::string Link::fault_in(const std::string& line) const {
  const std::optional<VectorXd> values = read_state_line(line, settings_->states).first;
  if (!values) return "is not numbers separated by spaces or by commas";
  const Index both = settings_->states + settings_->inputs;
  if (values->size() != settings_->states && values->size() != both) {
    return "has " + std::to_string(values->size()) + " numbers, where --states and --inputs call for " +
           std::to_string(settings_->states) + " or " + std::to_string(both);
  }
  return (values->array().abs() <= largest_value).all() ? "" : "has a value that is NaN or beyond 1e100";
}

Reading Link::receive() {
  const std::string line = lines_ > 0 ? await_line(options_.timeout)
                           : connection_.wire().kind == Wire::Kind::pipe
                               ? await_line(std::max(options_.timeout, start_up_time))
                               : first_line_of_device();
  line_bytes_ = line.size() + 1;
  if (const std::string why = lines_ == 0 ? why_too_slow(line_bytes_) : ""; !why.empty())
    throw Ending{"link_too_slow", why, Exit::bad_input};
  const Clock::time_point now = Clock::now();
  if (lines_++ > 0 && Seconds(now - arrival_).count() < settings_->dt / 2) ++quick_lines_;
  arrival_ = now;
  if (const std::string fault = fault_in(line); !fault.empty()) {
    throw Ending{"plant_nonsense",
                 "the plant's line " + std::to_string(lines_) + ", " + in_ascii(line) + ", " + fault};
  }
  const auto [numbers, mark] = read_state_line(line, settings_->states);
  const VectorXd values = numbers.value_or(VectorXd());
  const bool reports_input = values.size() > settings_->states;
  if (mark != Mark::clean) last_.resize(0);
  check_angles(values.head(settings_->states));
  return {last_.cwiseProduct(settings_->units()),
          reports_input ? values.tail(settings_->inputs).eval() : in_force_, mark,
          std::exchange(commands_, {})};
}

/// A sensor that wraps jumps by one turn, and no plant that can be followed adds a quarter of one to that. A
/// glitch makes two such leaps in a row.
void Link::check_angles(const VectorXd& x) {
  constexpr int most_leaps = 4;  // in a row
  Index leapt = -1;
  for (const Index i : settings_->angles) {
    if (last_.size() > 0 && std::abs(x(i) - last_(i)) > 1.25 * settings_->turn) leapt = i;
  }
  leaps_ = leapt >= 0 ? leaps_ + 1 : 0;
  if (leaps_ > most_leaps) {
    throw Ending{
        "plant_nonsense",
        "x" + std::to_string(leapt + 1) + " moves by more than a turn in each sample, so it is not in " +
            "the unit that was assumed. For degrees give --turn 360, and for counts their number in a turn"};
  }
  last_ = x;
}

/// No reply queues behind another, so that the safe input never has more than one line before it. False if
/// the plant has moved on meanwhile, which makes this reply stale.
bool Link::await_free_wire() {
  constexpr double glance = 1e-3;  // s
  for (const Clock::time_point end = deadline(options_.timeout); !connection_.drain(deadline(glance));) {
    stop_if_requested();
    if (line_waiting()) return false;
    if (Clock::now() >= end)
      throw Ending{"plant_silent",
                   "the last input did not leave the port within " + seconds(options_.timeout)};
  }
  return true;
}

VectorXd Link::send(const VectorXd& u) {
  const std::string line = line_for(u);
  const bool wire_free = await_free_wire();
  const double in_transit = connection_.wire().time_for(line_bytes_ + line.size());
  const bool moved_on = line_waiting();
  const bool overrun = moved_on || (!options_.lock_step && in_transit > settings_->dt);
  const Event event = wire_free ? connection_.write(line, deadline(options_.timeout)) : Event::done;
  if (event == Event::timed_out) {
    throw Ending{"plant_silent", "the plant read no input for " + seconds(options_.timeout)};
  }
  if (event == Event::closed && !moved_on) throw Ending{"plant_exited", "the plant closed the connection"};
  const double taken = Seconds(Clock::now() - arrival_).count() + in_transit;
  timing_.longest_reply = std::max(timing_.longest_reply, taken);
  timing_.overruns += overrun ? 1 : 0;
  timing_.late += overrun || taken > settings_->dt ? 1 : 0;
  const VectorXd unknown = VectorXd::Constant(u.size(), std::numeric_limits<double>::quiet_NaN());
  const VectorXd sent = wire_free ? read_numbers(line, " \n").value_or(unknown) : unknown;
  in_force_ = overrun ? unknown : sent;
  return sent;
}

bool Link::write_safe_input() {
  const std::string line = line_for(to_vector(settings_->safe_input));
  const Clock::time_point end = deadline(release_time + connection_.wire().time_for(2 * line.size()));
  return connection_.write(line, end) == Event::done && connection_.drain(end);
}

std::string Link::release() {
  if (!std::exchange(released_, true)) left_safe_ = write_safe_input();
  return connection_.close();
}

bool Link::can_wait() const {
  return options_.lock_step || (timing_.overruns == 0 && 2 * quick_lines_ > lines_);
}

}  // namespace examples::rig
