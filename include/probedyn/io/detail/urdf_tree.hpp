#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "probedyn/io/detail/urdf_elements.hpp"

namespace probedyn::detail {

/// A <link>, and where it lies on the link of a driven joint.
struct UrdfPart {
  std::size_t element;  ///< its place among the file's links
  Index joint = -1;     ///< -1 for the base
  Placement placement{};
  Inertia inertia{};  ///< in that joint's frame
};

/// Turns the links and joints of a <robot> into a Robot.
class UrdfTree {
 public:
  Robot robot;
  std::vector<UrdfPart> parts;        ///< outwards from the base
  std::vector<std::size_t> elements;  ///< each driven joint's place among the file's joints

  Outcome read(XmlElement& root, const std::vector<std::string>& driven) {
    links_ = children_named(root, "link");
    joints_ = children_named(root, "joint");
    Outcome outcome = refuse_xacro(root);
    if (outcome) outcome = index_names(links_, link_places_);
    if (outcome) outcome = index_names(joints_, joint_places_);
    if (outcome) outcome = connect();
    if (outcome) outcome = choose(driven);
    if (outcome) outcome = walk();
    if (outcome) outcome = numbers_.outcome();
    return outcome ? robot.check() : outcome;
  }

 private:
  using Places = std::map<std::string, std::size_t>;

  static std::string called(const XmlElement* element) {
    return std::string(element->Name()) + " " + shown(attribute_of(element, "name"));
  }

  static Outcome refuse(const XmlElement* element, const std::string& text,
                        Status status = Status::parse_error) {
    return urdf_failure(*element, called(element) + " " + text, status);
  }

  static Outcome index_names(const std::vector<XmlElement*>& all, Places& places) {
    for (const XmlElement* element : all) {
      if (!places.emplace(attribute_of(element, "name"), places.size()).second)
        return refuse(element, "is defined twice");
    }
    return {};
  }

  bool moves(std::size_t joint) const { return attribute_of(joints_[joint], "type") != "fixed"; }
  std::string end_of(std::size_t joint, const char* end) const {
    return attribute_of(joints_[joint]->FirstChildElement(end), "link");
  }

  Outcome connect() {
    carried_.resize(links_.size());
    std::vector<bool> has_parent(links_.size());
    for (std::size_t j = 0; j < joints_.size(); ++j) {
      const std::string type = attribute_of(joints_[j], "type");
      if (type == "floating" || type == "planar")
        return refuse(joints_[j], "is " + type + ", but only hinges and slides on a fixed base are modelled",
                      Status::invalid_option);
      if (type != "fixed" && type != "revolute" && type != "continuous" && type != "prismatic")
        return refuse(joints_[j], "has the unknown type " + shown(type));
      for (const char* end : {"parent", "child"}) {
        if (!link_places_.contains(end_of(j, end)))
          return refuse(joints_[j],
                        "has the " + std::string(end) + " " + shown(end_of(j, end)) + ", which is no link");
      }
      const std::size_t child = link_places_[end_of(j, "child")];
      if (has_parent[child])
        return refuse(links_[child], "has two parents, but closed chains are not modelled");
      has_parent[child] = true;
      carried_[link_places_[end_of(j, "parent")]].push_back(j);
    }
    for (std::size_t k = 0; k < links_.size(); ++k) {
      if (has_parent[k]) continue;
      if (!parts.empty()) return refuse(links_[k], "is not joined to " + called(links_[parts[0].element]));
      parts.push_back({k});
    }
    return parts.empty() ? Outcome(Status::parse_error, "no link is the base") : Outcome();
  }

  Outcome choose(const std::vector<std::string>& driven) {
    std::string known;
    for (std::size_t j = 0; j < joints_.size(); ++j) {
      if (moves(j) && driven.empty()) elements.push_back(j);
      if (moves(j) && known.size() < 1000)
        known += (known.empty() ? "" : ", ") + shown(attribute_of(joints_[j], "name"));
    }
    for (const std::string& name : driven) {
      const auto found = joint_places_.find(name);
      if (found == joint_places_.end() || !moves(found->second))
        return {Status::invalid_option, shown(name) + " is not among the joints that move: " + known};
      if (std::ranges::count(driven, name) > 1)
        return {Status::invalid_option, "the joint " + shown(name) + " is named twice"};
      elements.push_back(found->second);
    }
    robot.joints.resize(elements.size());
    if (robot.size() > max_robot_joints) return robot.check();
    for (std::size_t j = 0; j < joints_.size(); ++j) {
      const XmlElement* const mimic = joints_[j]->FirstChildElement("mimic");
      if (mimic == nullptr || !moves(j)) continue;
      const auto leader = joint_places_.find(attribute_of(mimic, "joint"));
      if (place_of(j) < 0 && (leader == joint_places_.end() || place_of(leader->second) < 0)) continue;
      return refuse(joints_[j],
                    "mimics " + shown(attribute_of(mimic, "joint")) +
                        ", which is not modelled; name the joints to drive, and leave both out",
                    Status::invalid_option);
    }
    return {};
  }

  /// Among the driven joints, or -1.
  Index place_of(std::size_t joint) const {
    const auto found = std::ranges::find(elements, joint);
    return found == elements.end() ? -1 : found - elements.begin();
  }

  Outcome walk() {
    for (std::size_t next = 0; next < parts.size(); ++next) {
      parts[next].inertia = numbers_.inertia(*links_[parts[next].element]).placed(parts[next].placement);
      const UrdfPart part = parts[next];
      if (part.joint >= 0) robot.joints[part.joint].inertia += part.inertia;
      for (const std::size_t j : carried_[part.element]) {
        const std::size_t child = link_places_[end_of(j, "child")];
        const Placement origin = part.placement * numbers_.origin(*joints_[j]);
        const Index i = place_of(j);
        parts.push_back(i < 0 ? UrdfPart{child, part.joint, origin * locked(j)} : UrdfPart{child, i});
        if (i < 0) continue;
        robot.joints[i] = numbers_.joint(*joints_[j]);
        robot.joints[i].parent = part.joint;
        robot.joints[i].origin = origin;
      }
    }
    if (parts.size() == links_.size()) return {};
    return {Status::parse_error, "some links form a loop that is not joined to the base"};
  }

  /// A joint is locked at zero, and one that mimics it at its offset.
  Placement locked(std::size_t j) {
    const double offset = moves(j) ? numbers_.number(joints_[j]->FirstChildElement("mimic"), "offset") : 0;
    if (offset == 0) return {};
    const Joint joint = numbers_.joint(*joints_[j]);
    if (joint.kind == Joint::Kind::slide) return {.position = offset * joint.axis};
    return {Eigen::AngleAxisd(offset, joint.axis).toRotationMatrix()};
  }

  std::vector<XmlElement*> links_, joints_;
  Places link_places_, joint_places_;
  std::vector<std::vector<std::size_t>> carried_;  ///< the joints on each link
  UrdfNumbers numbers_;
};

}  // namespace probedyn::detail
