#pragma once

#include <algorithm>
#include <cmath>
#include <iterator>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

#include "probedyn/nonlinear/detail/input_fit.hpp"
#include "probedyn/nonlinear/fit_model.hpp"

// Mechanisms whose joints are geared. Friction and gravity take most of each input there, and the little
// that is left for acceleration is lost in its noise. So these are fitted by their inputs.

namespace probedyn {

/// What joint_motion() needs to know of a mechanism that has no drawing.
inline Robot bare_joints(const MechanismOptions& options) {
  Robot robot{std::vector<Joint>(options.joints, {.kind = Joint::Kind::slide})};
  for (const Index i : options.angles) robot.joints[i].kind = Joint::Kind::hinge;
  return robot;
}

/// The inputs that a motion needs by a mechanism, or NaN where they do nothing. Its accelerations are
/// a = f + B u, so they are the least squares of that. `lag` is from a logged input to its force, in seconds.
inline InputComparison compare_inputs(const MechanismModel<>& model, const JointMotion& motion, double lag) {
  using Equations = detail::LagrangeEquations<double>;
  const Equations& equations = model.regressor().equations();
  const Index n = model.outputs(), m = model.inputs();
  Eigen::MatrixXd inputs = Eigen::MatrixXd::Constant(m, motion.size(), std::nan("")), A(2 * n, 2 * n),
                  B(2 * n, m);
  Eigen::VectorXd x(2 * n), f(2 * n), u(m);
  for (Index t = 0; t < motion.size(); ++t) {
    x << motion.q.col(t), motion.v.col(t);
    u = motion.u.col(t);
    model.linearise(x, u, A, B);
    model.drift(x, u, f);
    const Eigen::MatrixXd effect =
        (model.output_scale().cwiseInverse().asDiagonal() * B.bottomRows(n)).transpose();
    const auto inverse = invert_definite(square_of(effect));
    if (!inverse) continue;
    const Eigen::VectorXd missed = (motion.a.col(t) - f.tail(n)).cwiseQuotient(model.output_scale());
    inputs.col(t) = u + detail::times(*inverse, detail::times(effect, missed));
    // The logged inputs were smoothed, and with them the steps of dry friction.
    for (Index j = 0; j < m; ++j) {
      const Index joint = model.regressor().options().actuated[j];
      const double v = motion.v(joint, t);
      inputs(j, t) += (motion.slip(joint, t) - v / std::hypot(v, equations.friction_speed[joint])) *
                      model.parameters()(equations.index(Equations::dry, joint)) /
                      model.parameters()(equations.index(Equations::gain, j));
    }
  }
  return {motion, lag, std::move(inputs), model.regressor().options().actuated};
}

namespace detail {

/// For each joint by itself, the least squares of u = inertia a + viscous v + dry slip + load(q): a row of
/// those first three, times the sizes of their signals. The load is a parabola in each position.
inline Eigen::MatrixXd input_shares(const JointMotion& motion) {
  constexpr double ridge = 0.03;  // in a smooth move the acceleration looks much like a load
  const Index n = motion.q.rows();
  Eigen::MatrixXd shares = Eigen::MatrixXd::Zero(n, 3), signals(4 + 2 * n, motion.size());
  const Eigen::MatrixXd q = motion.q.colwise() - motion.q.rowwise().mean();
  for (Index j = 0; j < n; ++j) {
    signals << motion.a.row(j), motion.v.row(j), motion.slip.row(j), Eigen::RowVectorXd::Ones(motion.size()),
        q, q.cwiseAbs2();
    for (auto row : signals.rowwise()) row.normalize();
    const Eigen::MatrixXd gram = square_of(signals) + ridge * identity(signals.rows());
    shares.row(j) = ridged_solve(gram, times(signals, motion.u.row(j).transpose())).topRows(3).transpose();
  }
  return shares / std::sqrt(static_cast<double>(motion.size()));
}

/// Its typical accelerations are those that the inputs would give without friction and loads, so that the
/// prior allows for those.
inline MechanismModel<> geared_start(const MechanismOptions& options, const JointMotion& motion,
                                     const Eigen::MatrixXd& shares) {
  using Equations = LagrangeEquations<double>;
  constexpr double least_inertial_share = 0.05;  // of the friction
  constexpr double sharpness = 0.3;              // on the speed over which dry friction turns
  const Index n = options.joints;
  const auto size = [](const auto& row) { return std::sqrt(row.cwiseAbs2().mean()); };
  Eigen::MatrixXd features(3 * n, motion.size());
  features << motion.q, motion.v, motion.u;
  Scales<double> scales(3 * n, n);
  scales.centre.head(n) = motion.q.rowwise().mean();
  scales.reach = (features.colwise() - scales.centre).cwiseAbs().rowwise().maxCoeff().cwiseMax(1e-9);
  Eigen::VectorXd gains(n);
  for (Index j = 0; j < n; ++j) {
    const double friction = shares(j, 1) + shares(j, 2), sign = friction < 0 ? -1 : 1;
    gains(j) =
        sign * size(motion.a.row(j)) / std::max(sign * shares(j, 0), least_inertial_share * sign * friction);
    scales.output(j) = std::abs(gains(j)) * scales.reach(2 * n + j);
  }
  scales.reach.segment(n, n) *= sharpness;
  MechanismModel<> model = mechanism_model(options);
  model.calibrate(scales, false);
  for (Index j = 0; j < n; ++j)
    model.parameters()(model.regressor().equations().index(Equations::gain, j)) = gains(j);
  return model;
}

/// A sensor's variance from its third differences, and a process noise from the errors of the inputs.
inline FittedModel<MechanismModel<>> with_filter(const InputFit& fit, const JointMotion& motion,
                                                 const Batch& batch, Index delay) {
  constexpr double most_substeps = 64;
  const MechanismModel<>& model = fit.model;
  const Index n = model.outputs();
  Imperfections flaws(2 * n, n, n);
  Eigen::VectorXd x = Eigen::VectorXd::Zero(2 * n);
  x.head(n) = motion.q.rowwise().mean();
  Eigen::MatrixXd A(2 * n, 2 * n), B(2 * n, n);
  model.linearise(x, motion.u.col(0), A, B);
  flaws.delay = static_cast<double>(delay);
  flaws.process =
      B.bottomRows(n).cwiseAbs2().lazyProduct(compare_inputs(model, motion, fit.lag).rmse.cwiseAbs2());
  flaws.spread = model.regressor().scales().reach.head(2 * n);
  flaws.sensor = (noise_floor * flaws.spread.head(n)).cwiseAbs2();
  for (const Segment& segment : batch) {
    const auto y = [&](Index shift) { return segment.y.middleCols(shift, segment.length() - 3); };
    flaws.sensor += (y(3) - 3 * (y(2) - y(1)) - y(0)).rowwise().squaredNorm() /
                    (20 * static_cast<double>(rows_of(batch)));
  }
  std::vector<Index> measured(n);
  std::iota(measured.begin(), measured.end(), 0);
  return {model,
          {motion.dt, stable_substeps(A, motion.dt, most_substeps), measured, std::vector(n, delay)},
          flaws,
          x};
}

/// The linkages that may be, the likeliest first. An arm's joints seldom wrap, so where none is named an
/// angle they may all be hinges.
inline std::vector<InputFit> linkages_to_fit(const MechanismOptions& given, const JointMotion& motion) {
  MechanismOptions hinged = given;
  for (Index j = 0; j < given.joints && given.angles.empty(); ++j) hinged.angles.push_back(j);
  const Eigen::MatrixXd shares = input_shares(motion);
  const MechanismModel<> start = geared_start(hinged, motion, shares);
  std::vector<InputFit> fits;
  for (const Linkage linkage : {Linkage::on_turntable, Linkage::planar, Linkage::any}) {
    if (linkage == Linkage::any || (std::ssize(hinged.angles) == given.joints && given.joints > 1))
      fits.emplace_back(start, linkage);
  }
  if (given.angles.empty()) fits.emplace_back(geared_start(given, motion, shares), Linkage::any);
  return fits;
}

PROBEDYN_HEAVY LogFit<MechanismModel<>> fit_geared_to(const MechanismOptions& mechanism, const Dataset& data,
                                                      const JointMotion& motion, std::optional<double> delay,
                                                      const LogFitOptions& options) {
  constexpr Index most_columns = 1500, horizon = 31;
  // Along the logged path any linkage fits about as well, but only the right one holds beside it.
  constexpr double clearly_less = 0.2;  // in the mean logarithm of the inputs' errors
  const HeldOut held_out = held_out_by_place(data.size());
  std::vector<Index> all(motion.size()), columns;
  std::iota(all.begin(), all.end(), 0);
  std::ranges::copy_if(all, std::back_inserter(columns), [&](Index t) {
    return !held_out.has_place({}, std::lround(motion.times[t] / motion.dt));
  });
  std::vector<InputFit> fits = linkages_to_fit(mechanism, motion);
  std::vector<double> misfits(fits.size());
  Progress progress(options.progress);
  parallel_for(fits.size(), options.threads, [&](std::size_t k) {
    fits[k].fit(motion, some_of(columns, most_columns));
    misfits[k] = compare_inputs(fits[k].model, motion, fits[k].lag).rmse.array().log().mean();
    progress.add(0.15);
  });
  std::size_t best = 0;
  for (std::size_t k = 1; k < fits.size(); ++k) {
    if (std::isnan(misfits[best]) || misfits[k] < misfits[best] - clearly_less) best = k;
  }
  InputFit& fit = fits[best];

  // An input is held over its sample, so with no delay it acts half a sample late.
  const Index late =
      std::lround(delay.value_or(std::clamp<double>(fit.lag / motion.dt - 0.5, 0, max_found_delay)));
  const Batch batch = in_plant_units(aligned(data, std::vector(data.u.rows(), late), 0), data.scaling);
  FittedModel<MechanismModel<>> fitted = with_filter(fit, motion, batch, late);
  tune_filter(fitted, batch);
  const Eigen::ArrayXXd errors = errors_ahead(fitted, batch, horizon, &held_out);
  fit.fit(motion, some_of(all, most_columns));
  fitted.model.parameters() = fit.model.parameters();
  progress.add(1);
  return {std::move(fitted),
          errors.cols() > 0 ? errors.rightCols(1).sqrt().eval()
                            : Eigen::ArrayXXd::Constant(errors.rows(), 1, unlimited),
          0, data.size()};
}
PROBEDYN_PRECOMPILE(fit_geared_to);

}  // namespace detail

/// Whether each joint has its own input, and friction takes more of most of them than acceleration does.
inline bool is_geared(const MechanismOptions& mechanism, const JointMotion& motion) {
  if (motion.u.rows() != mechanism.joints) return false;
  for (Index j = 0; j < std::ssize(mechanism.actuated); ++j) {
    if (mechanism.actuated[j] != j) return false;
  }
  const Eigen::MatrixXd shares = detail::input_shares(motion);
  const Eigen::ArrayXd friction = (shares.col(1) + shares.col(2)).cwiseAbs();
  return 2 * (friction > shares.col(0).array().abs()).count() > mechanism.joints && (friction > 0).all();
}

/// Fits a mechanism that is_geared() to a log of its positions, whose `motion` is given too. The result has a
/// horizon of 0, and held-out errors from 16 to 31 samples ahead. `delay` is in samples. Where no joint
/// is named an angle, they are also tried as hinges.
template <SampleSource Source>
Result<LogFit<MechanismModel<>>> fit_geared(const MechanismOptions& mechanism, const Source& source,
                                            const JointMotion& motion, const LogFitOptions& options,
                                            std::optional<double> delay = {}) {
  if (Outcome valid = mechanism_model(mechanism).check(); !valid) return valid;
  if (source.states() != mechanism.joints || motion.q.rows() != mechanism.joints ||
      !is_geared(mechanism, motion))
    return {Status::invalid_option, "the log is not of geared joints with an input each"};
  const Result<Dataset> data = detail::dataset_to_fit(source, options);
  if (!data) return data.outcome();
  return detail::fit_geared_to(mechanism, *data, motion, delay, options);
}

}  // namespace probedyn
