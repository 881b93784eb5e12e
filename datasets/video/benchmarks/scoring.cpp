
#include "datasets/video/benchmarks/registry.h"

namespace phasor {
namespace {

struct ScoreCounter {
  int64_t correct = 0;
  int64_t questions = 0;

  void add(bool is_right) {
    correct += is_right ? 1 : 0;
    ++questions;
  }
  double accuracy() const {
    return 100.0 * static_cast<double>(correct) / static_cast<double>(questions);
  }
  Json json() const {
    return {{"accuracy", questions > 0 ? Json(accuracy()) : Json()},
            {"correct", correct},
            {"questions", questions}};
  }
};

struct Choice {
  std::optional<int64_t> option;
  /// Whether the authors' rule, or no reading at all, gave it.
  bool by_rule = false;
};

Choice choice_of(const BenchmarkKind& kind, const VideoQuestion& question, const Reply& reply) {
  if (reply.option) {
    const bool exists = *reply.option >= 0 && *reply.option < std::ssize(question.options);
    return {exists ? reply.option : std::nullopt, exists};
  }
  if (kind.authors_rule != nullptr) {
    if (const auto option = kind.authors_rule(reply.text, question)) return {option, true};
  }
  return {kind.reader(reply.text, question)};
}

/// A few questions list their answer twice, and either is right.
bool is_answer(std::optional<int64_t> option, const VideoQuestion& question) {
  return option && *option < std::ssize(question.options) &&
         question.options[*option] == question.options[*question.answer];
}

}  // namespace

Json VideoBenchmark::score(const Replies& replies) const {
  struct Item {
    const VideoQuestion* first;
    bool is_right = true;
  };
  std::map<std::string, Item> items;
  ScoreCounter by_rule;
  int64_t matched = 0;
  int64_t unreadable = 0;
  int64_t unanswered = 0;
  for (const VideoQuestion& question : questions()) {
    const auto reply = replies.find(question.id);
    const bool is_answered = reply != replies.end();
    const Choice choice = is_answered ? choice_of(*kind_, question, reply->second) : Choice();
    if (!choice.option) ++(is_answered ? unreadable : unanswered);
    if (!question.answer) continue;
    const bool is_right = is_answer(choice.option, question);
    Item& item = items.try_emplace(question.item, Item{&question}).first->second;
    item.is_right = item.is_right && is_right;
    by_rule.add(is_right && choice.by_rule);
    if (choice.by_rule) ++matched;
  }

  ScoreCounter all;
  std::map<std::string, std::map<std::string, ScoreCounter>> tables;
  for (const auto& [name, item] : items) {
    all.add(item.is_right);
    for (const auto& [table, row] : item.first->tasks) tables[table][row].add(item.is_right);
  }
  Json score = all.json();
  score.update({{"asked", questions().size()},
                {"unreadable", unreadable},
                {"unanswered", unanswered},
                {"left_out", set_->left_out},
                {"fingerprint", fingerprint_},
                {"tasks", Json::object()}});
  for (const auto& [table, rows] : tables) {
    for (const auto& [row, tally] : rows) score["tasks"][table][row] = tally.json();
  }
  if (kind_->is_mean_of_tasks) {
    double sum = 0;
    for (const auto& [task, tally] : tables.at("task")) sum += tally.accuracy();
    score["accuracy"] = sum / static_cast<double>(tables.at("task").size());
  }
  if (kind_->authors_rule != nullptr) {
    score["rule_only"] = by_rule.json();
    score["rule_only"]["matched"] = matched;
  }
  return score;
}

Json VideoBenchmark::submission(const Replies& replies) const {
  if (!kind_->has_submission) return nullptr;
  Json options = Json::object();
  for (const VideoQuestion& question : questions()) {
    const auto reply = replies.find(question.id);
    options[question.id] = reply == replies.end()
                               ? -1
                               : choice_of(*kind_, question, reply->second).option.value_or(-1);
  }
  return options;
}

}  // namespace phasor
