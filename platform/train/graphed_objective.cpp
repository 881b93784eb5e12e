#include "platform/train/graphed_objective.h"

#include <ATen/ATen.h>
#include <ATen/record_function.h>

#include <algorithm>

#include "platform/core/log.h"
#include "platform/core/text.h"

namespace phasor {
namespace {

// Forward repeats bit for bit. Backward adds with atomics, whose order moves bf16's last bit; and
// where a gradient cancels to nothing, that noise is all there is.
constexpr double kLossTolerance = 1e-4;
constexpr double kGradientTolerance = 0.05;
constexpr double kNoiseOfWholeGradient = 1e-4;

bool are_alike(const Batch& first, const Batch& second) {
  const auto same_form = [](const auto& one, const auto& other) {
    return one.first == other.first && one.second.sizes() == other.second.sizes() &&
           one.second.dtype() == other.second.dtype();
  };
  return first.size() == second.size() && first.counts == second.counts &&
         std::ranges::equal(first.tensors, second.tensors, same_form);
}

/// The gradient accumulators of all trained parameters, which a trial replay must restore.
class Accumulators {
 public:
  Accumulators(const ParameterStore& store, GradientSink& sink) {
    for (const Parameter& parameter : store.all()) {
      if (parameter.is_frozen()) continue;
      names_.push_back(parameter.spec().name);
      live_.push_back(sink.accumulator(parameter));
    }
  }

  TensorList copy() const {
    TensorList values;
    for (const at::Tensor& sum : live_) values.push_back(sum.clone());
    return values;
  }

  void set(const TensorList& values) const {
    for (size_t i = 0; i < live_.size(); ++i) live_[i].copy_(values[i]);
  }

  /// Names a parameter whose accumulator has not moved from `before` to about `expected`.
  std::optional<std::string> stray(const TensorList& before, const TensorList& expected) const {
    const at::Tensor errors = distances(live_, expected);
    const at::Tensor sizes = distances(before, expected);
    const at::Tensor fits =
        errors <= (sizes * kGradientTolerance) + (sizes.norm() * kNoiseOfWholeGradient);
    for (int64_t i = 0; i < fits.numel(); ++i) {
      if (!fits[i].item<bool>()) return names_[i];
    }
    return std::nullopt;
  }

 private:
  static at::Tensor distances(const TensorList& from, const TensorList& to) {
    TensorList each;
    for (size_t i = 0; i < from.size(); ++i) each.push_back(at::dist(from[i], to[i]));
    return at::stack(each).cpu();
  }

  std::vector<std::string> names_;
  TensorList live_;
};

}  // namespace

void GraphedObjective::forward(const Batch& batch, Loss& loss) {
  // For another layout, the objective may free tensors that the graphs read.
  if (!kinds_.empty() && kinds_.front().inputs.layout != batch.layout) kinds_.clear();
  const auto kind = std::ranges::find_if(kinds_, [&](const Kind& known) {
    return are_alike(known.inputs, batch) && known.outputs.counts() == loss.counts();
  });
  if (kind == kinds_.end() && !has_given_up_) remember(batch, loss);
  // Graphs are off while profiling: the profiler must see each op, and cannot read captured events.
  if (kind == kinds_.end() || at::hasCallbacks()) {
    objective_.forward(batch, loss);
    return;
  }
  // A graph cannot wait for the all-gather of the weights.
  store_.await_all();
  if (kind->graph) {
    replay(*kind, batch);
    loss.add_sums(kind->outputs);
  } else if (const auto problem = capture(*kind, batch, loss)) {
    log::warn("NO CUDA GRAPHS: {}. Training goes on as without train.graphs", *problem);
    kinds_.clear();
    has_given_up_ = true;
  } else {
    log::info("micro-batches of {} now replay a CUDA graph", batch.size());
  }
}

void GraphedObjective::remember(const Batch& batch, const Loss& loss) {
  if (kinds_.size() == kMostKinds) {
    const auto oldest = std::ranges::find_if(kinds_, [](const Kind& kind) { return !kind.graph; });
    if (oldest == kinds_.end()) return;
    kinds_.erase(oldest);
  }
  kinds_.push_back({batch, Loss(loss.counts())});
}

// The graph is captured on the earlier micro-batch and replayed on this one, which exposes any
// value baked in at capture. The eager pass comes first, and leaves its memory to the graph.
std::optional<std::string> GraphedObjective::capture(Kind& kind, const Batch& batch, Loss& loss) {
  kind.graph = make_graph_();
  const Accumulators accumulators(store_, sink_);
  const TensorList before = accumulators.copy();
  Loss eager(loss.counts());
  const bool can_be_captured = kind.graph->rehearse([&] { compute(batch, eager); });
  loss.add_sums(eager);
  if (!can_be_captured) {
    return "a pass waits for the GPU, as when an encoding calls item() or cpu()";
  }

  const TensorList expected = accumulators.copy();
  std::optional<std::string> problem;
  try {
    for (auto& [name, tensor] : kind.inputs.tensors) tensor = tensor.clone();
    kind.inputs.positions = kind.inputs.positions.clone();
    kind.graph->capture([this, &kind] { compute(kind.inputs, kind.outputs); });
    accumulators.set(before);
    replay(kind, batch);
    const at::Tensor found = kind.outputs.sums(store_.device());
    const at::Tensor wanted = eager.sums(store_.device());
    if (found.sizes() != wanted.sizes() || !at::allclose(found, wanted, kLossTolerance)) {
      problem = "a replay gave another loss than the eager pass";
    } else if (const auto name = accumulators.stray(before, expected)) {
      problem = fmt::format("a replay gave {} another gradient than the eager pass", *name);
    }
  } catch (const std::exception& error) {
    problem = fmt::format("the capture failed ({})", split(error.what(), '\n').front());
  }
  accumulators.set(expected);
  return problem;
}

// Here the sink only accumulates. It reduces the buckets in the accumulation step that follows.
void GraphedObjective::compute(const Batch& batch, Loss& loss) {
  loss = Loss(loss.counts());
  objective_.forward(batch, loss);
  loss.backward();
}

void GraphedObjective::replay(const Kind& kind, const Batch& batch) {
  for (const auto& [name, buffer] : kind.inputs.tensors) buffer.copy_(batch.tensors.at(name));
  kind.inputs.positions.copy_(batch.positions);
  kind.graph->replay();
}

}  // namespace phasor
