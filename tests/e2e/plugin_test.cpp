#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <set>

#include "checkpoints/checkpoint.h"
#include "platform/core/text.h"
#include "tests/e2e/small_sweep.h"

namespace phasor::test {
namespace {

using Catch::Matchers::ContainsSubstring;

/// Installs Phasor and builds both plug-ins against that, as a user would.
class Plugins : public Folder {
 public:
  Plugins() {
    const fs::path build = fs::path(phasor_command({}).front()).parent_path().parent_path();
    require(Process(
        {"cmake", "--install", build, "--component", "program", "--prefix", path() / "first"}));
    fs::rename(path() / "first", path() / "prefix");
    const auto start = [&](const char* source, const char* name) {
      fs::copy(source_folder() / source, path() / name);
      return Process({"env", "-C", path() / name, "sh", "-c",
                      R"(cmake -B build -G Ninja "-DCMAKE_PREFIX_PATH=$0" && cmake --build build)",
                      path() / "prefix"});
    };
    Process first = start("examples/plugin", "example");
    require(start("tests/plugins", "odd"));
    require(std::move(first));
  }

  std::string example() const { return path() / "example/build/libtrained_rope.so"; }
  std::string odd() const { return path() / "odd/build/libodd_encodings.so"; }

 private:
  static void require(Process&& process) {
    const ProcessResult result = process.wait();
    INFO(result.out << result.err);
    REQUIRE(result.status == 0);
  }
};

const Plugins& plugins() {
  static const Plugins built;
  return built;
}

std::set<std::string> failed_checks(const std::string& name, const std::string& plugin,
                                    const Arguments& more = {}) {
  const ProcessResult result =
      run_phasor(joined({"encodings", "check", name, "--plugin", plugin, "--json"}, more));
  INFO(result.err);
  std::set<std::string> failed;
  const Json findings = Json::parse(result.out);
  for (const Json& finding : findings["checks"]) {
    if (finding["result"] == "FAILED") failed.insert(finding["check"]);
  }
  CHECK(result.status == (failed.empty() ? 0 : 1));
  return failed;
}

}  // namespace

TEST_CASE("the example builds outside the tree, trains, and is known by its checksum",
          "[plugins][.slow]") {
  CHECK(
      split(read_file(source_folder() / "examples/plugin/trained_rope.cpp", 1 << 20), '\n').size() <
      40);
  CHECK(failed_checks("trained_rope", plugins().example()).empty());
  const SmallRun small;
  const std::string bytes = read_file(plugins().example(), 1 << 30);
  const Arguments settings{fmt::format("plugins=['{}']", small.write("mine.so", bytes).string()),
                           "encoding.name=trained_rope"};
  const Losses losses = small.train("run", settings, 2);
  const Losses rope = small.train("rope", {"encoding.name=rope"});
  CHECK(std::abs(losses[0] - rope[0]) < 1e-5);
  CHECK(losses != rope);
  CHECK(losses.back() < losses.front() - 1);
  CHECK(Process({plugins() / "prefix/bin/phasor", "eval", small / "run"}).wait().status == 0);

  small.write("mine.so", bytes + "changed");
  const Arguments longer = joined(settings, {"train.steps=22"});
  CHECK_THAT(small.refusal("run", longer),
             ContainsSubstring("has changed") && ContainsSubstring("--allow-changed-plugins"));
  CHECK(small.train("run", joined(longer, {"--allow-changed-plugins"})).size() == 22);

  // Starting from its weights, or reporting on it, needs no plug-in.
  fs::remove(small / "mine.so");
  small.train("next", {"model.init=" + (small / "run").string(), "train.steps=1"});
  CHECK_THAT(phasor_output({"report", small.path()}), ContainsSubstring("trained_rope"));
}

TEST_CASE("a plug-in keeps its name and its runs beside a built-in encoding", "[plugins][.slow]") {
  const SmallRun small;
  const Arguments built_in{"encoding.name=path", "train.steps=2"};
  const Arguments own = joined(built_in, {fmt::format("plugins=['{}']", plugins().odd())});
  small.train("own", own);
  CHECK(read_checkpoint(small.checkpoint("own", 2), {"model"})
            .groups["model"]
            .contains("encoding.path.rates"));
  CHECK(Json::parse(phasor_output({"eval", small / "own", "--json"}))["eval"]["loss"] ==
        small.results("own")["eval"]["loss"]);
  small.train("next", {"model.init=" + (small / "own").string(), "train.steps=1"});
  CHECK_THAT(small.refusal("own", joined(built_in, {"train.steps=3"})), ContainsSubstring("path"));

  std::string bytes = read_file(plugins().odd(), 1 << 30);
  using namespace std::string_literals;
  bytes.replace(bytes.find("\0rewriter\0"s), 6, "\0rope\0"s);
  CHECK_THAT(phasor_mistake({"encodings", "list", "--plugin", small.write("rope.so", bytes)}),
             ContainsSubstring("named rope, and so has Phasor itself"));
}

TEST_CASE("a plug-in may rewrite logits and values", "[plugins][.slow]") {
  CHECK(failed_checks("rewriter", plugins().odd()).empty());
  const SmallSweep small;
  phasor_output(small.sweep(
      "out", fmt::format("plugins = ['{}']\nsweep.grid.encoding.name = ['rewriter', 'none']",
                         plugins().odd())));
  const Losses losses = small.losses("out/rewriter");
  CHECK(losses.back() < losses.front() - 1);
  CHECK(largest_gap(losses, small.losses("out/none")) > 1e-4);
  const auto weights =
      read_checkpoint(small.checkpoint("out/rewriter", 20), {"model"}).groups["model"];
  CHECK(weights.at("encoding.rewriter.table").count_nonzero().item<int64_t>() == 8 * 16);
  CHECK_THAT(small.refusal("split", {fmt::format("plugins=['{}']", plugins().odd()),
                                     "encoding.name=rope+rewriter", "train.context_ranks=2",
                                     "--dry-run", "--ranks", "2"}),
             ContainsSubstring("train.context_ranks") && ContainsSubstring("rewriter has"));
}

TEST_CASE("a bias's loss term counts once, whichever kernel and ranks attend", "[plugins][.slow]") {
  const SmallRun small;
  const Arguments common{fmt::format("plugins=['{}']", plugins().odd()), "encoding.name=penalised",
                         "train.steps=3"};
  const Losses fused = small.train("fused", common);
  CHECK(largest_gap(small.train("reference", joined(common, {"train.kernels=reference"})), fused) <
        1e-5);
  CHECK(largest_gap(small.train("split", joined(common, {"train.context_ranks=3"}), 3), fused) <
        1e-5);
}

TEST_CASE("each fault of a broken plug-in fails the check that is meant for it",
          "[plugins][.slow]") {
  CHECK(failed_checks("faulty", plugins().odd()).empty());
  const std::map<std::string, std::string> found_by{
      {"gradient", "gradients"}, {"future", "causality"},      {"cache", "cached decoding"},
      {"bf16", "bf16"},          {"norms", "preserves norms"}, {"swapped", "rectangular grids"},
      {"absolute", "relative"},  {"in-place", "in place"},     {"bf16-in-place", "bf16"}};
  for (const auto& [fault, check] : found_by) {
    CAPTURE(fault);
    CHECK(failed_checks("faulty", plugins().odd(), {"--set", "encoding.fault=" + fault})
              .contains(check));
  }
}

TEST_CASE("a library that does not fit is refused with the reason", "[plugins][.slow]") {
  const Folder folder;
  const auto refusal = [](const Arguments& files) {
    Arguments arguments{"encodings", "list"};
    for (const std::string& file : files) arguments.insert(arguments.end(), {"--plugin", file});
    return phasor_mistake(arguments);
  };
  std::string bytes = read_file(plugins().example(), 1 << 30);
  CHECK_THAT(refusal({plugins().example(), folder.write("twin.so", bytes + "other")}),
             ContainsSubstring("has an encoding named trained_rope, and so has"));
  CHECK_THAT(refusal({folder.write("short.so", bytes.substr(0, bytes.size() - 9))}),
             ContainsSubstring("is truncated"));
  bytes.replace(bytes.find("for interface ") + 14, 4, "0ld0");
  CHECK_THAT(refusal({folder.write("old.so", bytes)}),
             ContainsSubstring("was built for interface 0ld0"));
  CHECK_THAT(refusal({folder.write("text.so", "hello")}), ContainsSubstring("is not a plug-in"));
  CHECK_THAT(refusal({folder / "absent.so"}), ContainsSubstring("absent.so"));
}

}  // namespace phasor::test
