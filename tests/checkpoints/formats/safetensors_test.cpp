#include "checkpoints/formats/safetensors.h"

#include <ATen/ATen.h>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <random>

#include "platform/core/checksum.h"
#include "platform/core/error.h"
#include "tests/support/folder.h"

namespace phasor {
namespace {

using Catch::Matchers::ContainsSubstring;

std::string file_with(const std::string& header, const std::string& data) {
  std::string bytes;
  for (int i = 0; i < 8; ++i) bytes += static_cast<char>(header.size() >> (8 * i));
  return bytes + header + data;
}

TEST_CASE("safetensors bytes laid out by the specification are read", "[checkpoints]") {
  const test::Folder folder;
  const std::string header = R"({"__metadata__":{"a":"b"},)"
                             R"("half":{"dtype":"BF16","shape":[1,2],"data_offsets":[2,6]},)"
                             R"("short":{"dtype":"I16","shape":[],"data_offsets":[0,2]}}  )";
  const auto tensors =
      read_safetensors(folder.write("a", file_with(header, "\xFE\xFF\x80\x3F\x20\xC0")));
  REQUIRE(tensors.size() == 2);
  CHECK(tensors.at("short").item<int>() == -2);
  CHECK(tensors.at("half").equal(at::tensor({1.0, -2.5}).to(at::kBFloat16).view({1, 2})));
}

TEST_CASE("tensors of any type, shape and strides come back unchanged", "[checkpoints]") {
  const test::Folder folder;
  const at::Tensor values = at::arange(15).view({3, 5});
  NamedTensors tensors{{"scalar", at::scalar_tensor(2.5)},
                       {"empty", at::zeros({4, 0})},
                       {"transposed", values.t()},
                       {"slice", values[1]},
                       {"größe \"quoted\"", at::ones({1}).expand({3})}};
  for (const auto type : {at::kDouble, at::kFloat, at::kHalf, at::kBFloat16, at::kInt, at::kShort,
                          at::kChar, at::kByte, at::kBool}) {
    tensors[c10::toString(type)] = values.to(type);
  }
  const FileDigest digest = write_safetensors(folder / "a", tensors).digest;
  CHECK(digest.bytes == fs::file_size(folder / "a"));
  CHECK(digest.checksum == checksum_of_file(folder / "a"));

  SafetensorsReader reader(folder / "a");
  REQUIRE(reader.entries().size() == tensors.size());
  for (const auto& [name, tensor] : tensors) {
    CAPTURE(name);
    CHECK(reader.entries().at(name).type == tensor.scalar_type());
    CHECK(reader.entries().at(name).offset % tensor.element_size() == 0);
    CHECK(reader.read(name).equal(tensor));
  }
  CHECK_THROWS_WITH(reader.read("other"), ContainsSubstring("has no tensor other"));
}

TEST_CASE("a safetensors header that misdescribes its file is refused", "[checkpoints]") {
  const auto one = [](const char* type, const char* shape, const char* offsets) {
    return fmt::format(R"({{"w":{{"dtype":"{}","shape":{},"data_offsets":{}}}}})", type, shape,
                       offsets);
  };
  const std::vector<std::pair<std::string, std::string>> cases{
      {"abc", "only 3 bytes"},
      {"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"},
      {std::string(64, '\xFF'), "not safetensors"},
      {file_with("{", ""), "not valid JSON"},
      {file_with("[]", ""), "expected a JSON object"},
      {file_with(std::string(100'000, '['), ""), "nested"},
      {file_with(R"({"w":3})", ""), "expected a dtype"},
      {file_with(one("F31", "[1]", "[0,4]"), "abcd"), "F31"},
      {file_with(one("F32", "[-1]", "[0,4]"), "abcd"), "expected a dtype"},
      {file_with(one("F32", "[2]", "[0,4]"), "abcd"), "needs 8 bytes"},
      {file_with(one("F32", "[1]", "[4,0]"), "abcd"), "span -4"},
      {file_with(one("F32", "[4611686018427387904]", "[0,0]"), ""), "impossible shape"},
      {file_with(one("F32", "[1]", "[0,4]"), "abc"), "cut short"},
      {file_with(one("F32", "[1]", "[0,4]"), "abcde"), "too long"},
      {file_with(one("F32", "[1]", "[1,5]"), "abcde"), "no gap or overlap"}};
  const test::Folder folder;
  for (const auto& [bytes, message] : cases) {
    CHECK_THROWS_WITH(read_safetensors(folder.write("bad.safetensors", bytes)),
                      ContainsSubstring("bad.safetensors") && ContainsSubstring(message));
  }
}

TEST_CASE("a safetensors file with a changed byte is read or refused clearly", "[checkpoints]") {
  const test::Folder folder;
  write_safetensors(folder / "a", {{"x", at::ones({2, 3})}, {"y", at::arange(2)}});
  const std::string whole = read_file(folder / "a", 1 << 20);
  std::mt19937 random(GENERATE(1, 2));
  int refused = 0;
  for (int round = 0; round < 200; ++round) {
    std::string bytes = whole;
    bytes[random() % bytes.size()] = static_cast<char>(random());
    try {
      const NamedTensors tensors = read_safetensors(folder.write("b", bytes));
      CHECK(tensors.size() == 2);
    } catch (const UserError&) {
      ++refused;
    }
  }
  CHECK(refused > 100);
}

}  // namespace
}  // namespace phasor
