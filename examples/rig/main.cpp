// Runs exploration, a task or regulation against a plant in another process or on a serial device. See
// docs/rig.md.

#include <iostream>
#include <optional>

#include "rig/arming.hpp"
#include "rig/controlling.hpp"
#include "rig/exploring.hpp"
#include "rig/folder.hpp"
#include "rig/regulating.hpp"
#include "rig/session.hpp"

namespace examples::rig {
namespace {

template <Mode M>
Exit report(const Request& request, const std::filesystem::path& folder, Session<M>& session, Ending ending,
            const Timing& timing) {
  const Run<M>& run = session.run();
  const Findings findings = M(run.mode).conclude(folder, run.steps + 1 >= request.settings.steps);
  if (ending.exit == Exit::done && !findings.shortfall.empty()) {
    ending = {ending.status, ending.reason + ", but there is no success: " + findings.shortfall};
    std::cerr << "rig: " << ending.reason << (ending.reason.ends_with('.') ? "\n" : ".\n");
  }
  Json json = {{"mode", request.mode},
               {"status", ending.status},
               {"reason", ending.reason},
               {"steps", run.steps},
               {"steps_outside_limits", run.steps_outside},
               {"late_replies", timing.late},
               {"overruns", timing.overruns},
               {"longest_reply_us", 1e6 * timing.longest_reply},
               {"log", (folder / log_name).string()},
               {"checkpoint", (folder / checkpoint_name).string()}};
  json.update(findings.json);
  const auto saved = probedyn::replace_file(folder / report_name,
                                            json.dump(1, ' ', false, Json::error_handler_t::replace) + '\n');

  if (request.common.json) {
    print_json(json);
  } else {
    std::cout << run.steps << " of " << request.settings.steps << " steps, " << run.steps_outside
              << " outside the state limits.\n"
              << timing.late << " late replies; the longest took "
              << probedyn::detail::brief(1e3 * timing.longest_reply) << " ms.\n"
              << findings.summary << "Log: " << (folder / log_name).string() << '\n';
  }
  if (!saved) throw std::runtime_error(saved.message);
  if (!request.common.out.empty() && run.steps > 1)
    plot_signals(folder, request.settings, session.log(), run.rows);
  return ending.exit;
}

template <Mode M>
Exit run_loop(const Request& request) {
  // Bad settings are refused before a folder is made.
  if (const probedyn::Outcome valid = Run<M>{&request.settings}.mode.loop.check(); !valid)
    throw BadInput(valid.message);
  const std::filesystem::path folder = claim_folder(request);
  Session<M> session(request.settings, folder, request.save_interval);
  request.resume ? session.resume() : session.start();
  // A run that is over leaves its plant alone, and reports as it did.
  if (session.run().steps >= request.settings.steps)
    return report(request, folder, session, session.last_ending(), {});
  catch_stop_signals();
  std::optional<Link> link;
  try {
    link.emplace(request.link, request.settings);
  } catch (const BadInput&) {
    if (!request.resume) abandon_folder(request, folder);
    throw;
  }
  const Ending ending = session.drive(*link);
  if (ending.status == "limits_broken") {
    std::cerr << "rig: " << ending.reason << ".\n";
  } else if (ending.exit != Exit::done) {
    std::cerr << "rig: " << ending.reason << ". The safe input "
              << (link->left_safe() ? "was" : "could not be") << " written, and " << session.run().steps
              << " steps are saved. To go on, add --resume --out " << folder << '\n';
  }
  return report(request, folder, session, ending, link->timing());
}

}  // namespace
}  // namespace examples::rig

int main(int argc, char** argv) {
  using namespace examples::rig;
  CLI::App app(
      "Explores, controls or regulates a plant that writes a line of states and reads a line of inputs.",
      "rig");
  Request request;
  add_options(app, request);
  return examples::run_program(app, argc, argv, request.common, [&] {
    complete(app, request);
    if (request.settings.urdf) return run_loop<Arming>(request);
    if (request.mode == "explore")
      return request.settings.mechanism ? run_loop<Exploring<true>>(request)
                                        : run_loop<Exploring<false>>(request);
    if (request.mode == "control") return run_loop<Controlling>(request);
    return run_loop<Regulating>(request);
  });
}
