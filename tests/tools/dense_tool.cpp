// Lets the parity tests and the benchmark reach segmentation and detection. Each job prints JSON.
//   step CONFIG WEIGHTS OUT   a training pass, the outputs and an evaluation; tensors go to OUT
//   boxes TRUTH RESULTS       box AP, of two files in COCO's formats
//   assign IN                 the cheapest assignment of each matrix
//   deformable IN OUT ROUNDS  the op's result and gradients, and the seconds of both forms
#include <iostream>

#include "checkpoints/formats/safetensors.h"
#include "datasets/image/dense/average_precision.h"
#include "datasets/image/dense/readers.h"
#include "launch/tasks/dense/scorers.h"
#include "launch/trainer/config/run_config.h"
#include "models/segmentation/mask2former.h"
#include "models/segmentation/upernet.h"
#include "platform/core/assignment.h"
#include "platform/core/stopwatch.h"
#include "platform/device/arena.h"
#include "platform/device/kernel/forms.h"
#include "platform/ops/deformable/deformable.h"
#include "platform/parameters/gradients.h"

namespace phasor {
namespace {

void fill(ParameterStore& store, const NamedTensors& weights) {
  store.allocate(at::kCPU, at::kFloat);
  TORCH_CHECK(weights.size() == store.all().size(), weights.size(), " tensors for ",
              store.all().size());
  for (const auto& [name, values] : store.views(store.master())) {
    TORCH_CHECK(weights.contains(name) && weights.at(name).sizes() == values.sizes(), name,
                " must be ", values.sizes());
    values.copy_(weights.at(name));
  }
}

Dino::Input dino_input(const RunConfig& config, const DinoOptions& options, const Batch& batch,
                       int64_t classes, NamedTensors& out) {
  Dino::Input input{.padded = extent_of(batch.tensors.at("pixels"))};
  const auto sizes = batch.host.at("sizes").accessor<int64_t, 2>();
  for (const Objects& objects : objects_in(batch)) {
    const int64_t image = std::ssize(input.sizes);
    input.sizes.push_back({sizes[image][0], sizes[image][1]});
    input.objects.push_back(objects.count());
    input.noised.push_back(noised(objects, classes, options.denoising,
                                  RandomKey(config.task.seed).with("denoising").with(image)));
    out[fmt::format("noised_boxes.{}", image)] = input.noised.back().boxes;
    out[fmt::format("noised_labels.{}", image)] = input.noised.back().labels;
  }
  return input;
}

/// A task keeps its head to itself, so this makes another.
void add_outputs(const RunConfig& config, const NamedTensors& weights, const Batch& batch,
                 int64_t classes, NamedTensors& out) {
  const at::NoGradGuard no_grad;
  const auto& own = config.of<DenseSettings>();
  Backbone backbone(own.backbone, own.data.images.size(), config.encoding, config.config);
  ParameterStore& store = backbone.parameters();
  const at::Tensor& pixels = batch.tensors.at("pixels");
  const auto filled_maps = [&] {
    fill(store, weights);
    PassExtras extras;
    TensorList maps = backbone.maps(ops::patches({pixels}, own.data.images.statistics(),
                                                 own.backbone.trunk.patch_size, at::kFloat),
                                    {}, extras);
    for (size_t level = 0; level < maps.size(); ++level)
      out[fmt::format("map.{}", level)] = maps[level];
    return maps;
  };
  Config keys = config.config;
  if (own.head == "upernet") {
    const UperNet head(store, backbone.widths(), classes, keys.read<UperNetOptions>());
    out["scores"] = head.scores(filled_maps(), extent_of(pixels));
  } else if (own.head == "mask2former") {
    const Mask2Former head(store, backbone.widths(), classes, keys.read<Mask2FormerOptions>());
    const TensorList maps = filled_maps();
    const MaskPredictions all = head.predict(maps);
    out.insert({{"logits", all.logits},
                {"scores", head.scores(maps, extent_of(pixels))},
                {"mask_logits", at::einsum("blqc,bhwc->blqhw", {all.embeddings, all.pixels})}});
  } else {
    const auto options = keys.read<DinoOptions>();
    const Dino head(store, backbone.widths(), classes, options);
    Dino::Input input = dino_input(config, options, batch, classes, out);
    input.maps = filled_maps();
    const auto [found, denoised] = head.predict(input);
    out.insert({{"logits", found.logits},
                {"found", found.boxes},
                {"denoised_logits", denoised.logits},
                {"denoised", denoised.boxes}});
  }
}

Json step(const fs::path& file, const fs::path& weights_file, const fs::path& out_file) {
  const RunConfig config = read_run_config(file, {});
  const std::unique_ptr<TrainingTask> task = config.own->open_training(config);
  ParameterStore& store = task->model().parameters();
  const NamedTensors weights = read_safetensors(weights_file);
  fill(store, weights);
  const Communicator alone;
  Json result{
      {"eval", task->evaluator() != nullptr ? task->evaluator()->evaluate({}, alone) : Json()}};

  std::vector<SampleRef> samples(config.train.global_batch);
  for (int64_t i = 0; i < std::ssize(samples); ++i) samples[i] = {i, i};
  const Batch batch = task->data().samples->load(samples);
  NamedTensors out(batch.tensors.begin(), batch.tensors.end());
  out.insert(batch.host.begin(), batch.host.end());
  add_outputs(config, weights, batch, task->describe().at("classes"), out);

  const std::unique_ptr<Objective> objective = task->objective();
  std::map<std::string, int64_t> counts;
  for (const auto& [name, count] : objective->loss_terms()) counts[name] = batch.counts.at(count);
  Gradients gradients(store, make_collective(alone, at::kCPU));
  Loss loss(counts);
  objective->forward(batch, loss);
  gradients.accumulate(/*is_last=*/true, [&] { loss.backward(); });
  result["terms"] = loss.means(loss.sums(at::kCPU), alone);
  for (const auto& [name, values] : store.views(gradients.sums())) out["gradient." + name] = values;
  for (const auto& [name, values] : store.views(store.master())) out["after." + name] = values;
  write_safetensors(out_file, out);
  return result;
}

Json boxes(const fs::path& truth, const fs::path& results) {
  const CocoFile file = read_coco_file(truth);
  const auto label_of = [&](int64_t id) {
    return std::distance(file.categories.begin(), file.categories.find(id));
  };
  const Json detections = read_json(results);
  std::vector<DetectedImage> images;
  for (const AnnotatedFile& image_file : file.images) {
    DetectedImage& image =
        images.emplace_back(DetectedImage{image_file.record.id, image_file.record.objects});
    for (ObjectAnnotation& object : image.objects)
      object.label = static_cast<double>(label_of(static_cast<int64_t>(object.label)));
    for (const Json& one : detections) {
      const Json& box = one["bbox"];
      if (one["image_id"] == image.id)
        image.detections.push_back(
            {{box[0], box[1], box[2], box[3]}, one["score"], label_of(one["category_id"])});
    }
  }
  return score_boxes(images, std::ssize(file.categories));
}

Json assign(const fs::path& file) {
  Json columns;
  for (const auto& [name, costs] : read_safetensors(file))
    columns[name] = cheapest_assignment(std::span(costs.data_ptr<float>(), costs.numel()),
                                        costs.size(0), costs.size(1));
  return columns;
}

Json deformable(const fs::path& in_file, const fs::path& out_file, int rounds) {
  keep_freed_tensor_memory();
  const NamedTensors in = read_safetensors(in_file);
  std::vector<Extent> levels;
  for (const at::Tensor& level : in.at("levels").unbind())
    levels.push_back({level[0].item<int64_t>(), level[1].item<int64_t>()});
  Json seconds;
  for (int accumulate = 0; accumulate < rounds; ++accumulate) {
    for (const bool fused : {false, true}) {
      ops::set_fused(ops::Op::Deformable, fused);
      const at::Tensor value = in.at("value").detach().requires_grad_();
      const at::Tensor sampling = in.at("sampling").detach().requires_grad_();
      const Stopwatch clock;
      const at::Tensor output =
          ops::deformable_attention(value, levels, sampling, in.at("anchors"));
      output.backward(in.at("gradient"));
      seconds[fused ? "fused" : "reference"].push_back(clock.seconds());
      if (fused && accumulate + 1 == rounds)
        write_safetensors(
            out_file,
            {{"output", output.detach()}, {"value", value.grad()}, {"sampling", sampling.grad()}});
    }
  }
  return seconds;
}

Json run_job(const std::vector<std::string>& words) {
  if (words.at(0) == "step") return step(words.at(1), words.at(2), words.at(3));
  if (words[0] == "boxes") return boxes(words.at(1), words.at(2));
  if (words[0] == "assign") return assign(words.at(1));
  return deformable(words.at(1), words.at(2), std::stoi(words.at(3)));
}

}  // namespace
}  // namespace phasor

int main(int count, char** words) try {
  std::cout << phasor::run_job({words + 1, words + count}) << '\n';
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
