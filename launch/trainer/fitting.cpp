#include "launch/trainer/fitting.h"

#include <cmath>
#include <set>

#include "platform/core/arithmetic.h"
#include "platform/core/error.h"
#include "platform/core/text.h"

namespace phasor {
namespace {

/// The rest is for what no estimate counts: CUDA's and NCCL's own memory, and fragmentation.
constexpr double kUsableShare = 0.9;
constexpr std::array kShardModes{"none", "optimizer", "gradients", "weights"};

struct Candidate {
  ParallelOptions parallel;
  int64_t micro_batch = 1;
  uint64_t memory = 0;
  uint64_t exchange = 0;
  int64_t idle_ranks = 0;
};

std::vector<int> divisors_of(int number) {
  std::vector<int> all;
  for (int divisor = number; divisor > 0; --divisor) {
    if (number % divisor == 0) all.push_back(divisor);
  }
  return all;
}

/// Plans every combination of settings that the run may have.
class SettingsSearch {
 public:
  SettingsSearch(const RunConfig& config, const TrainingTask& task, const TrainingData& data,
                 Hardware hardware, const Plan& plan)
      : tried_(config), task_(task), data_(data), hardware_(std::move(hardware)), plan_(plan) {
    const ParallelOptions& given = config.parallel;
    // An exact run that has begun must keep all that decides its rounding.
    const bool is_pinned = given.exact && !config.checkpoints.empty();
    for (const int context : divisors_of(plan.ranks)) {
      if (context > 1 && (given.graphs || task.model().refuses_context())) continue;
      tried_.parallel.context_ranks = hardware_.context_ranks = context;
      for (const bool recomputes : {false, true}) {
        tried_.parallel.activation_checkpointing = recomputes;
        for (const int64_t micro_batch : micro_batches()) {
          if (!is_pinned || (context == given.context_ranks && micro_batch == plan.micro_batch &&
                             recomputes == given.activation_checkpointing))
            add_shardings(micro_batch);
        }
      }
    }
  }

  const std::vector<Candidate>& candidates() const { return candidates_; }

 private:
  int64_t share() const {
    return divide_up(tried_.train.global_batch, tried_.parallel.data_ranks(plan_.ranks));
  }

  /// The plan's own, and those that take a rank's share in 1, 2, 4 and more accumulation steps.
  std::set<int64_t> micro_batches() const {
    std::set<int64_t> all{1};
    if (plan_.micro_batch <= share() || tried_.parallel.exact) all.insert(plan_.micro_batch);
    for (int64_t steps = 1; steps < share(); steps *= 2) all.insert(divide_up(share(), steps));
    return all;
  }

  void add_shardings(int64_t micro_batch) {
    const int ranks = plan_.ranks;
    if (failure_of([&] { task_.check_division(micro_batch, ranks); })) return;
    const std::optional<Packing> packing =
        packing_for(tried_, task_, hardware_, ranks, micro_batch);
    const MemoryPlan passes =
        plan_pass_memory(tried_, task_, data_.sample_bytes, packing ? packing->activation_bytes : 0,
                         hardware_, ranks, micro_batch);
    ParallelOptions& parallel = tried_.parallel;
    const int64_t portions = divide_up(tried_.train.global_batch, parallel.exact ? micro_batch : 1);
    const int64_t idle = std::max<int64_t>(0, ranks - (portions * parallel.context_ranks));
    for (const char* mode : kShardModes) {
      parallel.shard = mode;
      for (const int shards : divisors_of(ranks)) {
        parallel.shard_ranks = shards == ranks || shards == 1 ? 0 : shards;
        if ((shards == 1) != (parallel.shard == "none") ||
            failure_of([&] { parallel.check(tried_.config); }))
          continue;
        const MemoryPlan memory = with_state_memory(passes, tried_, task_.model(), hardware_, ranks,
                                                    plan_.memory.snapshot_bytes > 0);
        candidates_.push_back(
            {parallel, micro_batch, memory.device_bytes,
             exchange_bytes(tried_, task_, hardware_, ranks, divide_up(share(), micro_batch)),
             idle});
      }
    }
  }

  RunConfig tried_;
  const TrainingTask& task_;
  const TrainingData& data_;
  Hardware hardware_;
  const Plan& plan_;
  std::vector<Candidate> candidates_;  // Of those that differ only in sharding, the simplest first.
};

Json describe_candidate(const Candidate& candidate) {
  const ParallelOptions& parallel = candidate.parallel;
  return {{"settings",
           {{"train.shard", parallel.shard},
            {"train.shard_ranks", parallel.shard_ranks},
            {"train.context_ranks", parallel.context_ranks},
            {"train.recompute", parallel.activation_checkpointing},
            {"train.micro_batch", candidate.micro_batch}}},
          {"memory_bytes", candidate.memory},
          {"exchange_bytes", candidate.exchange}};
}

std::string options_of(const Json& candidate) {
  std::vector<std::string> options;
  for (const auto& [key, value] : candidate.at("settings").items()) {
    options.push_back(fmt::format("--set {}={}", key,
                                  value.is_string() ? value.get<std::string>() : value.dump()));
  }
  return fmt::format("{}", fmt::join(options, " "));
}

}  // namespace

Json find_fitting_settings(const RunConfig& config, const TrainingTask& task,
                           const TrainingData& data, const Hardware& hardware, const Plan& plan,
                           uint64_t memory) {
  std::vector<Candidate> all = SettingsSearch(config, task, data, hardware, plan).candidates();
  std::ranges::stable_sort(all, {}, [&](const Candidate& one) {
    // As a float, bytes that differ only by rounding are equal.
    return std::tuple(one.idle_ranks, static_cast<float>(one.exchange),
                      one.parallel.activation_checkpointing,
                      std::abs(std::log(one.micro_batch) - std::log(plan.micro_batch)));
  });
  const auto fits = [&](const Candidate& one) {
    return static_cast<double>(one.memory) <= kUsableShare * static_cast<double>(memory);
  };
  const auto best = std::ranges::find_if(all, fits);
  Json advice = describe_candidate(
      best != all.end() ? *best : *std::ranges::min_element(all, {}, &Candidate::memory));
  advice.update({{"fits", best != all.end()}, {"ranks", plan.ranks}, {"limit_bytes", memory}});
  const auto plain = std::ranges::find_if(all, [&](const Candidate& one) {
    return fits(one) && !one.parallel.activation_checkpointing;
  });
  if (plain != best && plain != all.end()) advice["without_recompute"] = describe_candidate(*plain);
  return advice;
}

std::string advice_text(const Json& advice) {
  const auto lines = [](std::string_view title, const Json& candidate) {
    return fmt::format("{}: about {} per rank, which sends {} a step\n        {}", title,
                       format_bytes(candidate.at("memory_bytes")),
                       format_bytes(candidate.at("exchange_bytes")), options_of(candidate));
  };
  const std::string best = lines(fmt::format("\nfits    in {} with the least exchange",
                                             format_bytes(advice.at("limit_bytes"))),
                                 advice);
  return advice.contains("without_recompute")
             ? best + lines("\n        and without recomputing, which saves a quarter of the work",
                            advice["without_recompute"])
             : best;
}

std::string advice_sentence(const Json& advice) {
  const std::string memory = format_bytes(advice.at("memory_bytes"));
  if (advice.at("fits") == true)
    return fmt::format("It fits in about {} with {}", memory, options_of(advice));
  const int ranks = advice.at("ranks");
  return fmt::format("No settings fit {} in {:.0f}% of {}: the smallest need about {}, with {}",
                     ranks == 1 ? "one rank" : fmt::format("{} ranks", ranks), 100 * kUsableShare,
                     format_bytes(advice.at("limit_bytes")), memory, options_of(advice));
}

}  // namespace phasor
