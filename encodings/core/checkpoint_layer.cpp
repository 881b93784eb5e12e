#include "encodings/core/checkpoint_layer.h"

#include "platform/parameters/activation_checkpointing.h"

namespace phasor {

TensorList checkpoint_layer(const TensorList& inputs, Pass& pass, int64_t layer,
                            const EncodingStack& encoding,
                            const std::function<TensorList(const TensorList&, Pass&)>& body) {
  if (!keeps_activations()) return body(inputs, pass);
  const std::vector<std::string> terms = encoding.loss_terms();
  TensorList kept = inputs;
  kept.push_back(pass.embeddings);
  std::vector<const Encoding*> owners;
  for (const auto& [owner, tensor] : pass.precomputed[layer]) {
    owners.push_back(owner);
    kept.push_back(tensor);
  }
  const Pass constant{.tokens = pass.tokens,
                      .spans = pass.spans,
                      .document_numbers = pass.document_numbers,
                      .key = pass.key,
                      .sample_positions = pass.sample_positions,
                      .split = pass.split};
  TensorList outputs = checkpoint_activations(
      kept,
      [constant, layer, terms, owners, body, count = std::ssize(inputs)](const TensorList& all) {
        Pass own = constant;
        auto next = all.begin() + count;
        own.embeddings = *next++;
        for (const Encoding* owner : owners) own.precomputed[layer][owner] = *next++;
        TensorList results = body({all.begin(), all.begin() + count}, own);
        for (const auto& [term, sum] : own.losses) {
          TORCH_CHECK(std::ranges::count(terms, term) > 0, "the loss term ", term,
                      " was not declared");
        }
        for (const std::string& term : terms) {
          results.push_back(own.losses.contains(term) ? own.losses[term]
                                                      : results[0].new_zeros({}, at::kFloat));
        }
        return results;
      });
  const size_t first = outputs.size() - terms.size();
  for (size_t i = 0; i < terms.size(); ++i) pass.add_loss(terms[i], outputs[first + i]);
  outputs.resize(first);
  return outputs;
}

}  // namespace phasor
