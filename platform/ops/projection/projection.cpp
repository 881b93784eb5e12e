#include "platform/ops/projection/projection.h"

#include <ATen/ATen.h>

#include "platform/device/kernel/forms.h"
#include "platform/device/kernel/launch.h"
#include "platform/ops/projection/change.h"

namespace phasor::ops {
namespace {

TensorList listed(const QueryKeyValue& parts) {
  TensorList list{parts.pair.query, parts.pair.key};
  if (parts.value.defined()) list.push_back(parts.value);
  return list;
}

/// Queries, keys and any values, with zeros where the loss does not depend on one.
TensorList filled(TensorList gradients, at::DimVector sizes, const std::vector<int64_t>& heads) {
  const at::TensorOptions options =
      std::ranges::find_if(gradients, &at::Tensor::defined)->options();
  for (size_t part = 0; part < gradients.size(); ++part) {
    sizes[2] = heads[part];
    gradients[part] =
        gradients[part].defined() ? aligned_heads(gradients[part]) : at::zeros(sizes, options);
  }
  return gradients;
}

/// The packed tensor that the gradients are views of, as `attention` makes them; or undefined.
at::Tensor already_joined(const TensorList& gradients, at::IntArrayRef sizes) {
  const at::Tensor& first = gradients[0];
  if (first.storage().nbytes() != c10::multiply_integers(sizes) * first.itemsize()) return {};
  const std::array strides{sizes[1] * sizes[2] * sizes[3], sizes[2] * sizes[3], sizes[3],
                           int64_t{1}};
  int64_t offset = 0;
  for (const at::Tensor& part : gradients) {
    if (!part.is_alias_of(first) || part.storage_offset() != offset ||
        part.strides() != at::IntArrayRef(strides))
      return {};
    offset += part.size(2) * sizes[3];
  }
  return first.as_strided(sizes, strides, 0);
}

Forward forward_of(const HeadChange& change, const Move& move, TensorList outputs) {
  TensorList saved = change.forward ? change.forward(move) : TensorList();
  const bool keeps = std::ranges::any_of(change.inputs, &at::Tensor::requires_grad);
  for (size_t part = 0; part < 2; ++part) saved.push_back(keeps ? outputs[part] : at::Tensor());
  return {std::move(outputs), std::move(saved)};
}

TensorList joined_lists(TensorList first, const TensorList& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

}  // namespace

QueryKeyValue parts_of(const Projection& projection) {
  const auto& [packed, heads, key_heads] = projection;
  const int64_t values = packed.size(2) - heads - key_heads;
  TORCH_CHECK(packed.dim() == 4 && packed.is_contiguous() && (values == 0 || values == key_heads),
              "expected ", heads, " query and ", key_heads, " key heads in ", packed.sizes());
  const auto part = [&](int64_t first, int64_t count) {
    return count == 0 ? at::Tensor() : at::Tensor(packed.narrow(2, first, count).variable_data());
  };
  return {QueryKey{part(0, heads), part(heads, key_heads)}, part(heads + key_heads, values)};
}

QueryKey apply(const HeadChange& change, const QueryKey& input) {
  const auto move_from = [](const at::Tensor& query, const at::Tensor& key) {
    return Move{
        {{query, key}},
        {{at::empty(query.sizes(), query.options()), at::empty(key.sizes(), key.options())}}};
  };
  const TensorList output = with_backward(
      joined_lists({input.query, input.key}, change.inputs),
      [&] {
        const Move move = move_from(aligned_heads(input.query), aligned_heads(input.key));
        return forward_of(change, move, listed(move.to));
      },
      [backward = change.backward, move_from, sizes = at::DimVector(input.key.sizes()),
       heads = input.query.size(2)](const TensorList& gradients, const TensorList& saved) {
        const TensorList from = filled(gradients, sizes, {heads, sizes[2]});
        const Move move = move_from(from[0], from[1]);
        return joined_lists(listed(move.to),
                            backward(move, {saved.end()[-2], saved.back()}, saved));
      });
  return {output[0], output[1]};
}

QueryKeyValue apply_in_place(const HeadChange& change, const Projection& projection) {
  const TensorList output = with_backward(
      joined_lists({projection.packed}, change.inputs),
      [&] {
        const QueryKeyValue parts = parts_of(projection);
        return forward_of(change, {{parts.pair}, {parts.pair}}, listed(parts));
      },
      [backward = change.backward, sizes = at::DimVector(projection.packed.sizes()),
       heads = projection.heads,
       key_heads = projection.key_heads](const TensorList& gradients, const TensorList& saved) {
        const TensorList from = filled(gradients, sizes, {heads, key_heads, key_heads});
        at::Tensor packed = already_joined(from, sizes);
        if (!backward) return TensorList{packed.defined() ? packed : at::cat(from, 2)};
        const bool copies_values = !packed.defined() && from.size() == 3;
        if (!packed.defined()) packed = at::empty(sizes, from[0].options());
        const Move move{
            QueryKeyValue{QueryKey{from[0], from[1]}, copies_values ? from[2] : at::Tensor()},
            parts_of({packed, heads, key_heads})};
        return joined_lists({packed}, backward(move, {saved.end()[-2], saved.back()}, saved));
      });
  return {QueryKey{output[0], output[1]}, output.size() == 3 ? output[2] : at::Tensor()};
}

QueryKeyValue split(const Projection& projection) {
  if (is_fused(Op::Split)) return apply_in_place({}, projection);
  const auto& [packed, heads, key_heads] = projection;
  const TensorList parts = packed.tensor_split({heads, heads + key_heads}, 2);
  return {QueryKey{parts[0], parts[1]}, parts[2].size(2) > 0 ? parts[2] : at::Tensor()};
}

}  // namespace phasor::ops
