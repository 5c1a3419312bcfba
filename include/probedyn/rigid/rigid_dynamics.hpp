#pragma once

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "probedyn/rigid/detail/spatial.hpp"
#include "probedyn/rigid/robot.hpp"

namespace probedyn {

/// Torque is linear in this many numbers a joint: Inertia::parameters(), then rotor, viscous, dry and bias.
inline constexpr Index joint_terms = 14;
inline constexpr Index rotor_term = 10, viscous_term = 11, dry_term = 12, bias_term = 13;

/// Those numbers, joint after joint.
inline Eigen::VectorXd linear_parameters(const Robot& robot) {
  Eigen::VectorXd all(joint_terms * robot.size());
  for (Index i = 0; i < robot.size(); ++i) {
    const Joint& joint = robot.joints[i];
    all.segment<10>(joint_terms * i) = joint.inertia.parameters();
    all.segment<4>(joint_terms * i + rotor_term) =
        Eigen::Vector4d(joint.rotor, joint.viscous, joint.dry, joint.bias);
  }
  return all;
}

/// The equations of a Robot, with its inertias as they are:
///
///     torque = M(q) a + c(q, v) + gravity(q) + friction(v) + bias,
///
/// where M includes the rotors. The gains play no part. All is computed in the base's axes, by the recursive
/// Newton-Euler and composite-body methods and their derivatives, in time of order joints x depth; the
/// accelerations also factor M.
///
/// It must pass check() to be evaluated. Arguments must have their sizes, and nothing then allocates. It has
/// scratch space inside, so give each thread its own copy.
class RigidDynamics {
 public:
  using Values = Eigen::Ref<const Eigen::VectorXd>;
  using Output = Eigen::Ref<Eigen::VectorXd>;
  using Slopes = Eigen::Ref<Eigen::MatrixXd>;

  explicit RigidDynamics(const Robot& robot) : outcome_(robot.check()) {
    if (!outcome_) return;
    order_ = robot.outwards();
    base_.bias.linear = Triple::of(robot.gravity.data()) * -1;
    bodies_.resize(order_.size());
    for (const Joint& joint : robot.joints) links_.push_back(link_of(joint));
    for (Index i = 0; i < size(); ++i) set_parameters(i, robot.joints[i]);
    factor_ = inverse_ = by_q_ = by_v_ = Eigen::MatrixXd::Zero(size(), size());
  }

  const Outcome& check() const { return outcome_; }
  Index size() const { return std::ssize(links_); }

  /// Takes joint i's inertia, rotor, friction and bias. The geometry stays.
  void set_parameters(Index i, const Joint& joint) {
    Link& link = links_[i];
    link.inertia = detail::SpatialInertia::of(joint.inertia);
    link.rotor = joint.rotor, link.viscous = joint.viscous, link.dry = joint.dry, link.bias = joint.bias;
    link.slip_speed = joint.slip_speed;
  }

  /// Inverse dynamics.
  void torques(const Values& q, const Values& v, const Values& a, Output torque) {
    move(q.data(), v.data());
    accelerate(a.data());
    gather<false>();
    for (Index i = 0; i < size(); ++i) torque(i) = needed(i, v(i)) + links_[i].rotor * a(i);
  }

  /// The derivatives of torques() in q and v. That in a is M.
  void torque_slopes(const Values& q, const Values& v, const Values& a, Slopes by_q, Slopes by_v, Slopes M) {
    move(q.data(), v.data());
    gather<true>();
    fill_mass_matrix();
    for (Index j = 0; j < size(); ++j) {
      for (Index i = j; i < size(); ++i) M(i, j) = M(j, i) = factor_(i, j);
    }
    differentiate(a.data());
    by_q = by_q_, by_v = by_v_;
  }

  /// Sets Y, of joint_terms x joints rows and a column a joint, so that torque = Yᵀ linear_parameters().
  void regressor(const Values& q, const Values& v, const Values& a, Slopes Y) {
    move(q.data(), v.data());
    accelerate(a.data());
    Y.setZero();
    for (Index k = 0; k < size(); ++k) {
      const Body& body = bodies_[k];
      const auto local = [&](const Spatial& m) -> Spatial {
        return {body.R.transposed_times(m.angular),
                body.R.transposed_times(m.linear + m.angular.cross(body.p))};
      };
      const Spatial speed = local(body.v), acceleration = local(body.bias + body.a);
      for (Index i = k; i >= 0; i = links_[i].parent) {  // S · (I a + v ×* I v) = S · I a + (S × v) · I v
        const Spatial axis = local(bodies_[i].S);
        detail::add_inertial_terms(axis, acceleration, &Y(joint_terms * k, i));
        detail::add_inertial_terms(axis.cross_motion(speed), speed, &Y(joint_terms * k, i));
      }
      double* const own = &Y(joint_terms * k, k);
      own[rotor_term] = a(k), own[viscous_term] = v(k), own[dry_term] = body.slip, own[bias_term] = 1;
    }
  }

  /// Forward dynamics. They are not finite if M is not positive definite.
  void accelerations(const Values& q, const Values& v, const Values& torque, Output a) {
    move(q.data(), v.data());
    gather<true>();
    fill_mass_matrix();
    factorise();
    for (Index i = 0; i < size(); ++i) a(i) = torque(i) - needed(i, v(i));
    solve(a.data(), 0);
  }

  /// M⁻¹, which is the derivative of the accelerations in the torques, after a call of accelerations().
  const Eigen::MatrixXd& invert_mass_matrix() {
    const Index n = size();
    for (Index j = 0; j < n; ++j) {
      double* const column = &inverse_(0, j);
      for (Index i = j; i < n; ++i) column[i] = i == j ? 1 : 0;
      solve(column, j);
      for (Index i = j + 1; i < n; ++i) inverse_(j, i) = column[i];
    }
    return inverse_;
  }

  /// The accelerations, with their derivatives in q, v and the torques.
  void acceleration_slopes(const Values& q, const Values& v, const Values& torque, Output a, Slopes by_q,
                           Slopes by_v, Slopes by_torque) {
    accelerations(q, v, torque, a);
    differentiate(a.data());
    invert_mass_matrix();
    const Index n = size();
    for (Index j = 0; j < n; ++j) {
      const double *const in_q = &by_q_(0, j), *const in_v = &by_v_(0, j);
      for (Index i = 0; i < n; ++i) {
        const double* const row = &inverse_(0, i);
        double sum_q = 0, sum_v = 0;
        for (Index k = 0; k < n; ++k) sum_q -= row[k] * in_q[k], sum_v -= row[k] * in_v[k];
        by_q(i, j) = sum_q, by_v(i, j) = sum_v, by_torque(i, j) = row[j];
      }
    }
  }

 private:
  using Triple = detail::Triple;
  using Triad = detail::Triad;
  using Spatial = detail::Spatial;

  struct Link {
    Index parent;
    bool hinge;
    Triad fixed, by_cosine, by_sine;  ///< the parts of its rotation in its parent
    Triple position, axis;
    double slip_speed;
    detail::SpatialInertia inertia{};
    double rotor = 0, viscous = 0, dry = 0, bias = 0;
  };

  /// A link in the base's axes.
  struct Body {
    Triad R{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}};
    Triple p;
    Spatial S, dS, ddS;  ///< the joint's axis, and its rates as the parent carries it
    Spatial v;
    Spatial bias, a;  ///< the acceleration from gravity and the speeds, and that from the joints' own
    double slip = 0;
    detail::SpatialInertia own;
    Spatial momentum, bias_force;
    // Of the link with all that it carries:
    detail::SpatialInertia I;
    detail::Coriolis C;
    Spatial force, IS;
  };

  static Link link_of(const Joint& joint) {
    const bool hinge = joint.kind == Joint::Kind::hinge;
    const Triad R = Triad::of(joint.origin.rotation);
    const Triple k = Triple::of(joint.axis.data());
    // Rodrigues: a turn is k kᵀ + (1 - k kᵀ) cos q + [k]× sin q.
    const Triad along = R * Triad{k * k.x, k * k.y, k * k.z};
    const Triad around = R * Triad{{0, k.z, -k.y}, {-k.z, 0, k.x}, {k.y, -k.x, 0}};
    // Where a tree stands on the base does not matter, and a far origin would cost digits.
    const Triple position = joint.parent < 0 ? Triple{} : Triple::of(joint.origin.position.data());
    return {joint.parent, hinge, hinge ? along : R, R + along * -1, around, position, k, joint.slip_speed};
  }

  const Body& parent_of(Index i) const { return links_[i].parent < 0 ? base_ : bodies_[links_[i].parent]; }

  /// Places each link, and finds the force on it while no joint accelerates.
  void move(const double* q, const double* v) {
    for (const Index i : order_) {
      const Link& link = links_[i];
      const Body& parent = parent_of(i);
      Body& body = bodies_[i];
      body.R = parent.R * (link.hinge
                               ? link.fixed + link.by_cosine * std::cos(q[i]) + link.by_sine * std::sin(q[i])
                               : link.fixed);
      const Triple axis = body.R * link.axis, origin = parent.p + parent.R * link.position;
      body.p = link.hinge ? origin : origin + axis * q[i];
      body.S = link.hinge ? Spatial{axis, origin.cross(axis)} : Spatial{{}, axis};
      body.dS = parent.v.cross_motion(body.S);
      body.v = parent.v + body.S * v[i];
      body.bias = parent.bias + body.dS * v[i];
      body.slip = slip_at(v[i] / link.slip_speed);
      body.I = body.own = link.inertia.placed(body.R, body.p);
      body.momentum = body.own * body.v;
      body.force = body.bias_force = body.own * body.bias + body.v.cross_force(body.momentum);
    }
  }

  /// tanh, which rounds to 1 past 19.1.
  static double slip_at(double x) { return std::abs(x) > 20 ? std::copysign(1.0, x) : std::tanh(x); }

  void accelerate(const double* a) {
    for (const Index i : order_) {
      Body& body = bodies_[i];
      body.a = parent_of(i).a + body.S * a[i];
      body.force = body.bias_force + body.own * body.a;
    }
  }

  /// Adds each link's force, and its inertia if asked, to its parent's.
  template <bool Inertias>
  void gather() {
    for (auto i = order_.rbegin(); i != order_.rend(); ++i) {
      if (links_[*i].parent < 0) continue;
      Body& parent = bodies_[links_[*i].parent];
      parent.force = parent.force + bodies_[*i].force;
      if constexpr (Inertias) parent.I = parent.I + bodies_[*i].I;
    }
  }

  /// The torque for the gathered force, with the friction.
  double needed(Index i, double speed) const {
    const Link& link = links_[i];
    return bodies_[i].S.dot(bodies_[i].force) + link.viscous * speed + link.dry * bodies_[i].slip + link.bias;
  }

  /// Its lower triangle, in factor_.
  void fill_mass_matrix() {
    factor_.setZero();
    for (Index i = 0; i < size(); ++i) {
      const Spatial IS = bodies_[i].IS = bodies_[i].I * bodies_[i].S;
      for (Index j = i; j >= 0; j = links_[j].parent)
        factor_(std::max(i, j), std::min(i, j)) = IS.dot(bodies_[j].S);
      factor_(i, i) += links_[i].rotor;
    }
  }

  /// M = L D Lᵀ in place, with 1 / D on the diagonal.
  void factorise() {
    const Index n = size();
    for (Index j = 0; j < n; ++j) {
      double* const column = &factor_(0, j);
      column[j] = column[j] > 0 ? 1 / column[j] : std::nan("");
      for (Index k = j + 1; k < n; ++k) {
        const double share = column[k] * column[j];
        double* const later = &factor_(0, k);
        for (Index i = k; i < n; ++i) later[i] -= share * column[i];
        column[k] = share;
      }
    }
  }

  /// x = M⁻¹ x in the entries from `first`, for an x that is zero before them.
  void solve(double* x, Index first) const {
    const Index n = size();
    const double* const L = factor_.data();
    for (Index i = first + 1; i < n; ++i) {
      double sum = x[i];
      for (Index k = first; k < i; ++k) sum -= L[k * n + i] * x[k];
      x[i] = sum;
    }
    for (Index i = n - 1; i >= first; --i) {
      double sum = x[i] * L[i * n + i];
      for (Index k = n - 1; k > i; --k) sum -= L[i * n + k] * x[k];
      x[i] = sum;
    }
  }

  /// Sets by_q_ and by_v_ to the slopes of the torques. For a joint j that is i or carries it,
  ///
  ///     d torque_i / d q_j = S_i · (C_i dS_j + I_i ddS_j)      d torque_i / d v_j = S_i · (C_i S_j + 2 I_i
  ///     dS_j)
  ///
  /// and those of torque_j in q_i and v_i are S_j · (C_i dS_i + I_i ddS_i + S_i ×* f_i) and
  /// S_j · (C_i S_i + 2 I_i dS_i). The entries of joints on different branches stay zero.
  void differentiate(const double* a) {
    accelerate(a);
    for (const Index i : order_) {
      const Body& parent = parent_of(i);
      Body& body = bodies_[i];
      body.ddS = (parent.bias + parent.a).cross_motion(body.S) + parent.v.cross_motion(body.dS);
      body.C = detail::Coriolis::of(body.own, body.v, body.momentum);
    }
    for (auto at = order_.rbegin(); at != order_.rend(); ++at) {
      const Index i = *at;
      const Link& link = links_[i];
      const Body& body = bodies_[i];
      const Triple SC = body.C.transposed_times(body.S);
      const Spatial in_q = body.C * body.dS.angular + body.I * body.ddS + body.S.cross_force(body.force);
      const Spatial in_v = body.C * body.S.angular + body.I * body.dS * 2;
      by_q_(i, i) = body.S.dot(in_q);
      by_v_(i, i) =
          body.S.dot(in_v) + link.viscous + link.dry * (1 - body.slip * body.slip) / link.slip_speed;
      if (link.parent < 0) continue;
      for (Index j = link.parent; j >= 0; j = links_[j].parent) {
        const Body& inner = bodies_[j];
        by_q_(i, j) = SC.dot(inner.dS.angular) + body.IS.dot(inner.ddS);
        by_v_(i, j) = SC.dot(inner.S.angular) + 2 * body.IS.dot(inner.dS);
        by_q_(j, i) = inner.S.dot(in_q);
        by_v_(j, i) = inner.S.dot(in_v);
      }
      Body& parent = bodies_[link.parent];
      parent.force = parent.force + body.force;
      parent.C = parent.C + body.C;
    }
  }

  Outcome outcome_;
  std::vector<Index> order_;
  std::vector<Link> links_;
  std::vector<Body> bodies_;
  Body base_;
  Eigen::MatrixXd factor_, inverse_, by_q_, by_v_;
};

}  // namespace probedyn
