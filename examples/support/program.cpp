#include "support/program.hpp"

#include <charconv>
#include <concepts>
#include <iostream>
#include <string>
#include <type_traits>

#include "probedyn/io/detail/c_text.hpp"

namespace examples {
namespace {

/// Rewrites a whole number without its leading zeros, or says why it is none.
template <std::integral T>
std::string as_decimal(std::string& text) {
  const char* const last = text.data() + text.size();
  T value = 0;
  const auto [end, error] = std::from_chars(text.data() + (text.starts_with('+') ? 1 : 0), last, value);
  if (error == std::errc::result_out_of_range) return text + " is too large";
  if (error != std::errc() || end != last)
    return text + (std::is_signed_v<T> ? " must be a whole number" : " must be a whole number, 0 or more");
  text = std::to_string(value);
  return "";
}

/// CLI11 reads 010 as octal, and wraps a negative or oversized value around.
void read_integers_as_decimal(CLI::App& app) {
  for (CLI::Option* option : app.get_options()) {
    const std::string type = option->get_type_name();
    if (type.starts_with("INT")) option->transform(CLI::Validator(as_decimal<std::int64_t>, ""));
    if (type.starts_with("UINT")) option->transform(CLI::Validator(as_decimal<std::uint64_t>, ""));
  }
  for (CLI::App* command : app.get_subcommands({})) read_integers_as_decimal(*command);
}

}  // namespace

void add_common_options(CLI::App& app, CommonOptions& options) {
  app.add_option("--seed", options.seed, "Random seed; trial k uses this seed plus k")->capture_default_str();
  app.add_flag("--json", options.json, "Print one JSON object, and nothing else, on standard output");
  app.add_option_function<std::string>(
         "--out", [&options](const std::string& folder) { options.out = folder; },
         "Folder for CSV tables and SVG plots")
      ->type_name("DIR");
}

void add_name_option(CLI::App& app, std::string& name) {
  app.add_option("--name", name, "Prefix of the exported C's files and names")
      ->check([](const std::string& word) {
        return probedyn::detail::is_c_name(word)
                   ? ""
                   : "it must be a letter, then letters, digits and underscores";
      });
}

int run_program(CLI::App& app, int argc, char** argv, const CommonOptions& options,
                const std::function<Exit()>& body) {
  const auto fail = [&](const std::exception& error, Exit status) {
    std::cerr << app.get_name() << ": " << error.what() << '\n';
    return static_cast<int>(status);
  };
  try {
    read_integers_as_decimal(app);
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
