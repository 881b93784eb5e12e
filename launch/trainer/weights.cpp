#include "launch/trainer/weights.h"

#include <ATen/ATen.h>
#include <fmt/ranges.h>

#include <set>

#include "models/language/language_model.h"
#include "platform/core/error.h"
#include "platform/core/log.h"

namespace phasor {
namespace {

/// `encoding.carope.3.weight` belongs to carope.
std::optional<std::string> encoding_of(const std::string& name) {
  constexpr std::string_view kPrefix = "encoding.";
  if (!name.starts_with(kPrefix)) return std::nullopt;
  return name.substr(kPrefix.size(), name.find('.', kPrefix.size()) - kPrefix.size());
}

void check_shape(const ParameterSpec& spec, at::IntArrayRef stored, Fit fit,
                 const fs::path& origin) {
  const at::IntArrayRef shape = spec.shape;
  if (stored == shape) return;
  if (fit != Fit::Exact && spec.resample && stored.size() == shape.size()) {
    log::info("{} is resized from {} to {}", spec.name, fmt::join(stored, "x"),
              fmt::join(shape, "x"));
    return;
  }
  if (fit == Fit::Exact || !spec.resizable || stored.empty() || stored.slice(1) != shape.slice(1)) {
    fail("{}: {} is {} there, and {} in this config", origin, spec.name, fmt::join(stored, "x"),
         fmt::join(shape, "x"));
  }
  log::warn("{} has {} rows in {} and {} here; the first {} carry over", spec.name, stored[0],
            origin, shape[0], std::min(stored[0], shape[0]));
}

/// Takes the tables that are stored at another size out of `pieces`, whose names lack `prefix`, and
/// fills them if they are weights.
void read_resampled(CheckpointReader& reader, const std::string& group, bool is_weights,
                    const ParameterStore& store, const std::string& prefix, NamedPieces& pieces) {
  const Shapes stored = reader.shapes(group);
  for (const Parameter& parameter : store.all()) {
    const ParameterSpec& spec = parameter.spec();
    if (!spec.resample || !spec.name.starts_with(prefix)) continue;
    const std::string name = spec.name.substr(prefix.size());
    if (!stored.contains(name) || stored.at(name) == spec.shape) continue;
    const auto piece = pieces.extract(name);
    if (!piece || !is_weights) continue;
    const at::Tensor whole = at::empty(stored.at(name), at::kFloat);
    reader.read(group, {{name, {0, whole.view(-1)}}});
    const auto& [first, values] = piece.mapped();
    values.copy_(spec.resample(whole, spec.shape).flatten().narrow(0, first, values.numel()));
  }
}

}  // namespace

void check_fit(const ParameterStore& store, const Shapes& stored, Fit fit, const fs::path& origin,
               const std::set<std::string>& reinitialised, const NameChoice& covers) {
  Shapes unused = stored;
  std::set<std::string> fresh;
  for (const Parameter& parameter : store.all()) {
    const ParameterSpec& spec = parameter.spec();
    if (covers && !covers(spec.name)) continue;
    if (const auto shape = unused.extract(spec.name)) {
      if (!reinitialised.contains(spec.name)) check_shape(spec, shape.mapped(), fit, origin);
    } else if (const auto encoding = encoding_of(spec.name); encoding && fit != Fit::Exact) {
      fresh.insert(*encoding);
    } else if (is_adapter(spec.name) && fit != Fit::Exact) {
      fresh.insert("the adapters");
    } else {
      fail("{}: this config has {}, which is not stored there", origin, spec.name);
    }
  }
  std::set<std::string> dropped;
  for (const auto& [name, shape] : unused) {
    const auto encoding = encoding_of(name);
    if (!encoding || fit == Fit::Exact) fail("{}: holds {}, which this config lacks", origin, name);
    dropped.insert(*encoding);
  }
  for (const std::string& name : fresh) log::info("parameters of {} are reinitialised", name);
  for (const std::string& name : dropped) {
    log::warn("{} holds parameters of {} that this run leaves behind", origin, name);
  }
}

Shapes part_shapes(const PretrainedPart& part) {
  Shapes named;
  for (const auto& [name, shape] : CheckpointReader(part.folder).shapes("model")) {
    if (part.covers(part.prefix + name)) named[part.prefix + name] = shape;
  }
  return named;
}

void check_part(const ParameterStore& store, const PretrainedPart& part) {
  check_fit(store, part_shapes(part), Fit::NewEncoding, part.folder, {}, part.covers);
}

void read_part(const PretrainedPart& part, const ParameterStore& store) {
  NamedPieces pieces;
  for (const auto& [name, piece] : store.weight_pieces()) {
    if (part.covers(name)) pieces[name.substr(part.prefix.size())] = piece;
  }
  CheckpointReader reader(part.folder);
  read_resampled(reader, "model", true, store, part.prefix, pieces);
  reader.read("model", pieces);
}

void check_has_weights(const CheckpointReader& reader, const RunConfig& config,
                       const fs::path& origin) {
  if (reader.manifest().groups.contains(config.weights_group())) return;
  config.config.refuse(
      "model.weights",
      fmt::format("names weights that {} does not hold; a run keeps an EMA with optimizer.average",
                  origin));
}

void read_parts(CheckpointReader& reader, const std::string& group, bool is_weights,
                const ParameterStore& store, NamedPieces pieces,
                const std::set<std::string>& reinitialised) {
  for (const std::string& name : reinitialised) pieces.erase(name);
  read_resampled(reader, group, is_weights, store, "", pieces);
  reader.read(group, pieces);
}

}  // namespace phasor
