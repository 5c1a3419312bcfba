#pragma once

#include <dlfcn.h>

#include <Eigen/Core>
#include <cstdlib>
#include <functional>
#include <stdexcept>
#include <vector>

#include "timing.hpp"

namespace bench {
inline bool csdp_took_parameters = false;
}

extern "C" {
#include <csdp/declarations.h>

/// Replaces CSDP's reader of param.csdp. These are its defaults, apart from the tolerances, the silence and
/// the unperturbed objective.
// NOLINTNEXTLINE(misc-definitions-in-headers): one file includes this, and the library must see the symbol
void initparams(paramstruc* params, int* print_level) {
  *params = {.axtol = 1e-6,
             .atytol = 1e-6,
             .objtol = 1e-6,
             .pinftol = 1e8,
             .dinftol = 1e8,
             .maxiter = 100,
             .minstepfrac = 0.9,
             .maxstepfrac = 0.97,
             .minstepp = 1e-8,
             .minstepd = 1e-8,
             .usexzgap = 1,
             .tweakgap = 0,
             .affine = 0,
             .perturbobj = 0,
             .fastmode = 0};
  *print_level = 0;
  bench::csdp_took_parameters = true;
}
}

namespace bench {

/// True if the BLAS is OpenBLAS, which then runs on the calling thread alone.
inline bool use_one_openblas_thread() {
  const auto set_threads = reinterpret_cast<void (*)(int)>(dlsym(RTLD_DEFAULT, "openblas_set_num_threads"));
  if (set_threads != nullptr) set_threads(1);
  return set_threads != nullptr;
}

/// A cost and the matrices that must be semidefinite, at one value of the unknowns.
struct Evaluation {
  double cost = 0;
  std::vector<Eigen::MatrixXd> blocks;
};

/// An affine problem in CSDP's sparse form: minimise aᵀy subject to Σ y_e A_e − C ⪰ 0.
class CsdpProblem {
 public:
  struct Solved {
    bool converged;
    double cost;
    double microseconds;  ///< in easy_sdp alone
  };

  CsdpProblem(int unknowns, const std::function<Evaluation(const Eigen::VectorXd&)>& evaluate)
      : origin_(evaluate(Eigen::VectorXd::Zero(unknowns))) {
    for (int e = 0; e < unknowns; ++e) {
      const Evaluation unit = evaluate(Eigen::VectorXd::Unit(unknowns, e));
      costs_.push_back(unit.cost);
      auto& blocks = entries_.emplace_back(unit.blocks.size());
      for (std::size_t b = 0; b < blocks.size(); ++b) {
        const Eigen::MatrixXd slope = unit.blocks[b] - origin_.blocks[b];
        for (int j = 0; j < slope.cols(); ++j) {
          for (int i = 0; i <= j; ++i) {
            if (slope(i, j) != 0) blocks[b].push_back({i + 1, j + 1, slope(i, j)});
          }
        }
      }
    }
  }

  Solved solve() const {
    const int unknowns = static_cast<int>(costs_.size());
    int order = 0;
    for (const auto& block : origin_.blocks) order += static_cast<int>(block.rows());
    const blockmatrix C = constant();
    auto* a = allocate<double>(unknowns + 1);
    auto* constraints = allocate<constraintmatrix>(unknowns + 1);
    for (int e = 0; e < unknowns; ++e) {
      a[e + 1] = costs_[e];
      constraints[e + 1].blocks = slopes(e);
    }
    blockmatrix X{};
    blockmatrix Z{};
    double* y = nullptr;
    double bound = 0;
    double cost = 0;
    initsoln(order, unknowns, C, a, constraints, &X, &y, &Z);
    const double start = thread_microseconds();
    const int status = easy_sdp(order, unknowns, C, a, constraints, 0, &X, &y, &Z, &bound, &cost);
    const double microseconds = thread_microseconds() - start;
    free_prob(order, unknowns, C, a, constraints, X, y, Z);
    if (!csdp_took_parameters) {
      throw std::runtime_error(
          "this CSDP is bound to its own tolerances, so the comparison would be unfair; link its static "
          "library");
    }
    return {status == 0, cost, microseconds};
  }

 private:
  struct Entry {
    int row;
    int col;
    double value;
  };

  /// CSDP counts from 1, and frees what it is given.
  template <class T>
  static T* allocate(std::size_t count) {
    return static_cast<T*>(std::calloc(count, sizeof(T)));
  }

  blockmatrix constant() const {
    const blockmatrix C{static_cast<int>(origin_.blocks.size()),
                        allocate<blockrec>(origin_.blocks.size() + 1)};
    for (int b = 0; b < C.nblocks; ++b) {
      const Eigen::MatrixXd& block = origin_.blocks[b];
      C.blocks[b + 1] = {{.mat = allocate<double>(block.size())}, MATRIX, static_cast<int>(block.rows())};
      Eigen::Map<Eigen::MatrixXd>(C.blocks[b + 1].data.mat, block.rows(), block.cols()) = -block;
    }
    return C;
  }

  sparseblock* slopes(int e) const {
    sparseblock* list = nullptr;
    for (int b = static_cast<int>(entries_[e].size()) - 1; b >= 0; --b) {
      const std::vector<Entry>& entries = entries_[e][b];
      if (entries.empty()) continue;
      auto* block = allocate<sparseblock>(1);
      *block = {.next = list,
                .entries = allocate<double>(entries.size() + 1),
                .iindices = allocate<int>(entries.size() + 1),
                .jindices = allocate<int>(entries.size() + 1),
                .numentries = static_cast<int>(entries.size()),
                .blocknum = b + 1,
                .blocksize = static_cast<int>(origin_.blocks[b].rows()),
                .constraintnum = e + 1};
      for (std::size_t k = 0; k < entries.size(); ++k) {
        block->entries[k + 1] = entries[k].value;
        block->iindices[k + 1] = entries[k].row;
        block->jindices[k + 1] = entries[k].col;
      }
      list = block;
    }
    return list;
  }

  Evaluation origin_;
  std::vector<double> costs_;
  std::vector<std::vector<std::vector<Entry>>> entries_;  ///< by unknown, then by block
};

}  // namespace bench
