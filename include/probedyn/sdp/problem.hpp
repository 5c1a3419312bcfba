#pragma once

#include <cmath>
#include <string>
#include <utility>
#include <vector>

#include "probedyn/core/result.hpp"
#include "probedyn/numerics/matrix_checks.hpp"

namespace probedyn::sdp {

/// A symmetric matrix of unknowns. Size 1 is a scalar.
struct Variable {
  Index id = -1;
};

/// A symmetric matrix, affine in the variables, that must be positive semidefinite.
struct Constraint {
  Index id = -1;
};

inline constexpr Index max_constraint_size = 512;
inline constexpr Index max_unknowns_in_stage = 6000;

namespace detail {

/// Stages are solved one after another, and are joined only by a running total.
struct StageData {
  Index unknowns = 0;  ///< the entries on and below the diagonals of its own variables
  Index total = -1;    ///< the variable that stands for the running total of the stages before
  Index summand = -1;  ///< its variable that joins the total
  double weight = 0;
};

struct VariableData {
  Index size;
  Index stage;
  bool is_total;
  Eigen::MatrixXd cost;   ///< empty if zero
  Eigen::MatrixXd guess;  ///< empty if none was given
};

/// weight × (this matrix) X (the partner's matrix)ᵀ. A congruence is its own partner.
struct Factor {
  Index variable;
  Index partner;
  double weight;
  Eigen::MatrixXd matrix;
};

/// tr(functional X) × matrix.
struct TraceTerm {
  Index variable;
  Eigen::MatrixXd functional;
  Eigen::MatrixXd matrix;
};

struct ConstraintData {
  Index stage;
  Eigen::MatrixXd constant;
  std::vector<Factor> factors;
  std::vector<TraceTerm> traces;
};

constexpr Index triangle(Index size) { return size * (size + 1) / 2; }

}  // namespace detail

/// Minimise Σ tr(C X) over symmetric matrices X, subject to linear matrix inequalities.
///
/// A call with a bad argument changes nothing but outcome(), and the solver then refuses the problem.
class Problem {
 public:
  Variable add_variable(Index size) {
    if (size < 1) return refuse<Variable>({Status::wrong_size, "a variable's size must be at least 1"});
    if (size > max_constraint_size ||
        stages_.back().unknowns + detail::triangle(size) > max_unknowns_in_stage)
      return refuse<Variable>({Status::too_large, "a stage is limited to 6000 unknowns"});
    stages_.back().unknowns += detail::triangle(size);
    variables_.push_back({size, stage(), false, {}, {}});
    return {std::ssize(variables_) - 1};
  }

  /// constant + (the terms added later) ⪰ 0.
  Constraint add_constraint(const Eigen::MatrixXd& constant) {
    if (constant.rows() < 1)
      return refuse<Constraint>({Status::wrong_size, "a constraint must not be empty"});
    if (constant.rows() > max_constraint_size)
      return refuse<Constraint>({Status::too_large, "a constraint is limited to 512 rows"});
    if (!accept(check_symmetric("a constraint's constant", constant, constant.rows()))) return {};
    constraints_.push_back({stage(), symmetric_part(constant), {}, {}});
    return {std::ssize(constraints_) - 1};
  }

  /// Adds the constraint X ⪰ 0.
  Constraint require_semidefinite(Variable X) {
    if (!known(X)) return {};
    const Constraint constraint = add_constraint(Eigen::MatrixXd::Zero(size(X), size(X)));
    add_congruence(constraint, Eigen::MatrixXd::Identity(size(X), size(X)), X);
    return constraint;
  }

  /// Adds weight L X Lᵀ.
  void add_congruence(Constraint to, Eigen::MatrixXd L, Variable X, double weight = 1) {
    if (!known(to, X) || !accept(check_matrix("L", L, size(to), size(X))) || !finite(weight)) return;
    auto& factors = constraints_[to.id].factors;
    factors.push_back({X.id, std::ssize(factors), weight, std::move(L)});
  }

  /// Adds L X Rᵀ + R X Lᵀ.
  void add_product(Constraint to, const Eigen::MatrixXd& L, Variable X, const Eigen::MatrixXd& R) {
    if (!known(to, X) || !accept(check_matrix("L", L, size(to), size(X))) ||
        !accept(check_matrix("R", R, size(to), size(X))) || L.isZero(0) || R.isZero(0)) {
      return;
    }
    const double balance = std::sqrt(R.norm() / L.norm());
    auto& factors = constraints_[to.id].factors;
    factors.push_back({X.id, std::ssize(factors) + 1, 1, L * balance});
    factors.push_back({X.id, std::ssize(factors) - 1, 1, R / balance});
  }

  /// Adds tr(C X) M, for a symmetric M.
  void add_trace(Constraint to, const Eigen::MatrixXd& C, Variable X, const Eigen::MatrixXd& M) {
    if (!known(to, X) || !accept(check_matrix("C", C, size(X), size(X))) ||
        !accept(check_symmetric("M", M, size(to)))) {
      return;
    }
    constraints_[to.id].traces.push_back({X.id, symmetric_part(C), symmetric_part(M)});
  }

  /// Adds y M, for a scalar y and a symmetric M.
  void add_multiple(Constraint to, Variable y, const Eigen::MatrixXd& M) {
    add_trace(to, Eigen::MatrixXd::Ones(1, 1), y, M);
  }

  /// Adds tr(C X) to the cost.
  void add_cost(const Eigen::MatrixXd& C, Variable X) {
    if (!own(X) || !accept(check_matrix("C", C, size(X), size(X)))) return;
    Eigen::MatrixXd& cost = variables_[X.id].cost;
    if (cost.size() == 0) cost.setZero(C.rows(), C.cols());
    cost += symmetric_part(C);
  }

  /// Where to start: a positive definite matrix of about the answer's size. It need not be feasible.
  void set_guess(Variable X, const Eigen::MatrixXd& guess) {
    if (own(X) && accept(check_definite("a guess", guess, size(X)))) variables_[X.id].guess = guess;
  }

  /// Adds weight X to the running total, starts a new stage, and returns the total. A constraint may use only
  /// the variables and the total of its own stage. Time and memory are then linear in the number of stages.
  Variable end_stage(Variable X, double weight) {
    if (!own(X)) return {};
    const Index total = stages_.back().total;
    if (variables_[X.id].stage != stage() || (total >= 0 && variables_[total].size != size(X)))
      return refuse<Variable>({Status::wrong_size, "each stage adds one of its variables, all of one size"});
    if (!(weight > 0 && weight <= max_magnitude))
      return refuse<Variable>({Status::invalid_option, "a stage's weight must be positive and finite"});
    stages_.back().summand = X.id;
    stages_.back().weight = weight;
    stages_.push_back({.total = std::ssize(variables_)});
    variables_.push_back({size(X), stage(), true, {}, {}});
    return {stages_.back().total};
  }

  /// The first call that was refused, if any.
  const Outcome& outcome() const { return outcome_; }

  const std::vector<detail::StageData>& stages() const { return stages_; }
  const std::vector<detail::VariableData>& variables() const { return variables_; }
  const std::vector<detail::ConstraintData>& constraints() const { return constraints_; }

 private:
  Index stage() const { return std::ssize(stages_) - 1; }
  Index size(Variable X) const { return variables_[X.id].size; }
  Index size(Constraint constraint) const { return constraints_[constraint.id].constant.rows(); }

  bool accept(Outcome checked) {
    if (checked) return true;
    if (outcome_) outcome_ = std::move(checked);
    return false;
  }

  template <class Handle>
  Handle refuse(Outcome why) {
    accept(std::move(why));
    return {};
  }

  bool finite(double weight) {
    return std::abs(weight) <= max_magnitude || accept({Status::non_finite, "a weight is not finite"});
  }

  bool known(Variable X) {
    return (X.id >= 0 && X.id < std::ssize(variables_)) ||
           accept({Status::invalid_option, "the variable does not belong to this problem"});
  }

  bool own(Variable X) {
    return known(X) && (!variables_[X.id].is_total ||
                        accept({Status::invalid_option, "a running total may appear only in constraints"}));
  }

  bool known(Constraint constraint, Variable X) {
    if (constraint.id < 0 || constraint.id >= std::ssize(constraints_))
      return accept({Status::invalid_option, "the constraint does not belong to this problem"});
    return known(X) && (variables_[X.id].stage == constraints_[constraint.id].stage ||
                        accept({Status::invalid_option, "a constraint uses a variable of another stage"}));
  }

  std::vector<detail::StageData> stages_{1};
  std::vector<detail::VariableData> variables_;
  std::vector<detail::ConstraintData> constraints_;
  Outcome outcome_;
};

}  // namespace probedyn::sdp
