#include "support/program.hpp"

#include <charconv>
#include <iostream>

namespace examples {

void add_common_options(CLI::App& app, CommonOptions& options) {
  // CLI11 would wrap a negative or oversized seed around.
  const auto whole_number = [](const std::string& text) -> std::string {
    std::uint64_t value = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    return error == std::errc() && end == text.data() + text.size() ? ""
                                                                    : "must be a whole number, 0 or more";
  };
  app.add_option("--seed", options.seed, "Random seed; trial k uses this seed plus k")
      ->check(whole_number)
      ->capture_default_str();
  app.add_flag("--json", options.json, "Print one JSON object, and nothing else, on standard output");
  app.add_option_function<std::string>(
         "--out", [&options](const std::string& folder) { options.out = folder; },
         "Folder for CSV tables and SVG plots")
      ->type_name("DIR");
}

int run_program(CLI::App& app, int argc, char** argv, const CommonOptions& options,
                const std::function<Exit()>& body) {
  const auto fail = [&](const std::exception& error, Exit status) {
    std::cerr << app.get_name() << ": " << error.what() << '\n';
    return static_cast<int>(status);
  };
  try {
    app.parse(argc, argv);
    std::error_code error;
    if (!options.out.empty()) std::filesystem::create_directories(options.out, error);
    if (error) throw BadInput("--out: cannot create " + options.out.string() + ": " + error.message());
    const Exit status = body();
    if (!std::cout.flush()) throw std::runtime_error("cannot write to standard output");
    return static_cast<int>(status);
  } catch (const CLI::ParseError& error) {
    return static_cast<int>(app.exit(error) == 0 ? Exit::done : Exit::bad_input);
  } catch (const BadInput& error) {
    return fail(error, Exit::bad_input);
  } catch (const std::exception& error) {
    return fail(error, Exit::other);
  }
}

void print_json(const Json& object) {
  std::cout << object.dump(-1, ' ', false, Json::error_handler_t::replace) << '\n';
}

}  // namespace examples
