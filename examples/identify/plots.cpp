#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "identify/job.hpp"
#include "support/table.hpp"

namespace examples {
namespace {

using namespace probedyn;

std::vector<double> counting(std::size_t count, double first) {
  std::vector<double> values(count);
  std::iota(values.begin(), values.end(), first);
  return values;
}

/// A free run that diverges would flatten the measurements, so it is drawn only near them.
std::vector<double> near_to(const std::vector<double>& measured, std::vector<double> predicted) {
  double low = measured.front();
  double high = low;
  for (const double value : measured) {
    low = std::fmin(low, value);
    high = std::fmax(high, value);
  }
  const auto far = [&](double value) { return std::abs(value - (low + high) / 2) > 2.5 * (high - low); };
  std::ranges::replace_if(predicted, far, std::numeric_limits<double>::quiet_NaN());
  return predicted;
}

Figure prediction_figure(const Request& request, const Traces& traces, const std::string& model,
                         bool free_run) {
  const std::string data = request.validation_logs.empty() ? "fitted log" : "validation log";
  const std::vector<double> samples = counting(traces.measured[0].size(), 0);
  Figure figure{.name = free_run ? "free_run" : "fit", .columns = traces.measured.size() > 4 ? 3 : 1};
  for (std::size_t k = 0; k < traces.measured.size(); ++k) {
    const auto predicted = near_to(traces.measured[k], free_run ? traces.free_run[k] : traces.one_step[k]);
    figure.panels.push_back(
        {.title = (free_run ? "Free run on the " : "One step ahead on the ") + data,
         .x_label = "sample",
         .y_label = request.columns.states[k],
         .key = "below",
         .series = {{.name = "measured", .x = samples, .y = traces.measured[k], .colour = 7},
                    {.name = model, .x = samples, .y = predicted, .colour = 0}}});
  }
  return figure;
}

void write_traces(const Request& request, const Traces& traces) {
  std::vector<Cell> cells{"sample"};
  for (const std::string& name : request.columns.states) {
    cells.insert(cells.end(), {name, name + "_one_step", name + "_free_run"});
  }
  Table table(request.common.out / "fit.csv", cells);
  for (std::size_t t = 0; t < traces.measured[0].size(); ++t) {
    cells = {t};
    for (std::size_t k = 0; k < traces.measured.size(); ++k) {
      cells.insert(cells.end(), {traces.measured[k][t], traces.one_step[k][t], traces.free_run[k][t]});
    }
    table.row(cells);
  }
  table.close();
}

/// For each state, the correlation of its residual with its own past and with each input's: a row a lag.
std::vector<Eigen::MatrixXd> residual_correlations(const AnySource& log, const LaggedFit& fit, Index depth) {
  const LagLayout& layout = fit.model.layout;
  const Index n = layout.states;
  const auto inverse = [](double value) { return value > 0 ? 1 / value : 0; };
  const Eigen::VectorXd noise_gain = fit.noise_covariance().diagonal().cwiseSqrt().unaryExpr(inverse);
  const Eigen::VectorXd input_gain = fit.spread.tail(layout.inputs).unaryExpr(inverse);
  std::vector<Eigen::MatrixXd> sums(n, Eigen::MatrixXd::Zero(depth, 1 + layout.inputs));
  Eigen::MatrixXd past(depth, n + layout.inputs);
  Eigen::VectorXd error(n);
  const auto push = [&](Index column, double value) {
    std::shift_right(&past(0, column), &past(0, column) + depth, 1);
    past(0, column) = value;
  };
  const auto add = [&](const Eigen::VectorXd& z, const Eigen::VectorXd& next, bool first) {
    if (first) past.setZero();
    fit.model.predict(z, error);
    error = (next - error).cwiseProduct(noise_gain);
    for (Index k = 0; k < layout.inputs; ++k) {
      push(n + k, (z(layout.order() + k) - fit.mean(layout.order() + k)) * input_gain(k));
    }
    for (Index k = 0; k < n; ++k) {
      sums[k].col(0) += error(k) * past.col(k);
      sums[k].rightCols(layout.inputs) += error(k) * past.rightCols(layout.inputs);
      push(k, error(k));
    }
  };
  if (const Outcome outcome = for_each_transition(log, layout, add); !outcome)
    throw BadInput(outcome.message);
  for (Eigen::MatrixXd& sum : sums) sum /= static_cast<double>(fit.transitions);
  return sums;
}

Figure correlation_figure(const Request& request, const AnySource& log, const LaggedFit& fit) {
  const Index depth = fit.model.layout.lags + 20;
  const std::vector<Eigen::MatrixXd> correlations = residual_correlations(log, fit, depth);
  const std::vector<double> lags = counting(depth, 1);
  const auto level = [&](double value) { return std::vector<double>(lags.size(), value); };
  const double chance = 2.58 / std::sqrt(static_cast<double>(fit.transitions));
  Table table(request.common.out / "residual_correlations.csv", {"residual", "with", "lag", "correlation"});
  Figure figure{.name = "residual_correlations", .columns = correlations.size() > 4 ? 3 : 1};
  for (std::size_t k = 0; k < correlations.size(); ++k) {
    const std::string& state = request.columns.states[k];
    Panel panel{.title = "The lagged model's residual in " + state,
                .x_label = "lag",
                .y_label = "correlation",
                .key = "below"};
    panel.series.push_back(
        {"99% of white noise", lags, level(0), level(-chance), level(chance), Style::dashed, 7});
    for (Index j = 0; j < correlations[k].cols(); ++j) {
      const std::string with = j == 0 ? "itself" : request.columns.inputs[j - 1];
      const std::vector<double> values(correlations[k].col(j).begin(), correlations[k].col(j).end());
      panel.series.push_back(
          {"with " + with, lags, values, {}, {}, Style::line_and_points, static_cast<int>(j)});
      for (Index lag = 0; lag < depth; ++lag) table.row({state, with, lag + 1, values[lag]});
    }
    figure.panels.push_back(panel);
  }
  table.close();
  return figure;
}

}  // namespace

std::vector<Figure> tabulate(const Request& request, const Log& log, const Findings& findings) {
  const Traces& traces = (findings.nonlinear ? findings.nonlinear->assessment : findings.assessment).traces;
  const std::string model = findings.nonlinear ? findings.nonlinear->noun() : "linear model";
  const Screened sound(log, findings.linear.screening);
  write_traces(request, traces);
  return {prediction_figure(request, traces, model, false), prediction_figure(request, traces, model, true),
          correlation_figure(request, AnySource(sound), findings.linear.fit)};
}

}  // namespace examples
