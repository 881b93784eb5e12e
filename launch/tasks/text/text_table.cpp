#include <fmt/format.h>

#include <map>

#include "launch/tasks/text/text_settings.h"
#include "launch/trainer/task/evaluation.h"

namespace phasor {
namespace {

std::string loss_row(const std::string& length, const std::string& positions, const Json& score) {
  return fmt::format("{:>7} {:>13} {:>11} {:>8.4f} {:>11.2f}\n", length, positions,
                     score.at("tokens").get<int64_t>(), number_in(score, "loss"),
                     number_in(score, "perplexity"));
}

std::string loss_table(const Json& lengths, bool by_position) {
  return fmt::format("{:>7} {:>13} {:>11} {:>8} {:>11}\n", "length", "positions", "tokens", "loss",
                     "perplexity") +
         by_size(lengths, 7, [&](int64_t length, const Json& score) {
           std::string rows = loss_row(std::to_string(length), "all", score);
           for (const Json& bin : by_position ? score.at("by_position") : Json::array()) {
             rows += loss_row("", bin.at("first").dump() + "-" + bin.at("last").dump(), bin);
           }
           return rows;
         });
}

std::string passkey_table(const Json& lengths) {
  return fmt::format("{:>7} {:>13}   {}\n", "length", "passkeys", "by depth") +
         by_size(lengths, 7, [](int64_t length, const Json& score) {
           std::string row = fmt::format("{:>7} {:>13.3f} ", length, number_in(score, "accuracy"));
           for (const Json& cell : score.at("by_depth")) {
             row +=
                 fmt::format("  {}: {:.2f}", number_in(cell, "depth"), number_in(cell, "accuracy"));
           }
           return row + "\n";
         });
}

}  // namespace

std::string TextSettings::table(const Json& result, bool in_detail) const {
  std::string table;
  if (result.contains("lengths")) table += loss_table(result["lengths"], in_detail);
  if (result.contains("passkey")) table += passkey_table(result["passkey"]);
  if (result.contains("choices")) {
    const Json& score = result["choices"];
    table +=
        fmt::format("{} questions: accuracy {:.4f}; by loss per token {:.4f}, per byte {:.4f}\n",
                    score.at("questions").get<int64_t>(), number_in(score, "accuracy"),
                    number_in(score, "accuracy_per_token"), number_in(score, "accuracy_per_byte"));
  }
  return table;
}

}  // namespace phasor
