#include "launch/run/start.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "datasets/tokenizers/tokenizer.h"
#include "launch/run/weights.h"
#include "platform/core/error.h"
#include "platform/core/log.h"

namespace phasor {
namespace {

/// Two files may differ in layout, or in what does not bear on ids, and still be one tokenizer.
bool same_tokenizer(const std::string& first, const std::string& second, int64_t vocabulary) {
  if (first == second) return true;
  const auto one = make_tokenizer(first, "the checkpoint's tokenizer");
  const auto other = make_tokenizer(second, "the data's tokenizer");
  for (int32_t id = 0; id < vocabulary; ++id) {
    if (one->decode({&id, 1}) != other->decode({&id, 1})) return false;
  }
  return true;
}

/// A stored checkpoint beside the config that it was made with.
struct Source {
  explicit Source(const fs::path& path)
      : folder(find_checkpoint(path)),
        checkpoint(read_checkpoint(folder, {"model"})),
        config(stored_settings(checkpoint, folder), (folder / "config.toml").string()) {}

  std::string fingerprint() const { return checkpoint.state.value("data_fingerprint", ""); }
  int64_t position() const { return checkpoint.state.value("position", int64_t{0}); }

  std::vector<std::string> changes(const StartRequest& request) const {
    std::vector<std::string> lines = request.config.config.defining_changes(config.config);
    if (fingerprint() != request.data.fingerprint()) {
      lines.push_back(fmt::format("data: fingerprint {} -> {} ({})", fingerprint(),
                                  request.data.fingerprint(), request.config.task.data_path));
    }
    return lines;
  }

  void check_model(const StartRequest& request, Fit fit) const {
    check_same_tokens(checkpoint, folder, request.data, request.config.config);
    // Another number of heads may change no shape, and changes every result.
    if (config.model.heads != request.config.model.heads) {
      request.config.config.refuse("model.heads", fmt::format("differs from the {} heads of {}",
                                                              config.model.heads, folder));
    }
    check_fit(request.parameters, checkpoint.groups.at("model"), fit, folder);
  }

  fs::path folder;
  Checkpoint checkpoint;
  RunConfig config;
};

Start resume(const StartRequest& request) {
  const Source source(request.own);
  const RunConfig& config = request.config;
  if (const auto changes = source.changes(request); !changes.empty()) {
    fail(
        "{} cannot resume with another config:\n  {}\nUndo the change, or choose another --out. To "
        "go on from this state with the change, add --fork {}",
        source.folder, fmt::join(changes, "\n  "), source.folder);
  }
  source.check_model(request, Fit::Exact);
  const auto planned = source.checkpoint.state.at("total_steps").get<int64_t>();
  if (request.total_steps < planned) {
    config.config.refuse(
        config.train.steps ? "train.steps" : "train.epochs",
        fmt::format("is less than the {} steps that this run was given; to shorten "
                    "it, choose another --out and add --fork {}",
                    planned, source.folder));
  }
  if (request.total_steps > planned) {
    log::warn("training goes from {} to {} steps, which moves the learning rate schedule", planned,
              request.total_steps);
  }
  if (config.task.init != source.config.task.init) {
    log::warn("model.init has changed, but only starts a new run; this one resumes");
  }
  return {Start::Kind::Resume,
          source.folder,
          {source.checkpoint.step, source.position()},
          source.checkpoint.state,
          source.checkpoint.groups.at("model")};
}

Start fork(const StartRequest& request) {
  const Source source(request.fork);
  const RunConfig& config = request.config;
  if (checkpoint_groups(source.folder).size() == 1) {
    fail("--fork {}: holds weights only; start from it with model.init", request.fork);
  }
  source.check_model(request, Fit::NewEncoding);
  if (request.total_steps <= source.checkpoint.step) {
    config.config.refuse(config.train.steps ? "train.steps" : "train.epochs",
                         fmt::format("leaves nothing to do after step {}, where the fork begins",
                                     source.checkpoint.step));
  }
  for (const std::string& change : source.changes(request)) log::info("fork changes {}", change);
  // A position counts samples of one data set, cut to one length.
  const bool same_samples = source.fingerprint() == request.data.fingerprint() &&
                            source.config.task.sequence_length == config.task.sequence_length;
  if (!same_samples) log::info("the samples differ, so the fork reads them from the start");
  return {.kind = Start::Kind::Fork,
          .folder = source.folder,
          .progress = {source.checkpoint.step, same_samples ? source.position() : 0},
          .weights = source.checkpoint.groups.at("model")};
}

}  // namespace

std::string Start::describe() const {
  if (kind == Kind::Fresh) return "from new weights";
  if (kind == Kind::Weights) return fmt::format("from the weights of {}", folder);
  return fmt::format("{} {}", kind == Kind::Fork ? "forks" : "resumes from", folder);
}

void check_same_tokens(const Checkpoint& checkpoint, const fs::path& folder,
                       const TextDataset& data, const Config& config) {
  const auto vocabulary = checkpoint.state.at("vocabulary").get<int64_t>();
  if (vocabulary != data.vocabulary_size()) {
    config.refuse("data.path", fmt::format("has a vocabulary of {}, and {} one of {}",
                                           data.vocabulary_size(), folder, vocabulary));
  }
  const auto stored = checkpoint.files.find("tokenizer.json");
  const std::string definition = data.tokenizer_definition();
  if (stored != checkpoint.files.end() && !definition.empty() &&
      !same_tokenizer(stored->second, definition, vocabulary)) {
    config.refuse("data.path", fmt::format("was prepared with another tokenizer than {}", folder));
  }
}

Start choose_start(const StartRequest& request) {
  if (!request.own.empty()) return resume(request);
  if (!request.fork.empty()) return fork(request);
  if (!request.config.task.init) return {};
  const Source source(*request.config.task.init);
  source.check_model(request, Fit::NewEncoding);
  return {.kind = Start::Kind::Weights,
          .folder = source.folder,
          .weights = source.checkpoint.groups.at("model")};
}

void restore(Start& start, uint64_t seed, ParameterStore& parameters, const Optimizer& optimizer) {
  if (start.kind != Start::Kind::Resume) parameters.initialize(seed);
  copy_stored(parameters, std::exchange(start.weights, {}), parameters.master());
  parameters.refresh_compute_weights();
  if (start.kind != Start::Kind::Resume && start.kind != Start::Kind::Fork) return;
  for (const auto& [group, flat] : optimizer.state()) {
    copy_stored(parameters, read_checkpoint(start.folder, {group}).groups.at(group), flat);
  }
}

}  // namespace phasor
