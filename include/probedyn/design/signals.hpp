#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numbers>
#include <string>

#include "probedyn/design/setting.hpp"

namespace probedyn {

/// Plays a waveform that does not depend on the model. `Waveform` has check(), serialise(), and
/// `fill(choice, interval, excitation)`, where choices are counted from 0 and come `interval` seconds apart.
template <class Waveform>
  requires requires(const Waveform& waveform) {
    { waveform.check() } -> std::convertible_to<Outcome>;
  }
class Signal {
 public:
  explicit Signal(const Waveform& waveform = {}) : waveform_(waveform) {}

  template <DynamicsModel M>
  Outcome check(const M& /*model*/) const {
    return waveform_.check();
  }

  template <DynamicsModel M>
  void choose(const Situation<M>& now, typename M::Input& excitation) {
    waveform_.fill(choices_++, static_cast<double>(now.setting.dt) * now.setting.hold, excitation);
  }

  void serialise(Archive auto& archive) { archive(waveform_, choices_); }

 private:
  Waveform waveform_;
  std::int64_t choices_ = 0;
};

namespace detail {

inline constexpr double turn = 2 * std::numbers::pi;

/// Sets entry i to wave(i), which lies in [-1, 1], over the square root of their number.
template <Dense V, class Wave>
void fill_channels(V& excitation, Wave wave) {
  const double share = 1 / std::sqrt(static_cast<double>(excitation.size()));
  for (Index i = 0; i < excitation.size(); ++i)
    excitation(i) = static_cast<typename V::Scalar>(share * wave(i));
}

inline Outcome check_band(double low, double high) {
  if (low > 0 && low < high && std::isfinite(high)) return {};
  return {Status::invalid_option, "the frequencies must satisfy 0 < low < high"};
}

}  // namespace detail

/// A square wave for one input. For more, a vector of full length whose entries are sinusoids spread in
/// phase: it rotates once a period.
struct PeriodicWave {
  double period = 1;  ///< s; the plant's natural period works best

  Outcome check() const {
    return period > 0 && std::isfinite(period)
               ? Outcome()
               : Outcome(Status::invalid_option, "the period must be positive and finite");
  }

  template <Dense V>
  void fill(std::int64_t choice, double interval, V& excitation) const {
    const double phase = detail::turn * static_cast<double>(choice) * interval / period;
    if (excitation.size() == 1) {
      excitation(0) = std::sin(phase) >= 0 ? 1 : -1;
      return;
    }
    const double lag = std::numbers::pi / static_cast<double>(excitation.size());
    detail::fill_channels(excitation, [&](Index i) {
      return std::numbers::sqrt2 * std::cos(phase - lag * static_cast<double>(i));
    });
  }

  void serialise(Archive auto& archive) { archive.expect(std::string("periodic"), period); }
};

/// A pseudo-random binary sequence of maximum length, from x^31 + x^28 + 1. The inputs take its bits in turn.
struct PrbsWave {
  int choices_per_bit = 5;
  std::uint32_t shift_register = 0x2545f491;  ///< the seed: not zero, and below 2^31

  Outcome check() const {
    if (choices_per_bit >= 1 && shift_register > 0 && shift_register >> 31 == 0) return {};
    return {Status::invalid_option,
            "choices_per_bit must be positive, and shift_register from 1 to 2^31 - 1"};
  }

  template <Dense V>
  void fill(std::int64_t choice, double /*interval*/, V& excitation) {
    std::uint32_t bits = shift_register;
    detail::fill_channels(excitation, [&](Index) {
      bits = (bits << 1 | ((bits >> 30 ^ bits >> 27) & 1)) & 0x7fffffff;
      return (bits & 1) != 0 ? 1.0 : -1.0;
    });
    if ((choice + 1) % choices_per_bit == 0) shift_register = bits;
  }

  void serialise(Archive auto& archive) {
    archive.expect(std::string("prbs"), choices_per_bit);
    archive(shift_register);
  }
};

/// Sinusoids evenly spaced from `low` to `high`, with Schroeder's phases, which keep the peaks small. The
/// inputs take the frequencies in turn, so they are uncorrelated.
struct MultisineWave {
  double low = 0.1;  ///< Hz
  double high = 2;
  int tones = 10;  ///< for each input, from 2 to 1000

  Outcome check() const {
    return tones >= 2 && tones <= 1000 ? detail::check_band(low, high)
                                       : Outcome(Status::invalid_option, "tones must be from 2 to 1000");
  }

  template <Dense V>
  void fill(std::int64_t choice, double interval, V& excitation) const {
    const double time = static_cast<double>(choice) * interval;
    const double spacing = (high - low) / static_cast<double>(tones * excitation.size() - 1);
    detail::fill_channels(excitation, [&](Index i) {
      double sum = 0;
      for (int k = 0; k < tones; ++k) {
        const double frequency = low + spacing * static_cast<double>(k * excitation.size() + i);
        sum += std::cos(detail::turn * frequency * time - std::numbers::pi * k * (k + 1) / tones);
      }
      // With these phases the envelope stays below 1.4 sqrt(tones).
      return std::clamp(sum / (1.4 * std::sqrt(tones)), -1.0, 1.0);
    });
  }

  void serialise(Archive auto& archive) { archive.expect(std::string("multisine"), low, high, tones); }
};

/// A sinusoid whose frequency rises exponentially from `low` to `high`, over and over. Each input is at
/// another point of the sweep.
struct ChirpWave {
  double low = 0.1;  ///< Hz
  double high = 2;
  double duration = 20;  ///< of one sweep, s

  Outcome check() const {
    return duration > 0 && std::isfinite(duration)
               ? detail::check_band(low, high)
               : Outcome(Status::invalid_option, "the duration must be positive and finite");
  }

  template <Dense V>
  void fill(std::int64_t choice, double interval, V& excitation) const {
    const double growth = std::log(high / low) / duration;
    detail::fill_channels(excitation, [&](Index i) {
      const double lead = duration * static_cast<double>(i) / static_cast<double>(excitation.size());
      const double time = std::fmod(static_cast<double>(choice) * interval + lead, duration);
      return std::sin(detail::turn * low * std::expm1(growth * time) / growth);
    });
  }

  void serialise(Archive auto& archive) { archive.expect(std::string("chirp"), low, high, duration); }
};

using Periodic = Signal<PeriodicWave>;
using Prbs = Signal<PrbsWave>;
using Multisine = Signal<MultisineWave>;
using Chirp = Signal<ChirpWave>;

}  // namespace probedyn
