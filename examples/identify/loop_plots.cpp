#include <algorithm>
#include <cmath>
#include <numbers>

#include "identify/job.hpp"
#include "probedyn/control/step_response.hpp"
#include "support/table.hpp"

namespace examples {
namespace {

using namespace probedyn;

constexpr Index most_drawn = 4;  // of the states, and of the inputs

std::vector<double> as_vector(const Eigen::ArrayXd& values) { return {values.begin(), values.end()}; }

FrequencyGrid plotted_frequencies(Index samples) {
  constexpr int points = 400;
  const double lowest = std::numbers::pi / static_cast<double>(samples);
  std::vector<double> omega(points);
  for (int k = 0; k < points; ++k)
    omega[k] = lowest * std::pow(std::numbers::pi / lowest, k / (points - 1.0));
  return FrequencyGrid(omega);
}

/// In degrees. The delay is taken out while it is unwrapped, since the grid may be too coarse for it.
Eigen::ArrayXd unwrapped_phase(const Eigen::ArrayXcd& response, const FrequencyGrid& grid, Index delay) {
  const Eigen::ArrayXcd prompt = response * grid.delay(-delay);
  Eigen::ArrayXd phase(prompt.size());
  for (Index k = 0; k < phase.size(); ++k) {
    phase(k) = k == 0 ? std::arg(prompt(0)) : phase(k - 1) + std::arg(prompt(k) * std::conj(prompt(k - 1)));
  }
  return (phase - static_cast<double>(delay) * grid.omega) * (180 / std::numbers::pi);
}

Figure frequency_figure(const Request& request, const Log& log, const PlausiblePlants& plants) {
  constexpr double deepest_band = 0.01;  // of the gain, where the band reaches zero
  const FrequencyGrid grid = plotted_frequencies(plants.samples);
  const ResponseBand band = response_band(plants, grid);
  const bool timed = log.sample_time() > 0;
  const std::vector<double> x = as_vector(grid.omega / (timed ? log.sample_time() : 1));
  const std::string unit = "radians per " + (timed ? "unit of " + log.time_column() : "sample");
  Table table(request.common.out / "frequency_response.csv",
              {"input", "state", "frequency", "gain", "phase", "radius"});
  Figure figure{.name = "frequency_response", .columns = 2};
  const Index p = band.nominal.rows();
  for (Index j = 0; j < band.nominal.cols(); ++j) {
    for (Index i = 0; i < p; ++i) {
      const Eigen::ArrayXd gain = band.nominal(i, j).abs2().sqrt();
      const Eigen::ArrayXd phase = unwrapped_phase(band.nominal(i, j), grid, plants.nominal.loop_delay(j));
      const Eigen::ArrayXd& radius = band.radius[i + p * j];
      for (Index k = 0; k < grid.size(); ++k) {
        table.row({request.columns.inputs[j], request.columns.states[i], x[k], gain(k), phase(k), radius(k)});
      }
      if (std::max(i, j) >= most_drawn || !plants.established[j]) continue;
      const Eigen::ArrayXd turn =
          (radius < gain).select((radius / gain).min(1).asin() * (180 / std::numbers::pi), 180);
      const std::string title = request.columns.inputs[j] + " to " + request.columns.states[i];
      const std::string name = "model, and what the data allow";
      figure.panels.push_back(
          {title,
           unit,
           "gain",
           true,
           true,
           "below",
           {{name, x, as_vector(gain), as_vector((gain - radius).max(deepest_band * gain)),
             as_vector(gain + radius)}}});
      figure.panels.push_back(
          {title,
           unit,
           "phase, degrees",
           true,
           false,
           "below",
           {{name, x, as_vector(phase), as_vector(phase - turn), as_vector(phase + turn)}}});
    }
  }
  table.close();
  return figure;
}

/// A step's effect on [y; u]: on the fitted model, and its range over the rivals.
struct StepBand {
  Eigen::MatrixXd nominal, low, high;
};

StepBand step_band(const FeedbackLaw& law, const PlausiblePlants& plants, const Eigen::VectorXd& step,
                   Index samples) {
  const auto on = [&](const StateSpaceModel& model) {
    const auto response = step_response(law, rescaled(model, plants.scaling), step.head(law.outputs()),
                                        step.tail(law.inputs()), samples);
    return response ? detail::stacked(response->y, response->u)
                    : Eigen::MatrixXd::Constant(law.outputs() + law.commanded, samples, std::nan(""));
  };
  const Eigen::MatrixXd nominal = on(plants.nominal);
  StepBand band{nominal, nominal, nominal};
  for (const Rival& rival : plants.rivals) {
    const Eigen::MatrixXd other = on(rival.model);
    band.low = band.low.cwiseMin(other);
    band.high = band.high.cwiseMax(other);
  }
  return band;
}

/// Until the response has settled, and half as long again.
Index settling_samples(const Eigen::MatrixXd& response) {
  constexpr double settled = 0.02;
  const Eigen::ArrayXXd gap = (response.colwise() - response.rightCols(1).col(0)).array().abs();
  const Eigen::ArrayXd tolerance = settled * gap.rowwise().maxCoeff();
  Index last = gap.cols() - 1;
  while (last > 0 && (gap.col(last) <= tolerance).all()) --last;
  return std::min(gap.cols(), last * 3 / 2 + 10);
}

Figure step_figure(const Request& request, const Log& log, const PlausiblePlants& plants,
                   const CheckedController& controller) {
  const FeedbackLaw& law = controller.law;
  const Index p = law.outputs();
  const double horizon = 400 / controller.margins->bandwidth + 10 * static_cast<double>(law.pending());
  const auto samples = static_cast<Index>(std::clamp(horizon, 2000.0, 20'000.0));
  const Eigen::VectorXd pull = law.gain.middleCols(law.order() + law.pending(), p).colwise().norm();
  Index tracked = 0;
  pull.cwiseProduct(plants.scaling.spread.head(p)).maxCoeff(&tracked);
  const Index loaded = p + (std::ranges::find(plants.established, true) - plants.established.begin());
  const bool timed = log.sample_time() > 0;

  Table table(request.common.out / "closed_loop.csv", {"step", "column", "time", "change", "low", "high"});
  Figure figure{.name = "closed_loop", .columns = 2};
  std::vector<Panel> by_step[2];
  for (const Index channel : {tracked, loaded}) {
    const StepBand band = step_band(law, plants, Eigen::VectorXd::Unit(p + law.inputs(), channel), samples);
    const Index shown = settling_samples(band.nominal);
    const std::string title =
        (channel < p ? "Set point of " : "Load at ") + request.options.names.of(channel, p) + " up by 1";
    const std::vector<double> time =
        as_vector(Eigen::ArrayXd::LinSpaced(shown, 0, static_cast<double>(shown - 1)) *
                  (timed ? log.sample_time() : 1));
    for (Index k = 0; k < band.nominal.rows(); ++k) {
      const std::string name = request.options.names.of(k, p);
      const auto row = [&](const Eigen::MatrixXd& M) { return as_vector(M.row(k).head(shown)); };
      for (Index t = 0; t < shown; ++t)
        table.row({title, name, time[t], band.nominal(k, t), band.low(k, t), band.high(k, t)});
      if ((k < p ? k : k - p) >= most_drawn) continue;
      by_step[channel < p ? 0 : 1].push_back(
          {title,
           timed ? log.time_column() : "sample",
           "change in " + name,
           false,
           false,
           "below",
           {{"model, and range over its rivals", time, row(band.nominal), row(band.low), row(band.high)}}});
    }
  }
  table.close();
  for (std::size_t k = 0; k < by_step[0].size(); ++k)
    figure.panels.insert(figure.panels.end(), {by_step[0][k], by_step[1][k]});
  return figure;
}

}  // namespace

std::vector<Figure> tabulate_loop(const Request& request, const Log& log, const Identification& result) {
  if (!result.plants || std::ranges::count(result.plants->established, true) == 0) return {};
  std::vector<Figure> figures{frequency_figure(request, log, *result.plants)};
  if (result.controller) figures.push_back(step_figure(request, log, *result.plants, *result.controller));
  return figures;
}

}  // namespace examples
