// Reads a model file and does the job that its keys ask for: nominal LQR, robust LQR, the worst-case cost of
// a policy, or the look-ahead.

#include <iostream>
#include <string>

#include "jobs.hpp"
#include "report.hpp"
#include "support/program.hpp"

int main(int argc, char** argv) {
  using namespace examples;
  CLI::App app("Designs a gain for a model file, and checks its guarantee. Policies are u = K x.");
  CommonOptions common;
  std::string path;
  std::string method = "sdp";
  app.add_option("model", path, "The model, as JSON")->required();
  app.add_option("--method", method, "How the worst-case cost is bounded")
      ->check(CLI::IsMember({"sdp", "riccati"}))
      ->capture_default_str();
  add_common_options(app, common);

  return run_program(app, argc, argv, common, [&] {
    const auto model = probedyn::read_model(path);
    if (!model) throw BadInput(std::string(name_of(model.status())) + ": " + model.message());
    const Json answer = robust::do_job(
        *model, method == "sdp" ? probedyn::RobustMethod::sdp : probedyn::RobustMethod::riccati);
    if (!common.out.empty()) robust::write_files(common.out, *model, answer);
    common.json ? print_json(answer) : robust::print_summary(std::cout, answer);
    return answer.contains("K") ? Exit::done : Exit::no_answer;
  });
}
