#include "models/video/video_model.h"

#include <ATen/ATen.h>

#include "platform/attention/sequence_split.h"
#include "platform/core/arithmetic.h"
#include "platform/parameters/backward.h"

namespace phasor {
namespace {

/// Bounds the memory of a tower that keeps nothing for backward.
constexpr int64_t kPatchesAtOnce = 16384;

/// The tokens [first, end) of a row: their segments, and which of its text and media tokens they
/// are.
struct RowPart {
  RowPart(std::span<const Segment> row, int64_t first, int64_t end) {
    int64_t at = 0;
    for (const Segment& segment : row) {
      const int64_t before = std::clamp<int64_t>(first - at, 0, segment.tokens());
      const int64_t upto = std::clamp<int64_t>(end - at, 0, segment.tokens());
      Range& range = segment.kind == TokenKind::Text ? text : media;
      range = {range.first + before, range.end + upto};
      if (upto > before) segments.push_back({.kind = segment.kind, .columns = upto - before});
      at += segment.tokens();
    }
  }

  struct Range {
    int64_t first = 0, end = 0;
  };
  std::vector<Segment> segments;
  Range text, media;
};

}  // namespace

std::string part_of(const std::string& name) {
  return is_language_parameter(name) ? "language" : name.substr(0, name.find('.'));
}

VideoModel::VideoModel(const VideoOptions& options, const ops::PixelStatistics& statistics,
                       int64_t vocabulary, int64_t frames, int64_t length,
                       const EncodingChoice& encoding, const Config& config)
    : statistics_(statistics), pooling_(options.pooling), trains_tower_(!options.freezes("tower")) {
  const TowerOptions& tower = options.tower;
  parameters().with_prefix(std::string(kTowerPrefix), [&] {
    tower_.emplace(tower.model, options.tower_blocks(), tower.image_size, tower.encoding,
                   tower.config, parameters());
  });
  const int64_t width = options.language.width;
  // The standard deviation of PyTorch's default initialisation, which LLaVA keeps.
  const auto by_fan_in = [](int64_t inputs) { return LinearOptions{1 / std::sqrt(3 * inputs)}; };
  connector_.emplace(parameters(), "connector", tower.model.width, width, width,
                     MlpOptions{.gelu = ops::GeluForm::Exact,
                                .up = by_fan_in(tower.model.width),
                                .down = by_fan_in(width)});
  const Segment video = Segment::video(frames, cells().rows, cells().columns);
  if (video.tokens() >= length) {
    config.refuse("data.sequence_length",
                  fmt::format("leaves no room for text beside {} frames of {} tokens", frames,
                              cells().area()));
  }
  language_.emplace(options.language, vocabulary,
                    Layout{{{video, Segment::text(length - video.tokens())}}}, encoding, config,
                    &parameters());
  if (trains_tower_) {
    frame_overhead_ = divide_up(patches().area() * options.tower_blocks() * tower.model.width,
                                options.language.layers * width);
  }
  parameters().freeze(
      [&](const std::string& name) { return options.freezes(part_of(name)) && !is_adapter(name); });
}

int64_t VideoModel::frames_at_once() const {
  return std::max<int64_t>(1, kPatchesAtOnce / tower_->grid().area());
}

at::Tensor VideoModel::pooled(const at::Tensor& pixels, bool activation_checkpointing) const {
  const at::Tensor patches =
      ops::patches({pixels}, statistics_, tower_->options().patch_size, tower_->precision());
  const auto [rows, columns] = tower_->grid();
  const at::Tensor planes =
      tower_->features(patches, {.activation_checkpointing = activation_checkpointing})
          .unflatten(1, {rows, columns})
          .permute({0, 3, 1, 2});
  const std::array window{std::min(pooling_, rows), std::min(pooling_, columns)};
  return at::avg_pool2d(planes, window, window, 0, /*ceil_mode=*/true, /*count_include_pad=*/false)
      .permute({0, 2, 3, 1})
      .flatten(0, 2)
      .to(tower_->precision());
}

at::Tensor VideoModel::see(const at::Tensor& pixels, bool activation_checkpointing) const {
  return connect(trains_tower_ && at::GradMode::is_enabled()
                     ? pooled(pixels, activation_checkpointing)
                     : frozen_features(pixels));
}

at::Tensor VideoModel::frozen_features(const at::Tensor& pixels) const {
  const at::NoGradGuard no_grad;
  TensorList parts;
  for (const at::Tensor& part : pixels.split(frames_at_once()))
    parts.push_back(pooled(part, false));
  return at::cat(parts);
}

at::Tensor VideoModel::connect(const at::Tensor& features) const {
  return (*connector_)(features).to(at::kFloat);
}

at::Tensor VideoModel::tokens_of(const Media& media, bool activation_checkpointing) const {
  if (!media.values.defined() || media.form == Media::Form::Tokens) return media.values;
  return media.form == Media::Form::Pixels ? see(media.values, activation_checkpointing)
                                           : connect(media.values);
}

at::Tensor VideoModel::interleaved(std::span<const Segment> segments, const at::Tensor& ids,
                                   const at::Tensor& seen) const {
  const auto source_of = [](const Segment& segment) {
    return segment.kind == TokenKind::Text ? 0 : 1;
  };
  std::array<std::vector<int64_t>, 2> sizes;
  for (const Segment& segment : segments) sizes.at(source_of(segment)).push_back(segment.tokens());
  const std::array runs{
      sizes[0].empty() ? TensorList() : language_->embed(ids).split_with_sizes(sizes[0]),
      sizes[1].empty() ? TensorList() : seen.split_with_sizes(sizes[1])};
  std::array next{runs[0].begin(), runs[1].begin()};
  TensorList in_order;
  for (const Segment& segment : segments) in_order.push_back(*next.at(source_of(segment))++);
  return at::cat(in_order).unsqueeze(0);
}

at::Tensor VideoModel::own_embeddings(std::span<const Segment> segments, const at::Tensor& ids,
                                      const Media& media, const SequenceSplit& split,
                                      const Mode& mode) const {
  const int64_t area = cells().area();
  const int64_t rows_per_frame = media.form == Media::Form::Pixels ? 1 : area;
  std::vector<Segment> own_segments;
  TensorList own_ids;
  TensorList frames;
  std::vector<RowPart::Range> kept;  // of the tokens of those frames
  int64_t tokens = 0;
  for (const int64_t start : split.starts()) {
    const RowPart part(segments, start, start + split.chunk());
    std::ranges::copy(part.segments, std::back_inserter(own_segments));
    if (part.text.end > part.text.first)
      own_ids.push_back(ids.slice(0, part.text.first, part.text.end));
    if (part.media.end == part.media.first) continue;
    const int64_t first = part.media.first / area;
    const int64_t end = divide_up(part.media.end, area);
    frames.push_back(media.values.slice(0, first * rows_per_frame, end * rows_per_frame));
    const int64_t shift = tokens - (first * area);
    kept.push_back({part.media.first + shift, part.media.end + shift});
    tokens += (end - first) * area;
  }
  const auto joined = [](const TensorList& parts) {
    return parts.empty() ? at::Tensor() : at::cat(parts);
  };
  const at::Tensor seen = tokens_of({media.form, joined(frames)}, mode.activation_checkpointing);
  TensorList own_seen;
  for (const auto& [first, end] : kept) own_seen.push_back(seen.slice(0, first, end));
  // A rank without text reads the table too. Were it sharded, the rank would otherwise wait for the
  // group's embeddings while the group waits for its shard.
  if (own_ids.empty() && ids.numel() > 0) {
    const at::NoGradGuard no_grad;
    language_->embed(ids.slice(0, 0, 1));
  }
  return interleaved(own_segments, joined(own_ids), joined(own_seen));
}

at::Tensor VideoModel::hidden(std::span<const Segment> segments, const at::Tensor& ids,
                              const Media& media, Pass& pass, const Mode& mode) const {
  return language_->transform(
      pass.split ? own_embeddings(segments, ids, media, *pass.split, mode)
                 : interleaved(segments, ids, tokens_of(media, mode.activation_checkpointing)),
      pass, mode);
}

double VideoModel::flops_per_token() const {
  const auto patches = static_cast<double>(tower_->tokens(tower_->training_size()));
  const double per_frame =
      (typical_.has_features ? 0 : tower_->flops_per_token() * patches / (trains_tower_ ? 1 : 3)) +
      static_cast<double>(6 * cells().area() * parameters().count("connector."));
  return language_->flops_per_token(typical_.tokens, typical_.targets) +
         (per_frame * typical_.frames / typical_.tokens);
}

uint64_t VideoModel::activation_bytes(int64_t tokens, int64_t frames, const Hardware& hardware,
                                      ImageModel::Keeps keeps) const {
  const at::ScalarType precision = hardware.precision;
  // A chunk may start and end within frames.
  if (hardware.context_ranks > 1) {
    frames = std::min(frames, (divide_up(tokens, hardware.context_ranks) / cells().area()) + 4);
  }
  using Keeps = ImageModel::Keeps;
  const Extent size = tower_->training_size();
  const int64_t kept_blocks = keeps == Keeps::Activations ? shape().layers
                              : keeps == Keeps::Inputs    ? 1
                                                          : 0;
  const uint64_t language = language_->activation_bytes(1, tokens, hardware, kept_blocks);
  // The pixels, the connector's inside, and its tokens before and after they join the text.
  const uint64_t per_frame =
      (3 * size.area()) +
      (cells().area() * ((connector_->inner_elements() * at::elementSize(precision)) +
                         (2 * shape().width * sizeof(float))));
  if (trains_tower_ && keeps != Keeps::Nothing)
    return language + (frames * (per_frame + tower_->activation_bytes(size, precision, keeps)));
  return (frames * per_frame) +
         std::max(language, std::min(frames, frames_at_once()) *
                                tower_->activation_bytes(size, precision, Keeps::Nothing));
}

}  // namespace phasor
