#pragma once

#include <algorithm>
#include <cstddef>
#include <filesystem>
#include <initializer_list>
#include <optional>
#include <string>
#include <type_traits>
#include <vector>

#include "probedyn/core/input_limits.hpp"
#include "probedyn/core/wording.hpp"
#include "values.hpp"

namespace bindings {

/// The arguments of a call, listed once: `fields(visit)` calls `visit(name, member)` for each. The first
/// `positional` may be given by place, and the first `required` must be given. None leaves a member as it is.
/// The reading, the signature and the pickle all come from that list.
template <class R>
concept Recipe = std::default_initializable<R> && requires(R& recipe) {
  { R::positional + R::required } -> std::convertible_to<std::size_t>;
  recipe.fields([](const char*, auto&) {});
};

template <class T>
inline constexpr bool is_optional = false;
template <class T>
inline constexpr bool is_optional<std::optional<T>> = true;

template <std::copyable T>
std::string type_name() {
  if constexpr (is_optional<T>) {
    return type_name<typename T::value_type>();
  } else if constexpr (Dense<T> || std::same_as<T, std::vector<double>>) {
    return "numpy.typing.ArrayLike | collections.abc.Sequence[float | None]";
  } else if constexpr (std::is_arithmetic_v<T>) {
    return std::same_as<T, bool> ? "bool" : std::integral<T> ? "int" : "float";
  } else if constexpr (std::same_as<T, std::string>) {
    return "str";
  } else if constexpr (std::same_as<T, std::filesystem::path>) {
    return "str | os.PathLike[str]";
  } else if constexpr (std::same_as<T, nb::callable>) {
    return "collections.abc.Callable[..., float]";
  } else if constexpr (requires { T::python_name; }) {
    return T::python_name;
  } else {
    return "collections.abc.Sequence[" + type_name<typename T::value_type>() + "]";
  }
}

template <std::copyable T>
bool convert(nb::handle given, T& member) {
  if constexpr (Dense<T>) {
    return convert_array(given, member);
  } else if constexpr (std::same_as<T, std::vector<double>>) {
    VectorXd values;
    return convert(given, values) && (member.assign(values.begin(), values.end()), true);
  } else {
    return nb::try_cast(given, member);
  }
}

template <Recipe R>
R read(const nb::args& args, const nb::kwargs& kwargs) {
  const auto refuse = [](const std::string& why) { throw nb::type_error(why.c_str()); };
  if (args.size() > R::positional)
    refuse("it takes at most " + detail::counted(R::positional, "argument") + " by place");
  R recipe;
  std::vector<std::string> names;
  recipe.fields([&]<class T>(const std::string& name, T& member) {
    const bool placed = names.size() < args.size(), named = kwargs.contains(name.c_str());
    if (placed && named) refuse(name + " is given twice");
    const nb::object given = placed  ? nb::object(args[names.size()])
                             : named ? nb::object(kwargs[name.c_str()])
                                     : nb::none();
    if (given.is_none() && names.size() < R::required) refuse(name + " is required");
    if (!given.is_none() && !convert(given, member)) refuse(name + " must be " + type_name<T>());
    names.push_back(name);
  });
  for (const auto& [key, given] : kwargs) {
    if (const std::string name = nb::repr(key).c_str();
        std::ranges::count(names, name.substr(1, name.size() - 2)) == 0)
      refuse(name + " is none of " + detail::joined(names, ", "));
  }
  return recipe;
}

/// The keywords from which read() gives this recipe again.
template <Recipe R>
nb::dict keywords_of(R recipe) {
  nb::dict keywords;
  recipe.fields([&]<class T>(const char* name, T& member) {
    if constexpr (std::same_as<T, nb::callable>) {
      if (member) keywords[name] = member;
    } else {
      keywords[name] = nb::cast(member, nb::rv_policy::copy);
    }
  });
  return keywords;
}

/// Such as "def name(a: int, *, b: float | None = None) -> None".
template <Recipe R>
std::string signature(const std::string& name, const std::string& result) {
  std::vector<std::string> parts;
  std::size_t index = 0;
  if (name == "__init__") parts.emplace_back("self");
  R().fields([&]<class T>(const std::string& field, T&) {
    if (index == R::positional) parts.emplace_back("*");
    parts.push_back(field + ": " + type_name<T>() + (index++ < R::required ? "" : " | None = None"));
  });
  return "def " + name + "(" + detail::joined(parts, ", ") + ") -> " + result;
}

/// Binds `call(recipe)` as a function of the module.
template <Recipe R, std::invocable<const R&> Call>
void define(nb::module_& module, const char* name, const std::string& result, const char* doc, Call call) {
  module.def(
      name, [call](const nb::args& args, const nb::kwargs& kwargs) { return call(read<R>(args, kwargs)); },
      nb::sig(signature<R>(name, result).c_str()), doc);
}

/// The value of an enumeration whose names are these, in order.
template <class E>
  requires std::is_enum_v<E>
E choice(const std::string& what, const std::string& name, const std::vector<std::string>& names) {
  require(detail::check_name(what, name, names));
  return static_cast<E>(std::ranges::find(names, name) - names.begin());
}

template <std::invocable<const char*, double&> Visit>
void limit_fields(Visit& visit, InputLimits& limits) {
  visit("max_input", limits.max_norm);
  visit("input_min", limits.box.lower);
  visit("input_max", limits.box.upper);
  visit("max_change", limits.max_change);
  visit("safe_input", limits.safe);
}

}  // namespace bindings
