#pragma once

#include <tinyxml2.h>

#include <array>
#include <charconv>
#include <cmath>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "probedyn/io/detail/log_cells.hpp"
#include "probedyn/rigid/robot.hpp"

namespace probedyn::detail {

using XmlElement = tinyxml2::XMLElement;

inline std::vector<XmlElement*> children_named(XmlElement& parent, const char* tag) {
  std::vector<XmlElement*> all;
  for (XmlElement* at = parent.FirstChildElement(tag); at != nullptr; at = at->NextSiblingElement(tag))
    all.push_back(at);
  return all;
}

/// Empty if the element or the attribute is absent.
inline std::string attribute_of(const XmlElement* element, const char* name) {
  const char* const text = element != nullptr ? element->Attribute(name) : nullptr;
  return text != nullptr ? text : "";
}

inline Outcome urdf_failure(const XmlElement& element, const std::string& text,
                            Status status = Status::parse_error) {
  return {status, "line " + std::to_string(element.GetLineNum()) + ": " + text};
}

inline Outcome unexpanded_xacro(const XmlElement& element, const std::string& what) {
  return urdf_failure(element, shown(what) + " is unexpanded xacro; run xacro on the file first");
}

/// Refuses the first xacro element. The parser limits the depth.
inline Outcome refuse_xacro(const XmlElement& element) {
  if (std::string_view(element.Name()).starts_with("xacro:"))
    return unexpanded_xacro(element, element.Name());
  for (const XmlElement* at = element.FirstChildElement(); at != nullptr; at = at->NextSiblingElement()) {
    if (Outcome outcome = refuse_xacro(*at); !outcome) return outcome;
  }
  return {};
}

/// Reads the numbers of a URDF's elements, and keeps the first failure. What is absent has its default.
class UrdfNumbers {
 public:
  const Outcome& outcome() const { return outcome_; }

  double number(const XmlElement* element, const char* name, double absent = 0, bool finite = true) {
    read(element, name, {&absent, 1}, finite);
    return absent;
  }

  Eigen::Vector3d vector(const XmlElement* element, const char* name, Eigen::Vector3d absent = {0, 0, 0}) {
    read(element, name, {absent.data(), 3}, true);
    return absent;
  }

  Placement origin(const XmlElement& owner) {
    const XmlElement* const element = owner.FirstChildElement("origin");
    const Eigen::Vector3d angles = vector(element, "rpy");
    Placement placement{.position = vector(element, "xyz")};
    for (int k = 0; k < 3; ++k)  // roll, pitch and yaw, about fixed axes
      placement.rotation =
          Eigen::AngleAxisd(angles(k), Eigen::Vector3d::Unit(k)).toRotationMatrix() * placement.rotation;
    return placement;
  }

  /// In the link's frame. A negative mass counts as none.
  Inertia inertia(const XmlElement& link) {
    const XmlElement* const inertial = link.FirstChildElement("inertial");
    if (inertial == nullptr) return {};
    Inertia body{number(inertial->FirstChildElement("mass"), "value")};
    for (const auto& [name, i, j] : entries)
      body.rotational(i, j) = body.rotational(j, i) = number(inertial->FirstChildElement("inertia"), name);
    return body.mass < 0 ? Inertia{} : body.placed(origin(*inertial));
  }

  /// All but its place in the tree and its link.
  Joint joint(const XmlElement& element) {
    const std::string type = attribute_of(&element, "type");
    const XmlElement *const limit = element.FirstChildElement("limit"), *const dynamics =
                                                                            element.FirstChildElement(
                                                                                "dynamics");
    Joint joint{.name = attribute_of(&element, "name"),
                .kind = type == "prismatic" ? Joint::Kind::slide : Joint::Kind::hinge,
                .axis = vector(element.FirstChildElement("axis"), "xyz", {1, 0, 0}).normalized(),
                .viscous = number(dynamics, "damping"),
                .dry = number(dynamics, "friction")};
    // Exporters write zeros for limits that nobody has filled in.
    const auto bound = [&](const char* name) { return number(limit, name, 0, false); };
    if (type != "continuous" && bound("lower") != bound("upper"))
      joint.lower = bound("lower"), joint.upper = bound("upper");
    if (bound("velocity") > 0) joint.max_speed = bound("velocity");
    if (bound("effort") > 0) joint.max_torque = bound("effort");
    return joint;
  }

  struct Entry {
    const char* name;
    int row, column;
  };
  static constexpr std::array<Entry, 6> entries{
      {{"ixx", 0, 0}, {"ixy", 0, 1}, {"ixz", 0, 2}, {"iyy", 1, 1}, {"iyz", 1, 2}, {"izz", 2, 2}}};

 private:
  void read(const XmlElement* element, const char* name, std::span<double> values, bool finite) {
    constexpr const char* spaces = " \t\r\n";
    const std::string text = attribute_of(element, name);
    std::size_t count = 0, at = text.find_first_not_of(spaces);
    if (at == std::string::npos || !outcome_) return;
    while (at != std::string::npos && count < values.size()) {
      const std::size_t end = text.find_first_of(spaces, at);
      const auto value = parse_decimal(std::string_view(text).substr(at, end - at));
      if (!value || std::isnan(*value) || (finite && std::isinf(*value))) break;
      values[count++] = *value;
      at = text.find_first_not_of(spaces, end);
    }
    if (at == std::string::npos && count == values.size()) return;
    const std::string needs = values.size() == 1 ? "a finite number" : "three finite numbers";
    outcome_ = text.find('$') != std::string::npos
                   ? unexpanded_xacro(*element, text)
                   : urdf_failure(*element, std::string(name) + " of <" + element->Name() + "> must be " +
                                                needs + ", but is " + shown(text));
  }

  Outcome outcome_;
};

inline XmlElement& child_made(XmlElement& parent, const char* tag) {
  if (XmlElement* const found = parent.FirstChildElement(tag)) return *found;
  return *parent.InsertEndChild(parent.GetDocument()->NewElement(tag))->ToElement();
}

/// In the shortest text that reads back the same, whatever the locale.
inline void set_numbers(XmlElement& element, const char* name, std::initializer_list<double> values) {
  std::string text;
  for (const double value : values) {
    std::array<char, 32> digits{};
    text.append(text.empty() ? "" : " ")
        .append(digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), value).ptr);
  }
  element.SetAttribute(name, text.c_str());
}

inline void set_inertia(XmlElement& link, const Inertia& body) {
  if (body.mass == 0 && link.FirstChildElement("inertial") == nullptr) return;
  const Eigen::Vector3d centre = body.mass > 0 ? body.centre() : body.moment;
  const Eigen::Matrix3d central = body.mass > 0 ? body.central() : body.rotational;
  XmlElement& inertial = child_made(link, "inertial");
  set_numbers(child_made(inertial, "origin"), "xyz", {centre(0), centre(1), centre(2)});
  set_numbers(child_made(inertial, "origin"), "rpy", {0, 0, 0});
  set_numbers(child_made(inertial, "mass"), "value", {body.mass});
  for (const auto& [name, i, j] : UrdfNumbers::entries)
    set_numbers(child_made(inertial, "inertia"), name, {central(i, j)});
}

/// Indents by two spaces, as xacro does.
class UrdfPrinter : public tinyxml2::XMLPrinter {
  void PrintSpace(int depth) override {
    for (int level = 0; level < depth; ++level) Write("  ");
  }
};

}  // namespace probedyn::detail
