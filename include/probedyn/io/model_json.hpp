#pragma once

#include <filesystem>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <vector>

#include "probedyn/control/linear_policy.hpp"
#include "probedyn/io/detail/json_fields.hpp"
#include "probedyn/io/replace_file.hpp"
#include "probedyn/learn/credible_set.hpp"

namespace probedyn {

inline constexpr int model_file_version = 1;
inline constexpr std::uintmax_t max_model_file_bytes = std::uintmax_t{16} << 20;

/// The contents of a model file. Which parts are present decides the job: see docs/robust-programs.md.
struct ModelFile {
  /// A and B always; the rest only if uncertain().
  CredibleSet set;
  CostWeights weights;
  /// Present if the set is written as D and sigma_w, and not as gram, c_delta and noise_covariance.
  std::optional<double> sigma_w;
  std::optional<LinearPolicy> policy;
  std::vector<double> epoch_lengths;
  /// μ for the second and later epochs. The file holds λ = μ sigma_w² when it has sigma_w.
  std::optional<std::vector<double>> multipliers;
  /// Any object that says where the model came from, or null. It is carried along and never interpreted.
  nlohmann::ordered_json identified;

  bool uncertain() const { return set.gram.size() > 0; }

  /// What a multiplier μ is multiplied by to give the file's λ.
  double multiplier_unit() const { return sigma_w ? *sigma_w * *sigma_w : 1; }
};

namespace detail {

inline void read_uncertainty(JsonFields& fields, ModelFile& model) {
  const bool plain = fields.has("D") || fields.has("sigma_w");
  const bool general = fields.has("gram") || fields.has("noise_covariance");
  if (plain && general) {
    fields.fail(Status::parse_error, "give either D and sigma_w, or gram, c_delta and noise_covariance");
  } else if (plain) {
    const Eigen::MatrixXd D = fields.matrix("D");
    model.sigma_w = fields.positive("sigma_w");
    const double c_delta =
        fields.has("c_delta") || fields.has("epoch_lengths") ? fields.positive("c_delta") : 1;
    model.set = CredibleSet::from_information(model.set.A, model.set.B, D, *model.sigma_w, c_delta);
  } else if (general) {
    model.set.gram = fields.matrix("gram");
    model.set.c_delta = fields.positive("c_delta");
    model.set.noise_covariance = fields.matrix("noise_covariance");
  } else {
    for (const std::string key : {"c_delta", "K", "Sigma", "epoch_lengths", "multipliers"}) {
      if (fields.has(key))
        fields.fail(Status::parse_error, key + " needs D and sigma_w, or gram, c_delta and noise_covariance");
    }
  }
}

inline void read_job(JsonFields& fields, ModelFile& model) {
  if (fields.has("K") || fields.has("Sigma")) {
    model.policy = LinearPolicy::without_dither(fields.matrix("K"));
    if (fields.has("Sigma")) model.policy->Sigma = fields.matrix("Sigma");
  }
  if (!fields.has("epoch_lengths") && !fields.has("multipliers")) return;
  if (model.policy) fields.fail(Status::parse_error, "give either a policy (K, Sigma) or epoch_lengths");
  model.epoch_lengths = fields.list("epoch_lengths");
  if (model.epoch_lengths.empty()) fields.fail(Status::wrong_size, "epoch_lengths is empty");
  if (!fields.has("multipliers")) return;
  model.multipliers = fields.list("multipliers");
  for (double& multiplier : *model.multipliers) multiplier /= model.multiplier_unit();
}

}  // namespace detail

/// Reads the keys and their types. The designs check shapes and signs.
inline Result<ModelFile> model_from_json(const nlohmann::ordered_json& json) {
  if (!json.is_object()) return {Status::parse_error, "a model must be one JSON object"};
  detail::JsonFields fields(json);
  if (const double version = fields.has("version") ? fields.positive("version") : 1;
      version > model_file_version) {
    return {Status::newer_file, "the model has version " + detail::short_number(version) +
                                    ", and this release reads up to " + std::to_string(model_file_version)};
  }
  fields.allow_only({"version", "A", "B", "Q", "R", "N", "D", "sigma_w", "gram", "c_delta",
                     "noise_covariance", "K", "Sigma", "epoch_lengths", "multipliers", "identified"});
  ModelFile model;
  model.set.A = fields.matrix("A");
  model.set.B = fields.matrix("B");
  model.weights = {fields.matrix("Q"), fields.matrix("R")};
  if (fields.has("N")) model.weights.N = fields.matrix("N");
  if (!fields.outcome()) return fields.outcome();
  if (auto plant = check_plant(model.set.A, model.set.B); !plant) return plant;
  detail::read_uncertainty(fields, model);
  detail::read_job(fields, model);
  if (fields.has("identified")) model.identified = fields.object("identified");
  if (!fields.outcome()) return fields.outcome();
  return model;
}

inline nlohmann::ordered_json model_to_json(const ModelFile& model) {
  const CredibleSet& set = model.set;
  nlohmann::ordered_json json = {{"version", model_file_version},
                                 {"A", matrix_to_json(set.A)},
                                 {"B", matrix_to_json(set.B)},
                                 {"Q", matrix_to_json(model.weights.Q)},
                                 {"R", matrix_to_json(model.weights.R)}};
  if (model.weights.N.size() > 0) json["N"] = matrix_to_json(model.weights.N);
  if (model.uncertain()) json["c_delta"] = set.c_delta;
  if (model.uncertain() && model.sigma_w) {
    json["D"] = matrix_to_json(set.gram / (model.multiplier_unit() * set.c_delta));
    json["sigma_w"] = *model.sigma_w;
  } else if (model.uncertain()) {
    json["gram"] = matrix_to_json(set.gram);
    json["noise_covariance"] = matrix_to_json(set.noise_covariance);
  }
  if (model.policy) {
    json["K"] = matrix_to_json(model.policy->K);
    json["Sigma"] = matrix_to_json(model.policy->Sigma);
  }
  if (!model.epoch_lengths.empty()) json["epoch_lengths"] = model.epoch_lengths;
  if (model.multipliers) {
    auto& list = json["multipliers"] = nlohmann::ordered_json::array();
    for (const double multiplier : *model.multipliers) list.push_back(multiplier * model.multiplier_unit());
  }
  if (!model.identified.is_null()) json["identified"] = model.identified;
  return json;
}

/// Reads a model file. A failure's message starts with the path.
inline Result<ModelFile> read_model(const std::filesystem::path& path) {
  const auto json = detail::read_json(path, max_model_file_bytes);
  auto model = json ? model_from_json(*json) : json.outcome();
  if (!model) return {model.status(), path.string() + ": " + model.message()};
  return model;
}

/// Writes a model file, replacing it atomically. Numbers read back exactly.
inline Outcome write_model(const std::filesystem::path& path, const ModelFile& model) {
  const auto replace_bad_text = nlohmann::ordered_json::error_handler_t::replace;
  return replace_file(path, model_to_json(model).dump(1, ' ', false, replace_bad_text) + '\n');
}

}  // namespace probedyn
