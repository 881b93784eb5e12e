#include "launch/run/weights.h"

#include <ATen/ATen.h>
#include <fmt/ranges.h>

#include <set>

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
  if (fit == Fit::Exact || !spec.resizable || stored.empty() || stored.slice(1) != shape.slice(1)) {
    fail("{}: {} is {} there, and {} in this config", origin, spec.name, fmt::join(stored, "x"),
         fmt::join(shape, "x"));
  }
  log::warn("{} has {} rows in {} and {} here; the first {} carry over", spec.name, stored[0],
            origin, shape[0], std::min(stored[0], shape[0]));
}

}  // namespace

void check_fit(const ParameterStore& store, const Shapes& stored, Fit fit, const fs::path& origin) {
  Shapes unused = stored;
  std::set<std::string> fresh;
  for (const Parameter& parameter : store.all()) {
    const ParameterSpec& spec = parameter.spec();
    if (const auto shape = unused.extract(spec.name)) {
      check_shape(spec, shape.mapped(), fit, origin);
    } else if (const auto encoding = encoding_of(spec.name); encoding && fit != Fit::Exact) {
      fresh.insert(*encoding);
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
  for (const std::string& name : fresh) log::info("parameters of {} start afresh", name);
  for (const std::string& name : dropped) {
    log::warn("{} holds parameters of {} that this run leaves behind", origin, name);
  }
}

}  // namespace phasor
