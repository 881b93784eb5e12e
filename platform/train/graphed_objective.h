#pragma once

#include <list>

#include "platform/device/cuda.h"
#include "platform/parameters/store.h"
#include "platform/train/objective.h"

namespace phasor {

/// Runs another objective's forward and backward as one CUDA graph, from the second micro-batch
/// with the same shapes, layout and counts. That micro-batch also runs eagerly, and if the results
/// differ or the capture fails, this warns and uses no graphs from then on.
///
/// After a replay the gradients are already in the sink, and the loss has nothing to differentiate.
class GraphedObjective final : public Objective {
 public:
  using MakeGraph = std::function<std::unique_ptr<cuda::Graph>()>;

  /// The sink's accumulators must keep their addresses. So must the tensors that `objective` caches
  /// for a layout, until it is given another.
  GraphedObjective(Objective& objective, const ParameterStore& store, GradientSink& sink,
                   MakeGraph make_graph = cuda::make_graph)
      : objective_(objective), store_(store), sink_(sink), make_graph_(std::move(make_graph)) {}

  std::vector<LossTerm> loss_terms() const override { return objective_.loss_terms(); }
  void forward(const Batch& batch, Loss& loss) override;

  /// Each graph has its own memory for the activations of a pass.
  static constexpr size_t kMostKinds = 4;

 private:
  /// Micro-batches for which the host issues the same work.
  struct Kind {
    Batch inputs;  ///< The first of them; with a graph, the buffers that it reads.
    Loss outputs;
    std::unique_ptr<cuda::Graph> graph;
  };

  void remember(const Batch& batch, const Loss& loss);
  /// Computes `batch` even if the capture fails, and returns what went wrong.
  std::optional<std::string> capture(Kind& kind, const Batch& batch, Loss& loss);
  void compute(const Batch& batch, Loss& loss);
  static void replay(const Kind& kind, const Batch& batch);

  Objective& objective_;
  const ParameterStore& store_;
  GradientSink& sink_;
  MakeGraph make_graph_;
  std::list<Kind> kinds_;  // all of one layout
  bool has_given_up_ = false;
};

}  // namespace phasor
