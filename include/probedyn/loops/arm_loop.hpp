#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numbers>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "probedyn/loops/detail/arm_policy.hpp"
#include "probedyn/loops/flat_loop.hpp"

namespace probedyn {

/// A limit that is left out is the robot's own.
struct ArmOptions {
  double dt = 0;  ///< the sample time, s
  InputLimits inputs{};
  Box limits{};  ///< on the positions. The loop knows of no obstacle, so they must keep the arm clear
  std::vector<double> speed_limits{};
  std::vector<double> target{};     ///< if empty, it explores until it is given a target or a path
  std::vector<double> tolerance{};  ///< how near counts as there; 0.01 if empty
  double exploration = 4;           ///< the most seconds of it before a target or a path
  double bandwidth = 75;            ///< the most, in rad/s
  int candidates = 100;             ///< the most weighed for an exploring move; 1 makes it random
  std::optional<double> delay{};    ///< samples before an input acts; from the data if empty
  std::uint64_t seed = 0;
  SupervisorOptions supervisor{};
};

/// The FlatLoop, set up for a robot arm whose joints take torques. From its first sample it holds the arm
/// against gravity, explores by informative moves, and then goes to targets and follows paths. It never stops
/// learning. The safe input lets an arm fall, so the caller must close its brakes on a fault.
class ArmLoop : public FlatLoop<ArmObserver, detail::ArmPolicy> {
 public:
  ArmLoop(const Robot& robot, const ArmOptions& options) : ArmLoop(complete(robot, options)) {}

  const TorqueLearner& learner() const { return observer_.learner(); }
  const Eigen::VectorXd& state() const { return observer_.state(); }
  const Eigen::VectorXd& target() const { return policy_.goal(); }  ///< where the joints should be now

  /// Whether the arm is at its target or on its path by readings that are believed, and the sample from
  /// which.
  bool reached() const { return stage() == Stage::holding && supervisor_.believes_readings(); }
  std::optional<std::int64_t> reached_at() const {
    return reached() ? std::optional(policy_.arrival()) : std::nullopt;
  }

  /// The farthest that a joint has been from the latest path, since its first time.
  double path_error() const { return policy_.path_error(); }

  /// The likeliest reason why it is not, and what to try. It allocates.
  std::string shortfall(const ChannelNames& names = {}) const {
    if (!outcome_ || reached()) return outcome_.message;
    if (!supervisor_.believes_readings()) return describe(supervisor_.doubt(), names);
    if (stage() == Stage::exploring)
      return "the run ended while the arm was still being explored. Run for longer";
    if (policy_.braking())
      return "no move to the target keeps within the limits. Widen those of the inputs, or slow the path "
             "down";
    Index j = 0;
    const Eigen::VectorXd error = (state().head(given_.size()) - target()).cwiseAbs();
    if ((error - policy_.tolerance()).maxCoeff(&j) <= 0)
      return "the arm was still on its way. Run for longer";
    return names.of(j, error.size()) + " is " + detail::brief(error(j)) +
           " from its target, with a tolerance of " + detail::brief(policy_.tolerance()(j)) +
           ". Slow the path down, widen the input limits, or look for an obstacle";
  }

  /// A new target from the next sample on, reached by a smooth move. Nothing is allocated. One that is
  /// refused leaves the old, and the same again changes nothing.
  template <Dense Y>
  Status set_target(const Y& target) {
    if (!outcome_) return outcome_.status;
    if (const Status status = detail::copy_entries(target, given_); status != Status::ok) return status;
    if (!inside(given_)) return Status::invalid_limits;
    if (policy_.aims_at(given_)) return Status::ok;
    policy_.aim_at(given_);
    return supervisor_.retarget(), Status::ok;
  }

  /// The same for a path, whose time counts from the next sample. Until its first time the arm may explore.
  /// What the inputs could not follow is cut short, inside the limits.
  Outcome follow(Reference path) {
    if (!outcome_) return outcome_;
    if (Outcome outcome = path.check(given_.size()); !outcome) return outcome;
    for (Index k = 0; k < path.points.cols(); ++k) {
      const auto at = [&] { return " at " + detail::brief(path.times[k], 6) + " s"; };
      if (!inside(given_ = path.points.col(k)))
        return {Status::invalid_limits, "the path is not inside the limits" + at()};
      if (k > 0 && ((given_ - path.points.col(k - 1)).cwiseAbs() / (path.times[k] - path.times[k - 1]) -
                    policy_.speeds())
                           .maxCoeff() > 0)
        return {Status::invalid_limits, "the path is faster than the speed limits" + at()};
    }
    policy_.follow(path);
    return supervisor_.retarget(), Status::ok;
  }

  void serialise(Archive auto& archive) {
    archive.section("arm loop", 1, [&](int) {
      archive.expect(setting_.inputs, policy_.lower(), policy_.upper(), policy_.speeds());
      archive(observer_, policy_, limiter_, source_);
      serialise_supervision(archive);
    });
  }

 private:
  static constexpr double usual_tolerance = 0.01, usual_speed = 1, turn = 2 * std::numbers::pi;

  /// The robot with the limits in force, and the options with theirs. A bad one is replaced, so that the loop
  /// can still be built to say so.
  struct Completed {
    Robot robot;
    ArmOptions options;
    Outcome outcome;
    detail::TurnCounter turns{};
  };

  static Outcome validate(const Robot& robot, const ArmOptions& o) {
    const auto positive = [](double value) { return value > 0 && std::isfinite(value); };
    if (Outcome outcome = first_failure({robot.check(), o.limits.check("limits", robot.size())}); !outcome)
      return outcome;
    if (!(o.dt > 0 && std::isnormal(o.dt))) return Status::invalid_time_step;
    for (const auto* list : {&o.speed_limits, &o.target, &o.tolerance}) {
      if (!list->empty() && std::ssize(*list) != robot.size())
        return {Status::wrong_size,
                "the speed limits, the target and the tolerance need an entry for each joint, or none"};
    }
    if (!std::ranges::all_of(o.tolerance, positive) ||
        !std::ranges::all_of(o.speed_limits, [](double speed) { return speed > 0; }) ||
        !positive(o.bandwidth) || !(o.exploration >= 0) || o.candidates < 1)
      return {Status::invalid_option,
              "the tolerance, the speed limits, the bandwidth and the candidates must be positive"};
    if (o.inputs.hold != 1 || (o.delay && !(*o.delay >= 0 && *o.delay <= TorqueLearner::longest_delay)))
      return {Status::invalid_option, "an arm needs a hold of 1, and a delay of at most 6 samples"};
    return {};
  }

  static Completed complete(Robot robot, ArmOptions options) {
    Outcome outcome = validate(robot, options);
    if (robot.check() && options.inputs.box.lower.empty() && options.inputs.box.upper.empty() &&
        std::isinf(options.inputs.max_norm)) {
      std::vector<double> efforts(robot.joints.size());
      std::ranges::transform(robot.joints, efforts.begin(),
                             [](const Joint& joint) { return joint.max_torque / std::abs(joint.gain); });
      options.inputs.box = Box::symmetric(efforts);
    }
    if (outcome) outcome = options.inputs.check(robot.size());
    if (!outcome) {
      robot = {std::vector<Joint>(std::clamp<Index>(robot.size(), 1, max_robot_joints),
                                  {.max_speed = 1, .max_torque = 1})};
      return {robot, {.dt = 1, .inputs = options.inputs}, outcome};
    }
    const InputSet<double> inputs(options.inputs, robot.size());
    detail::TurnCounter turns;
    for (Index j = 0; j < robot.size(); ++j) {
      Joint& joint = robot.joints[j];
      const bool many_turns = !joint.endless() && joint.upper - joint.lower > turn;
      if (!options.limits.lower.empty()) joint.lower = std::max(joint.lower, options.limits.low(j));
      if (!options.limits.upper.empty()) joint.upper = std::min(joint.upper, options.limits.high(j));
      if (!options.speed_limits.empty()) joint.max_speed = options.speed_limits[j];
      if (std::isinf(joint.max_speed)) joint.max_speed = usual_speed;
      joint.max_torque = std::abs(joint.gain) * std::max(inputs.highest(j), -inputs.lowest(j));
      // A reading that wraps starts in the turn of the limits, unless the joint's stops tell its turns apart.
      const bool homed = !many_turns && joint.upper - joint.lower <= turn;
      if (joint.kind == Joint::Kind::hinge)
        turns.angles.push_back({j, homed ? (joint.lower + joint.upper) / 2 : anywhere});
      if (joint.lower < joint.upper) continue;
      outcome = {Status::invalid_limits,
                 "the limits leave " + robot.name_of(j) + " no room between its stops"};
      joint.lower = -unlimited, joint.upper = unlimited;
    }
    return {std::move(robot), std::move(options), std::move(outcome), std::move(turns)};
  }

  static detail::LoopSetup setup_for(const Completed& given) {
    detail::LoopSetup setup{.dt = given.options.dt,
                            .inputs = given.options.inputs,
                            .guarded = false,
                            .supervisor = given.options.supervisor};
    for (const Joint& joint : given.robot.joints)
      setup.state_limits.lower.push_back(joint.lower), setup.state_limits.upper.push_back(joint.upper);
    setup.state_limits.lower.resize(2 * given.robot.joints.size(), -unlimited);
    setup.state_limits.upper.resize(2 * given.robot.joints.size(), unlimited);
    return setup;
  }

  explicit ArmLoop(const Completed& given)
      : FlatLoop({given.robot, given.options.dt, given.options.delay, given.options.bandwidth},
                 {given.robot, given.options.dt, given.options.exploration, tolerance_of(given),
                  given.options.candidates, given.options.seed},
                 setup_for(given)),
        given_(given.robot.size()) {
    if (!given.outcome) outcome_ = given.outcome;
    turns_ = given.turns;
    if (outcome_ && !given.options.target.empty() &&
        set_target(vector_of(given.options.target)) != Status::ok)
      outcome_ = {Status::invalid_limits, "the target is not inside the limits"};
  }

  static Eigen::VectorXd vector_of(const std::vector<double>& list) {
    return Eigen::VectorXd::Map(list.data(), std::ssize(list));
  }

  static Eigen::VectorXd tolerance_of(const Completed& given) {
    if (given.options.tolerance.empty())
      return Eigen::VectorXd::Constant(given.robot.size(), usual_tolerance);
    return vector_of(given.options.tolerance);
  }

  bool inside(const Eigen::VectorXd& point) const {
    return (point.array() > policy_.lower().array() && point.array() < policy_.upper().array()).all();
  }

  Eigen::VectorXd given_;
};

}  // namespace probedyn
