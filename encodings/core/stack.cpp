#include "encodings/core/stack.h"

#include <ATen/ATen.h>

#include <algorithm>
#include <map>
#include <set>

#include "platform/attention/sequence_split.h"
#include "platform/core/error.h"

namespace phasor {
namespace {

/// Refuses a `layers` key that has no effect. `acting` holds the keys that have one.
void refuse_idle_layers(const EncodingChoice& choice, const std::set<std::string>& acting,
                        Config config) {
  std::string name;
  std::map<std::string, std::vector<int64_t>> lists{{"encoding.layers", {}}};
  for (const EncodingChoice::Part& part : choice.parts) lists.try_emplace(part.layers_key);
  Keys keys;
  keys.add("encoding.name", name, "");
  for (auto& [key, list] : lists) {
    keys.add(key, list, "")
        .only_if("an encoding.name that acts within attention, and takes its layers from there",
                 [holds = acting.contains(key)] { return holds; });
  }
  config.apply(keys);
}

NamedEncoding build(const EncodingChoice::Part& part, const EncodingSetup& setup) {
  try {
    return {part.name, part.build(setup)};
  } catch (const PythonError&) {
    rethrow_within(fmt::format("encoding {}, constructor", part.name));
  } catch (const UserError&) {
    throw;  // It names the key.
  } catch (const std::exception&) {
    rethrow_within(fmt::format("encoding {}, constructor", part.name));
  }
}

bool acts_within_attention(const NamedEncoding& one) {
  const Overrides& has = one.overrides();
  return has.transform || has.mask || has.key_bias || one.works_by_blocks() ||
         one.encoding->biases_logits() || one.encoding->rewrites_attention();
}

bool reads_input(const NamedEncoding& one) {
  const Overrides& has = one.overrides();
  return one.encoding->reads_input() && (has.transform || has.mask || has.key_bias ||
                                         has.features || one.encoding->biases_logits());
}

bool embeds(const NamedEncoding& one) { return one.overrides().embed; }

bool transforms(const NamedEncoding* one) { return one->overrides().transform; }

/// Only one encoding in a layer can replace its softmax, and only one its dot product.
void refuse_rivals(const NamedEncoding& one, const std::vector<const NamedEncoding*>& others,
                   int64_t layer, const Config& config) {
  for (const NamedEncoding* other : others) {
    const bool both_rule = one.overrides().rule && other->overrides().rule;
    const bool both_multiply =
        one.encoding->replaces_dot_product() && other->encoding->replaces_dot_product();
    if (!both_rule && !both_multiply) continue;
    config.refuse("encoding.name",
                  fmt::format("cannot be used: {} and {} both replace the {} of layer {}",
                              other->name, one.name, both_rule ? "softmax" : "dot product", layer));
  }
}

}  // namespace

EncodingStack::EncodingStack(const EncodingChoice& choice, const ModelShape& shape,
                             const Config& config, ParameterStore& store,
                             std::optional<Stage> stage)
    : by_layer_(shape.layers) {
  const int64_t first = stage ? stage->first : 0;
  const int64_t end = stage ? stage->end : shape.layers;
  std::set<std::string> acting;
  for (const EncodingChoice::Part& part : choice.parts) {
    if (!part.layers.empty() && std::ranges::max(part.layers) >= shape.layers) {
      config.refuse(part.layers_key,
                    fmt::format("goes past the model's last layer, {}", shape.layers - 1));
    }
    std::vector<int64_t> layers;
    for (int64_t layer = first; layer < end; ++layer) {
      if (part.layers.empty() || std::ranges::count(part.layers, layer) > 0)
        layers.push_back(layer);
    }
    if (layers.empty() && !shape.embeds) continue;
    const std::string name =
        stage ? fmt::format("{}.stage{}", part.name, stage->number) : part.name;
    const NamedEncoding& built = encodings_.emplace_back(
        build(part, {shape, layers, name, part.option_prefix, config, store}));
    if (built.overrides().in_place && !built.overrides().transform) {
      config.refuse("encoding.name",
                    fmt::format("cannot be used: {} overrides transform_in_place and not "
                                "transform, which decoding and most other passes need",
                                part.name));
    }
    for (const int64_t layer : layers) {
      refuse_rivals(built, by_layer_[layer], layer, config);
      by_layer_[layer].push_back(&built);
    }
    if (acts_within_attention(built)) acting.insert(part.layers_key);
  }
  if (shape.embeds) refuse_idle_layers(choice, acting, config);  // Later stages leave parts out.
  if (const auto reason = refuses(shape.layout)) {
    config.refuse("encoding.name", "cannot serve this run: " + *reason);
  }
}

std::optional<std::string> EncodingStack::refuses(const Layout& layout) const {
  for (const NamedEncoding& one : encodings_) {
    const auto ask = [&](const Encoding& encoding) { return encoding.refuses(layout); };
    if (auto reason = one.call("refuses", NamedEncoding::kNoLayer, ask)) return reason;
  }
  return std::nullopt;
}

std::optional<std::string> EncodingStack::refuses_split() const {
  for (const NamedEncoding& one : encodings_) {
    if (!one.encoding->rewrites_attention()) continue;
    return fmt::format(
        "{} has rewrite_logits or rewrite_values, which take all queries at once; write it with "
        "scores or rule, which take a block of them",
        one.name);
  }
  return std::nullopt;
}

WholeInputs EncodingStack::whole_inputs(int64_t layer) const {
  WholeInputs whole;
  for (const NamedEncoding* one : in_layer(layer)) {
    whole.input |= reads_input(*one);
    whole.heads |= one->overrides().features || (transforms(one) && !one->overrides().by_token);
  }
  return whole;
}

bool EncodingStack::reads_embeddings() const {
  return std::ranges::any_of(encodings_, embeds) || std::ranges::any_of(encodings_, reads_input);
}

std::vector<std::string> EncodingStack::loss_terms() const {
  std::set<std::string> terms;
  for (const NamedEncoding& one : encodings_) {
    for (const std::string& term : one.encoding->loss_terms()) terms.insert(term);
  }
  return {terms.begin(), terms.end()};
}

Claims EncodingStack::claims() const {
  const auto all_claim = [&](bool Claims::* claim) {
    return std::ranges::all_of(encodings_,
                               [&](const auto& one) { return one.encoding->claims().*claim; });
  };
  return {all_claim(&Claims::preserves_norms), all_claim(&Claims::relative)};
}

int64_t EncodingStack::busiest_layer() const {
  return std::ranges::max_element(by_layer_, {}, std::ranges::size) - by_layer_.begin();
}

at::Tensor EncodingStack::embed(at::Tensor embeddings, Pass& pass) const {
  if (!pass.split) return embed_whole(std::move(embeddings), pass);
  // All ranks must run the same backward, also one whose tokens come from frozen weights alone.
  if (at::GradMode::is_enabled() && !embeddings.requires_grad())
    embeddings = embeddings.detach().requires_grad_();
  pass.embeddings =
      reads_embeddings() ? pass.split->gather(embeddings) : stand_in_for_whole(embeddings, pass);
  return std::ranges::any_of(encodings_, embeds)
             ? pass.split->own(embed_whole(pass.embeddings, pass))
             : embeddings;
}

at::Tensor EncodingStack::embed_whole(at::Tensor embeddings, Pass& pass) const {
  pass.embeddings = embeddings;
  for (const NamedEncoding& one : encodings_) {
    embeddings = one.call("embed", NamedEncoding::kNoLayer, [&](const Encoding& encoding) {
      at::Tensor result = encoding.embed(embeddings, pass);
      expect_sizes("embeddings", result, embeddings.sizes(), embeddings.device());
      return result;
    });
  }
  return embeddings;
}

void EncodingStack::precompute(Pass& pass) const {
  for (const NamedEncoding& one : encodings_) {
    one.call("precompute", NamedEncoding::kNoLayer, [&](const Encoding& encoding) {
      for (const auto& [layer, tensor] : encoding.precompute(pass.tokens))
        pass.precomputed[layer][&encoding] = tensor;
    });
  }
}

QueryKey EncodingStack::transform(QueryKey projected, const Site& site,
                                  const TokenChoice& own) const {
  for (const NamedEncoding* one : in_layer(site.layer)) {
    if (!transforms(one)) continue;
    projected = one->call("transform", site.layer, [&](const Encoding& encoding) {
      QueryKey result = own ? encoding.transform_tokens(projected, own, site)
                            : encoding.transform(projected, site);
      const auto expect = [&](const char* what, const at::Tensor& after, const at::Tensor& before) {
        at::DimVector sizes(before.sizes());
        if (result.query.defined()) sizes[3] = result.query.size(-1);
        expect_sizes(what, after, sizes, before.device());
        // The rewrites compute in fp32 anyway.
        TORCH_CHECK(after.dtype() == before.dtype() || rewrites_attention(site.layer),
                    "it changes the precision of ", what, " from ", before.dtype(), " to ",
                    after.dtype());
      };
      expect("queries", result.query, projected.query);
      expect("keys", result.key, projected.key);
      return result;
    });
  }
  return projected;
}

ops::QueryKeyValue EncodingStack::transform_in_place(const ops::Projection& projection,
                                                     const Site& site) const {
  const std::vector<const NamedEncoding*>& all = in_layer(site.layer);
  if (std::ranges::count_if(all, transforms) == 1) {
    const NamedEncoding& only = **std::ranges::find_if(all, transforms);
    const auto in_place = [&](const Encoding& encoding) {
      return encoding.transform_in_place(projection, site);
    };
    if (only.overrides().in_place) {
      if (auto changed = only.call("transform", site.layer, in_place)) return *changed;
    }
  }
  const ops::QueryKeyValue parts = ops::split(projection);
  return {transform(parts.pair, site), parts.value};
}

at::Tensor EncodingStack::frequencies(const Site& site) const {
  std::vector<at::Tensor> all;
  for (const NamedEncoding* one : in_layer(site.layer)) {
    one->call("frequencies", site.layer, [&](const Encoding& encoding) {
      if (at::Tensor own = encoding.frequencies(site); own.defined()) all.push_back(std::move(own));
    });
  }
  return all.empty() ? at::Tensor() : at::cat(all);
}

bool EncodingStack::rewrites_attention(int64_t layer) const {
  return std::ranges::any_of(in_layer(layer),
                             [](const auto* one) { return one->encoding->rewrites_attention(); });
}

at::Tensor stand_in_for_whole(const at::Tensor& own, const Pass& pass) {
  at::DimVector sizes(own.sizes());
  sizes[1] = pass.split->tokens();
  return at::full({}, NAN, own.options()).expand(sizes);
}

}  // namespace phasor
