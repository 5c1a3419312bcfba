#include <cstdio>

#include "control/survey.hpp"
#include "support/catch.hpp"

namespace flaw_survey_test {

using namespace probedyn;
using namespace testing;

/// Prints a line for each of the flaws [first, end), and returns how many answers were destabilising.
/// Refusing every log would be safe, so a share of them must get a controller. No rule may be fitted to the
/// seeds.
int survey_flaws(std::size_t first, std::size_t end, int logs_of_each, double least_share, int first_seed) {
  int destabilising = 0, answered = 0;
  for (std::size_t kind = first; kind < end; ++kind) {
    Survey survey;
    for (int seed = 0; seed < logs_of_each; ++seed) survey.add(static_cast<LogFlaw>(kind), first_seed + seed);
    std::printf("%-16s certified %3d validated %3d refused %3d destabilising %d\n",
                log_flaw_names[kind].data(), survey.certified, survey.validated,
                survey.logs - survey.certified - survey.validated, survey.destabilising);
    std::fflush(stdout);
    destabilising += survey.destabilising;
    answered += survey.certified + survey.validated;
  }
  CHECK(answered >= least_share * logs_of_each * static_cast<int>(end - first));
  return destabilising;
}

constexpr auto common_flaws = static_cast<std::size_t>(LogFlaw::repeated_rows);

TEST_CASE("controllers from flawed logs", "[.long]") {
  CHECK(survey_flaws(0, common_flaws, 200, 0.8, 1'000'000) <= 10);
}

TEST_CASE("controllers from logs with further flaws", "[.long]") {
  CHECK(survey_flaws(common_flaws, log_flaw_names.size(), 40, 0.7, 1'400'000) <= 1);
}

}  // namespace flaw_survey_test
