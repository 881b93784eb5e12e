#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "launch/trainer/profile/breakdown.h"

namespace phasor {
namespace {

constexpr int kShownOps = 4;
constexpr int kShownMatmuls = 8;

struct PartRow {
  const char* part;
  const char* label;
  bool lists_ops = false;
};

constexpr std::array<PartRow, 11> kPartRows{{{"data", "waiting for data"},
                                             {"products", "matmuls"},
                                             {"attention", "attention"},
                                             {"encoding", "positional encoding", true},
                                             {"norms", "norms"},
                                             {"activations", "activations"},
                                             {"loss", "loss"},
                                             {"optimizer", "optimizer"},
                                             {"ranks", "waiting for other ranks"},
                                             {"other_ops", "other ops", true},
                                             {"host", "host, between ops"}}};

double milliseconds_in(const Json& seconds) { return 1e3 * seconds.get<double>(); }

std::string share_row(std::string_view label, const Json& seconds, const Json& breakdown) {
  return fmt::format("{:<30}{:>10.2f}{:>7.1f}%", label, milliseconds_in(seconds),
                     100 * seconds.get<double>() / breakdown.at("step_seconds").get<double>());
}

/// Empty for one rank.
std::string rank_spread(const Json& ranks, const Json::json_pointer& place) {
  if (ranks.size() == 1) return {};
  const auto time_of = [&](const Json& rank) { return milliseconds_in(rank.at(place)); };
  const auto [least, most] =
      std::ranges::minmax_element(ranks.get_ref<const Json::array_t&>(), {}, time_of);
  return fmt::format("{:>10.2f} {:<6}{:>9.2f} ({})", time_of(*least),
                     "(" + least->at("rank").dump() + ")", time_of(*most), most->at("rank").dump());
}

std::string largest_ops(const Json& breakdown, const char* part) {
  std::string rows;
  int shown = 0;
  for (const Json& op : breakdown.at("ops")) {
    if (op.at("part") != part || ++shown > kShownOps) continue;
    rows += share_row("  " + op.at("name").get<std::string>(), op.at("seconds"), breakdown) + "\n";
  }
  return rows;
}

std::string part_table(const Json& breakdown) {
  const Json& ranks = breakdown.at("ranks");
  const auto row = [&](const char* label, const std::string& place, const auto& in_phase) {
    const Json::json_pointer pointer(place);
    return fmt::format("{}{:>10.2f}{:>10.2f}{}\n",
                       share_row(label, breakdown.at(pointer), breakdown),
                       milliseconds_in(in_phase("forward")), milliseconds_in(in_phase("backward")),
                       rank_spread(ranks, pointer));
  };
  std::string text =
      fmt::format("{:<30}{:>10}{:>8}{:>10}{:>10}{}\n", "", "ms", "share", "forward", "backward",
                  ranks.size() > 1 ? "     least (rank)     most (rank)" : "");
  for (const PartRow& part : kPartRows) {
    text += row(part.label, std::string("/parts/") + part.part, [&](const char* phase) {
      return breakdown.at("by_phase").at(phase).at(part.part);
    });
    if (part.lists_ops) text += largest_ops(breakdown, part.part);
  }
  return text + row("step", "/step_seconds",
                    [&](const char* phase) { return breakdown.at("phases").at(phase); });
}

std::string matmul_table(const Json& breakdown) {
  const Json& matmuls = breakdown.at("products");
  if (matmuls.empty()) return {};
  std::string text = fmt::format(
      "\nMatmuls run at {:.1f} GFLOP/s. The longest of {} shapes (T is transposed, + "
      "accumulates):\n{:>8}{:>8}{:>8}{:>7}  {:<9}{:>8}{:>10}{:>10}\n",
      breakdown.at("product_flops_per_second").get<double>() / 1e9, matmuls.size(), "m", "n", "k",
      "batch", "form", "calls", "ms", "GFLOP/s");
  for (size_t i = 0; i < std::min<size_t>(kShownMatmuls, matmuls.size()); ++i) {
    const Json& matmul = matmuls[i];
    const auto size = [&](const char* name) { return matmul.at(name).get<int64_t>(); };
    const auto sign = [&](const char* name, char yes, char no) {
      return matmul.at(name).get<bool>() ? yes : no;
    };
    const auto part = matmul.at("part").get<std::string>();
    text += fmt::format("{:>8}{:>8}{:>8}{:>7}  {}{}{} {:<5}{:>8.4g}{:>10.2f}{:>10.1f}{}\n",
                        size("m"), size("n"), size("k"), size("batch"),
                        sign("left_transposed", 'T', 'N'), sign("right_transposed", 'T', 'N'),
                        sign("accumulates", '+', ' '), matmul.at("dtype").get<std::string>(),
                        matmul.at("calls").get<double>(), milliseconds_in(matmul.at("seconds")),
                        matmul.at("flops_per_second").get<double>() / 1e9,
                        part == "products" ? "" : "  in the " + part);
  }
  return text;
}

}  // namespace

std::string profile_table(const Json& breakdown) {
  const auto first = breakdown.at("first_step").get<int64_t>();
  const int64_t last = first + breakdown.at("steps").get<int64_t>() - 1;
  const Json& ranks = breakdown.at("ranks");
  const auto phase = [&](const char* name) {
    return milliseconds_in(breakdown.at("phases").at(name));
  };
  std::string text = fmt::format(
      "{} takes {:.2f} ms: forward {:.2f}, backward {:.2f}, update {:.2f}, the rest {:.2f}.\n",
      first == last ? fmt::format("Step {}", first)
                    : fmt::format("The mean of steps {} to {}", first, last),
      milliseconds_in(breakdown.at("step_seconds")), phase("forward"), phase("backward"),
      phase("update"), phase("other"));
  if (ranks.size() > 1) {
    text += fmt::format("Parts are means over {} ranks. Single ops and shapes are rank 0's.\n",
                        ranks.size());
  }
  text += "\n" + part_table(breakdown) + matmul_table(breakdown) + "\n";
  int64_t dropped = 0;
  for (const Json& rank : ranks) dropped += rank.at("dropped_events").get<int64_t>();
  if (dropped > 0) {
    text += fmt::format("The trace is full and lacks the last {} events. These figures have all.\n",
                        dropped);
  }
  for (const Json& line : breakdown.at("advice")) text += line.get<std::string>() + "\n";
  return text;
}

}  // namespace phasor
