#pragma once

#include <limits>
#include <optional>
#include <utility>

#include "probedyn/loops/detail/prober.hpp"
#include "probedyn/loops/detail/territory.hpp"
#include "probedyn/loops/loop.hpp"
#include "probedyn/numerics/matrix_checks.hpp"

namespace probedyn::detail {

/// Copies a signal, which must not be too large to compute with.
template <Dense From>
Status take_signal(const From& from, Eigen::VectorXd& to) {
  if (const Status status = copy_entries(from, to); status != Status::ok) return status;
  return (to.array().abs() <= max_magnitude).all() ? Status::ok : Status::non_finite;
}

/// What a regulator believes of its readings. They are unwrapped and, if there is a prober, a wild or missing
/// one is replaced by a prediction. Nothing allocates after construction.
class Senses {
 public:
  using Signal = Eigen::VectorXd;

  /// What came of a step to the next reading.
  struct Step {
    Status status;       ///< outlier or non_finite if that reading was not believed
    bool moved = false;  ///< whether there is a reading, or a prediction, to go on from
    bool sound = false;  ///< whether the step from before() to y() may be learned from
  };

  Territory territory;
  std::optional<Prober> prober;

  Senses(Territory given, std::optional<Prober> rough)
      : territory(std::move(given)),
        prober(std::move(rough)),
        y_(Signal::Zero(territory.set_point.size())),
        other_(y_),
        tainted_(prober.has_value()) {}  // nothing can vouch for the first reading

  const Signal& y() const { return y_; }
  const Signal& before() const { return other_; }  ///< right after advance()

  /// Sets y(), unless a prediction stands in for this reading.
  template <Dense Y>
  Status sense(const Y& reading) {
    const Status status = take_signal(reading, other_);
    if (coasting_ && status != Status::wrong_size) return Status::ok;
    if (status != Status::ok) return status;
    territory.unwrap(std::exchange(placed_, true) ? &y_ : nullptr, other_);
    y_.swap(other_);
    return Status::ok;
  }

  template <Dense Y>
  Step advance(const Signal& applied, const Y& next, Mark mark) {
    const Status given = take_signal(next, other_);
    if (given == Status::wrong_size || (given != Status::ok && !prober)) return {given};
    if (given != Status::ok) other_.setConstant(std::numeric_limits<double>::quiet_NaN());
    territory.unwrap(mark == Mark::reset ? nullptr : &y_, other_);
    const bool from_sound = !tainted_ && !coasting_ && territory.distance(y_) <= 1;
    coasting_ = prober && !prober->observe(y_, applied, other_, mark == Mark::clean, from_sound);
    tainted_ = mark == Mark::saturated;
    if (!other_.allFinite()) return coasting_ = false, Step{Status::non_finite};
    y_.swap(other_);
    if (coasting_) return {given == Status::ok ? Status::outlier : given, true};
    territory.visit(y_);
    const bool sound = from_sound && mark == Mark::clean;
    if (sound) territory.cover(y_);
    return {Status::ok, true, sound};
  }

  /// The next reading is believed, whatever it is.
  void break_off() { coasting_ = false; }

  /// The plant is somewhere else, under this input.
  void jump(const Signal& input) {
    coasting_ = placed_ = false;
    if (prober) prober->rest(input);
  }

  void serialise(Archive auto& archive) {
    archive.expect(prober.has_value());
    archive.sized(territory, y_, placed_, coasting_, tainted_);
    if (prober) archive(*prober);
  }

 private:
  Signal y_, other_;
  bool placed_ = false;    // whether the next reading follows y_
  bool coasting_ = false;  // whether y_ is a prediction
  bool tainted_;           // whether y_ must not be learned from
};

}  // namespace probedyn::detail
