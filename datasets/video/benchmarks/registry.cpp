#include "datasets/video/benchmarks/registry.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "platform/core/error.h"
#include "platform/core/text.h"

namespace phasor {

const std::vector<BenchmarkKind>& benchmark_kinds() {
  static const std::vector<BenchmarkKind> kinds{
      {"video_mme", "Video-MME", load_video_mme},
      {.name = "mlvu", .title = "MLVU", .load = load_mlvu, .is_mean_of_tasks = true},
      {"mvbench", "MVBench", load_mvbench},
      {"longvideobench", "LongVideoBench", load_longvideobench},
      tempcompass_multiple_choice(),
      tempcompass_yes_no(),
      tempcompass_caption_matching(),
      {.name = "egoschema", .title = "EgoSchema", .load = load_egoschema, .has_submission = true},
      {"event_bench", "Event-Bench", load_event_bench},
      {.name = "vnbench", .title = "VNBench", .load = load_vnbench, .is_mean_of_tasks = true}};
  return kinds;
}

const BenchmarkKind& benchmark_kind(const std::string& name) {
  std::string key = to_lower(name);
  std::ranges::replace(key, '-', '_');
  const auto found = std::ranges::find(benchmark_kinds(), key, &BenchmarkKind::name);
  if (found == benchmark_kinds().end()) {
    fail("no benchmark is called {:.80}; the nearest is {}, of {}", name,
         nearest(key, video_benchmark_names()), fmt::join(video_benchmark_names(), ", "));
  }
  return *found;
}

const std::vector<std::string>& video_benchmark_names() {
  static const std::vector<std::string> names = [] {
    std::vector<std::string> all;
    for (const BenchmarkKind& kind : benchmark_kinds()) all.push_back(kind.name);
    return all;
  }();
  return names;
}

const std::string& video_benchmark_title(const std::string& name) {
  return benchmark_kind(name).title;
}

}  // namespace phasor
