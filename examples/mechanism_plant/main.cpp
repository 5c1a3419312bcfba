// A plant for rig: a mechanism that writes its joints' positions. See docs/rig.md.

#include "probedyn/plants/mechanisms.hpp"
#include "rig/client.hpp"
#include "support/program.hpp"

namespace examples::rig {
namespace {

template <probedyn::ContinuousPlant P>
struct Served {
  static constexpr Index inputs = 1;
  probedyn::SampledPlant<P> plant;
  double dt = plant.sampling().dt;
  VectorXd reading = plant.read();

  VectorXd measure() const { return reading; }
  void step(const VectorXd& u) { reading = plant.step(u); }
};

template <probedyn::ContinuousPlant P>
Exit serve_plant(std::uint64_t seed, Pace pace) {
  Served<P> served{probedyn::SampledPlant<P>({}, seed)};
  serve(served, pace);
  return Exit::done;
}

}  // namespace
}  // namespace examples::rig

int main(int argc, char** argv) {
  using namespace examples::rig;
  CLI::App app("A mechanism for: rig control --positions 2 --inputs 1 --angles 2", "mechanism_plant");
  std::string name = "furuta";
  std::uint64_t seed = 0;
  bool free_running = false;
  app.add_option("--plant", name,
                 "furuta (--dt 0.004 --max-input 5), cartpole (0.0333, 10), acrobot (0.005, 4) or two-poles "
                 "(0.01, 12)")
      ->check(CLI::IsMember({"furuta", "cartpole", "acrobot", "two-poles"}));
  app.add_option("--seed", seed, "Seed of the sensors' noise")->capture_default_str();
  app.add_flag("--free-running", free_running, "Keep time by the clock, and never wait for a reply");
  return examples::run_program(app, argc, argv, {}, [&] {
    const Pace pace = free_running ? Pace::free_running : Pace::lock_step;
    if (name == "acrobot") return serve_plant<probedyn::DoublePendulum>(seed, pace);
    if (name == "two-poles") return serve_plant<probedyn::TwoPoles>(seed, pace);
    return name == "furuta" ? serve_plant<probedyn::Furuta>(seed, pace)
                            : serve_plant<probedyn::PilcoCartpole>(seed, pace);
  });
}
