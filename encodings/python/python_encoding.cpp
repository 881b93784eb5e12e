#include "encodings/python/python_encoding.h"

#include <ATen/core/grad_mode.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/from_blob.h>

#include <set>

#include "platform/attention/attention.h"
#include "platform/parameters/store.h"

namespace phasor {
namespace {

/// The `phasor_torch.Tokens` of these. Their cache keeps it, as the owner of a tensor's memory.
const Object& tokens_for_python(const Tokens& tokens) {
  static constexpr char kSlot = 0;
  const at::Tensor holder = tokens.cached(&kSlot, [&] {
    const auto object = std::make_shared<Object>(Object::bridge().call(
        "make_tokens",
        {layout_for_python(tokens.layout()).dump(), tokens.first_new(), tokens.positions(),
         tokens.coordinates(), tokens.samples(), tokens.kinds()}));
    return at::from_blob(object.get(), {1}, [object](void*) {}, at::kByte);
  });
  return *static_cast<const Object*>(holder.const_data_ptr());
}

class PythonEncoding final : public Encoding {
 public:
  PythonEncoding(Object instance, const Json& about, const EncodingSetup& setup)
      : instance_(std::move(instance)),
        about_(about),
        hooks_(about["hooks"].get<std::set<std::string>>()),
        use_([this](const std::vector<Object>& arguments) {
          const Parameter& parameter = *parameters_.at(arguments[0].integer());
          return parameter.value().defined() ? parameter.use()
                                             : at::empty(parameter.spec().shape, at::kMeta);
        }) {
    for (const Json& parameter : about["parameters"]) declare(parameter, setup);
    instance_.call("borrow_parameters", {use_.function()});
    set_overrides({.embed = has("embed"),
                   .transform = has("transform") || has("angles"),
                   .in_place = has("transform_in_place") || only_rotates(),
                   .by_token = only_rotates(),
                   .mask = has("mask"),
                   .bias = has("bias"),
                   .key_bias = has("key_bias"),
                   .features = has("features"),
                   .scores = has("scores"),
                   .rule = has("rule"),
                   .fused_scores = has("fused_scores"),
                   .rewrite = has("rewrite_logits") || has("rewrite_values")});
  }

  std::optional<std::string> refuses(const Layout& layout) const override {
    const at::NoGradGuard no_use;
    const Object reason = instance_.call("refuses", {layout_for_python(layout).dump()});
    return reason.is_none() ? std::nullopt : std::optional(reason.text());
  }

  Claims claims() const override { return {about_["preserves_norms"], about_["relative"]}; }
  bool replaces_dot_product() const override { return about_["replaces_dot_product"]; }
  bool reads_input() const override { return about_["reads_input"]; }
  int64_t activations_per_token() const override { return about_["activations_per_token"]; }
  std::vector<std::string> loss_terms() const override { return about_["loss_terms"]; }

  at::Tensor embed(const at::Tensor& embeddings, Pass& pass) const override {
    return has("embed") ? at_site("embed", {pass, -1, embeddings}).tensor() : embeddings;
  }

  std::map<int64_t, at::Tensor> precompute(const Tokens& tokens) const override {
    std::map<int64_t, at::Tensor> by_layer;
    if (!has("precompute")) return by_layer;
    for (const Object& entry : instance_.call("precompute", {tokens_for_python(tokens)}).items())
      by_layer[entry.items()[0].integer()] = entry.items()[1].tensor();
    return by_layer;
  }

  QueryKey transform(const QueryKey& projected, const Site& site) const override {
    if (only_rotates()) return ops::rotate(projected, angles(site), pairing(), about_["magnitude"]);
    const auto both = at_site("transform", site, {projected.query, projected.key}).items();
    return {both[0].tensor(), both[1].tensor()};
  }

  QueryKey transform_tokens(const QueryKey& projected, const TokenChoice& own,
                            const Site& site) const override {
    return ops::rotate(projected, own(angles(site)), pairing(), about_["magnitude"]);
  }

  std::optional<ops::QueryKeyValue> transform_in_place(const ops::Projection& projection,
                                                       const Site& site) const override {
    if (only_rotates())
      return ops::rotate_in_place(projection, angles(site), pairing(), about_["magnitude"]);
    if (at_site("transform_in_place", site, {projection.packed}).integer() == 0) return {};
    return ops::split(projection);
  }

  AttentionMask mask(const Site& site) const override {
    const auto mask = at_site("mask", site).items();
    return {mask[0].integer(), mask[1].tensor()};
  }

  LogitBias bias(const Site& site) const override {
    const auto bias = at_site("bias", site).items();
    const std::string by = bias[2].text();
    return {.rule = by == "grid"     ? IndexRule::GridOffset
                    : by == "offset" ? IndexRule::Offset
                                     : IndexRule::Distance,
            .slopes = bias[1].tensor(),
            .table = bias[0].tensor()};
  }

  KeyBias key_bias(const Site& site) const override {
    const Object bias = at_site("key_bias", site);
    return bias.is_none() ? KeyBias() : KeyBias{bias.items()[0].tensor(), bias.items()[1].tensor()};
  }

  std::vector<at::Tensor> features(const QueryKey& encoded, const Site& site) const override {
    std::vector<at::Tensor> all;
    for (const Object& one : at_site("features", site, {encoded.query, encoded.key}).items())
      all.push_back(one.tensor());
    return all;
  }

  at::Tensor scores(const at::Tensor& logits, const QueryBlock& block) const override {
    return in_block("scores", logits, block).tensor();
  }

  Weighted rule(const at::Tensor& logits, const QueryBlock& block) const override {
    const auto weighted = in_block("rule", logits, block).items();
    return {weighted[0].tensor(), weighted[1].tensor()};
  }

  std::optional<at::Tensor> fused_scores(const QueryKey& encoded, const at::Tensor& value,
                                         const ops::AttentionSpec& rest) const override {
    const Callback attend([&](const std::vector<Object>& heads) {
      return ops::attention({heads[0].tensor(), heads[1].tensor()}, heads[2].tensor(), rest).output;
    });
    const Object output = instance_.call(
        "fused_scores",
        {encoded.query, encoded.key, value, Object::tuple(rest.features), attend.function()});
    return output.is_none() ? std::nullopt : std::optional(output.tensor());
  }

  at::Tensor rewrite_logits(const at::Tensor& logits, const QueryKey& encoded,
                            const Site& site) const override {
    return at_site("rewrite_logits", site, {logits, encoded.query, encoded.key}).tensor();
  }

  at::Tensor rewrite_values(const at::Tensor& values, const at::Tensor& weights,
                            const Site& site) const override {
    return at_site("rewrite_values", site, {values, weights}).tensor();
  }

  at::Tensor frequencies(const Site& site) const override {
    return at_site("plotted_frequencies", site).tensor();
  }

 private:
  bool has(const char* hook) const { return hooks_.contains(hook); }
  bool only_rotates() const { return has("angles") && !has("transform"); }
  at::Tensor angles(const Site& site) const { return at_site("angles", site).tensor(); }
  ops::Pairing pairing() const {
    return about_["pairing"] == "halves" ? ops::Pairing::Halves : ops::Pairing::Adjacent;
  }

  void declare(const Json& about, const EncodingSetup& setup) {
    const int64_t number = std::ssize(parameters_);
    ParameterSpec spec{.name = about["name"],
                       .shape = about["shape"],
                       .decays = about["decays"],
                       .resizable = about["resizable"]};
    spec.initializer = [this, number, &store = setup.store](at::IntArrayRef, RandomKey) {
      return instance_
          .call("initial_value",
                {number, parameters_[number]->spec().name, std::to_string(store.seed())})
          .tensor();
    };
    if (has("resample")) {
      spec.resample = [this, number](const at::Tensor& stored, at::IntArrayRef /*shape*/) {
        return instance_.call("resample", {number, stored}).tensor();
      };
    }
    if (!about["bounds"].is_null()) spec.bounds = about["bounds"].get<std::pair<double, double>>();
    const Parameter& added = *parameters_.emplace_back(&setup.add_parameter(spec));
    if (about["frozen"].get<bool>())
      setup.store.freeze([&](const std::string& name) { return name == added.spec().name; });
  }

  Object at_site(const char* hook, const Site& site,
                 const std::vector<at::Tensor>& inputs = {}) const {
    Pass& pass = site.pass;
    const Callback host([&](const std::vector<Object>& arguments) -> Object {
      const std::string request = arguments[0].text();
      if (request == "uniform") return site.uniform(arguments[1].text(), arguments[2].integer());
      if (request == "add_loss") {
        pass.add_loss(arguments[1].text(), arguments[2].tensor());
        return {};
      }
      at::Tensor& slot = pass.state->slot(this, arguments[1].integer());
      if (request == "set") slot = arguments[2].tensor();
      return slot;
    });
    const auto& precomputed = pass.precomputed[site.layer];
    return instance_.call("at_site",
                          {std::string(hook), Object::tuple(inputs), tokens_for_python(pass.tokens),
                           site.layer, site.input, pass.embeddings, pass.document_numbers,
                           precomputed.contains(this) ? precomputed.at(this) : at::Tensor(),
                           static_cast<int64_t>(pass.sample_positions.defined()),
                           static_cast<int64_t>(pass.state != nullptr), host.function()});
  }

  Object in_block(const char* hook, const at::Tensor& logits, const QueryBlock& block) const {
    return instance_.call("in_block",
                          {std::string(hook), logits, tokens_for_python(block.tokens), block.layer,
                           block.first_query, block.first_key, block.query, block.key, block.value,
                           block.visible, Object::tuple(block.features)});
  }

  Object instance_;
  const Json about_;
  std::set<std::string> hooks_;
  std::vector<const Parameter*> parameters_;
  Callback use_;
};

}  // namespace

std::unique_ptr<Encoding> make_python_encoding(Object instance, const Json& about,
                                               const EncodingSetup& setup) {
  return std::make_unique<PythonEncoding>(std::move(instance), about, setup);
}

Json layout_for_python(const Layout& layout) {
  Json rows = Json::array();
  for (const std::vector<Segment>& segments : layout.samples) {
    Json& row = rows.emplace_back(Json::array());
    for (const auto& [kind, frames, lines, columns, starts_sample] : segments)
      row.push_back({static_cast<int>(kind), frames, lines, columns, starts_sample});
  }
  return {{"samples", rows},
          {"tile", layout.window ? Json{layout.window->rows, layout.window->columns} : Json()},
          {"reach", layout.positions.empty() ? 0 : layout.extent()}};
}

}  // namespace phasor
