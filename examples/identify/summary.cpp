#include <cmath>
#include <iomanip>
#include <iostream>
#include <sstream>

#include "identify/job.hpp"
#include "identify/text.hpp"
#include "probedyn/io/controller_report.hpp"

namespace examples {
namespace {

using namespace probedyn;

std::vector<std::string> regressor_names(const LagLayout& layout, const ChannelNames& names) {
  std::vector<std::string> all(layout.regressors());
  for (Index k = 0; k < layout.regressors(); ++k) all[k] = layout.name(k, names);
  return all;
}

std::string assignments(const std::vector<std::string>& names, const Eigen::VectorXd& values) {
  std::vector<std::string> parts(names.size());
  for (Index k = 0; k < values.size(); ++k) parts[k] = names[k] + " = " + detail::brief(values(k), 6);
  return detail::joined(parts, ", ");
}

std::string describe(const Mode& mode, const Log& log, Index samples) {
  const std::string pole = "z = " + detail::brief(mode.pole.real(), 5) +
                           (mode.pole.imag() > 0 ? " +/- " + detail::brief(mode.pole.imag(), 4) + "i" : "");
  const std::string lead = std::abs(mode.pole) > 1 ? "unstable, " : "";
  if (mode.frequency * time_step(log) * static_cast<double>(samples) < 1)
    return "integrator, or slower than the log (" + pole + ")";
  if (mode.pole.imag() > 0 || mode.pole.real() < 0) {
    return lead + "frequency " + detail::brief(mode.frequency) + ", damping " +
           detail::brief(mode.damping, 2) + " (" + pole + ")";
  }
  return lead + "time constant " + detail::brief(std::abs(mode.time_constant)) + " (" + pole + ")";
}

void print_model(const Request& request, const Log& log, const StateSpaceFit& fit) {
  const StateSpaceModel& model = fit.model;
  std::cout << "\nModel of order " << model.order() << "; times in "
            << (log.sample_time() > 0 ? "the unit of " + log.time_column() : "samples")
            << ", frequencies in radians per " << (log.sample_time() > 0 ? "unit" : "sample") << '\n';
  for (const Mode& mode : modes(model, time_step(log))) paragraph(describe(mode, log, fit.samples), "  - ");
  std::vector<std::string> rows;
  rows.reserve(request.columns.states.size() + 1);
  for (const std::string& name : request.columns.states) rows.push_back("steady gain to " + name);
  rows.emplace_back("delay");
  Eigen::MatrixXd values(std::ssize(rows), model.inputs());
  values.topRows(model.outputs()) = steady_gain(fit);
  for (Index j = 0; j < model.inputs(); ++j)
    values(model.outputs(), j) = static_cast<double>(model.delays[j]) * time_step(log);
  print_table("Effect of each input", rows, request.columns.inputs, values, "none");
}

void print_checks(const LaggedFit& fit, const ResidualChecks& checks) {
  std::cout << "\nResidual checks of the model with " << detail::counted(fit.model.layout.lags, "lag")
            << ", which only a certificate needs\n";
  for (const ResidualCheck* check : checks.all()) {
    std::cout << "  " << std::left << std::setw(19) << check->name << std::right
              << (check->passed() ? "passed" : "FAILED") << "  p = " << detail::brief(check->p_value, 2)
              << '\n';
  }
}

void print_controller(const Request& request, const Log& log, const Identification& result) {
  std::cout << "\nController\n";
  paragraph(describe_controller(request, log, result));
  paragraph("x0: " + assignments(request.columns.states, result.controller->law.point.x));
  paragraph("u0: " + assignments(request.columns.inputs, result.controller->law.point.u));
  if (request.common.out.empty()) paragraph("--out DIR writes it as C.");
}

void print_pid(const Log& log, const Result<Pid>& pid) {
  using detail::brief;
  std::cout << "\nPID\n";
  if (!pid) return paragraph("There is none: " + pid.message() + ".");
  paragraph("Gain " + brief(pid->gain) + ", integral time " + brief(pid->integral_time * time_step(log)) +
            ", derivative time " + brief(pid->derivative_time * time_step(log)) +
            ", with the derivative on the measurement and filtered over a tenth of its time. " +
            "It passes the same test, with a worst sensitivity peak of " +
            brief(pid->margins.sensitivity_peak) + ". A load leaves " + brief(pid->load_error, 2) +
            " times the error of the controller above.");
}

void print_gain(const std::string& label, const Request& request, const LagLayout& layout,
                const Eigen::MatrixXd& K) {
  constexpr Index most_printed = 12;
  if (layout.order() > most_printed) {
    std::cout << '\n' << label << " has " << layout.order() << " columns; --json gives it.\n";
    return;
  }
  const Index commanded = layout.inputs - request.options.disturbances;
  print_table(label + ", transposed, for u = u0 + K (state - operating point); dlqr's K has the other sign",
              regressor_names(layout, request.options.names),
              {request.columns.inputs.begin(), request.columns.inputs.begin() + commanded},
              K.topRows(commanded).transpose());
}

void print_certificate(const Request& request, const CertifiedPolicy& certificate) {
  std::cout << "\nWith " << detail::brief(100 * (1 - request.options.confidence.delta), 10)
            << "% confidence the loop under K is stable, and a step costs at most "
            << detail::brief(certificate.cost, 5) << " on average, assuming:\n";
  for (const std::string_view assumption : certificate_assumptions)
    paragraph(std::string(assumption), "  - ");
}

void print_experiment(const Request& request, const NextExperiment& next) {
  std::cout << "\nNext experiment\n";
  paragraph(
      "Run about " + std::to_string(next.length) +
      " more samples with independent dither added to the input, under any controller that the plant needs. "
      "Standard deviations: " +
      assignments(request.columns.inputs, next.dither_covariance.diagonal().cwiseSqrt()) +
      ". Check that the plant can take them. Then give identify both logs." +
      (request.common.out.empty() ? " --out DIR writes the sequence." : ""));
}

void print_errors(const std::string& model, const Request& request, const Assessment& assessment,
                  const Eigen::VectorXd& spread) {
  const auto& errors = assessment.errors ? assessment.errors : assessment.fitted;
  if (!errors) return;
  Eigen::MatrixXd values(3, spread.size());
  values << errors->one_step_rmse.transpose(), errors->free_run_rmse.transpose(), spread.transpose();
  print_table("RMSE of the " + model + (assessment.errors ? " on the validation log" : " on the fitted log"),
              {"one step", "free run", "s.d. of the state"}, request.columns.states, values);
}

void print_nonlinear(const Request& request, const NonlinearFindings& found, const Eigen::VectorXd& spread) {
  const bool network = found.linear_held_out_rmse.size() > 0;
  std::vector<std::string> delays(request.columns.inputs.size());
  for (std::size_t j = 0; j < delays.size(); ++j)
    delays[j] = request.columns.inputs[j] + " " + std::to_string(found.dynamics.discretisation.delays[j]);
  std::cout << "\nModel\n";
  if (network && found.units() == 0)
    paragraph("No network beat the linear model on the held-out rows, so this is the linear model.");
  paragraph("A " + found.noun() + " of " + detail::counted(found.dynamics.model.states, "state") +
            (network ? " and " + detail::counted(found.units(), "unit") : "") + ", fitted to " +
            std::to_string(found.samples) +
            (found.horizon == 0
                 ? " samples by the inputs that its geared joints need"
                 : " samples by its errors up to " + detail::counted(found.horizon, "sample") + " ahead") +
            ". Delays in samples: " + detail::joined(delays, ", ") + ".");
  if (!found.assessment.errors) paragraph("--validate LOG.csv measures its errors on other data.");
  std::vector<std::string> rows{found.noun()};
  Eigen::MatrixXd errors = found.held_out_rmse.transpose();
  if (network)
    rows.emplace_back("linear model"),
        errors = detail::stacked(errors, found.linear_held_out_rmse.transpose());
  print_table("RMSE of simulations on the held-out rows", rows, request.columns.states, errors);
  print_errors(found.noun(), request, found.assessment, spread);
  if (found.input_rmse.size() > 0)
    print_table("RMSE of the inputs that the validation log's motion needs", {found.noun()},
                request.columns.inputs, found.input_rmse.transpose());
}

void print_linear(const Request& request, const Log& log, const Findings& findings) {
  const Identification& result = findings.linear;
  const LagLayout& layout = result.fit.model.layout;
  if (result.controller) print_controller(request, log, result);
  if (findings.pid) print_pid(log, *findings.pid);
  if (result.checks) print_checks(result.fit, *result.checks);
  if (result.certificate) {
    print_gain("Gain K", request, layout, result.certificate->policy.K);
    print_certificate(request, *result.certificate);
  }
  if (findings.uncertified_gain)
    print_gain("UNCERTIFIED gain K", request, layout, *findings.uncertified_gain);
  if (result.next_experiment) print_experiment(request, *result.next_experiment);
}

}  // namespace

void print_summary(const Request& request, const Log& log, const Findings& findings) {
  const LaggedFit& fit = findings.linear.fit;
  const auto& nonlinear = findings.nonlinear;
  const auto [verdict, reason] = verdict_of(findings);
  std::cout << "Verdict: " << verdict << '\n';
  paragraph(reason);
  std::cout << "\nData\n  " << detail::counted(fit.transitions, "transition") << " in "
            << detail::counted(fit.segments, "segment");
  if (log.sample_time() > 0) {
    std::cout << "; " << log.time_column() << " advances by " << detail::brief(log.sample_time(), 4);
  }
  if (log.skipped_rows() > 0) std::cout << "; " << detail::counted(log.skipped_rows(), "incomplete row");
  std::cout << '\n';

  for (const auto* notes : {&log.notes(), &findings.linear.caveats}) {
    for (const std::string& note : *notes) paragraph(note, "  - ");
  }

  if (findings.linear.friction) {
    std::cout << "\nFriction\n";
    paragraph(describe(*findings.linear.friction, request, log));
  }

  const Eigen::VectorXd spread = fit.spread.head(log.states());
  if (findings.linear.state_space && !nonlinear) print_model(request, log, *findings.linear.state_space);
  if (nonlinear) print_nonlinear(request, *nonlinear, spread);
  print_errors(uses_state_space(findings.linear)
                   ? "state-space model"
                   : "model with " + detail::counted(fit.model.layout.lags, "lag"),
               request, findings.assessment, spread);
  if (!nonlinear) print_linear(request, log, findings);
  if (findings.files.empty()) return;
  std::cout << "\nWritten to " << request.common.out.string() << '\n';
  paragraph(detail::joined(findings.files, ", "));
}

}  // namespace examples
