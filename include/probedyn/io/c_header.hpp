#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

#include "probedyn/control/output_feedback.hpp"
#include "probedyn/core/input_limits.hpp"
#include "probedyn/io/detail/c_text.hpp"
#include "probedyn/io/detail/controller_template.hpp"
#include "probedyn/numerics/singular_values.hpp"

namespace probedyn {

struct CHeaderOptions {
  std::string prefix = "controller";  ///< starts every name in the header
  ChannelNames names;
  double sample_time = 0;  ///< 0 if unknown
  std::string note;        ///< for the opening comment, such as the certificate
  /// Of the commanded inputs. Any bound may be left out. With no bound and no safe input, the safe input is
  /// the operating point's, since nothing then says that zero is allowed.
  InputLimits inputs{};
};

namespace detail {

/// The map from the observer's state to the reading that moves it least. A designed law ends in one
/// integrator an output, and the reading that leaves those alone is its model's prediction. A lagged gain
/// gets its last reading.
inline Eigen::MatrixXd expected_reading(const FeedbackLaw& law) {
  const Index n = law.order();
  const Index p = law.outputs();
  constexpr double rank_tolerance = 1e-12;
  const Eigen::VectorXd size = law.L.cwiseAbs().colwise().maxCoeff();
  const Eigen::VectorXd unit = (size.array() > 0).select(size.cwiseInverse(), 0);
  const Eigen::MatrixXd L = law.L * unit.asDiagonal();
  const bool integrators =
      n >= p && law.B.bottomRows(p).isZero(0) && singular_values(L.bottomRows(p)).rank(rank_tolerance) == p;
  const Index rows = integrators ? p : n;
  const SingularValues parts = singular_values(L.bottomRows(rows));
  const Eigen::MatrixXd settling = (Eigen::MatrixXd::Identity(n, n) - law.A).bottomRows(rows);
  return unit.asDiagonal() * parts.inverse(parts.rank(rank_tolerance)).lazyProduct(settling);
}

}  // namespace detail

/// The text of a C header that computes what OutputFeedback does, keeps the input limits, and goes to the
/// safe input when its readings are lost.
inline Result<std::string> c_header(const FeedbackLaw& law, const CHeaderOptions& options = {}) {
  if (Outcome valid = check(law); !valid) return valid;
  const Index p = law.outputs();
  if (!detail::is_c_name(options.prefix)) {
    return {Status::invalid_option, "the prefix must be a letter, then letters, digits and underscores"};
  }
  const Index m = law.commanded;
  InputLimits limits = options.inputs;
  limits.max_norm = std::min(limits.max_norm, std::numeric_limits<double>::max());  // check() wants a bound
  if (Outcome valid = limits.check(m); !valid) return valid;
  if (limits.hold != 1)
    return {Status::invalid_option, "the controller acts at every sample, so hold must be 1"};

  const Bounds<double> box(limits.box, m);
  const auto or_zeros = [&](const std::vector<double>& list) -> Eigen::VectorXd {
    if (list.empty()) return Eigen::VectorXd::Zero(m);
    return Eigen::VectorXd::Map(list.data(), m);
  };
  Eigen::VectorXd safe = or_zeros(limits.safe);
  if (limits.safe.empty() && !box.active && std::isinf(options.inputs.max_norm)) safe = law.point.u.head(m);
  // Beyond any real signal, and short of the codes for an overload and of the range of a 32-bit double.
  const double largest = 1e12 * std::max({1.0, law.point.x.cwiseAbs().maxCoeff(),
                                          law.point.u.cwiseAbs().maxCoeff(), safe.cwiseAbs().maxCoeff()});
  const double reach = std::min(limits.max_norm, largest);
  const Eigen::VectorXd change = or_zeros(limits.max_change);

  const auto listed = [&](Index first, Index count) {
    std::vector<std::string> names;
    for (Index k = first; k < first + count; ++k) names.push_back(options.names.of(k, p));
    return count == 0 ? "none" : detail::c_comment_text(detail::joined(names, ", "));
  };
  const Index set_point = law.order() + law.pending();
  std::vector<std::string> tracked(p);
  std::vector<std::string> delays(law.inputs());
  for (Index i = 0; i < p; ++i) tracked[i] = law.gain.col(set_point + i).isZero(0) ? "0" : "1";
  for (Index j = 0; j < law.inputs(); ++j) delays[j] = std::to_string(law.delays[j]);
  const std::string period = ", every " + detail::brief(options.sample_time, 6) + " units of the log's time";
  return detail::fill_template(
      detail::c_header_template,
      {{"name", options.prefix},
       {"NAME", detail::in_capitals(options.prefix)},
       {"identity", std::to_string(1 + std::hash<std::string>()(detail::c_matrix(law.gain) +
                                                                detail::c_initialiser(law.point.x)) %
                                           999'999'999)},
       {"note", detail::c_comment_lines(detail::c_comment_text(options.note))},
       {"state_names", listed(0, p)},
       {"input_names", listed(p, law.commanded)},
       {"disturbance_names", listed(p + law.commanded, law.disturbances())},
       {"sample_time", options.sample_time > 0 ? period : ", at the rate of the log"},
       {"states", std::to_string(p)},
       {"inputs", std::to_string(law.inputs())},
       {"commanded", std::to_string(law.commanded)},
       {"disturbances", std::to_string(law.disturbances())},
       {"order", std::to_string(law.order())},
       {"known", std::to_string(law.gain.cols())},
       {"set_point", std::to_string(set_point)},
       {"tracked", detail::joined(tracked, ", ")},
       {"delays", detail::joined(delays, ", ")},
       {"largest", detail::c_number(largest)},
       {"safe", detail::c_initialiser(safe)},
       {"min", detail::c_initialiser(box.lower.cwiseMax(-reach))},
       {"max", detail::c_initialiser(box.upper.cwiseMin(reach))},
       {"max_change", detail::c_initialiser((change.array() < largest).select(change, 0))},
       {"max_norm", detail::c_number(m > 1 && reach < largest ? reach : 0)},
       {"x0", detail::c_initialiser(law.point.x)},
       {"u0", detail::c_initialiser(law.point.u)},
       {"periods", detail::c_initialiser(law.periods)},
       {"A", detail::c_matrix(law.A)},
       {"B", detail::c_matrix(law.B)},
       {"L", detail::c_matrix(law.L)},
       {"expected", detail::c_matrix(detail::expected_reading(law))},
       {"gain", detail::c_matrix(law.gain)},
       {"start", detail::c_matrix(law.start)}});
}

/// The text of a C header for feedback_law(layout, K, point).
inline Result<std::string> c_header(const LagLayout& layout, const Eigen::MatrixXd& K,
                                    const OperatingPoint& point, const CHeaderOptions& options = {}) {
  const Result<FeedbackLaw> law = feedback_law(layout, K, point);
  if (!law) return law.outcome();
  return c_header(*law, options);
}

}  // namespace probedyn
