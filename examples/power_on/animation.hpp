#pragma once

#include <Eigen/Core>
#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <string>
#include <vector>

#include "probedyn/core/wording.hpp"

namespace examples {

/// A chain of poles, on a cart or on a fixed hinge, as it moved.
struct Film {
  static constexpr double frame_time = 0.04;  // s

  struct Frame {
    double cart, target;     ///< m
    Eigen::VectorXd angles;  ///< each against the pole before, and the first from hanging
    std::size_t caption;
  };

  double rail = 0;  ///< half its length, m; 0 for none
  std::vector<double> lengths;
  std::vector<std::string> captions;  ///< of our own, since they go into the picture as they are
  std::vector<Frame> frames;

  /// A picture that plays in a browser, with no script.
  std::string svg() const {
    double reach = 0;
    for (const double length : lengths) reach += length;
    const double scale = 160 / reach;
    std::string text =
        "<svg xmlns='http://www.w3.org/2000/svg' viewBox='-380 -180 760 360' width='760' "
        "font-family='sans-serif' "
        "font-size='16' stroke-linecap='round'>\n<rect x='-380' y='-180' width='760' height='360' "
        "fill='white'/>\n";
    for (std::size_t k = 0; k < captions.size(); ++k) {
      text += "<text x='-365' y='-155' opacity='0'>" + captions[k] +
              animate("animate attributeName='opacity' calcMode='discrete'",
                      [&](const Frame& frame) { return frame.caption == k ? 1.0 : 0.0; }) +
              "</text>\n";
    }
    const std::string shift = "animateTransform attributeName='transform' type='translate'";
    if (rail > 0) {
      text += "<path d='M-" + number(scale * rail) + " 12H" + number(scale * rail) +
              "' stroke='#999' stroke-width='3'/>\n<path d='M0 16l-8 14h16z' fill='#009e73'>" +
              animate(shift, [&](const Frame& frame) { return scale * frame.target; }) + "</path>\n";
    }
    text += "<g>" + animate(shift, [&](const Frame& frame) { return scale * frame.cart; }) +
            "<rect x='-20' y='-10' width='40' height='20' rx='4' fill='#444'/>\n";
    std::string closing = "</g></svg>\n";
    for (std::size_t k = 0; k < lengths.size(); ++k) {
      const std::string length = number(scale * lengths[k]);
      const auto degrees = [&](const Frame& frame) {
        return -180 / std::numbers::pi * frame.angles(Eigen::Index(k));
      };
      text.append("<g>").append(animate("animateTransform attributeName='transform' type='rotate'", degrees));
      text.append("<path d='M0 0V").append(length).append("' stroke-width='7' stroke='");
      text.append(k % 2 == 0 ? "#0072b2" : "#d55e00").append("'/><circle r='2.5' fill='white'/>\n");
      text.append("<g transform='translate(0 ").append(length).append(")'>");
      closing.insert(0, "</g></g>");
    }
    return text + closing;
  }

 private:
  static std::string number(double value) { return probedyn::detail::brief(std::round(10 * value) / 10, 6); }

  template <std::invocable<const Frame&> Value>
  std::string animate(const std::string& opening, Value value) const {
    std::vector<std::string> values(frames.size());
    std::ranges::transform(frames, values.begin(), [&](const Frame& frame) { return number(value(frame)); });
    return "<" + opening + " repeatCount='indefinite' dur='" +
           number(frame_time * static_cast<double>(frames.size())) + "s' values='" +
           probedyn::detail::joined(values, ";") + "'/>";
  }
};

}  // namespace examples
