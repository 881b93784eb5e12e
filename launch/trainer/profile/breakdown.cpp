#include "launch/trainer/profile/breakdown.h"

#include <algorithm>

namespace phasor {
namespace {

double per_step(int64_t total, const profile::Recording& recording) {
  return static_cast<double>(total) / static_cast<double>(recording.steps);
}

Json describe_tally(profile::Part part, const profile::Tally& tally,
                    const profile::Recording& recording) {
  return {{"part", name_of(part)},
          {"calls", per_step(tally.calls, recording)},
          {"seconds", per_step(tally.nanoseconds, recording) / 1e9}};
}

Json slowest_first(std::vector<Json> entries) {
  std::ranges::stable_sort(entries, std::greater(),
                           [](const Json& entry) { return entry.at("seconds").get<double>(); });
  return entries;
}

/// Of numbers, or member by member.
Json mean_at(const Json& ranks, const Json::json_pointer& place) {
  if (const Json& first = ranks.front().at(place); first.is_object()) {
    Json means;
    for (const auto& member : first.items()) {
      means[member.key()] = mean_at(ranks, place / member.key());
    }
    return means;
  }
  double sum = 0;
  for (const Json& rank : ranks) sum += rank.at(place).get<double>();
  return sum / static_cast<double>(ranks.size());
}

void add_products(Json& breakdown, const profile::Recording& recording) {
  const auto rate = [](double flops, int64_t nanoseconds) {
    return nanoseconds > 0 ? flops * 1e9 / static_cast<double>(nanoseconds) : 0;
  };
  std::vector<Json> entries;
  double all_flops = 0;
  int64_t all_nanoseconds = 0;
  for (const auto& [key, tally] : recording.matmuls) {
    const auto& [part, shape] = key;
    const double flops = 2.0 * shape.m * shape.n * shape.k * shape.batch * tally.calls;
    Json& entry = entries.emplace_back(describe_matmul(shape));
    entry.update(describe_tally(part, tally, recording));
    entry["flops_per_second"] = rate(flops, tally.nanoseconds);
    if (part != profile::Part::Matmuls) continue;
    all_flops += flops;
    all_nanoseconds += tally.nanoseconds;
  }
  breakdown["products"] = slowest_first(std::move(entries));
  breakdown["product_flops_per_second"] = rate(all_flops, all_nanoseconds);
}

}  // namespace

Json describe_matmul(const profile::MatmulShape& shape) {
  return {{"m", shape.m},
          {"n", shape.n},
          {"k", shape.k},
          {"batch", shape.batch},
          {"left_transposed", shape.left_transposed},
          {"right_transposed", shape.right_transposed},
          {"accumulates", shape.accumulates},
          {"dtype", shape.type == c10::kFloat      ? "fp32"
                    : shape.type == c10::kBFloat16 ? "bf16"
                    : shape.type == c10::kDouble   ? "fp64"
                                                   : c10::toString(shape.type)}};
}

Json rank_breakdown(const profile::Recording& recording, const Communicator& ranks) {
  Json breakdown{
      {"rank", ranks.rank()}, {"host", host_name()}, {"dropped_events", recording.dropped_events}};
  for (size_t phase = 0; phase < profile::kPhaseNames.size(); ++phase) {
    for (size_t part = 0; part < profile::kPartNames.size(); ++part) {
      const auto add = [&](Json& sum) {
        sum = (sum.is_null() ? 0 : sum.get<double>()) +
              (per_step(recording.nanoseconds[phase][part], recording) / 1e9);
      };
      add(breakdown["step_seconds"]);
      add(breakdown["parts"][profile::kPartNames[part]]);
      add(breakdown["phases"][profile::kPhaseNames[phase]]);
      add(breakdown["by_phase"][profile::kPhaseNames[phase]][profile::kPartNames[part]]);
    }
  }
  return breakdown;
}

Json job_breakdown(const Json& ranks, const profile::Recording& recording, int64_t first_step,
                   bool by_device_clock) {
  Json breakdown{{"format", "phasor-profile"},
                 {"version", 1},
                 {"first_step", first_step},
                 {"steps", recording.steps},
                 {"clock", by_device_clock ? "device" : "host"},
                 {"ranks", ranks}};
  for (const char* field : {"step_seconds", "parts", "phases", "by_phase"}) {
    breakdown[field] = mean_at(ranks, Json::json_pointer() / field);
  }
  add_products(breakdown, recording);
  std::vector<Json> ops;
  for (const auto& [key, tally] : recording.ops) {
    ops.emplace_back(describe_tally(key.first, tally, recording))["name"] = key.second;
  }
  breakdown["ops"] = slowest_first(std::move(ops));
  breakdown["advice"] = profile_advice(ranks);
  return breakdown;
}

}  // namespace phasor
