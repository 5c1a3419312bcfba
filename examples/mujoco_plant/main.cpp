// A plant for rig whose physics is MuJoCo's: a hanging two-link arm with weak motors. See docs/rig.md.

#include <mujoco/mujoco.h>

#include <iostream>
#include <memory>

#include "probedyn/core/random.hpp"
#include "probedyn/plants/mechanisms.hpp"
#include "rig/client.hpp"
#include "rig/descriptor.hpp"
#include "support/program.hpp"

namespace examples::rig {
namespace {

constexpr std::string_view arm_xml = R"(<mujoco model="hanging arm">
  <option timestep="0.005" integrator="RK4"><flag contact="disable"/></option>
  <worldbody>
    <body name="upper" pos="0 0 1.5">
      <joint name="shoulder" axis="0 1 0" damping="0.15" armature="0.02"/>
      <geom type="capsule" fromto="0 0 0 0 0 -0.5" size="0.03" mass="1"/>
      <body name="lower" pos="0 0 -0.5">
        <joint name="elbow" axis="0 1 0" damping="0.08" armature="0.02"/>
        <geom type="capsule" fromto="0 0 0 0 0 -0.4" size="0.025" mass="0.6"/>
      </body>
    </body>
  </worldbody>
  <actuator>
    <motor joint="shoulder"/>
    <motor joint="elbow"/>
  </actuator>
</mujoco>)";

/// Through a temporary file, since MuJoCo's way of loading from memory differs between its releases.
mjModel* load_arm() {
  std::string path = (std::filesystem::temp_directory_path() / "probedyn-arm-XXXXXX.xml").string();
  const Descriptor file(::mkstemps(path.data(), 4));
  if (!file || ::write(file.get(), arm_xml.data(), arm_xml.size()) != std::ssize(arm_xml)) {
    throw std::runtime_error("cannot write " + path + ": " + system_reason());
  }
  std::array<char, 512> error{};
  mjModel* model = mj_loadXML(path.c_str(), nullptr, error.data(), error.size());
  std::filesystem::remove(path);
  if (model == nullptr) throw std::runtime_error(error.data());
  return model;
}

/// The states are the two joints' angles (rad), then their speeds. The inputs are the motors' commands.
class Arm {
 public:
  std::vector<double> gears{
      1, 0.5};  ///< N m for a command of 1, at the shoulder and, if it has a motor, the elbow
  Index inputs = 2;
  double dt = 0.05;
  bool encoders = false;  ///< whether it reports only its angles, wrapped and in whole counts

  VectorXd measure() const {
    const Eigen::Vector4d x(data_->qpos[0], data_->qpos[1], data_->qvel[0], data_->qvel[1]);
    if (!encoders) return x;
    return x.head(2).unaryExpr([](double angle) {
      return probedyn::wrapped(probedyn::encoder_step * std::round(angle / probedyn::encoder_step));
    });
  }

  void place(const VectorXd& x) {
    std::copy_n(x.data(), 2, data_->qpos);
    std::copy_n(x.data() + 2, 2, data_->qvel);
  }

  void step(const VectorXd& u) {
    for (Index i = 0; i < inputs; ++i) data_->ctrl[i] = gears[i] * u(i);
    for (long k = 0; k < std::lround(dt / model_->opt.timestep); ++k) mj_step(model_.get(), data_.get());
  }

 private:
  std::unique_ptr<mjModel, void (*)(mjModel*)> model_{load_arm(), mj_deleteModel};
  std::unique_ptr<mjData, void (*)(mjData*)> data_{mj_makeData(model_.get()), mj_deleteData};
};

/// Lines of x, u and next x, from states and inputs drawn uniformly over the arm's working range.
void print_test_set(Arm& arm, int count, std::uint64_t seed) {
  probedyn::Random random(seed);
  for (int k = 0; k < count; ++k) {
    VectorXd row(10);
    row << 0.7, 1.4, 3, 6, 0.7, 0.7, 0, 0, 0, 0;
    for (double& reach : row.head(6)) reach *= random.uniform(-1, 1);
    arm.place(row.head(4));
    arm.step(row.segment(4, 2));
    row.tail(4) = arm.measure();
    std::cout << write_numbers(row, ' ') << '\n';
  }
}

}  // namespace
}  // namespace examples::rig

int main(int argc, char** argv) {
  using namespace examples::rig;
  CLI::App app("A MuJoCo arm for: rig explore --states 4 --inputs 2 --dt 0.05 --max-input 1", "mujoco_plant");
  std::uint64_t seed = 0;
  int test_set = 0;
  bool real_time = false;
  bool encoders = false;
  std::vector<double> gears{1, 0.5};
  int milliseconds = 50;
  app.add_flag("--real-time", real_time, "Take a whole sample time for each sample");
  auto* testing =
      app.add_option("--test-set", test_set, "Print this many random lines of x, u and next x, and exit")
          ->check(CLI::PositiveNumber);
  app.add_flag("--positions", encoders, "Write only the two angles, from 2,048-count encoders")
      ->excludes(testing);
  app.add_option("--gears", gears, "N m for a command of 1 at each motor; one value makes a pendubot [1,0.5]")
      ->delimiter(',')
      ->expected(1, 2)
      ->excludes(testing);
  app.add_option("--milliseconds", milliseconds, "The sample time")
      ->check(CLI::IsMember({5, 10, 20, 50}))
      ->capture_default_str();
  app.add_option("--seed", seed, "Seed of the test set")->capture_default_str();
  // By default MuJoCo writes its warnings to standard output, which belongs to the protocol.
  mju_user_warning = [](const char* message) { std::cerr << "mujoco_plant: " << message << '\n'; };
  return examples::run_program(app, argc, argv, {}, [&] {
    Arm arm;
    arm.gears = gears, arm.inputs = std::ssize(gears), arm.dt = milliseconds / 1000.0,
    arm.encoders = encoders;
    test_set > 0 ? print_test_set(arm, test_set, seed)
                 : serve(arm, real_time ? Pace::real_time : Pace::lock_step);
    return examples::Exit::done;
  });
}
