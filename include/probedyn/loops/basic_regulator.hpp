#pragma once

#include <cstdint>
#include <limits>
#include <type_traits>
#include <utility>

#include "probedyn/loops/detail/regulator_policy.hpp"
#include "probedyn/loops/flat_loop.hpp"

namespace probedyn {

/// The FlatLoop, set up to regulate an unknown plant while learning it, with a new checked controller in each
/// epoch.
///
/// For each sample: replan() if plan_due(), and then step(), or propose() and observe(). replan() is
/// snapshot(), plan_epoch() and adopt(). Only plan_epoch() takes long, and it may run on another thread while
/// this object goes on with the last controller. The object itself belongs to one thread.
template <detail::RegulatorMethod Method>
class BasicRegulator : public FlatLoop<RoughObserver, detail::RegulatorPolicy<Method>> {
  using Base = FlatLoop<RoughObserver, detail::RegulatorPolicy<Method>>;
  using Regulation = detail::Regulation<Method>;
  static constexpr bool tracking = detail::TrackingMethod<Method>;

 public:
  using Data = typename Method::Data;
  using Options = typename Method::Options;
  using Snapshot = typename Method::Snapshot;
  using Plan = typename Method::Plan;
  using Base::propose;

  /// The sizes are those of `initial_data`, which may hold no samples.
  [[gnu::noinline]] BasicRegulator(Data initial_data, const Options& options)
      : BasicRegulator(Regulation(std::move(initial_data), options)) {}

  const Regulation& regulation() const { return this->policy_.regulation; }
  Index states() const { return regulation().states(); }
  Index inputs() const { return regulation().inputs(); }
  const Data& data() const { return regulation().data(); }

  /// Counted from 0. Once the epochs are over, the last controller goes on.
  Index epoch() const { return regulation().epoch(); }
  bool finished() const { return regulation().finished(); }

  /// Whether no plan, successful or not, has been adopted for the current epoch.
  bool plan_due() const { return this->outcome_ && !this->fault() && regulation().plan_due(); }

  /// What is claimed of the controller in charge, and the epoch whose plan it is: -1 if there is none.
  const typename Method::Claim& policy() const {
    if constexpr (tracking) {
      if (this->supervisor_.refutes_model()) return regulation().method.refuted();
    }
    return regulation().policy();
  }
  Index policy_epoch() const { return regulation().policy_epoch(); }
  const Dither& dither() const { return regulation().dither(); }

  /// Whether the controller has yet to show that it does what its model predicts, and how many have failed
  /// to.
  bool on_probation() const { return regulation().on_probation(); }
  Index setbacks() const { return regulation().setbacks(); }
  std::int64_t clipped_inputs() const { return regulation().clipped_inputs(); }  ///< of the controllers
  bool kept_limits() const { return this->supervisor_.kept_limits(); }

  /// Whether the readings have been within their tolerance of the set point for a while, and are believed.
  bool reached() const
    requires tracking
  {
    return regulation().holding() && this->supervisor_.believes_readings();
  }

  /// The range of the readings that were learned from. No guarantee reaches beyond it.
  Box covered() const { return regulation().covered(); }

  /// Whether a reading is within the radius of the set point.
  template <Dense Y>
  bool near(const Y& reading) {
    return detail::copy_entries(reading, given_) == Status::ok && given_.allFinite() &&
           regulation().territory.distance(given_) <= 1;
  }

  /// As propose(y, u), beside a controller of the caller's own, whose input now is `nominal`. With no
  /// controller the loop adds dither to that in place of probing.
  template <Dense Y, class U, Dense V>
    requires Dense<std::remove_cvref_t<U>> && tracking
  Status propose(const Y& reading, U&& u, const V& nominal) {
    Status status = this->take(reading, this->reading_);
    if (status == Status::ok) status = detail::copy_entries(nominal, this->applied_);
    if (status == Status::ok && !(this->applied_.array().abs() <= max_magnitude).all())
      status = Status::non_finite;
    this->policy_.nominal = &this->applied_;
    status = this->send(status);
    this->policy_.nominal = nullptr;
    return this->deliver(status, u);
  }

  /// Counts a sample of which nothing is known.
  void skip() {
    this->awaited_ = false;
    this->observer_.break_off();
    changed().end_segment();
    changed().count();
  }

  /// One value a reading, with NaN for a free one. The plant is led there no faster than the data follow.
  template <Dense Y>
    requires tracking
  Status set_point(const Y& point) {
    if (const Status status = detail::copy_entries(point, given_); status != Status::ok) return status;
    if (!regulation().territory.allows(given_)) return Status::invalid_limits;
    if (detail::same_entries(given_, regulation().territory.set_point)) return Status::ok;
    if (changed().move_set_point(given_)) this->supervisor_.retarget();
    for (auto& angle : this->turns_.angles) angle.home = regulation().territory.turn_of(angle.reading);
    return Status::ok;
  }

  /// Changes the option of that name.
  template <Dense Y>
    requires tracking
  Status set_radius(const Y& radius) {
    if (const Status status = detail::copy_entries(radius, given_); status != Status::ok) return status;
    if (!(given_.array() > 0).all()) return Status::invalid_option;
    changed().territory.radius = given_;
    return Status::ok;
  }

  /// Fails the controller in charge, as its probation would: the last one that worked takes over.
  void reject()
    requires tracking
  {
    changed().reject();
  }

  /// Copies what planning needs. It allocates.
  [[gnu::noinline]] Snapshot snapshot() const {
    Snapshot fresh = (*snapshot_maker())();
    snapshot(fresh, std::numeric_limits<Index>::max());
    return fresh;
  }

  /// The same with no allocation, into an earlier snapshot of this loop.
  [[gnu::noinline]] void snapshot(Snapshot& into) const {
    if constexpr (tracking) {
      if (into.data.states() != states() || into.data.inputs() != inputs()) into = (*snapshot_maker())();
    }
    into.clear();
    snapshot(into, std::numeric_limits<Index>::max());
  }

  /// The same in slices of at most so many samples, after into.clear(). Returns true once it is complete.
  [[gnu::noinline]] bool snapshot(Snapshot& into, Index most) const {
    return regulation().snapshot(into, most);
  }
  const typename Regulation::SnapshotMaker& snapshot_maker() const { return regulation().snapshot_maker(); }

  /// Switches to the plan's controller. If it has none, keeps the last and returns the plan's status. A plan
  /// that is older than the last one adopted is refused. A plan that is moved in is swapped, not copied.
  [[gnu::noinline]] Status adopt(const Plan& plan) {
    return this->outcome_ ? changed().adopt(plan) : this->outcome_.status;
  }
  [[gnu::noinline]] Status adopt(Plan&& plan) {
    return this->outcome_ ? changed().adopt(plan) : this->outcome_.status;
  }

  /// Plans on this thread, and adopts the plan.
  [[gnu::noinline]] Outcome replan() {
    return this->outcome_ ? follow(plan_epoch(snapshot())) : this->outcome_;
  }

  /// Judges the whole run, after which policy() is its answer. Succeeds only if that has a checked
  /// controller, and the plant is held at its set point and has kept its limits.
  [[gnu::noinline]] Outcome conclude()
    requires tracking
  {
    if (!this->outcome_) return this->outcome_;
    if (this->fault()) return {this->fault().status, describe(this->fault())};
    const std::string shortfall = reached() ? ""
                                  : this->supervisor_.believes_readings()
                                      ? regulation().shortfall(this->observer_.y())
                                      : describe(this->supervisor_.doubt());
    Snapshot all = snapshot();
    all.last = true;
    if (Outcome outcome = follow(plan_epoch(all)); !outcome) return outcome;
    if (!kept_limits()) return {Status::check_failed, describe_breach(this->supervisor_.breach())};
    return shortfall.empty() ? Outcome() : Outcome(Status::not_converged, shortfall);
  }

  void serialise(Archive auto& archive) {
    archive.section("regulator", 3, [&](int version) {
      changed().serialise_method(archive, version);
      if (version == 1) return;
      auto& probing = this->policy_.probing;
      RoughObserver& observer = this->observer_;
      bool kept = true, placed = true;
      archive.expect(this->limiter_.allowed());
      archive.sized(this->limiter_);
      archive.expect(probing.has_value());
      changed().territory.serialise(archive, kept);
      observer.serialise_reading(archive, placed);
      if (probing) {
        archive.section("prober", 1, [&](int) {
          observer.serialise_fit(archive);
          archive(this->guard_);
          probing->serialise_catcher(archive);
          archive(changed().levels);
          observer.serialise_record(archive);
          probing->serialise_review(archive);
          observer.serialise_trend(archive);
        });
      }
      changed().serialise_progress(archive, version);
      archive(this->source_);
      if (version >= 3) return this->serialise_supervision(archive);
      changed().predict_scatter(this->limiter_.allowed());
      if (!kept) this->supervisor_.note_broken_limits();
      if (placed) this->turns_.follow(observer.y(), observer.y());
    });
  }

 private:
  static constexpr double probing_amplitude = 0.7;         // of the inputs' reach
  static constexpr int free_ramp = 10, limited_ramp = 28;  // samples

  explicit BasicRegulator(Regulation&& regulation)
      : BasicRegulator(
            setup_for(regulation),
            {regulation.states(), regulation.inputs(), regulation.check() && regulation.method.probes()},
            std::move(regulation)) {}

  BasicRegulator(const detail::LoopSetup& setup, RoughObserver observer, Regulation&& given)
      : Base(std::move(observer), {std::move(given)}, setup), given_(Eigen::VectorXd::Zero(states())) {
    if (!regulation().check()) this->outcome_ = regulation().check();
    if (!this->outcome_) return;
    if (this->observer_.fits())
      this->policy_.probing.emplace(this->observer_, this->limiter_.allowed(), setup.state_limits);
    this->turns_.angles.clear();
    for (const Index i : setup.angles) this->turns_.angles.push_back({i, regulation().territory.turn_of(i)});
    if constexpr (tracking) study(data());
  }

  static detail::LoopSetup setup_for(const Regulation& regulation) {
    const Options& options = regulation.method.options();
    const bool limited = Bounds<double>(options.limits, regulation.states()).active;
    detail::LoopSetup setup{
        .dt = 1,
        .seconds = 0,
        .inputs = options.inputs,
        .state_limits = options.limits,
        .guard = {.ramp = limited ? limited_ramp : free_ramp, .room = detail::Probing::room},
        .ramps = regulation.check() && regulation.method.probes(),
        .amplitude = probing_amplitude,
        .supervisor = options.supervisor};
    if constexpr (tracking) setup.seconds = options.dt, setup.angles = options.angles;
    return setup;
  }

  /// Shows the observer the initial data.
  void study(const Data& log)
    requires tracking
  {
    RoughObserver& observer = this->observer_;
    for (Index k = 0; k + 1 < log.size(); ++k) {
      this->applied_ = log[k].tail(inputs());
      if (log.starts_segment(k)) observer.rest_at(this->applied_);
      const Status status = observer.track(this->reading_ = log[k].head(states()), this->applied_,
                                           this->next_ = log[k + 1].head(states()),
                                           log.starts_segment(k + 1) ? Mark::dropped : Mark::clean);
      if (status == Status::ok) changed().territory.cover(this->next_);
      static_cast<void>(observer.learn(true));
    }
    observer.break_off();
  }

  Regulation& changed() { return this->policy_.regulation; }

  Outcome follow(Plan plan) { return detail::outcome_of(plan, changed().adopt(plan)); }

  Eigen::VectorXd given_;
};

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a type
#define PROBEDYN_PRECOMPILE_REGULATOR(Method)                                          \
  PROBEDYN_PRECOMPILE_CLASS(FlatLoop<RoughObserver, detail::RegulatorPolicy<Method>>); \
  PROBEDYN_PRECOMPILE_CLASS(BasicRegulator<Method>)
// NOLINTEND(bugprone-macro-parentheses)

}  // namespace probedyn
