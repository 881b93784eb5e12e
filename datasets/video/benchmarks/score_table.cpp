#include <fmt/format.h>

#include <algorithm>

#include "datasets/video/benchmarks/registry.h"
#include "platform/core/terminal.h"

namespace phasor {
namespace {

std::string right_of(const Json& tally) {
  return fmt::format("{} of {}", tally.at("correct").dump(), tally.at("questions").dump());
}

std::string task_lines(const std::string& table, const Json& rows) {
  std::string lines = fmt::format("  By {}\n", table);
  std::vector<std::string> names;
  size_t width = 0;
  for (const auto& [name, tally] : rows.items()) {
    names.push_back(name);
    width = std::max(width, name.size());
  }
  sort_tasks(names);
  for (const std::string& name : names) {
    lines += fmt::format("    {:<{}}  {:6.2f}%  {}\n", escaped(name), width,
                         rows[name].at("accuracy").get<double>(), right_of(rows[name]));
  }
  return lines;
}

}  // namespace

void sort_tasks(std::vector<std::string>& names) {
  std::ranges::sort(names, {}, [](const std::string& name) {
    const bool is_number = name.find_first_not_of("0123456789") == std::string::npos;
    const size_t place = name == "short" ? 1 : name == "medium" ? 2 : std::string::npos;
    return std::pair(is_number ? name.size() : place, name);
  });
}

std::string score_table(const std::string& name, const Json& score, bool by_task) {
  const BenchmarkKind& kind = benchmark_kind(name);
  std::string text = kind.title + ": ";
  text +=
      score.at("accuracy").is_null()
          ? "no public answers"
          : fmt::format("{:.2f}%{}, {} right", score["accuracy"].get<double>(),
                        kind.is_mean_of_tasks ? " (the mean of the tasks)" : "", right_of(score));
  text += fmt::format("; {} asked, {} unreadable, {} unanswered", score.at("asked").dump(),
                      score.at("unreadable").dump(), score.at("unanswered").dump());
  if (!score.at("left_out").empty()) text += fmt::format(", {} left out", score["left_out"].size());
  text += '\n';
  if (score.contains("rule_only")) {
    const Json& rule = score["rule_only"];
    text +=
        fmt::format("  By the authors' rule alone, which reads {} replies: {:.2f}%, {} right\n",
                    rule.at("matched").dump(), rule.at("accuracy").get<double>(), right_of(rule));
  }
  if (!by_task) return text;
  for (const auto& [table, rows] : score.at("tasks").items()) text += task_lines(table, rows);
  return text;
}

}  // namespace phasor
