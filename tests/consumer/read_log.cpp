// Needs each of the libraries that probedyn::io brings.

#include <fstream>
#include <iostream>

#include "probedyn/io/log.hpp"

int main() {
  std::ofstream("log.csv") << "time;level;valve\n0;1,5;-2e-1\n0,5;2,25;3\n";
  const auto log = probedyn::read_log({"log.csv"}, {{"level"}, {"valve"}, ""});
  if (!log) {
    std::cerr << log.message() << '\n';
    return 1;
  }
  Eigen::Vector2d sum = Eigen::Vector2d::Zero();
  const auto played = log->replay([&](const Eigen::VectorXd& sample, bool) { sum += sample; });
  return played && log->sample_time() == 0.5 && sum == Eigen::Vector2d(3.75, -0.2 + 3) ? 0 : 1;
}
