#include <iomanip>
#include <iostream>
#include <sstream>

#include "identify/job.hpp"

namespace examples {
namespace {

using namespace probedyn;

void paragraph(const std::string& text, const std::string& first_indent = "  ") {
  constexpr std::size_t width = 100;
  std::istringstream words(text);
  std::string line = first_indent;
  for (std::string word; words >> word; line += word + ' ') {
    if (line.size() + word.size() <= width || line.size() == first_indent.size()) continue;
    std::cout << line.substr(0, line.size() - 1) << '\n';
    line.assign(first_indent.size(), ' ');
  }
  std::cout << line.substr(0, line.size() - 1) << '\n';
}

void print_table(const std::string& title, const std::vector<std::string>& rows,
                 const std::vector<std::string>& columns, const Eigen::MatrixXd& values) {
  const auto width = [](const std::vector<std::string>& names) {
    std::size_t widest = 11;
    for (const std::string& name : names) widest = std::max(widest, name.size());
    return static_cast<int>(widest) + 2;
  };
  std::cout << '\n' << title << "\n  " << std::setw(width(rows)) << "";
  for (const std::string& column : columns) std::cout << std::setw(width(columns)) << column;
  for (Index i = 0; i < values.rows(); ++i) {
    std::cout << "\n  " << std::left << std::setw(width(rows)) << rows[i] << std::right;
    for (const double value : values.row(i))
      std::cout << std::setw(width(columns)) << detail::brief(value, 5);
  }
  std::cout << '\n';
}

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

void print_model(const Request& request, const LaggedFit& fit, const ResidualChecks& checks) {
  const LaggedModel& model = fit.model;
  std::vector<std::string> rows = regressor_names(model.layout, request.options.names);
  rows.insert(rows.end(), {"offset", "noise (s.d.)"});
  Eigen::MatrixXd values(std::ssize(rows), model.layout.states);
  values << model.coefficients.transpose(), model.offset.transpose(),
      fit.noise_covariance().diagonal().cwiseSqrt().transpose();
  print_table("Model: each column gives a state's next value", rows, request.columns.states, values);
  std::cout << "\nResidual checks\n";
  for (const ResidualCheck* check : checks.all()) {
    std::cout << "  " << std::left << std::setw(19) << check->name << std::right
              << (check->passed() ? "passed" : "FAILED") << "  p = " << detail::brief(check->p_value, 2)
              << '\n';
  }
}

void print_operating_point(const Request& request, const LaggedFit& fit, const OperatingPoint& point) {
  std::cout << "\nOperating point\n";
  paragraph("x0: " + assignments(request.columns.states, point.x));
  paragraph("u0: " + assignments(request.columns.inputs, point.u));
  const Eigen::VectorXd& wanted = request.options.set_point;
  const Eigen::ArrayXd spread = fit.spread.head(point.x.size());
  if (wanted.size() > 0 && ((wanted - point.x).array().abs() > 1e-6 * spread).any()) {
    paragraph("No steady input holds the set point exactly. This is the nearest equilibrium.");
  }
  if (((point.x - fit.mean.head(point.x.size())).array().abs() > 3 * spread).any()) {
    paragraph("It lies outside the range of the data, where the model has not been checked.");
  }
}

void print_gain(const std::string& label, const Request& request, const LagLayout& layout,
                const Eigen::MatrixXd& K) {
  print_table(label + ", transposed, for u = u0 + K (state - operating point); dlqr's K has the other sign",
              regressor_names(layout, request.options.names), request.columns.inputs, K.transpose());
}

void print_certificate(const Request& request, const CertifiedPolicy& certificate) {
  std::cout << "\nWith " << detail::brief(100 * (1 - request.options.confidence.delta), 10)
            << "% confidence the loop is stable, and a step costs at most "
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

void print_errors(const std::string& model, const Request& request, const Assessment& assessment) {
  if (!assessment.errors) return;
  Eigen::MatrixXd values(2, assessment.errors->one_step_rmse.size());
  values << assessment.errors->one_step_rmse.transpose(), assessment.errors->free_run_rmse.transpose();
  print_table("Validation RMSE of the " + model, {"one step", "free run"}, request.columns.states, values);
}

void print_linear(const Request& request, const Findings& findings) {
  const Identification& result = findings.linear;
  const LagLayout& layout = result.fit.model.layout;
  if (result.checks) print_model(request, result.fit, *result.checks);
  if (result.operating_point) print_operating_point(request, result.fit, *result.operating_point);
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
  const auto& network = findings.network;
  const auto [verdict, reason] = verdict_of(findings);
  std::cout << "Verdict: " << verdict << '\n';
  paragraph(reason);
  std::cout << "\nData\n  " << detail::counted(network ? network->transitions : fit.transitions, "transition")
            << " in " << detail::counted(fit.segments, "segment");
  if (log.sample_time() > 0) {
    std::cout << "; " << log.time_column() << " advances by " << detail::brief(log.sample_time(), 4);
  } else {
    std::cout << "; with no time column, resets and gaps cannot be seen";
  }
  if (log.skipped_rows() > 0) std::cout << "; " << detail::counted(log.skipped_rows(), "incomplete row");
  std::cout << '\n';

  if (network) {
    std::cout << "  The network has " << detail::counted(network->lags, "lag") << " and was fitted to "
              << network->transitions_used << " of them.\n";
    if (!network->assessment.errors) std::cout << "  --validate LOG.csv measures its errors.\n";
    print_errors("network", request, network->assessment);
  } else {
    print_linear(request, findings);
  }
  print_errors("linear model with " + detail::counted(fit.model.layout.lags, "lag"), request,
               findings.assessment);
  if (findings.files.empty()) return;
  std::cout << "\nWritten to " << request.common.out.string() << '\n';
  paragraph(detail::joined(findings.files, ", "));
}

}  // namespace examples
