#include <ATen/ATen.h>

#include "checkpoints/formats/torch_file.h"
#include "tests/checkpoints/formats/sample_pickle.h"
#include "tests/support/folder.h"
#include "tests/support/refusal.h"

namespace phasor {
namespace {

using namespace std::string_literals;

TEST_CASE("a pickle's tensors are read, and its commands are not run", "[pickle]") {
  const test::Folder folder;
  const PickledView view{.more_entries = pickled_text("hook") + "cos\nsystem\n" +
                                         pickled_text("touch " + (folder / "ran").string()) +
                                         "\x85R" + pickled_text("args") +
                                         "cargparse\nNamespace\n)\x81}" + pickled_text("model") +
                                         pickled_text("deit") + "sb"};
  for (const bool zipped : {false, true}) {
    TorchFile file(view.save(folder, zipped));
    CHECK(file.entries().size() == 1);
    CHECK(file.read("w").equal(at::tensor({1.0F, 4.0F, 2.0F, 5.0F}).view({2, 2})));
    CHECK(file.note("args.model") == "deit");
    CHECK(file.note("args.model.absent").empty());
  }
  CHECK_FALSE(fs::exists(folder / "ran"));
}

TEST_CASE("a pickled view must lie within its file", "[pickle]") {
  constexpr int64_t kHuge = int64_t{1} << 62;
  const std::vector<std::pair<PickledView, const char*>> cases{
      {{.offset = 2}, "do not fit a storage of 6"},
      {{.offset = -1}, "from 0 for its offset"},
      {{.strides = {1, -1}}, "from 0 for its strides"},
      {{.strides = {1}}, "do not fit"},
      {{.strides = {kHuge, kHuge}}, "do not fit"},
      {{.shape = {kHuge, kHuge}, .strides = {0, 0}}, "times the file's"},
      {{.shape = std::vector<int64_t>(17, 1)}, "at most 16"},
      {{.elements = kHuge}, "a storage claims"},
      {{.elements = 7}, "found"},
      {{.storage_class = "QInt8Storage"}, "plain numbers"},
      {{.key = "1"}, "damaged"}};
  const test::Folder folder;
  for (const bool zipped : {false, true}) {
    for (const auto& bad : cases)
      REQUIRE_REFUSED(TorchFile(bad.first.save(folder, zipped)).read("w"), bad.second);
  }
}

TEST_CASE("a damaged pickle is refused", "[pickle]") {
  for (const auto& bad : std::vector<std::pair<std::string, const char*>>{
           {"", "expected 1 on the stack"},
           {"N(\x85", "expected 1 on the stack"},
           {"t", "expected a mark"},
           {"}(Nu", "without a value"},
           {"h\x07", "before it is made"},
           {"\x8d" + raw_bytes(int64_t{-1}), "more bytes"},
           {"cos", "more bytes"},
           {"\x82\x01", "unknown instruction 0x82"},
           {std::string(kMaxPickleSteps, '('), "instructions"}}) {
    REQUIRE_REFUSED(read_pickle(whole_pickle(bad.first), "w.pth"), bad.second);
  }
}

TEST_CASE("deep and circular pickles need no recursion", "[pickle]") {
  CHECK(read_pickle(whole_pickle("N" + std::string(500'000, '\x85')), "deep").root().items.size() ==
        1);
  const Pickle circle =
      read_pickle(whole_pickle("}q\0"s + pickled_text("model") + "h\0sh\0b"s), "");
  REQUIRE_REFUSED(torch_state_dict(circle, 100, "circle"), "expected a state dict");
}

TEST_CASE("a torch.save file that is cut or altered anywhere is read or refused", "[pickle]") {
  const test::Folder folder;
  for (const bool zipped : {false, true}) {
    const std::string whole = read_file(PickledView().save(folder, zipped), 1 << 20);
    for (size_t at = 0; at < whole.size(); at += zipped ? 7 : 2) {
      REQUIRE_REFUSED(TorchFile(folder.write("cut.pth", whole.substr(0, at))).read("w"), "cut.pth");
      std::string altered = whole;
      altered[at] = static_cast<char>(altered[at] ^ 0x41);
      CHECK_NOTHROW(
          test::refusal_of([&] { TorchFile(folder.write("bad.pth", altered)).read("w"); }));
    }
  }
}

}  // namespace
}  // namespace phasor
