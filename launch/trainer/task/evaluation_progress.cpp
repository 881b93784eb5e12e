#include "launch/trainer/task/evaluation_progress.h"

#include <ATen/ATen.h>

namespace phasor {
namespace {

template <class Number>
std::span<Number> numbers_of(const at::Tensor& tensor) {
  return {tensor.data_ptr<Number>(), static_cast<size_t>(tensor.numel())};
}

Json summed_bytes(const at::Tensor& own, const Communicator& ranks) {
  const at::Tensor sum = own.clone();
  sum.is_floating_point() ? ranks.all_reduce(numbers_of<double>(sum))
                          : ranks.all_reduce(numbers_of<int64_t>(sum));
  const auto* bytes = static_cast<const uint8_t*>(sum.const_data_ptr());
  return Json::binary({bytes, bytes + sum.nbytes()});
}

void fill_from(Json& pass, const Tally& tally) {
  for (size_t i = 0; i < tally.sums.size(); ++i) {
    const at::Tensor& sum = tally.sums[i];
    Json::binary_t& bytes = pass.at("sums").at(i).get_binary();
    TORCH_CHECK(bytes.size() == sum.nbytes(), "a paused evaluation has sums of another size");
    sum.copy_(at::from_blob(bytes.data(), sum.sizes(), sum.scalar_type()));
  }
  for (size_t i = 0; i < tally.lists.size(); ++i) *tally.lists[i] = pass.at("lists").at(i);
}

}  // namespace

int64_t EvaluationProgress::begin_pass(const std::string& name, const Tally& tally,
                                       const Communicator& ranks) {
  if (!wants_pause_) return 0;
  const size_t index = passes_.size();
  passes_.push_back({name});
  int64_t done = 0;
  ranks.on_root([&] {
    if (index >= saved_.size() || saved_[index].at("name") != name) return;
    fill_from(saved_[index], tally);
    done = saved_[index].at("done");
  });
  return ranks.all_reduce_max(done);
}

bool EvaluationProgress::pauses() {
  return wants_pause_ && std::exchange(has_begun_, true) && wants_pause_();
}

void EvaluationProgress::end_pass(int64_t done, const Tally& tally, const Communicator& ranks) {
  if (!wants_pause_) return;
  ranks.together([&] {
    Pass& pass = passes_.back();
    pass.done = done;
    for (const at::Tensor& sum : tally.sums)
      pass.sums.push_back(at::empty(sum.sizes(), sum.scalar_type()).copy_(sum));
    for (const Json* list : tally.lists) pass.lists.push_back(*list);
  });
}

Json EvaluationProgress::gathered(const Communicator& ranks) const {
  Json all = Json::array();
  for (const Pass& pass : passes_) {
    Json& own = all.emplace_back(Json{{"name", pass.name}, {"done", pass.done}});
    for (const at::Tensor& sum : pass.sums) own["sums"].push_back(summed_bytes(sum, ranks));
    for (const Json& list : pass.lists) own["lists"].push_back(gather_lists(list, ranks));
  }
  return all;
}

Json gather_lists(const Json& own, const Communicator& ranks) {
  std::string packed;
  Json::to_cbor(own, packed);
  Json all = Json::array();
  for (const std::string& theirs : ranks.all_gather(packed)) {
    for (Json& item : Json::from_cbor(theirs)) all.push_back(std::move(item));
  }
  return all;
}

}  // namespace phasor
