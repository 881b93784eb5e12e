#include <algorithm>
#include <bit>
#include <cmath>
#include <tuple>
#include <unordered_set>

#include "datasets/io/bytes.h"
#include "datasets/text/tokenizers/bpe_definition.h"
#include "datasets/text/tokenizers/definition_json.h"
#include "datasets/text/tokenizers/text_steps.h"
#include "platform/core/error.h"
#include "platform/core/unicode.h"

namespace phasor {
namespace {

constexpr uint64_t kMaxModelBytes = uint64_t{16} << 20;
constexpr size_t kMaxPieceBytes = 512;

// The numbers that sentencepiece_model.proto gives its fields and values.
enum ModelField : uint8_t { kPiece = 1, kTrainer = 2, kNormalizer = 3 };
enum PieceField : uint8_t { kPieceText = 1, kPieceScore = 2, kPieceType = 3 };
enum TrainerField : uint8_t { kAlgorithm = 3, kSpaceAsSuffix = 24, kByteFallback = 35 };
enum NormalizerField : uint8_t { kRules = 2, kDummyPrefix = 3, kSqueezes = 4, kEscapes = 5 };
enum PieceType : uint8_t { kNormalPiece = 1, kUnknownPiece = 2, kControlPiece = 3, kBytePiece = 6 };
enum Algorithm : uint8_t { kUnigram = 1, kBpe = 2 };

[[noreturn]] void refuse_damaged_model(const fs::path& path) {
  fail("{}: damaged, cut short, or not a SentencePiece model; if there is a tokenizer.json, use it",
       path);
}

/// A field of a protocol buffer holds a number or bytes.
struct ProtoField {
  uint64_t id = 0;
  uint64_t number = 0;
  std::string_view bytes;
};

/// Reads a message's fields one by one.
class ProtoReader {
 public:
  ProtoReader(std::string_view message, const fs::path& path) : rest_(message), path_(&path) {}

  bool done() const { return rest_.empty(); }

  ProtoField next() {
    const uint64_t tag = varint();
    switch (tag & 7) {
      case 0:
        return {.id = tag >> 3, .number = varint()};
      case 1:
        return {.id = tag >> 3, .number = number_at<uint64_t>(take(8), 0)};
      case 2:
        return {.id = tag >> 3, .bytes = take(varint())};
      case 5:
        return {.id = tag >> 3, .number = number_at<uint32_t>(take(4), 0)};
      default:
        refuse_damaged_model(*path_);
    }
  }

 private:
  std::string_view take(uint64_t count) {
    if (count > rest_.size()) refuse_damaged_model(*path_);
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  uint64_t varint() {
    uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
      const uint64_t byte = static_cast<uint8_t>(take(1)[0]);
      value |= (byte & 0x7F) << shift;
      if (byte < 0x80) return value;
    }
    refuse_damaged_model(*path_);
  }

  std::string_view rest_;
  const fs::path* path_;
};

/// The last field of that id, which is the one that counts.
ProtoField field_of(std::string_view message, uint64_t id, uint64_t fallback,
                    const fs::path& path) {
  ProtoField found{.number = fallback};
  for (ProtoReader reader(message, path); !reader.done();) {
    if (const ProtoField field = reader.next(); field.id == id) found = field;
  }
  return found;
}

struct ScoredPiece {
  std::string_view text;
  float score = 0;
  uint64_t type = kNormalPiece;
};

std::vector<ScoredPiece> pieces_of(std::string_view model, const fs::path& path) {
  std::vector<ScoredPiece> pieces;
  for (ProtoReader reader(model, path); !reader.done();) {
    const auto [id, number, message] = reader.next();
    if (id != kPiece) continue;
    const auto score = static_cast<uint32_t>(field_of(message, kPieceScore, 0, path).number);
    const ScoredPiece piece{field_of(message, kPieceText, 0, path).bytes,
                            std::bit_cast<float>(score),
                            field_of(message, kPieceType, kNormalPiece, path).number};
    if (piece.text.empty() || piece.text.size() > kMaxPieceBytes || std::isnan(piece.score) ||
        find_invalid_utf8(piece.text) != std::string_view::npos)
      refuse_damaged_model(path);
    pieces.push_back(piece);
  }
  return pieces;
}

void check_specs(std::string_view trainer, std::string_view normalizer, const fs::path& path) {
  if (trainer.empty() || normalizer.empty()) refuse_damaged_model(path);
  const auto refuse = [&](std::string_view what) { refuse_tokenizer(path.string(), what); };
  if (const uint64_t kind = field_of(trainer, kAlgorithm, kUnigram, path).number; kind != kBpe)
    refuse(kind == kUnigram ? "the model Unigram" : "a model of words or characters");
  if (field_of(trainer, kByteFallback, 0, path).number == 0) refuse("BPE without byte_fallback");
  if (field_of(trainer, kSpaceAsSuffix, 0, path).number != 0) refuse("treat_whitespace_as_suffix");
  if (!field_of(normalizer, kRules, 0, path).bytes.empty())
    refuse("a normalization rule other than identity");
  if (field_of(normalizer, kSqueezes, 1, path).number != 0) refuse("remove_extra_whitespaces");
  if (field_of(normalizer, kEscapes, 1, path).number == 0) refuse("escape_whitespaces = false");
}

/// SentencePiece joins the neighbours whose piece scores best, and among equals the leftmost. There
/// the longer left side has grown first, as in a run of spaces.
Json merges_of(const std::vector<ScoredPiece>& pieces) {
  std::unordered_set<std::string_view> known;
  for (const ScoredPiece& piece : pieces) {
    if (piece.type == kNormalPiece) known.insert(piece.text);
  }
  std::vector<std::tuple<float, size_t, std::string_view>> cuts;
  for (const auto& [text, score, type] : pieces) {
    for (size_t cut = 1; type == kNormalPiece && cut < text.size(); ++cut) {
      if (known.contains(text.substr(0, cut)) && known.contains(text.substr(cut)))
        cuts.emplace_back(score, cut, text);
    }
  }
  std::ranges::sort(cuts, std::greater<>());
  Json merges = Json::array();
  for (const auto& [score, cut, text] : cuts)
    merges.push_back(Json::array({text.substr(0, cut), text.substr(cut)}));
  return merges;
}

Json replacing(std::string_view from, std::string_view to) {
  return {{"type", "Replace"}, {"pattern", {{"String", from}}}, {"content", to}};
}

/// The normalizer or pre-tokenizer, and the decoder.
Json steps_around_merging(bool dummy_prefix, bool spaces_only_the_start) {
  Json steps;
  Json decoders =
      Json::array({replacing(kSpaceMark, " "), {{"type", "ByteFallback"}}, {{"type", "Fuse"}}});
  if (dummy_prefix)
    decoders.push_back({{"type", "Strip"}, {"content", " "}, {"start", 1}, {"stop", 0}});
  steps["decoder"] = {{"type", "Sequence"}, {"decoders", decoders}};
  if (dummy_prefix && !spaces_only_the_start) {
    const Json prepend{{"type", "Prepend"}, {"prepend", kSpaceMark}};
    steps["normalizer"] = {{"type", "Sequence"},
                           {"normalizers", Json::array({prepend, replacing(" ", kSpaceMark)})}};
  } else {
    steps["pre_tokenizer"] = {{"type", "Metaspace"},
                              {"replacement", kSpaceMark},
                              {"prepend_scheme", dummy_prefix ? "first" : "never"},
                              {"split", false}};
  }
  return steps;
}

/// The post-processor with which transformers puts <s> before a text. Phasor runs none.
Json starting_with_bos(const Json& id) {
  const Json start{{"SpecialToken", {{"id", "<s>"}, {"type_id", 0}}}};
  const auto text = [](const char* name) {
    return Json{{"Sequence", {{"id", name}, {"type_id", 0}}}};
  };
  const Json token{{"id", "<s>"}, {"ids", Json::array({id})}, {"tokens", Json::array({"<s>"})}};
  return {{"type", "TemplateProcessing"},
          {"single", Json::array({start, text("A")})},
          {"pair", Json::array({start, text("A"), start, text("B")})},
          {"special_tokens", {{"<s>", token}}}};
}

/// Those that were added after the model's own `pieces`, such as <pad>.
void add_later_tokens(const Json& config, size_t pieces, Json& added) {
  const Json& by_id = member_or_null(config, "added_tokens_decoder");
  for (size_t id = pieces; by_id.contains(std::to_string(id)); ++id) {
    const Json& given = by_id[std::to_string(id)];
    Json token = special_token_entry(static_cast<int32_t>(id), "");
    token["content"] = member_or_null(given, "content");
    for (const char* option : {"special", "single_word", "lstrip", "rstrip", "normalized"})
      token[option] = has_option(given, option);
    added.push_back(token);
  }
}

}  // namespace

Json convert_sentencepiece_model(const fs::path& path, const Json& config) {
  const std::string file = read_file(path, kMaxModelBytes);
  if (file.starts_with("version "))
    fail("{}: this is a Git LFS pointer, not the tokenizer; run `git lfs pull`", path);
  const std::string_view normalizer = field_of(file, kNormalizer, 0, path).bytes;
  check_specs(field_of(file, kTrainer, 0, path).bytes, normalizer, path);
  const std::vector<ScoredPiece> pieces = pieces_of(file, path);

  const auto turned_off = [&](const char* key) { return member_or_null(config, key) == false; };
  // `legacy = false` leaves out the space that SentencePiece would put after a special token, and
  // Vicuna 1.5 was trained so.
  Json json = steps_around_merging(
      field_of(normalizer, kDummyPrefix, 1, path).number != 0 && !turned_off("add_prefix_space"),
      /*spaces_only_the_start=*/turned_off("legacy"));
  json["version"] = "1.0";
  Json model{{"type", "BPE"}, {"byte_fallback", true}, {"fuse_unk", true}};
  model["vocab"] = Json::object();
  for (size_t id = 0; id < pieces.size(); ++id) {
    const auto& [text, score, type] = pieces[id];
    if (!model["vocab"].emplace(text, id).second) refuse_damaged_model(path);
    if (type == kNormalPiece || type == kBytePiece) continue;
    if (type != kUnknownPiece && type != kControlPiece)
      refuse_tokenizer(path.string(), fmt::format("the user-defined or unused piece {:?}", text));
    if (type == kUnknownPiece) model["unk_token"] = text;
    json["added_tokens"].push_back(special_token_entry(static_cast<int32_t>(id), text));
  }
  add_later_tokens(config, pieces.size(), json["added_tokens"]);
  if (model["vocab"].contains("<s>") && !turned_off("add_bos_token"))
    json["post_processor"] = starting_with_bos(model["vocab"]["<s>"]);
  model["merges"] = merges_of(pieces);
  json["model"] = std::move(model);
  return json;
}

}  // namespace phasor
