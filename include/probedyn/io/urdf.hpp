#pragma once

#include <cerrno>
#include <filesystem>
#include <fstream>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include "probedyn/io/detail/urdf_tree.hpp"
#include "probedyn/rigid/redistribute.hpp"

namespace probedyn {

inline constexpr std::size_t max_urdf_bytes = 8'000'000;

/// A URDF's text, and the Robot in it. Link probedyn::urdf. No other file is ever opened, so meshes need not
/// exist.
class Urdf {
 public:
  Urdf(std::string text, detail::UrdfTree tree)
      : text_(std::move(text)),
        robot_(std::move(tree.robot)),
        parts_(std::move(tree.parts)),
        elements_(std::move(tree.elements)) {}

  const std::string& text() const { return text_; }

  /// With the file's inertias, even if they are missing or impossible.
  const Robot& robot() const { return robot_; }

  /// The same document, with the inertias, damping and friction of `learned`. Links that were merged share
  /// what was learned of them. A URDF has no place for rotors, gains or biases. Comments stay, and the
  /// indentation is made regular.
  Result<std::string> text_with(const Robot& learned) const {
    if (Outcome valid = learned.check(); !valid) return valid;
    if (!std::ranges::equal(learned.joints, robot_.joints, {}, &Joint::name, &Joint::name))
      return {Status::wrong_size, "the robot does not have the joints that were read from the URDF"};
    tinyxml2::XMLDocument document;
    document.Parse(text_.data(), text_.size());
    const auto links = detail::children_named(*document.FirstChildElement("robot"), "link");
    const auto joints = detail::children_named(*document.FirstChildElement("robot"), "joint");
    for (Index i = 0; i < learned.size(); ++i) {
      const Joint &joint = learned.joints[i], &given = robot_.joints[i];
      if (joint.viscous != given.viscous || joint.dry != given.dry) {
        detail::XmlElement& dynamics = detail::child_made(*joints[elements_[i]], "dynamics");
        detail::set_numbers(dynamics, "damping", {joint.viscous});
        detail::set_numbers(dynamics, "friction", {joint.dry});
      }
      if (joint.inertia.parameters() == given.inertia.parameters()) continue;
      std::vector<Inertia> shares;
      for (const detail::UrdfPart& part : parts_) {
        if (part.joint == i) shares.push_back(part.inertia);
      }
      if (!redistribute(joint.inertia, shares))
        return {Status::not_definite,
                "no solid body has the inertia of the link of " + detail::shown(joint.name)};
      auto share = shares.begin();
      for (const detail::UrdfPart& part : parts_) {
        if (part.joint == i)
          detail::set_inertia(*links[part.element], share++->placed(part.placement.inverse()));
      }
    }
    detail::UrdfPrinter printer;
    document.Print(&printer);
    return std::string(printer.CStr());
  }

 private:
  std::string text_;
  Robot robot_;
  std::vector<detail::UrdfPart> parts_;
  std::vector<std::size_t> elements_;
};

/// The named joints are driven, in that order, and the others are locked at zero. With no names, all that
/// move are, in the file's order. A link on a fixed or a locked joint is merged into its parent. A URDF
/// does not hold `gravity`, which is in the base's frame, and by default 9.81 m/s² along -z.
inline Result<Urdf> parse_urdf(std::string text, const std::vector<std::string>& joints = {},
                               const std::vector<double>& gravity = {}) {
  if (!gravity.empty() && (gravity.size() != 3 || !Eigen::Vector3d::Map(gravity.data()).allFinite()))
    return {Status::invalid_option, "gravity needs three finite numbers, such as 0,0,-9.81"};
  if (text.size() > max_urdf_bytes) return {Status::too_large, "a URDF may have at most 8 MB"};
  tinyxml2::XMLDocument document;
  if (document.Parse(text.data(), text.size()) != tinyxml2::XML_SUCCESS) {
    return {Status::parse_error, "line " + std::to_string(document.ErrorLineNum()) +
                                     ": this is not well-formed XML (" + document.ErrorName() + ")"};
  }
  detail::XmlElement* const root = document.FirstChildElement("robot");
  if (root == nullptr) return {Status::foreign_file, "this is no URDF, since it has no <robot> at the top"};
  detail::UrdfTree tree;
  if (Outcome outcome = tree.read(*root, joints); !outcome) return outcome;
  if (!gravity.empty()) tree.robot.gravity = Eigen::Vector3d::Map(gravity.data());
  return Urdf(std::move(text), std::move(tree));
}

/// parse_urdf() on a file. An error names the file, and the line where it has one.
inline Result<Urdf> read_urdf(const std::filesystem::path& path, const std::vector<std::string>& joints = {},
                              const std::vector<double>& gravity = {}) {
  std::ifstream stream(path, std::ios::binary);
  std::string text(max_urdf_bytes + 1, '\0');
  text.resize(static_cast<std::size_t>(stream.read(text.data(), std::ssize(text)).gcount()));
  if (!stream.is_open() || stream.bad())
    return {Status::io_error, "cannot read " + path.string() + ": " + std::generic_category().message(errno)};
  text.shrink_to_fit();
  Result<Urdf> urdf = parse_urdf(std::move(text), joints, gravity);
  if (!urdf) return {urdf.status(), path.string() + ": " + urdf.message()};
  return urdf;
}

}  // namespace probedyn
