#include "launch/run/start.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "checkpoints/reader.h"
#include "datasets/tokenizers/tokenizer.h"
#include "launch/run/exact.h"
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
        reader(folder),
        checkpoint(read_checkpoint(folder, {})),
        config(earlier_config(stored_settings(checkpoint, folder), folder / "config.toml")) {}

  std::string fingerprint() const { return checkpoint.state.value("data_fingerprint", ""); }
  int64_t position() const { return checkpoint.state.value("position", int64_t{0}); }

  std::vector<std::string> changes(const StartRequest& request) const {
    return defining_changes(request.job, config, fingerprint());
  }

  void check_model(const StartRequest& request, Fit fit) const {
    check_same_tokens(checkpoint, folder, *request.job.data, request.job.config.config);
    check_same_plugins(request.job.config.encoding, checkpoint.state, folder,
                       fit != Fit::Exact || request.allow_changed_plugins);
    // Another number of heads may change no shape, and changes every result.
    if (config.model.heads != request.job.config.model.heads) {
      request.job.config.config.refuse("model.heads", fmt::format("differs from the {} heads of {}",
                                                                  config.model.heads, folder));
    }
    check_fit(request.job.model->parameters(), reader.shapes("model"), fit, folder);
    for (const std::string& change :
         request.job.config.config.changes(config.config, &Key::initialises)) {
      log::warn("{} has no effect on the stored parameters that this run starts from", change);
    }
  }

  fs::path folder;
  CheckpointReader reader;
  Checkpoint checkpoint;
  RunConfig config;
};

std::string fork_argument(const StartRequest& request) {
  return (fs::weakly_canonical(fs::absolute(request.fork)) / "").string();
}

Start resume(const StartRequest& request) {
  read_checkpoint_manifest(request.own);  // Without one it is damaged, not absent.
  const Source source(request.own);
  const RunConfig& config = request.job.config;
  const Json& state = source.checkpoint.state;
  if (!request.fork.empty() &&
      state.value("/fork/argument"_json_pointer, "") != fork_argument(request)) {
    fail(
        "--fork {}: --out already holds another run; choose a new --out, or leave out --fork to "
        "resume that run",
        request.fork);
  }
  if (const auto changes = source.changes(request); !changes.empty()) {
    fail(
        "{} cannot resume with another config:\n  {}\nUndo the change, or choose another --out. To "
        "go on there from this state, add --fork {}",
        source.folder, fmt::join(changes, "\n  "), source.folder);
  }
  source.check_model(request, Fit::Exact);
  if (config.parallel.exact) {
    refuse_changed_choices(config, source.config, source.folder);
    const std::string now = arithmetic_of(request.job.hardware);
    if (const std::string before = state.value("arithmetic", now); before != now) {
      log::warn("this run moves from {} to {}, which may round differently despite train.exact",
                before, now);
    }
  }
  const auto planned = source.checkpoint.state.at("total_steps").get<int64_t>();
  if (request.job.plan.total_steps < planned) {
    config.config.refuse(
        config.train.steps ? "train.steps" : "train.epochs",
        fmt::format("is less than the {} steps that this run was given; to shorten "
                    "it, choose another --out and add --fork {}",
                    planned, source.folder));
  }
  if (request.job.plan.total_steps > planned) {
    log::warn("training goes from {} to {} steps, which moves the learning rate schedule", planned,
              request.job.plan.total_steps);
  }
  if (config.task.init != source.config.task.init) {
    log::warn("model.init has changed, but only starts a new run; this one resumes");
  }
  return {Start::Kind::Resume, source.folder, {source.checkpoint.step, source.position()}, state};
}

Start fork(const StartRequest& request) {
  const Source source(request.fork);
  const RunConfig& config = request.job.config;
  if (source.reader.manifest().groups.size() == 1) {
    fail("--fork {}: holds weights only; start from it with model.init", request.fork);
  }
  source.check_model(request, Fit::NewEncoding);
  if (request.job.plan.total_steps <= source.checkpoint.step) {
    config.config.refuse(config.train.steps ? "train.steps" : "train.epochs",
                         fmt::format("leaves nothing to do after step {}, where the fork begins",
                                     source.checkpoint.step));
  }
  for (const std::string& change : source.changes(request)) log::info("fork changes {}", change);
  // A position counts samples of one data set, cut to one length.
  const bool same_samples = source.fingerprint() == request.job.data->fingerprint() &&
                            source.config.task.sequence_length == config.task.sequence_length;
  if (!same_samples) log::info("the samples differ, so the fork reads them from the start");
  return {.kind = Start::Kind::Fork,
          .folder = source.folder,
          .progress = {source.checkpoint.step, same_samples ? source.position() : 0},
          .state = {{"fork",
                     {{"argument", fork_argument(request)},
                      {"checkpoint", fs::absolute(source.folder).string()}}}}};
}

}  // namespace

std::string Start::describe() const {
  if (kind == Kind::Fresh) return "from new weights";
  if (kind == Kind::Weights) return fmt::format("from the weights of {}", folder);
  return fmt::format("{} {}", kind == Kind::Fork ? "forks" : "resumes from", folder);
}

std::vector<std::string> defining_changes(const JobSetup& now, const RunConfig& before,
                                          const std::string& fingerprint_before) {
  std::vector<std::string> lines =
      now.config.config.changes(before.config, [](const Key& key) { return !key.changeable; });
  if (fingerprint_before != now.data->fingerprint()) {
    lines.push_back(fmt::format("data: fingerprint {} -> {} ({})", fingerprint_before,
                                now.data->fingerprint(), now.config.task.data_path));
  }
  return lines;
}

void check_same_plugins(const EncodingChoice& encoding, const Json& recorded,
                        const fs::path& origin, bool allowed) {
  for (const auto& [name, checksum] : encoding.plugin_checksums()) {
    const std::string before = recorded.value("plugins", Json::object()).value(name, checksum);
    if (before == checksum) continue;
    const std::string change =
        fmt::format("the plug-in {} has changed since {} was written (checksum {} -> {})",
                    encoding_kinds().at(name).plugin, origin, before, checksum);
    if (!allowed) fail("{}; restore it, or add --allow-changed-plugins", change);
    log::warn("{}", change);
  }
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
  if (!request.job.config.task.init) return {};
  const Source source(*request.job.config.task.init);
  source.check_model(request, Fit::NewEncoding);
  const Json init{{"checkpoint", fs::absolute(source.folder).string()},
                  {"checksum", checkpoint_checksum(source.folder)},
                  {"step", source.checkpoint.step}};
  return {.kind = Start::Kind::Weights, .folder = source.folder, .state = {{"init", init}}};
}

void restore(const Start& start, const ParameterStore& parameters, const Optimizer& optimizer) {
  if (start.kind == Start::Kind::Fresh) return;
  CheckpointReader reader(start.folder);
  reader.read("model", parameters.pieces(parameters.master()));
  if (start.kind == Start::Kind::Weights) return;
  for (const auto& [group, parts] : optimizer.state()) reader.read(group, parameters.pieces(parts));
}

}  // namespace phasor
