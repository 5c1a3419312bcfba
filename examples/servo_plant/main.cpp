// A plant for rig: a DC servo with an encoder and a delay, coupled to a synthetic linear system. See
// docs/rig.md.

#include <fcntl.h>
#include <termios.h>

#include <cmath>
#include <deque>
#include <iostream>
#include <numbers>

#include "probedyn/core/random.hpp"
#include "rig/client.hpp"
#include "rig/descriptor.hpp"
#include "support/program.hpp"

namespace examples::rig {
namespace {

/// The states are the encoder's angle (rad) and the synthetic z1 and z2. The inputs are the motor's voltage
/// and the synthetic system's input. The shaft's speed is not measured.
class Servo {
 public:
  static constexpr Index inputs = 2;
  static constexpr double dt = 0.02;

  Servo(std::uint64_t seed, int counts, std::size_t delay)
      : random_(seed), count_(2 * std::numbers::pi / counts), voltages_(delay, 0.0) {}

  VectorXd measure() const { return Eigen::Vector3d(encoder(), z1_, z2_); }

  void step(const VectorXd& u) {
    // The synthetic system reads the encoder, and acts back on the motor as a load.
    const double z1 = 0.9 * z1_ + 0.3 * z2_ + 0.1 * encoder() + 0.05 * random_.normal();
    const double z2 = -0.2 * z1_ + 0.8 * z2_ + 0.2 * u(1) + 0.05 * random_.normal();
    voltages_.push_back(u(0));
    const double drive = voltages_.front() - 0.2 * z1_;
    voltages_.pop_front();
    for (int k = 0; k < substeps; ++k) turn(drive + 1.5 * random_.normal());  // a rough load, in volts
    z1_ = z1;
    z2_ = z2;
  }

 private:
  static constexpr double gain = 20;             // rad/s per V
  static constexpr double time_constant = 0.15;  // s
  static constexpr int substeps = 10;

  /// The exact substep of time_constant * speed' = gain * volts - speed.
  void turn(double volts) {
    const double steady = gain * volts;
    const double decay = std::exp(-dt / substeps / time_constant);
    angle_ += steady * dt / substeps + (speed_ - steady) * time_constant * (1 - decay);
    speed_ = steady + (speed_ - steady) * decay;
  }

  double encoder() const { return count_ * std::round(angle_ / count_); }

  probedyn::Random random_;
  double count_;                 // rad
  std::deque<double> voltages_;  // on their way to the motor
  double angle_ = 0, speed_ = 0, z1_ = 0, z2_ = 0;
};

/// Serves on a new pseudo-terminal, whose path is printed, as a board would on its serial port.
void serve_on_terminal(Servo& servo, Pace pace) {
  const int master = ::posix_openpt(O_RDWR | O_NOCTTY);
  const char* path =
      master >= 0 && ::grantpt(master) == 0 && ::unlockpt(master) == 0 ? ::ptsname(master) : nullptr;
  // Holding the other end open keeps the first line until rig comes for it.
  Descriptor held(path == nullptr ? -1 : ::open(path, O_RDWR | O_NOCTTY));
  termios mode{};
  if (::tcgetattr(held.get(), &mode) != 0)
    throw std::runtime_error("cannot make a terminal: " + system_reason());
  ::cfmakeraw(&mode);
  ::tcsetattr(held.get(), TCSANOW, &mode);
  std::cout << path << '\n' << std::flush;

  struct Waiting : Servo {
    Descriptor held;
    void step(const VectorXd& u) {
      held = Descriptor();
      Servo::step(u);
    }
  } waiting{servo, std::move(held)};
  ::dup2(master, STDIN_FILENO);
  ::dup2(master, STDOUT_FILENO);
  serve(waiting, pace);
  std::clearerr(stdout);
}

}  // namespace
}  // namespace examples::rig

int main(int argc, char** argv) {
  using namespace examples::rig;
  CLI::App app("A simulated servo for: rig regulate --states 3 --inputs 2 --dt 0.02 --max-input 3",
               "servo_plant");
  std::uint64_t seed = 0;
  int counts = 2048;
  std::size_t delay = 1;
  bool real_time = false;
  bool terminal = false;
  app.add_option("--seed", seed, "Seed of the disturbances")->capture_default_str();
  app.add_option("--counts", counts, "Encoder counts in a turn")
      ->check(CLI::Range(8, 1 << 30))
      ->capture_default_str();
  app.add_option("--delay", delay, "Samples before a voltage acts")
      ->check(CLI::Range(0, 100))
      ->capture_default_str();
  app.add_flag("--real-time", real_time, "Take 0.02 s for each sample");
  app.add_flag("--pty", terminal, "Talk on a new pseudo-terminal, and print its path for rig's --device");
  return examples::run_program(app, argc, argv, {}, [&] {
    Servo servo(seed, counts, delay);
    const Pace pace = real_time ? Pace::real_time : Pace::lock_step;
    terminal ? serve_on_terminal(servo, pace) : serve(servo, pace);
    return examples::Exit::done;
  });
}
