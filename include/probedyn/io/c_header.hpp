#pragma once

#include <algorithm>
#include <array>
#include <charconv>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "probedyn/control/lagged_controller.hpp"
#include "probedyn/learn/detail/wording.hpp"

namespace probedyn {

struct CHeaderOptions {
  std::string prefix = "controller";  ///< starts every name in the header
  ChannelNames names;
  double sample_time = 0;  ///< 0 if unknown
  std::string note;        ///< for the opening comment, such as the certificate
};

namespace detail {

inline constexpr std::string_view c_header_template =
    R"(/* Written by probedyn, header format 1. C89 or C++; needs no other file.
 * @note@
 *
 * u = u0 + K (s - s0). Mind the sign: dlqr returns the K of u = -K x.
 * s = x(t) ... x(t-L+1), then u(t-1) ... u(t-L+1), with L = @lags@; s0 repeats x0 and u0 likewise.
 * x: @state_names@
 * u: @input_names@
 * Call @name@_step once a sample@sample_time@.
 */
#ifndef @NAME@_H_INCLUDED
#define @NAME@_H_INCLUDED

#define @NAME@_STATES @states@
#define @NAME@_INPUTS @inputs@
#define @NAME@_LAGS @lags@

#if defined(__GNUC__)
#define @NAME@_FUNCTION static __attribute__((unused))
#else
#define @NAME@_FUNCTION static
#endif

static const double @name@_x0[@states@] = @x0@;
static const double @name@_u0[@inputs@] = @u0@;
static const double @name@_K[@inputs@][@order@] = {
    @K@};

/* Deviations from the operating point, newest first. */
typedef struct {
  double x[@lags@][@states@];
  double u[@lags@][@inputs@];
  int started;
} @name@_state;

/* Call before the first step, and after a reset of the plant or a gap. */
@NAME@_FUNCTION void @name@_reset(@name@_state *state) { state->started = 0; }

/* Takes the measurement x and writes the input u. The first step assumes that the plant has been at x under u0. */
@NAME@_FUNCTION void @name@_step(@name@_state *state, const double *x, double *u) {
  int age, i, j;
  for (age = @NAME@_LAGS - 1; age >= 0; --age) {
    const int shifts = state->started && age > 0;
    for (j = 0; j < @states@; ++j) state->x[age][j] = shifts ? state->x[age - 1][j] : x[j] - @name@_x0[j];
    for (j = 0; j < @inputs@; ++j) state->u[age][j] = shifts ? state->u[age - 1][j] : 0.0;
  }
  state->started = 1;
  for (i = 0; i < @inputs@; ++i) {
    const double *gain = @name@_K[i];
    double sum = 0.0;
    for (age = 0; age < @NAME@_LAGS; ++age) {
      for (j = 0; j < @states@; ++j) sum += *gain++ * state->x[age][j];
    }
    for (age = 1; age < @NAME@_LAGS; ++age) {
      for (j = 0; j < @inputs@; ++j) sum += *gain++ * state->u[age][j];
    }
    state->u[0][i] = sum;
    u[i] = @name@_u0[i] + sum;
  }
}

/* Call after a step if the plant got something other than its u: a clipped input, or one with dither. */
@NAME@_FUNCTION void @name@_applied(@name@_state *state, const double *u) {
  int i;
  for (i = 0; i < @inputs@; ++i) state->u[0][i] = u[i] - @name@_u0[i];
}

#endif
)";

/// Text that cannot end a comment, open another, splice lines or form a trigraph.
inline std::string c_comment_text(std::string text) {
  for (std::size_t k = 0; k < text.size(); ++k) {
    const char c = text[k];
    if (static_cast<unsigned char>(c) < ' ' || c == '*' || c == '\\' || c == '?') text[k] = '_';
    if (text.compare(k, 2, "\xE2\x80") == 0 || text.compare(k, 2, "\xE2\x81") == 0) {
      text.replace(k, 3, "_");  // the blocks that hold Unicode's text-direction controls
    }
  }
  return text;
}

inline std::string c_initialiser(const Eigen::VectorXd& values) {
  std::vector<std::string> numbers;
  for (const double value : values) {
    std::array<char, 32> text{};
    numbers.emplace_back(
        text.data(),
        std::to_chars(text.data(), text.data() + text.size(), value, std::chars_format::scientific).ptr);
  }
  return "{" + joined(numbers, ", ") + "}";
}

inline bool is_c_name(std::string_view name) {
  const auto letter = [](char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); };
  return !name.empty() && letter(name[0]) &&
         std::ranges::all_of(name, [&](char c) { return letter(c) || (c >= '0' && c <= '9') || c == '_'; });
}

/// Replaces each @key@, in one pass, so that a value is never taken for a key.
inline std::string fill_template(std::string_view text,
                                 const std::vector<std::pair<std::string_view, std::string>>& values) {
  std::string filled;
  for (std::size_t open = text.find('@'); open != std::string_view::npos; open = text.find('@')) {
    const std::size_t close = text.find('@', open + 1);
    filled += text.substr(0, open);
    for (const auto& [key, value] : values) {
      if (key == text.substr(open + 1, close - open - 1)) filled += value;
    }
    text.remove_prefix(close + 1);
  }
  return filled.append(text);
}

}  // namespace detail

/// The text of a C header that computes what LaggedController does.
inline Result<std::string> c_header(const LagLayout& layout, const Eigen::MatrixXd& K,
                                    const OperatingPoint& point, const CHeaderOptions& options = {}) {
  if (layout.states < 1 || layout.inputs < 1 || layout.lags < 1) return Status::wrong_size;
  if (const Status status = LaggedController(layout).set_policy(K, point); status != Status::ok)
    return status;
  if (!detail::is_c_name(options.prefix)) {
    return {Status::invalid_option, "the prefix must be a letter, then letters, digits and underscores"};
  }
  std::string capitals = options.prefix;
  for (char& c : capitals) c = c >= 'a' && c <= 'z' ? static_cast<char>(c - 'a' + 'A') : c;
  const auto listed = [&](Index first, Index count) {
    std::vector<std::string> names;
    for (Index k = first; k < first + count; ++k) names.push_back(options.names.of(k, layout.states));
    return detail::c_comment_text(detail::joined(names, ", "));
  };
  std::vector<std::string> rows;
  rows.reserve(static_cast<std::size_t>(K.rows()));
  for (Index i = 0; i < K.rows(); ++i) rows.push_back(detail::c_initialiser(K.row(i).transpose()));
  const std::string period = ", every " + detail::brief(options.sample_time, 6) + " units of the log's time";
  return detail::fill_template(
      detail::c_header_template,
      {{"name", options.prefix},
       {"NAME", capitals},
       {"note", detail::c_comment_text(options.note)},
       {"state_names", listed(0, layout.states)},
       {"input_names", listed(layout.states, layout.inputs)},
       {"sample_time", options.sample_time > 0 ? period : ", at the rate of the log"},
       {"states", std::to_string(layout.states)},
       {"inputs", std::to_string(layout.inputs)},
       {"lags", std::to_string(layout.lags)},
       {"order", std::to_string(layout.order())},
       {"x0", detail::c_initialiser(point.x)},
       {"u0", detail::c_initialiser(point.u)},
       {"K", detail::joined(rows, ",\n    ")}});
}

}  // namespace probedyn
