#include "datasets/video/decode/sources.h"

#include "datasets/image/codecs/codec.h"
#include "datasets/image/codecs/orientation.h"
#include "datasets/image/dense/readers.h"
#include "datasets/image/readers/cifar_idx.h"
#include "datasets/image/readers/label_table.h"
#include "datasets/image/readers/mat_file.h"
#include "datasets/io/annotation_stream.h"
#include "datasets/text/questions.h"
#include "datasets/text/readers/formats.h"
#include "datasets/text/tokenizers/bpe_definition.h"
#include "datasets/text/tokenizers/tokenizer.h"
#include "datasets/video/chat/llava.h"
#include "launch/arena/entrants.h"
#include "platform/attention/layout.h"
#include "platform/config/settings.h"
#include "platform/core/error.h"
#include "platform/core/json.h"
#include "platform/core/text.h"
#include "platform/core/unicode.h"
#include "tests/datasets/image/sample_pictures.h"
#include "tests/datasets/sample_files.h"
#include "tests/datasets/text/readers/sample_sources.h"
#include "tests/datasets/text/tokenizers/sample_pieces.h"
#include "tests/fuzz/parsers.h"

namespace phasor::test {
namespace {

using namespace std::string_literals;
using Files = std::vector<std::string>;

Files token_samples(const Folder& /*scratch*/) {
  return {llmc<uint16_t>({50256, 1, 2, 50256, 3}), llmc<uint32_t>({128000, 7}, 20240801, 7),
          npy("<u2", "(3,)", "\1\0\2\0\3\0"s), npy("<i8", "(1,)", "\1\0\0\0\0\0\0\0"s),
          "\1\0\x50\xC4\2\0"s};
}

void read_source(const std::string& name, const std::string& bytes, const Folder& scratch) {
  const ListedFile file{scratch.write(name, bytes), name, true};
  ReadOptions options{"text"};
  const Source source{file, inspect_source(file, options, std::ssize(bytes) + 1)};
  if (source.facts.unit_bytes.empty()) return;
  options.vocabulary_size = source.facts.vocabulary_size;
  options.end_of_text = source.facts.end_of_text;
  const auto reader = read_piece({&source, 0, 1, std::ssize(bytes)}, options);
  while (const auto chunk = reader->next()) chunk->decode();
}

void read_tokens(const std::string& bytes, const Folder& scratch) {
  read_source(bytes.starts_with('\x93') ? "a.npy" : "a.bin", bytes, scratch);
}

void read_pixels(UnitKind kind, const std::string& bytes) {
  const PixelFile file(kind, bytes, "pixels");
  for (int64_t i = 0; i < file.images(); ++i) decode_image(file.image(i));
  if (kind != UnitKind::Idx) file.cifar_labels();
}

std::string mat_element(uint32_t type, std::string data) {
  const std::vector<uint32_t> tag{type, static_cast<uint32_t>(data.size())};
  data.resize((data.size() + 7) / 8 * 8);
  return std::string(bytes_of(tag)) + data;
}

std::string mat_array(char kind, const std::string& name, const std::string& content) {
  return mat_element(14, mat_element(6, kind + std::string(7, '\0')) +
                             mat_element(5, "\1\0\0\0\1\0\0\0"s) + mat_element(1, name) + content);
}

Files mat_samples(const Folder& /*scratch*/) {
  std::string header = "MATLAB 5.0 MAT-file";
  header.resize(124, ' ');
  const std::string fields = "\5\0\4\0\4\0\0\0"s + mat_element(1, "id\0\0wn\0\0"s) +
                             mat_array(6, "", mat_element(2, "\7")) +
                             mat_array(4, "", mat_element(4, "n\0001\0"s));
  return {header + "\0\1IM"s + mat_array(2, "synsets", fields)};
}

void use_tokenizer(const std::string& definition) {
  const auto tokenizer = make_tokenizer(definition, "tokenizer.json");
  tokenizer->decode(tokenizer->encode("abc ca 11é<|endoftext|> a"));
}

Files tokenizer_samples(const Folder& scratch) {
  Json split = small_bpe();
  split["normalizer"] = {{"type", "NFC"}};
  split["pre_tokenizer"] = Json::parse(R"({"type": "Sequence", "pretokenizers": [
      {"type": "Split", "behavior": "Isolated", "pattern": {"Regex": "\\p{L}+|\\d{1,3}| "}},
      {"type": "ByteLevel", "add_prefix_space": false, "use_regex": false}]})");
  return {
      small_bpe().dump(), split.dump(), read_tokenizer_definition("bytes"),
      convert_sentencepiece_model(scratch.write("tokenizer.model", SamplePieces().file()), nullptr)
          .dump()};
}

Files image_samples(const Folder& /*scratch*/) {
  const std::string pnm = encode_pnm("abcdefghijkl", {2, 2}, 3);
  return {pnm, "P5 # grey\n1 2 255\nab", photo_file(decode_image(pnm), 6),
          encode_png(decode_image(pnm))};
}

Files bmp_samples(const Folder& /*scratch*/) {
  return {bmp_file(1, 2, 24, 0, "", "bgr.BGR."), bmp_file(3, -1, 1, 0, "aaa.bbb.", "x..."),
          bmp_file(2, 1, 16, 3, "\0\xF8\0\0\xE0\7\0\0\x1F\0\0\0"s, "abcd"),
          bmp_file(3, 3, 4, 2, "aaa.bbb.", "\3\1\0\0\0\2\0\1\0\3\x10\x10\0\1"s)};
}

Files tiff_samples(const Folder& /*scratch*/) {
  return {tiff_file(3, 2, 8, 6, "abcdef"), tiff_file(2, 1, 16, 1, "abcd")};
}

Files question_samples(const Folder& /*scratch*/) {
  return {
      R"({"activity_label": "a", "ctx_a": "[step] b", "ctx_b": "é", "endings": ["c", "d"], "label": 1})",
      R"({"sentence": "a _ b ", "option1": "c", "option2": "d", "answer": "2"})",
      R"([{"question": "a", "choices": {"text": ["b", "c"], "label": ["A", "B"]}, "answerKey": "B"}])",
      R"({"text": "a b"})"};
}

Files message_samples(const Folder& /*scratch*/) {
  return {
      R"({"video": "a", "conversations": [{"from": "human", "value": "<video>\nb"}, {"from": "gpt", "value": "c"}]})",
      R"({"images": ["a"], "messages": [{"role": "system", "content": "b"},
          {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": "c"}]},
          {"role": "assistant", "content": "d", "weight": 1}]})"};
}

void read_instruction(const std::string& bytes, const Folder& /*scratch*/) {
  if (const std::string problem = parse_llava_record(bytes).problem; !problem.empty())
    fail("{}", problem);
}

void read_rivals(const std::string& bytes, const Folder& /*scratch*/) {
  std::vector<Entrant> entrants;
  add_rivals(entrants, {bytes}, battery_for("text", "cpu", false));
}

/// Larger ones are within the limits, and only slow.
Region whole_if_small(Extent size) {
  if (size.area() > 1 << 16) fail("too large to fuzz");
  return {0, 0, size};
}

}  // namespace

const std::map<std::string, FuzzedParser>& source_parsers() {
  using Bytes = const std::string&;
  using Scratch = const Folder&;
  static const std::map<std::string, FuzzedParser> all{
      {"tokens", {token_samples, read_tokens}},
      {"megatron",
       {[](Scratch) { return Files{megatron_index({2, 1, 3}, {0, 2, 3})}; },
        [](Bytes bytes, Scratch scratch) {
          scratch.write("a.idx", bytes);
          read_source("a.bin", "\1\0\2\0\x50\xC4\4\0\5\0\6\0"s, scratch);
        }}},
      {"text",
       {[](Scratch) { return Files{"a\r\n<|endoftext|>\r\né\n", "\xFF\xFE=\xD8\x42\xDE\n\0"s}; },
        [](Bytes bytes, Scratch scratch) { read_source("a.txt", bytes, scratch); }}},
      {"json",
       {[](Scratch) {
          return Files{R"([{"text": "\ud83d\ude42\ud83d", "n": -Infinity}, "b"])",
                       "{\"text\": NaN}\n{\"text\": \"a\"}", "{\n\"text\": \"a\"\n}\n"};
        },
        [](Bytes bytes, Scratch scratch) { read_source("a.json", bytes, scratch); }}},
#ifdef PHASOR_PARQUET
      {"table",
       {[](Scratch) { return Files{"id,text\r\n1,\"a,\"\"\nb\"\r\n2,c", "text;n\na;1\n"}; },
        [](Bytes bytes, Scratch scratch) { read_source("a.csv", bytes, scratch); }}},
      {"arrow",
       {[](Scratch) { return Files{arrow_stream({"one", "", "three"})}; },
        [](Bytes bytes, Scratch scratch) { read_source("a.arrow", bytes, scratch); }}},
#endif
      {"idx",
       {[](Scratch) { return Files{idx_file({0x803, 2, 1, 3}, "onetwo")}; },
        [](Bytes bytes, Scratch) { read_pixels(UnitKind::Idx, bytes); }}},
      {"cifar",
       {[](Scratch) { return Files{std::string(3073, '\1'), std::string(3074, '\1')}; },
        [](Bytes bytes, Scratch) {
          read_pixels(bytes.size() % 3074 == 0 ? UnitKind::Cifar100 : UnitKind::Cifar10, bytes);
        }}},
      {"mat",
       {mat_samples, [](Bytes bytes, Scratch) { read_mat_structs(bytes, "synsets", "meta.mat"); }}},
      {"tokenizer", {tokenizer_samples, [](Bytes bytes, Scratch) { use_tokenizer(bytes); }}},
      {"sentencepiece",
       {[](Scratch) { return Files{SamplePieces().file()}; },
        [](Bytes bytes, Scratch scratch) {
          use_tokenizer(dump_json(
              convert_sentencepiece_model(scratch.write("tokenizer.model", bytes), nullptr)));
        }}},
      {"layout",
       {[](Scratch) { return Files{"class,image:14x14", "text:2,video:2x2x3,pad:4"}; },
        [](Bytes bytes, Scratch) { parse_layout(bytes).longest_sample(); }}},
      {"config",
       {[](Scratch) {
          return Files{"seed = 1\n[a]\nb = [1.5, 'x']\n[[sweep.variant]]\nname = \"c\"\n"};
        },
        [](Bytes bytes, Scratch) { parse_settings(decode_text(bytes, "a.toml"), "a.toml"); }}},
      {"labels",
       {[](Scratch) { return Files{"image,label\r\n\"a,\"\"b.jpg\",cat\r\n", "a.png;3\nb.png;4"}; },
        [](Bytes bytes, Scratch) {
          parse_label_table(decode_text(bytes, "a.csv"), "a.csv").find("x/a.png");
        }}},
      {"conversations",
       {[](Scratch) { return Files{R"([{"a": "]\"", "b": [1]}, {}])", "{}\r\n\n{\"a\": 1}"}; },
        [](Bytes bytes, Scratch scratch) {
          for (AnnotationStream stream(scratch.write("a.json", bytes)); stream.next();) {
          }
        }}},
      {"messages", {message_samples, read_instruction}},
      {"questions",
       {question_samples,
        [](Bytes bytes, Scratch scratch) { read_questions(scratch.write("a.jsonl", bytes)); }}},
      {"rivals",
       {[](Scratch) {
          return Files{"rope:base=500:layers=[0,1],rope+window:window.size=8", "all"};
        },
        read_rivals}},
      {"size",
       {[](Scratch) { return Files{"40GiB", " 1.5e3 mb"}; },
        [](Bytes bytes, Scratch) {
          if (!parse_bytes(bytes)) fail("no size");
        }}},
      {"coco",
       {[](Scratch) {
          return Files{
              R"({"categories": [{"id": 3, "name": "car"}], "images": [{"id": 5, "file_name": "a", "width": 9, "height": 9}],
          "annotations": [{"id": 1, "image_id": 5, "category_id": 3, "bbox": [1, 2, 3, 4], "iscrowd": 0, "area": 7, "segmentation": [[1]]}]})"};
        },
        [](Bytes bytes, Scratch scratch) { read_coco_file(scratch.write("a.json", bytes)); }}},
      {"image",
       {image_samples,
        [](Bytes bytes, Scratch) {
          decode_image(bytes, whole_if_small);
          upright_file(bytes);
        }}},
      {"bmp", {bmp_samples, [](Bytes bytes, Scratch) { decode_image(bytes); }}},
      {"tiff", {tiff_samples, [](Bytes bytes, Scratch) { decode_image(bytes); }}},
      {"container",
       {[](Scratch) {
          return Files{"RIFF\4\0\0\0AVI "s, "\0\0\0\020ftypisom\0\0\0\0\0\0\0\020mdat12345678"s,
                       "\x1A\x45\xDF\xA3\x80\x18\x53\x80\x67\x88xxxxxxxx"s};
        },
        [](Bytes bytes, Scratch scratch) {
          check_container(InputFile(scratch.write("a", bytes)));
        }}}};
  return all;
}

}  // namespace phasor::test
